"""The model in coordinates where the weights are close to N(0, I), whatever the other variables are.

MixedHMC flips `apart`, which widens a node's scales, while the continuous coordinates stand still. In the
usual coordinates such a flip is nearly always refused. Centred, it divides the weights' prior density by the
widening once for each feature. Non-centred, it multiplies the weights' offsets, and they no longer fit the
labels. Here a flip moves the weights to their new conditional posterior. The map is exact for a Gaussian
likelihood. For another it is approximate, which slows the mixing and leaves the posterior the same.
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

# [A b] stands for the log likelihood b'w - w'Aw / 2 of each node's weights.
Message = Float[Array, "node feature feature+1"]
NEWTON_STEPS = 8  # towards each leaf's ridge fit, around which its likelihood is expanded
RIDGE = 0.1  # keeps the fit of a leaf finite where its labels separate
USUAL_NOISE = 0.25  # at which the labels with a latent score are expanded


class Summary(NamedTuple):
    """Each leaf's message from its rows on either scale. Those on the unit scale are for a noise of one."""

    unit: Float[np.ndarray, "leaf feature feature+1"]
    logit: Float[np.ndarray, "leaf feature feature+1"]
    precision: Float[np.ndarray, " pair"]  # of each row in `unit`, and zero for the other rows


class Whiten(NamedTuple):
    """A reparameteriser of w ~ N(loc, diag(scale**2)) that has the message [A b].

    With S = diag(scale): `chol` is the Cholesky factor of I + S A S, and `solved` is chol^-1 S [A b].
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
    """`unnormalised`, with all else drawn first so that the weights' coordinates can follow it."""
    message = jnp.asarray(summary.logit)
    with handlers.trace() as drawn:
        scales = [sample_scales(spec, level) for level in spec.levels]
        if spec.residual is not None:
            noise, text_effect = sample_residual(spec, spec.residual, data)
            explained = jax.ops.segment_sum(
                data.features * (text_effect * summary.precision)[:, None], data.leaf, len(noise)
            )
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
    """The leaves' messages, from each likelihood's Gaussian approximation."""
    unit, precision = _expand(spec, data, unit_scale=True)
    logit, _ = _expand(spec, data, unit_scale=False)
    return Summary(unit, logit, precision)


def _expand(spec: ModelSpec, data: ModelData, unit_scale: bool) -> tuple[np.ndarray, np.ndarray]:
    """The messages and the precisions of the rows on one scale, expanded around each leaf's ridge fit."""
    leaves, size = spec.levels[-1].nodes.size, spec.features.size
    by_leaf = members(data.leaf, np.ones(len(data.leaf), bool), leaves)
    w, (shift, precision) = np.zeros((leaves, size)), np.zeros((2, len(data.leaf)))
    noise = USUAL_NOISE if unit_scale else 1.0
    for _ in range(NEWTON_STEPS):
        score = np.vecdot(data.features, w[data.leaf])
        for likelihood, index in by_likelihood(spec, data):
            if likelihood.unit_scale == unit_scale:
                own = data.take(index)
                shift[index], precision[index] = noise**2 * np.array(
                    likelihood.with_step(own.step).natural_parameters(
                        own.label, score[index], np.full(len(index), noise)
                    )
                )
        table = np.column_stack([precision[:, None] * data.features, shift])
        message = np.stack([data.features[index].T @ table[index] for index in by_leaf])
        w = np.linalg.solve(message[..., :-1] + RIDGE * np.eye(size), message[..., -1:])[..., 0]
    return message, precision
