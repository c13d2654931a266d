"""This module predicts each graded label from the others (leave-one-out), without refitting."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import TaskDesign
from stsjax.fitting.extra_terms import rule_probabilities
from stsjax.fitting.joint import JointGaussian, JointModel, fitted_sites
from stsjax.fitting.predictive import Predictive
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.inference.propagation import EPSites
from stsjax.model.likelihoods import Gaussian, Likelihood, Score, Values

MAX_ROWS = 600  # With more labels a sample is used, which slightly overstates the error.
DRAWS = 64
MANY_ROWS, FEWER_DRAWS = 200, 16  # More labels determine the scales better, and make each draw slower.


class HeldOut(NamedTuple):
    """This holds graded labels, each with the distribution of its latent score given the other labels."""

    rows: Dataset
    task: TaskDesign
    latent: Score  # The latent score's variance includes the noise.
    units: list[np.ndarray]  # the rows that were left out together

    @property
    def likelihood(self) -> Likelihood:
        return self.task.likelihood.with_step(self.task.steps(self.rows.max_points))

    @property
    def predictive(self) -> Predictive:
        return Predictive.of(self.rows, self.task, self.latent)

    def table(self) -> pl.DataFrame:
        """Return each `label` beside its `prediction`, `lower` and `upper`."""
        return pl.DataFrame({"label": self.rows.label, **self.predictive.summary()._asdict()})


def leave_one_out(model: TreePosterior, labelled: Dataset) -> HeldOut | None:
    """Predict each graded label from the others, or return None if there are no others.

    Repeats of one pair are left out together, and so are several graders' labels of one answer. The
    prediction is for the average grader. Given the scales, the labels' expectation propagation (EP) sites are
    jointly Gaussian, so leaving some out has a closed form. Importance weights of 1 / p(those labels | the
    others, draw) remove the labels from the posterior of the scales as well.
    """
    graded = _sample(labelled.graded())
    if len(graded) < 2:
        return None
    assert graded.unit is not None
    joint, task = JointModel(model, graded), model.design.tasks[graded.tasks[0].name]
    units = _units(graded.unit, joint.answer)
    if len(units) < 2:
        return None
    likelihood = task.likelihood.with_step(task.steps(graded.max_points))
    label = task.label_range.to_unit(graded.label)
    total, count = len(model.posterior.flat("noise")), DRAWS if len(graded) <= MANY_ROWS else FEWER_DRAWS
    results, sites = [], None
    for draw in np.linspace(0, total - 1, count).astype(int):
        prior = joint.given(slice(draw, draw + 1))
        sites = fitted_sites(prior, likelihood, label, sites)
        noise = prior.noise**2 if model.design.spec.graders is None else model.grader_variance[draw]
        mean, variance, log_density = _held_out_scores(prior, likelihood, label, sites, units)
        results.append((mean, variance + noise, log_density))
    means, variances, log_densities = np.stack(results, axis=1)
    weight = softmax(-log_densities, axis=0)
    mean = np.sum(weight * means, axis=0)
    latent = Score(mean, np.sum(weight * (variances + (means - mean) ** 2), axis=0), np.zeros(1))
    return HeldOut(graded, task, latent._replace(ends=rule_probabilities(graded, model.design.prior)), units)


def _sample(graded: Dataset) -> Dataset:
    """Return at most `MAX_ROWS` evenly spaced rows. The random checks come first, and repeats last."""
    if len(graded) <= MAX_ROWS:
        return graded
    assert graded.unit is not None
    is_first = pl.DataFrame({"unit": graded.unit, "grader": graded.grader}).select(
        pl.struct(pl.all()).is_first_distinct()
    )
    priority, chosen = is_first.to_series().to_numpy() * (1 + (graded.check == 1)), list[int]()
    for rows in (np.flatnonzero(priority == each) for each in (2, 1, 0)):
        chosen += rows[
            np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS - len(chosen))).astype(int)
        ].tolist()
    return graded[np.sort(chosen)]


def _units(unit: np.ndarray, answer: np.ndarray) -> list[np.ndarray]:
    """Return the connected components of the rows, where sharing a unit or an answer links two rows."""
    count, component = connected_components((unit[:, None] == unit) | (answer[:, None] == answer))
    return [np.flatnonzero(component == number) for number in range(count)]


def _held_out_scores(
    prior: JointGaussian, likelihood: Likelihood, label: Values, sites: EPSites, units: list[np.ndarray]
) -> tuple[Values, Values, Values]:
    """Return the mean and variance of each row's score given the other units, and its unit's log density.

    That density is the EP sites' joint density, times the ratio of each label's density to its site's.
    """
    value, own = sites
    precision, residual = np.linalg.inv(prior.covariance + np.diag(own)), value + prior.severity - prior.mean
    error, variance, log_density = _left_out(precision, residual, units)
    given = sites.held_out(precision @ residual, np.diag(precision))
    ratio = likelihood.log_density(label, *given, prior.noise)
    ratio -= Gaussian().log_density(value, *given, np.sqrt(own))
    for unit in units:
        log_density[unit] += ratio[unit].sum()
    return value + prior.severity - error, np.maximum(variance - own, 0.0), log_density


def _left_out(
    precision: Float[np.ndarray, "pair pair"], residual: Float[np.ndarray, " pair"], units: list[np.ndarray]
) -> Float[np.ndarray, "3 pair"]:
    """Return each row's error and variance given the other units, and its whole unit's log density.

    Let P be the unit's block of the precision, and g the unit's part of precision @ residual. Then the errors
    are inv(P) g, and their distribution is N(0, inv(P)).
    """
    slope, result = precision @ residual, np.empty((3, len(residual)))
    for size in {len(unit) for unit in units}:
        rows = np.array([unit for unit in units if len(unit) == size])
        covariance = np.linalg.inv(precision[rows[:, :, None], rows[:, None]])
        error = np.vecdot(covariance, slope[rows][:, None])
        log_density = -0.5 * (np.vecdot(error, slope[rows]) + np.linalg.slogdet(covariance)[1])
        result[0, rows], result[1, rows] = error, np.diagonal(covariance, axis1=1, axis2=2)
        result[2, rows] = log_density[:, None]
    return result
