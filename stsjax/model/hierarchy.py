"""The model as a NumPyro function. This is the definition that every sampler is held to."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, ArrayLike, Float
from numpyro import handlers

from stsjax.model import anchors
from stsjax.model.distributions import distribution, each, plate
from stsjax.model.labels import sample_labels
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import (
    Graders,
    Level,
    LogNormal,
    ModelData,
    ModelSpec,
    Outliers,
    Plate,
    Pooled,
    Residual,
    Uniform,
)

__all__ = [
    "Graders",
    "Level",
    "Likelihood",
    "LogNormal",
    "ModelData",
    "ModelSpec",
    "Outliers",
    "Plate",
    "Pooled",
    "Residual",
    "Uniform",
    "hierarchy",
]


def hierarchy(spec: ModelSpec, data: ModelData, offset: ArrayLike = 0.0) -> None:
    """Each node's weights scatter around its parent's (Sultan et al. 2016, Figures 1 to 4).

    Args:
        spec: The tree, its priors and its likelihoods.
        data: The rows. Each likelihood observes its rows' labels at its own site, such as `score` or
            `relevant`. With `data.label` set to None, those sites draw the labels instead.
        offset: Added to each row's score. A model that calls this one passes its own terms here.
    """
    w = jnp.zeros((1, spec.features.size))
    if pretrained := anchors.anchored(spec.levels):
        w = sample_pretrained(spec, pretrained, w)
    for level in spec.levels[len(pretrained) :]:
        w = sample_weights(spec, level, w, sample_scales(spec, level))
    sample_labels(spec, data, jnp.vecdot(data.features, w[data.leaf]) + offset)


def unnormalised(spec: ModelSpec, data: ModelData) -> None:
    """`hierarchy`, with each anchor as a factor: cheaper to evaluate, but no use for drawing from the prior.

    This is the density that the fast kernel and the other built-in samplers draw from.
    """
    bare = tuple(level._replace(anchor=None) for level in spec.levels)
    with handlers.trace() as sites:
        hierarchy(spec._replace(levels=bare), data)
    for level in spec.levels:
        if level.anchor is not None:
            w = sites[f"w_{level.nodes.name}"]["value"]
            miss = level.anchor[..., -1] - jnp.matvec(level.anchor[..., :-1], w)
            numpyro.factor(f"anchor_{level.nodes.name}", -0.5 * jnp.sum(miss**2))


def sample_pretrained(
    spec: ModelSpec, levels: Sequence[Level], w: Float[Array, "1 feature"]
) -> Float[Array, "node feature"]:
    """Sample the levels that an anchor bears on: all their scales, and then their weights."""
    scales = [sample_scales(spec, level) for level in anchors.tilted(levels)]
    for level, conditional in zip(levels, anchors.conditionals(levels, scales), strict=True):
        with each(level.nodes):
            w = jnp.asarray(numpyro.sample(f"w_{level.nodes.name}", conditional.given(w[level.parent])))
    return w


def sample_scales(spec: ModelSpec, level: Level) -> Float[Array, "node feature"]:
    with plate(level.groups, -2), plate(spec.features, -1):
        scale = numpyro.sample(f"scale_{level.nodes.name}", distribution(level.prior))
    scale = jnp.asarray(scale)[level.group]
    if level.outliers is None:
        return scale
    with each(level.nodes):
        apart = jnp.asarray(numpyro.sample("apart", dist.Bernoulli(level.outliers.chance)))
    return jnp.where(apart[:, None], level.outliers.widening * scale, scale)


def sample_weights(
    spec: ModelSpec, level: Level, above: Float[Array, "parent feature"], scale: Float[Array, "node feature"]
) -> Float[Array, "node feature"]:
    with plate(level.nodes, -2), plate(spec.features, -1):
        return jnp.asarray(numpyro.sample(f"w_{level.nodes.name}", dist.Normal(above[level.parent], scale)))
