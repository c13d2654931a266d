"""The model as a NumPyro function. This is the definition that every sampler is held to."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from stsjax.model.spec import (
    Level,
    LogNormal,
    ModelData,
    ModelSpec,
    Plate,
    Pooled,
    Residual,
    Uniform,
    by_likelihood,
)


def hierarchy(spec: ModelSpec, data: ModelData) -> None:
    """Each node's weights scatter around its parent's (Sultan et al. 2016, Figures 1 to 4).

    Args:
        spec: The tree, its priors and its likelihoods.
        data: The rows. Each likelihood observes its rows' labels at its own site, such as `score` or
            `relevant`. With `data.label` set to None, those sites draw the labels instead.
    """
    w = jnp.zeros((1, spec.features.size))
    for level in spec.levels:
        w = sample_weights(spec, level, w, sample_scales(spec, level))
    sample_labels(spec, data, w)


def sample_scales(spec: ModelSpec, level: Level) -> Float[Array, "node feature"]:
    with plate(level.groups, -2), plate(spec.features, -1):
        scale = numpyro.sample(f"scale_{level.nodes.name}", distribution(level.prior))
    scale = jnp.asarray(scale)[level.group]
    if level.outliers is None:
        return scale
    with plate(level.nodes, -1):
        apart = jnp.asarray(numpyro.sample("apart", dist.Bernoulli(level.outliers.chance)))
    return jnp.where(apart[:, None], level.outliers.widening * scale, scale)


def sample_weights(
    spec: ModelSpec, level: Level, above: Float[Array, "parent feature"], scale: Float[Array, "node feature"]
) -> Float[Array, "node feature"]:
    with plate(level.nodes, -2), plate(spec.features, -1):
        w = jnp.asarray(numpyro.sample(f"w_{level.nodes.name}", dist.Normal(above[level.parent], scale)))
    if level.anchor is not None:
        miss = level.anchor[..., -1] - jnp.matvec(level.anchor[..., :-1], w)
        numpyro.factor(f"anchor_{level.nodes.name}", -0.5 * jnp.sum(miss**2))
    return w


def sample_labels(spec: ModelSpec, data: ModelData, w: Float[Array, "leaf feature"]) -> None:
    mean = jnp.vecdot(data.features, w[data.leaf])
    if spec.residual is not None:
        leaf_noise, text_effect = sample_residual(spec, spec.residual, data)
    for likelihood, index in by_likelihood(spec, data):
        if not len(index):
            continue
        if likelihood.unit_scale:
            label = likelihood.distribution((mean + text_effect)[index], leaf_noise[data.leaf[index]])
        else:
            label = likelihood.distribution(mean[index], 0.0)
        with numpyro.plate(f"{likelihood.site}_pair", len(index)):
            numpyro.sample(likelihood.site, label, obs=None if data.label is None else data.label[index])


def sample_residual(
    spec: ModelSpec, residual: Residual, data: ModelData
) -> tuple[Float[Array, " leaf"], Float[Array, " pair"]]:
    """Sample each leaf's noise, and the text effect's value at each row."""
    noise = sample_deviation("noise", residual)
    if residual.amplitude is None or data.basis is None:
        return noise, jnp.zeros(len(data.leaf))
    amplitude = sample_deviation("amplitude", residual)
    with plate(spec.levels[-1].nodes, -2), numpyro.plate("basis", data.basis.shape[1], dim=-1):
        coefficients = jnp.asarray(numpyro.sample("smooth", dist.Normal()))
    return noise, amplitude[data.leaf] * jnp.vecdot(data.basis, coefficients[data.leaf])


def sample_deviation(name: str, residual: Residual) -> Float[Array, " leaf"]:
    """Sample the noise, or the text effect's amplitude, of each group of leaves."""
    prior = residual.priors[name]
    if isinstance(prior, Pooled):
        with plate(residual.pools, -1):
            typical = numpyro.sample(f"{name}_typical", distribution(prior.typical))
        excess = dist.LogNormal(jnp.log(typical)[prior.pool], prior.scatter)
        shift = dist.transforms.AffineTransform(prior.floor, 1.0, domain=dist.constraints.positive)
        deviation: dist.Distribution = dist.TransformedDistribution(excess, shift)
    else:
        deviation = distribution(prior)
    with plate(residual.groups, -1):
        return jnp.asarray(numpyro.sample(name, deviation))[residual.group]


def distribution(prior: Uniform | LogNormal) -> dist.Distribution:
    return dist.Uniform(0.0, prior.high) if isinstance(prior, Uniform) else dist.LogNormal(*prior)


def plate(axis: Plate, dim: int) -> numpyro.plate:
    return numpyro.plate(axis.name, axis.size, dim=dim)
