"""Predictive draws and log densities for a model's own rows, as ArviZ's groups hold them.

The labels are on the scale of `ModelData.label`, and have the axes (draw, pair).
"""

from operator import itemgetter

import jax
import numpy as np
from jaxtyping import Array

from stsjax.inference.posterior import Posterior
from stsjax.inference.replay import Bound, log_density
from stsjax.model.labels import SCORES
from stsjax.model.likelihoods import Draws, Likelihood
from stsjax.model.spec import ModelData, by_likelihood

PRIOR_DRAWS = 500
BLOCK = 500  # JAX makes this many draws at once, which limits the memory that it uses.


def prior_predictive(
    model: Bound, seed: int = 0, draws: int = PRIOR_DRAWS
) -> tuple[dict[str, np.ndarray], Draws]:
    """Draw a model's variables from the prior, and return them with the labels that each draw generates."""
    # The variables and the labels have separate loops. In a single loop, XLA would draw a leaf's text effect
    # again for each of its rows, which is far slower.
    names = model.outline.axes
    values = model.replay(
        lambda sites: {name: sites[name]["value"] for name in names},
        {},
        labelled=False,
        seed=seed,
        count=draws,
    )
    return values, drawn_labels(model, values, abs(seed) + 1)


def drawn_labels(model: Bound, draws: dict[str, np.ndarray], seed: int) -> Draws:
    """Draw a label for each row from the function's observed sites, given each draw of its variables."""
    return model.replay(
        lambda sites: model.by_row(sites, itemgetter("value")), draws, labelled=False, seed=seed
    )


def log_likelihood(model: Bound, draws: dict[str, np.ndarray]) -> Draws:
    """Return the log density of each label at the function's observed sites, given each draw."""
    return model.replay(lambda sites: model.by_row(sites, log_density), draws, labelled=True)


def weighted_sums(model: Bound, draws: dict[str, np.ndarray]) -> Draws:
    """Return the sums that the function passes to `sample_labels` in each draw."""
    return model.replay(
        lambda sites: model.by_row(sites, lambda site: site["infer"][SCORES].sums), draws, labelled=True
    )


def log_prior(model: Bound, draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the log density of each latent site among the draws, given the sites that it depends on."""
    names = [name for name in model.outline.latent if name in draws]
    return model.replay(
        lambda sites: {name: log_density(sites[name]).sum() for name in names}, draws, labelled=True
    )


def posterior_predictive(
    posterior: Posterior, data: ModelData, seed: int = 0, held_out: bool = False, sums: Draws | None = None
) -> Draws:
    """Draw a new label for each row and each posterior draw, with the chains concatenated.

    Args:
        posterior: The result of any sampler.
        data: The rows that the posterior was fitted on, with their labels.
        seed: The random seed.
        held_out: Whether to draw each row's text effect without its own label, as the log likelihood does.
        sums: For a user's model, the result of `weighted_sums`.
    """
    rng = np.random.default_rng(abs(seed))
    result = np.empty((posterior.size, len(data.leaf)))
    for likelihood, index in by_likelihood(posterior.spec, data):
        own = data.take(index)
        score, noise = posterior.draw_scores(
            likelihood, own, rng, held_out, None if sums is None else sums[:, index]
        )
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
