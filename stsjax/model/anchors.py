"""This module expresses a pretrained prior as distributions that can be sampled.

An anchor multiplies the prior N(w | parent, scale**2) of a node's weights by a Gaussian from public data.
Given the scales that product is Gaussian again, and so is its message to the weights above. Its normaliser
Z depends on the scales, and so changes their prior: see `tilted`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float, Int
from numpyro import distributions as dist

from stsjax.model.spec import Level, LogNormal

Vectors = Float[Array, "node feature"]
Matrices = Float[Array, "node feature feature"]


class Conditional(NamedTuple):
    """Given the scales and the anchors at and below a node, w ~ N(offset + gain @ w_parent, covariance)."""

    offset: Vectors
    gain: Matrices
    covariance: Matrices

    def given(self, parent: Vectors) -> dist.Distribution:
        """Return a multivariate normal with a `loc` and a `scale` per weight, for `LocScaleReparam`."""
        deviation = jnp.sqrt(jnp.diagonal(self.covariance, axis1=-2, axis2=-1))
        correlation_tril = jnp.linalg.cholesky(self.covariance) / deviation[..., None]

        # A reparameteriser passes only `loc` and `scale` to the class, so the class holds the correlation.
        class CorrelatedNormal(_Unregistered):
            def __init__(self, loc: Vectors, scale: Vectors) -> None:
                self.scale = scale
                super().__init__(loc, scale_tril=scale[..., None] * correlation_tril, validate_args=False)

        return CorrelatedNormal(self.offset + jnp.matvec(self.gain, parent), deviation)


class _Unregistered(dist.MultivariateNormal):
    def __init_subclass__(cls) -> None:
        """Skip NumPyro's registration with JAX, which would keep each subclass and its arrays alive."""


def anchored(levels: Sequence[Level]) -> Sequence[Level]:
    """Return the levels from the roots down to the last one that has a nonzero anchor."""
    depths = [
        depth for depth, level in enumerate(levels, 1) if level.anchor is not None and level.anchor.any()
    ]
    return levels[: max(depths, default=0)]


def conditionals(levels: Sequence[Level], scales: Sequence[Vectors]) -> list[Conditional]:
    """Return the conditional distribution of each level's weights, given each node's scales."""
    return _conditionals([level.anchor for level in levels], [level.parent for level in levels], scales)


def tilted(levels: Sequence[Level]) -> list[Level]:
    """Return the levels with the normaliser Z absorbed into the log-normal priors of their scales.

    A log-normal times scale**slope is a log-normal whose `loc` has grown by slope * log_sd**2. So this is
    exact as far as log Z is linear in the log scales. The scales are wide and nearly fixed, so it nearly is.
    """
    medians = [np.exp(_log_normal(level).loc)[level.group] for level in levels]
    slopes = _slopes(conditionals(levels, medians), [level.parent for level in levels], medians)
    result = []
    for level, slope in zip(levels, slopes, strict=True):
        loc, log_sd = _log_normal(level)
        total = jax.ops.segment_sum(slope, level.group, level.groups.size)
        result.append(level._replace(prior=LogNormal(loc + total * log_sd**2, log_sd)))
    return result


def _log_normal(level: Level) -> LogNormal:
    if not isinstance(level.prior, LogNormal):
        raise ValueError(f"The level {level.nodes.name!r} is at or above an anchor, so it needs a LogNormal.")
    return level.prior


@jax.jit
def _conditionals(
    anchors: Sequence[Any], parents: Sequence[Int[Array, " node"]], scales: Sequence[Vectors]
) -> list[Conditional]:
    """Pass the anchors up the tree, as messages [A b] that stand for exp(b'w - w'Aw / 2).

    With S = diag(scale) and M = I + S A S, a node has the covariance S M^-1 S and the gain S M^-1 S^-1. It
    sends gain' [A b] to its parent. Nothing is subtracted, so there is no cancellation in float32.
    """
    nodes, size = scales[-1].shape
    message = jnp.zeros((nodes, size, size + 1))
    found: list[Conditional] = []
    for depth in reversed(range(len(scales))):
        if (anchor := anchors[depth]) is not None:
            message += anchor[..., :-1].mT @ anchor
        rows, columns = scales[depth][..., None], scales[depth][:, None]
        identity = jnp.broadcast_to(jnp.eye(size), (len(message), size, size))
        chol = jnp.linalg.cholesky(identity + rows * message[..., :-1] * columns)
        inverse = cho_solve((chol, True), identity)
        gain, covariance = rows * inverse / columns, rows * inverse * columns
        found.insert(0, Conditional(jnp.matvec(covariance, message[..., -1]), gain, covariance))
        if depth:
            message = jax.ops.segment_sum(gain.mT @ message, parents[depth], len(scales[depth - 1]))
    return found


@jax.jit
def _slopes(
    found: Sequence[Conditional], parents: Sequence[Int[Array, " node"]], scales: Sequence[Vectors]
) -> list[Vectors]:
    """Return d log Z / d log scale = E[(w - w_parent)**2] / scale**2 - 1 for each node, roots first."""
    slopes, size = [], scales[0].shape[1]
    mean, covariance = jnp.zeros((1, size)), jnp.zeros((1, size, size))
    for (offset, gain, own), parent, scale in zip(found, parents, scales, strict=True):
        mean, covariance, pull = mean[parent], covariance[parent], gain - jnp.eye(size)
        variance = jnp.diagonal(own + pull @ covariance @ pull.mT, axis1=-2, axis2=-1)
        slopes.append(((offset + jnp.matvec(pull, mean)) ** 2 + variance) / scale**2 - 1)
        mean, covariance = offset + jnp.matvec(gain, mean), own + gain @ covariance @ gain.mT
    return slopes
