"""Prior and posterior predictive draws of the labels of a model's own rows.

The labels are on the scale of `ModelData.label`, and have the axes (draw, pair).
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro import handlers

from stsjax.inference.posterior import Posterior
from stsjax.model.hierarchy import hierarchy
from stsjax.model.likelihoods import Draws, Likelihood
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood

PRIOR_DRAWS = 500
BLOCK, PRIOR_BLOCK = 500, 25  # JAX makes this many draws at once, which limits the memory that it uses.


def prior_predictive(
    spec: ModelSpec, data: ModelData, seed: int = 0, draws: int = PRIOR_DRAWS
) -> tuple[dict[str, np.ndarray], Draws]:
    """Draw `spec.sites` from the prior, and return those draws with the labels that each of them generates.

    Args:
        spec: The model.
        data: The rows. Their labels are not read.
        seed: The random seed.
        draws: The number of draws.
    """
    observed = {likelihood.site: index for likelihood, index in by_likelihood(spec, data) if len(index)}

    def draw(key: Array, given: dict[str, Array]) -> dict[str, Array]:
        model = handlers.substitute(handlers.seed(hierarchy, key), given)
        sites = handlers.trace(model).get_trace(spec, data.unlabelled())
        return {name: site["value"] for name, site in sites.items() if site["type"] == "sample"}

    def latent(key: Array) -> dict[str, Array]:
        return {name: value for name, value in draw(key, {}).items() if name not in observed}

    def labels(key: Array, given: dict[str, Array]) -> Array:
        label, values = jnp.zeros(len(data.leaf)), draw(key, given)
        for site, index in observed.items():
            label = label.at[index].set(values[site])
        return label

    # The latent variables and the labels have separate loops. In a single loop, XLA would draw a leaf's text
    # effect again for each of its rows, which is far slower.
    @jax.jit
    def block(key: Array) -> tuple[dict[str, Array], Array]:
        first, second = jax.random.split(key, (2, PRIOR_BLOCK))
        values = jax.lax.map(latent, first)
        label = jax.lax.map(lambda row: labels(*row), (second, values))
        return {name: values[name] for name in spec.sites}, label

    rng = np.random.default_rng(abs(seed))
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        blocks = [jax.device_get(block(_key(rng))) for _ in range(0, draws, PRIOR_BLOCK)]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:draws], *blocks)


def posterior_predictive(
    posterior: Posterior, data: ModelData, seed: int = 0, held_out: bool = False
) -> Draws:
    """Draw a new label for each row and each posterior draw, with the chains concatenated.

    Args:
        posterior: The result of any sampler.
        data: The rows that the posterior was fitted on, with their labels.
        seed: The random seed.
        held_out: Whether to draw each row's text effect without its own label, as the log likelihood does.
    """
    rng = np.random.default_rng(abs(seed))
    result = np.empty((posterior.size, len(data.leaf)))
    for likelihood, index in by_likelihood(posterior.spec, data):
        own = data.take(index)
        score, noise = posterior.draw_scores(likelihood, own, rng, held_out)
        result[:, index] = _labels(likelihood.with_step(own.step), score, noise, rng)
    return result


def _labels(likelihood: Likelihood, score: Draws, noise: Draws, rng: np.random.Generator) -> Draws:
    """Draw a label for each score. To save memory, the labels overwrite the array of scores."""
    draw = jax.jit(lambda key, score, noise: likelihood.distribution(score, noise).sample(key))
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        for first in range(0, len(score), BLOCK):
            block = slice(first, first + BLOCK)
            score[block] = draw(_key(rng), score[block], noise[block])
    return score


def _key(rng: np.random.Generator) -> Array:
    return jax.random.key(rng.integers(2**63), impl="rbg")  # This generator compiles fastest.
