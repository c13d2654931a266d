"""The model as a NumPyro function. This is the definition that every sampler is held to."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from stsjax.model.spec import Level, LogNormal, ModelData, ModelSpec, Plate, Pooled, Residual, Uniform


def hierarchy(spec: ModelSpec, rows: ModelData) -> None:
    """Each node's weights scatter around its parent's (Sultan et al. 2016, Figures 1 to 4).

    With `rows.label` set to None, the sites `score` and `relevant` draw labels instead.
    """
    w = jnp.zeros((1, spec.features.size))
    for level in spec.levels:
        w = sample_weights(spec, level, w, sample_scales(spec, level))
    sample_labels(spec, rows, w)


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


def sample_labels(spec: ModelSpec, rows: ModelData, w: Float[Array, "leaf feature"]) -> None:
    mean = jnp.vecdot(rows.features, w[rows.leaf])
    observed = rows.label is not None
    if spec.residual is not None:
        noise, offset = sample_residual(spec, spec.residual, rows)
        if (graded := ~rows.binary).any():
            with numpyro.plate("graded_pair", int(graded.sum())):
                score = dist.Normal((mean + offset)[graded], noise[rows.leaf[graded]])
                numpyro.sample("score", score, obs=rows.label[graded] if observed else None)
    if rows.binary.any():
        with numpyro.plate("binary_pair", int(rows.binary.sum())):
            relevant = dist.Bernoulli(logits=mean[rows.binary])
            numpyro.sample("relevant", relevant, obs=rows.label[rows.binary] if observed else None)


def sample_residual(
    spec: ModelSpec, residual: Residual, rows: ModelData
) -> tuple[Float[Array, " leaf"], Float[Array, " pair"]]:
    """Sample each leaf's noise, and the smooth term's value at each row."""
    noise = sample_spread("noise", residual)
    if residual.amplitude is None or rows.basis is None:
        return noise, jnp.zeros(len(rows.leaf))
    amplitude = sample_spread("amplitude", residual)
    with plate(spec.levels[-1].nodes, -2), numpyro.plate("basis", rows.basis.shape[1], dim=-1):
        smooth = jnp.asarray(numpyro.sample("smooth", dist.Normal()))
    return noise, amplitude[rows.leaf] * jnp.vecdot(rows.basis, smooth[rows.leaf])


def sample_spread(name: str, residual: Residual) -> Float[Array, " leaf"]:
    """Sample the noise, or the smooth term's amplitude, of each group of leaves."""
    prior = residual.priors[name]
    if isinstance(prior, Pooled):
        with plate(residual.pools, -1):
            typical = numpyro.sample(f"{name}_typical", distribution(prior.typical))
        excess = dist.LogNormal(jnp.log(typical)[prior.pool], prior.scatter)
        shift = dist.transforms.AffineTransform(prior.floor, 1.0, domain=dist.constraints.positive)
        spread: dist.Distribution = dist.TransformedDistribution(excess, shift)
    else:
        spread = distribution(prior)
    with plate(residual.groups, -1):
        return jnp.asarray(numpyro.sample(name, spread))[residual.group]


def distribution(prior: Uniform | LogNormal) -> dist.Distribution:
    return dist.Uniform(0.0, prior.high) if isinstance(prior, Uniform) else dist.LogNormal(*prior)


def plate(axis: Plate, dim: int) -> numpyro.plate:
    return numpyro.plate(axis.name, axis.size, dim=dim)
