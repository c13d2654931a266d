"""This module defines `Fit`, which holds all that a model has learned, and fits one."""

import math
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from scipy.special import logit

from stsjax.config import Settings
from stsjax.data.label_range import UNIT, LabelRange
from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, build_design
from stsjax.fitting.held_out import HeldOut, leave_one_out
from stsjax.fitting.joint import JointGaussian, JointModel
from stsjax.fitting.labelled_queries import LabelledQueries
from stsjax.fitting.labels import warn_if_narrow
from stsjax.fitting.peers import NO_PEERS, Peers
from stsjax.fitting.predictive import Predictive
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.flags import Flag
from stsjax.inference.devices import find_device, one_thread
from stsjax.inference.diagnostics import divergence_advice
from stsjax.inference.posterior import Posterior
from stsjax.inference.propagation import EPSites
from stsjax.inference.samplers import AUTO, Sampler, name_of
from stsjax.inference.sampling import SamplingJob, resolved, sample
from stsjax.model import MODELS
from stsjax.model.likelihoods import Graded, Values
from stsjax.model.prior import Prior
from stsjax.tasks import Task

# A large model keeps only some of its draws, unless the user has said how many to take.
MAX_KEPT_NUMBERS, MIN_KEPT_DRAWS = 5_000_000, 200
SURE = 1e-4  # A probability that is nearer to 0 or 1 counts as this near.


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit holds the labelled rows as numbers, and the posterior that they give. It never changes.

    Attributes:
        settings: The user's settings, with what the first table decided, such as the default features.
        prior: The prior with every number settled.
        fingerprints: The version and the checksums of each feature set.
        labelled: The rows that have been learned. With no rows, it still gives the levels and the columns.
        label_range: The range that was stated, or else the one that was guessed from the labels.
        peers: The answers, labelled or not, that each answer is compared with.
        label_header: The column in which the first table had its labels.
        queries: The labelled queries of a model of a list, unless it scores each pair on its own.
        model: The sampled model, or None if no row has a label.
    """

    settings: Settings
    prior: Prior
    fingerprints: Sequence[Mapping[str, str]]
    labelled: Dataset
    label_range: LabelRange = UNIT
    peers: Peers = NO_PEERS
    label_header: str = "label"
    queries: LabelledQueries | None = None
    model: TreePosterior | None = None

    @property
    def levels(self) -> list[str]:
        return self.labelled.levels

    @property
    def of_lists(self) -> bool:
        """Whether the fit has learned from queries and a list, and not from pairs."""
        return any(task.of_lists for task in self.labelled.tasks)

    @property
    def resolved(self) -> Settings:
        """The settings with this fit's prior and label range."""
        return self.settings.changed(prior=self.prior, label_range=self.label_range)

    def refitted(self, labelled: Dataset) -> "Fit":
        """Return a fit on these rows in place of its own, with the same settings and the same prior."""
        if not len(labelled) and self.settings.has_own_model:
            raise InputError("A model of your own learns from labels, and has seen none. Call `fit` on some.")
        if not len(labelled) and not self.prior.pretrained:
            raise InputError(
                "No row has a label, and only the shipped prior, with the features `meaning`, `encoder` or "
                "`light`, works without any. Label some rows, or use those."
            )
        settings, labels = self.settings, labelled.graded().label
        is_settled = len(self.labelled.graded()) > 0 and self.label_range.holds(labels)
        label_range = settings.stated_range or (self.label_range if is_settled else LabelRange.guess(labels))
        fit = replace(self, labelled=labelled, label_range=label_range, model=None)
        if not len(labelled):
            return fit
        with one_thread():
            design = build_design(labelled, fit.resolved, self.peers)
        if design.choice.reason and (self.model is None or self.model.design.choice != design.choice):
            notify(str(design.choice))
        warn_if_narrow(labelled, label_range)
        return replace(fit, model=fit_model(design, settings.sampler_value, settings.seed, settings.device))

    def predict(self, dataset: Dataset) -> Predictive:
        """Return the predictive distribution of these rows. Their labels play no part."""
        pieces = [(rows, self.model_of(task).predict(dataset[rows])) for task, rows in dataset.by_task()]
        predictive = Predictive.merged(dataset, pieces)
        if predictive.model_flags and predictive.model_flags.has([Flag.UNGUIDED]).any():
            notify(
                "A question has no reference, no key points and no labels, so the grades of its answers are "
                "guesses. Grade about ten of them, or give it a reference."
            )
        return predictive

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The graded labels, each predicted from the others, or None with no others or a user's model."""
        if self.model is None or self.settings.has_own_model:
            return None
        with one_thread():
            return leave_one_out(self.model, self.labelled)

    def joint(self, pool: Dataset, max_labels: int, rng: np.random.Generator) -> JointGaussian:
        """Return the joint posterior of the scores of one task's rows, to condition on further labels.

        It is Gaussian, with each scale fixed at its root mean square. If the task has over `max_labels`
        labels, a random sample stands for them.
        """
        [task] = pool.tasks
        model = self.model_of(task)
        known = self.labelled[at_most(self.labelled.rows_of(task), max_labels, rng)]
        prior = JointModel(model, known + pool.unlabelled()).given(slice(None))
        own = model.design.tasks[task.name]
        if isinstance(own.likelihood, Graded):
            return prior.after(own, known)
        score, precision = laplace_sites(model, known, prior.noise[: len(known)])
        return prior.observing(EPSites(score, 1 / precision))

    def model_of(self, task: Task) -> TreePosterior:
        """Return the sampled model if the task has labels, and else a sample from the task's prior."""
        if self.model is not None and task.name in self.model.design.tasks:
            return self.model
        if self.settings.has_own_model:
            raise InputError(f"The model has no {task.name} labels. Fit it on some.")
        if task.name not in self.prior.pretrained:
            raise InputError(
                f"The model has no {task.name} labels. Fit it on some, or use the shipped prior."
            )
        if not task.ranked and self.settings.label_range is None and not len(self.labelled.graded()):
            notify(
                "No label range was given, so scores run from 0 to 1. "
                "State it with --range LOW HIGH (label_range in Python)."
            )
        if task.has_prompt:
            notify(
                "Grading with no labels. The prior knows other graders, and not how strict you are: "
                "trust the order of the grades more than their level, and grade a few answers yourself."
            )
        # Without labels every model and sampler has the same draws to give, so the default ones give them.
        own = self.settings
        plain = Settings(
            prior=self.prior, label_range=self.label_range, likelihood=own.likelihood, step=own.step
        )
        return _prior_draws(
            build_design(self.labelled.cleared(), plain, self.peers, [task]), own.seed, own.device
        )


def fit_model(design: Design, sampler: Sampler, seed: int, device: str) -> TreePosterior:
    """Sample a design. The draws are rounded as in a model file, so that saving changes no number."""
    sampler = resolved(sampler, job := sampling_job(design, (seed,)))
    is_thinned, draws = sampler.draws is None, sampler.chains * sampler.lengths[1]
    if sampler.name == "ep" and is_thinned:  # Its draws are independent, so it just takes fewer.
        per_draw = sum(math.prod(plate.size for plate in plates) for plates in design.spec.sites.values())
        sampler = replace(sampler, draws=sampler.lengths[1] // _thinning(draws, draws * per_draw))
    [(_, posterior)] = sample([job], sampler, find_device(device))
    if not np.isfinite(posterior.diagnostics.max_rhat) and sampler.name == "gibbs":
        raise InputError(
            "The sampler broke down: the features give the labels almost exactly, or are huge. "
            "Rescale the features, or use the prior `weak`."
        )
    if not posterior.diagnostics.converged:
        advice = "More labels, the prior `weak` or another sampler can help."
        if posterior.diagnostics.divergences:
            advice = divergence_advice(name_of(design.model))
        notify(
            f"The fit has not converged ({posterior.diagnostics}), so its scores and intervals may be off. "
            + advice
        )
    if sampler.name == "gibbs" and is_thinned:
        posterior = posterior.thinned(_thinning(draws, sum(each.size for each in posterior.draws.values())))
    rounded = {name: value.astype(np.float32).astype(value.dtype) for name, value in posterior.draws.items()}
    return predictor(design, replace(posterior, draws=rounded))


def sampling_job(design: Design, seed: tuple[object, ...]) -> SamplingJob:
    """Return the job that samples a design, under a built-in model or with a user's function."""
    if design.model in MODELS:
        return SamplingJob(design.spec, design.data, seed)
    from stsjax.fitting.own_model import bound  # This imports NumPyro.

    return SamplingJob(design.spec, design.data, seed, own=bound(design))


def predictor(design: Design, posterior: Posterior) -> TreePosterior:
    """Return the model that predicts from the result of a `sampling_job`."""
    if design.model in MODELS:
        return TreePosterior(design, posterior)
    from stsjax.fitting.own_model import OwnPosterior

    return OwnPosterior.of(design, posterior)


def _thinning(draws: int, numbers: int) -> int:
    """Return n such that a fit whose draws hold this many numbers keeps one draw in n."""
    return min(math.ceil(numbers / MAX_KEPT_NUMBERS), max(draws // MIN_KEPT_DRAWS, 1))


def laplace_sites(model: TreePosterior, rows: Dataset, noise: Values) -> tuple[Values, Values]:
    """Return the fitted score of each row of one task, and the precision that a label adds at that score."""
    score, precision = np.empty((2, len(rows)))
    predictive = model.predict(rows)
    for own, task, _ in predictive.parts:
        expected = task.label_range.to_unit(predictive.summary().prediction[own])
        score[own] = expected if task.likelihood.unit_scale else logit(np.clip(expected, SURE, 1 - SURE))
        precision[own] = task.likelihood.approximation(
            expected, score[own], noise[own] * task.likelihood.unit_scale
        )[1]
    return score, precision


def at_most(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the rows or, if there are more than `size`, a random sample of them in their order."""
    return rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))


@cached(LRUCache(8), key=lambda design, *rest: (pickle.dumps(design), *rest), lock=Lock())
def _prior_draws(design: Design, seed: int, device: str) -> TreePosterior:
    """Sample a design that has no labels. Equal designs share their draws, which belong to no scorer."""
    return fit_model(design, Sampler(AUTO), seed, device)
