"""The model as a NumPyro function. This is the definition against which every sampler is tested."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, ArrayLike, Float
from numpyro import handlers

from stsjax.model import anchors
from stsjax.model.covariates import Covariates
from stsjax.model.labels import sample_labels
from stsjax.model.likelihoods import Likelihood
from stsjax.model.plates import distribution, each, plate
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
    "Covariates",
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
    "sample_labels",
    "sample_scales",
    "sample_tree",
    "sample_weights",
    "weighted_sums",
]


def hierarchy(spec: ModelSpec, data: ModelData, offset: ArrayLike = 0.0) -> None:
    """Define the model, in which each node's weights are drawn around those of its parent.

    This generalises the models in Figures 1 to 4 of Sultan et al. (2016).

    Args:
        spec: The tree, its priors and its likelihoods.
        data: The rows. Each likelihood observes its rows' labels at its own site, such as `score` or
            `relevant`. If `data.label` is None, those sites draw the labels instead.
        offset: A term that is added to each row's score. A model that extends this one passes its terms here.
    """
    sample_labels(spec, data, weighted_sums(data, sample_tree(spec)) + offset)


def sample_tree(spec: ModelSpec, levels: Sequence[Level] | None = None) -> Float[Array, "node feature"]:
    """Sample the tree, or only its first `levels`, and return the weights of the last level."""
    levels, w = spec.levels if levels is None else levels, jnp.zeros((1, spec.features.size))
    if pretrained := anchors.anchored(levels):
        w = sample_pretrained(spec, pretrained, w)
    for level in levels[len(pretrained) :]:
        w = sample_weights(spec, level, w)
    return w


def weighted_sums(data: ModelData, w: Float[Array, "leaf feature"]) -> Float[Array, " pair"]:
    """Return the sum of each row's features under the weights of its leaf."""
    return jnp.vecdot(data.features, w[data.leaf])


def unnormalised(spec: ModelSpec, data: ModelData) -> None:
    """Define the same model as `hierarchy`, but with each anchor as an unnormalised factor.

    The built-in samplers draw from this density. It is cheaper to evaluate, but it cannot generate draws from
    the prior.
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
    """Sample the levels that an anchor affects, scales first, and return the weights of the last of them."""
    scales = [sample_scales(spec, level) for level in anchors.tilted(levels)]
    for level, conditional in zip(levels, anchors.conditionals(levels, scales), strict=True):
        with each(level.nodes):
            w = jnp.asarray(numpyro.sample(f"w_{level.nodes.name}", conditional.given(w[level.parent])))
    return w


def sample_scales(spec: ModelSpec, level: Level) -> Float[Array, "node feature"]:
    """Sample a level's scales, and return those of each node. A node that stands apart gets wider scales."""
    with plate(level.groups, -2), plate(spec.features, -1):
        scale = numpyro.sample(f"scale_{level.nodes.name}", distribution(level.prior))
    scale = jnp.asarray(scale)[level.group]
    if level.outliers is None:
        return scale
    with each(level.nodes):
        apart = jnp.asarray(numpyro.sample("apart", dist.Bernoulli(level.outliers.chance)))
    return jnp.where(apart[:, None], level.outliers.widening * scale, scale)


def sample_weights(
    spec: ModelSpec,
    level: Level,
    above: Float[Array, "parent feature"],
    family: Callable[[Array, Array], dist.Distribution] = dist.Normal,
) -> Float[Array, "node feature"]:
    """Sample a level's scales, and each node's weights from `family(its parent's weights, its scales)`."""
    scale = sample_scales(spec, level)
    with plate(level.nodes, -2), plate(spec.features, -1):
        return jnp.asarray(numpyro.sample(f"w_{level.nodes.name}", family(above[level.parent], scale)))
