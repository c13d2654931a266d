"""Sample a design's posterior, or its prior where a task has no labels."""

import math
import pickle
from dataclasses import replace
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from stsjax.errors import InputError, notify
from stsjax.fitting import recent
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, ModelConfig, build_design
from stsjax.fitting.fitted import FittedModel
from stsjax.inference.devices import find_device
from stsjax.inference.diagnostics import AFTER_DIVERGENCES
from stsjax.inference.posterior import Posterior
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import Fit, sample
from stsjax.tasks import Task

# A large model keeps only some of its draws, unless the user has said how many to take.
MAX_KEPT_NUMBERS, MIN_KEPT_DRAWS = 5_000_000, 200


def fit_model(design: Design, sampler: Sampler, seed: int, device: str) -> FittedModel:
    """The draws are rounded to the precision of a model file, so that saving changes no number."""
    posterior = _posterior(Fit(design.spec, design.data, (seed,)), sampler, device)
    if not np.isfinite(posterior.diagnostics.max_rhat) and sampler.name == "gibbs":
        raise InputError(
            "The sampler broke down: the features give the labels almost exactly, or are huge. "
            "Rescale the features, or use the prior `weak`."
        )
    if not posterior.diagnostics.converged:
        advice = "More labels, the prior `weak` or another sampler can help."
        notify(
            f"The fit has not converged ({posterior.diagnostics}), so its scores and intervals may be off. "
            + (AFTER_DIVERGENCES if posterior.diagnostics.divergences else advice)
        )
    draws = {name: value.astype(np.float32).astype(value.dtype) for name, value in posterior.draws.items()}
    return FittedModel(design, replace(posterior, draws=draws))


def prior_model(like: Dataset, config: ModelConfig, task: Task, seed: int, device: str) -> FittedModel:
    """The model of a task that has no labels, for rows with the levels and the columns of `like`.

    Without labels every model and sampler has the same draws to give, so the fast one gives them.
    """
    design = build_design(like[np.arange(0)], replace(config, model="adaptive"), prior_only=[task])
    return _prior_draws(design, seed, device)


@cached(LRUCache(8), key=lambda design, *rest: (pickle.dumps(design), *rest), lock=Lock())
def _prior_draws(design: Design, seed: int, device: str) -> FittedModel:
    """Equal designs share their draws, which belong to no scorer."""
    return fit_model(design, Sampler(), seed, device)


def _posterior(fit: Fit, sampler: Sampler, device: str) -> Posterior:
    def draw() -> Posterior:
        [(_, posterior)] = sample([fit], sampler, where)
        if sampler.name != "gibbs" or sampler.draws is not None:
            return posterior
        every = math.ceil(sum(value.size for value in posterior.draws.values()) / MAX_KEPT_NUMBERS)
        return posterior.thinned(min(every, max(posterior.size // MIN_KEPT_DRAWS, 1)))

    where = find_device(device)
    if not recent.is_on():
        return draw()
    return Posterior.from_bytes(fit.spec, recent.reused((fit, sampler, device), lambda: draw().to_bytes()))
