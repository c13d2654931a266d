"""The observation model of the NumPyro function, which leads from each row's weighted sum to its label."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from stsjax.model.plates import Floor, distribution, each, plate
from stsjax.model.spec import Graders, ModelData, ModelSpec, Pooled, Residual, by_likelihood

ByPair = Float[Array, " pair"]
SCORES = "scores"


@dataclass(frozen=True, eq=False)
class Scores:
    """An observed site holds this in its `infer`, under `SCORES`. A user's model predicts from it."""

    rows: np.ndarray
    sums: ByPair
    latent: tuple[ByPair, ByPair]  # the mean and the standard deviation of each row's latent score


def sample_labels(spec: ModelSpec, data: ModelData, mean: ByPair) -> None:
    """Observe each row's label given its weighted sum `mean`, or draw the label if `data.label` is None."""
    if spec.residual is not None:
        leaf_noise, text_effect = sample_residual(spec, spec.residual, data)
        score, noise = mean + text_effect, leaf_noise[data.leaf]
        if spec.graders is not None:
            shift, noise = sample_graders(spec.graders, data, leaf_noise)
            score += shift
    for likelihood, index in by_likelihood(spec, data):
        if not len(index):
            continue
        given = (
            (score[index], noise[index]) if likelihood.unit_scale else (mean[index], jnp.zeros(len(index)))
        )
        label = likelihood.with_step(None if data.step is None else data.step[index]).distribution(*given)
        with numpyro.plate(f"{likelihood.site}_pair", len(index)):
            numpyro.sample(
                likelihood.site,
                label,
                obs=None if data.label is None else data.label[index],
                infer={SCORES: Scores(index, mean[index], given)},
            )


def sample_residual(
    spec: ModelSpec, residual: Residual, data: ModelData
) -> tuple[Float[Array, " leaf"], ByPair]:
    """Sample the noise and the text effect, and return each leaf's noise and the effect at each row."""
    noise = sample_deviation("noise", residual)
    if residual.amplitude is None or data.basis is None:
        return noise, jnp.zeros(len(data.leaf))
    amplitude = sample_deviation("amplitude", residual)
    with plate(spec.levels[-1].nodes, -2), numpyro.plate("basis", data.basis.shape[1], dim=-1):
        coefficients = jnp.asarray(numpyro.sample("smooth", dist.Normal()))
    return noise, amplitude[data.leaf] * jnp.vecdot(data.basis, coefficients[data.leaf])


def sample_deviation(name: str, residual: Residual) -> Float[Array, " leaf"]:
    """Sample the "noise" or the "amplitude" of each group of leaves, and return its value for each leaf."""
    prior = residual.priors[name]
    if isinstance(prior, Pooled):
        with each(residual.pools):
            typical = numpyro.sample(f"{name}_typical", distribution(prior.typical))
        excess = dist.LogNormal(jnp.log(typical)[prior.pool], prior.scatter)
        shift = Floor(prior.floor, 1.0, domain=dist.constraints.positive)
        deviation: dist.Distribution = dist.TransformedDistribution(excess, shift)
    else:
        deviation = distribution(prior)
    with each(residual.groups):
        return jnp.asarray(numpyro.sample(name, deviation))[residual.group]


def sample_graders(
    graders: Graders, data: ModelData, leaf_noise: Float[Array, " leaf"]
) -> tuple[ByPair, ByPair]:
    """Sample the graders' variables, and return the shift in each row's score and the noise of its grader.

    The shift is the noise that all labels of the row's answer share, minus the grader's severity.
    """
    severity_prior = dist.ZeroSumNormal(graders.severity, (graders.names.size,))
    severity = jnp.asarray(numpyro.sample("severity", severity_prior))
    with each(graders.names):
        noise = jnp.asarray(numpyro.sample("grader_noise", distribution(graders.noise)))
    with numpyro.plate("shared_answer", len(graders.leaf)):
        shared = leaf_noise[graders.leaf] * numpyro.sample("answer_noise", dist.Normal())
    # The index -1 stands for the average grader.
    severity, noise = jnp.append(severity, 0.0), jnp.append(noise, jnp.sqrt(jnp.mean(noise**2)))
    return shared[data.answer] - severity[data.grader], noise[data.grader]
