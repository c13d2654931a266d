"""Labels that the model could have given its own rows, before and after it saw theirs.

They are on the scale of `ModelData.label`, and have the axes (draw, pair).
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
BLOCK = 500  # draws that are handed to JAX at once, which bounds the copies that it makes


def prior_predictive(
    spec: ModelSpec, data: ModelData, seed: int = 0, draws: int = PRIOR_DRAWS
) -> tuple[dict[str, np.ndarray], Draws]:
    """Draws of `spec.sites` from the prior, and the labels that each gives.

    Args:
        spec: The model.
        data: The rows. Their labels are not read.
        seed: The same seed gives the same draws.
        draws: How many.
    """

    def draw(key: Array) -> tuple[dict[str, Array], Array]:
        sites = handlers.trace(handlers.seed(hierarchy, key)).get_trace(spec, data.unlabelled())
        label = jnp.zeros(len(data.leaf))
        for likelihood, index in by_likelihood(spec, data):
            if len(index):
                label = label.at[index].set(sites[likelihood.site]["value"])
        return {name: sites[name]["value"] for name in spec.sites}, label

    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        keys = jax.random.split(_key(np.random.default_rng(abs(seed))), draws)
        return jax.device_get(jax.lax.map(draw, keys))


def posterior_predictive(
    posterior: Posterior, data: ModelData, seed: int = 0, held_out: bool = False
) -> Draws:
    """A new label for each row in each of the posterior's draws, with the chains end to end.

    Args:
        posterior: Of any sampler. It holds the spec.
        data: The rows that it was fitted on, with their labels.
        seed: The same seed gives the same labels.
        held_out: Draw each row's text effect from the other labels alone, as the log likelihood has it.
    """
    rng = np.random.default_rng(abs(seed))
    result = np.empty((posterior.size, len(data.leaf)))
    for likelihood, index in by_likelihood(posterior.spec, data):
        own = data.take(index)
        score, noise = posterior.draw_scores(likelihood, own, rng, held_out)
        result[:, index] = _labels(likelihood, score, noise, rng)
    return result


def _labels(likelihood: Likelihood, score: Draws, noise: Draws, rng: np.random.Generator) -> Draws:
    """Overwrites the scores."""
    draw = jax.jit(lambda key, score, noise: likelihood.distribution(score, noise).sample(key))
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        for first in range(0, len(score), BLOCK):
            block = slice(first, first + BLOCK)
            score[block] = draw(_key(rng), score[block], noise[block])
    return score


def _key(rng: np.random.Generator) -> Array:
    return jax.random.key(rng.integers(2**63), impl="rbg")  # the generator that compiles fastest
