"""A reparametrisation in which the weights are close to N(0, I), whatever values the other variables have.

MixedHMC flips the discrete variable `apart`, which widens a node's scales, while the continuous coordinates
stay fixed. In the usual coordinates such a flip is nearly always rejected. In the centred form, it divides
the weights' prior density by the widening once for each feature. In the non-centred form, it multiplies the
weights' offsets, so that they no longer fit the labels.

In these coordinates a flip moves the weights to their new conditional posterior. The whitening is exact for a
Gaussian likelihood. For other likelihoods it is approximate, which slows mixing but leaves the posterior
unchanged.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float
from numpyro import handlers

from stsjax.model.hierarchy import sample_scales, unnormalised
from stsjax.model.labels import sample_residual
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood, members

# The message [A b] stands for the log likelihood b'w - w'Aw / 2 of each node's weights.
Message = Float[Array, "node feature feature+1"]
NEWTON_STEPS = 8  # This many steps approach each leaf's ridge fit, around which its likelihood is expanded.
RIDGE = 0.1  # This penalty keeps a leaf's fit finite when its labels are perfectly separated.
USUAL_NOISE = 0.25  # The likelihood of graded labels is expanded at this noise.


class Summary(NamedTuple):
    """A Gaussian approximation to the likelihood of each leaf's weights.

    Attributes:
        unit: The message from the rows on the unit scale, for a noise of one.
        logit: The message from the rows on the logit scale.
        precision: The precision of each row in `unit`. It is zero for the rows on the logit scale.
    """

    unit: Float[np.ndarray, "leaf feature feature+1"]
    logit: Float[np.ndarray, "leaf feature feature+1"]
    precision: Float[np.ndarray, " pair"]


class Whiten(NamedTuple):
    """A NumPyro reparametriser for weights w ~ N(loc, diag(scale**2)) that receive the message [A b].

    With S = diag(scale), `chol` is the Cholesky factor of I + S A S, and `solved` is inv(chol) S [A b].
    """

    scale: Float[Array, "node feature"]
    chol: Float[Array, "node feature feature"]
    solved: Message

    @classmethod
    def of(cls, message: Message, scale: Float[Array, "node feature"]) -> "Whiten":
        scaled = scale[..., None] * message
        chol = jnp.linalg.cholesky(jnp.eye(scale.shape[1]) + scaled[..., :-1] * scale[:, None])
        return cls(scale, chol, solve_triangular(chol, scaled, lower=True))

    def __call__(self, name: str, prior: dist.Distribution, obs: None) -> tuple[None, Array]:
        white = numpyro.sample(f"{name}_white", dist.Normal().mask(False))
        shifted = white + self.solved[..., -1] - jnp.matvec(self.solved[..., :-1], prior.mean)
        step = solve_triangular(self.chol, shifted[..., None], lower=True, trans="T")[..., 0]
        w = prior.mean + self.scale * step
        log_jacobian = jnp.log(self.scale / jnp.diagonal(self.chol, axis1=1, axis2=2))
        numpyro.factor(f"{name}_prior", prior.log_prob(w) + log_jacobian)
        return None, w


def whitened(spec: ModelSpec, data: ModelData, summary: Summary) -> None:
    """Define the model `unnormalised` in whitened coordinates.

    All other variables are sampled first, because the coordinates of the weights depend on them.
    """
    message = jnp.asarray(summary.logit)
    with handlers.trace() as drawn:
        scales = [sample_scales(spec, level) for level in spec.levels]
        if spec.residual is not None:
            noise, text_effect = sample_residual(spec, spec.residual, data)
            by_row = data.features * (text_effect * summary.precision)[:, None]
            explained = jax.ops.segment_sum(by_row, data.leaf, len(noise))
            message += jnp.asarray(summary.unit).at[..., -1].add(-explained) / noise[:, None, None] ** 2
    maps = {}
    for depth, level in reversed(list(enumerate(spec.levels))):
        if level.anchor is not None:
            message += level.anchor[..., :-1].mT @ level.anchor
        maps[f"w_{level.nodes.name}"] = whiten = Whiten.of(message, scales[depth])
        if depth:
            outgoing = message - whiten.solved[..., :-1].mT @ whiten.solved
            message = jax.ops.segment_sum(outgoing, level.parent, spec.levels[depth - 1].nodes.size)
    values = {name: site["value"] for name, site in drawn.items() if site["type"] == "sample"}
    with handlers.block(hide=list(values)), handlers.substitute(data=values), handlers.reparam(config=maps):
        unnormalised(spec, data)


def summarise(spec: ModelSpec, data: ModelData) -> Summary:
    """Compute the leaves' messages from the Gaussian approximation of each likelihood."""
    unit, precision = _expand(spec, data, unit_scale=True)
    logit, _ = _expand(spec, data, unit_scale=False)
    return Summary(unit, logit, precision)


def _expand(spec: ModelSpec, data: ModelData, unit_scale: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the leaves' messages and the rows' precisions on one scale, expanded around ridge fits."""
    leaves, size = spec.levels[-1].nodes.size, spec.features.size
    by_leaf = members(data.leaf, np.ones(len(data.leaf), bool), leaves)
    w, (shift, precision) = np.zeros((leaves, size)), np.zeros((2, len(data.leaf)))
    noise = USUAL_NOISE if unit_scale else 1.0
    for _ in range(NEWTON_STEPS):
        score = np.vecdot(data.features, w[data.leaf])
        for likelihood, index in by_likelihood(spec, data):
            if likelihood.unit_scale == unit_scale:
                own, noises = data.take(index), np.full(len(index), noise * unit_scale)
                value, weight = likelihood.with_step(own.step).approximation(own.label, score[index], noises)
                shift[index], precision[index] = noise**2 * (weight * value), noise**2 * weight
        table = np.column_stack([precision[:, None] * data.features, shift])
        message = np.stack([data.features[index].T @ table[index] for index in by_leaf])
        w = np.linalg.solve(message[..., :-1] + RIDGE * np.eye(size), message[..., -1:])[..., 0]
    return message, precision
