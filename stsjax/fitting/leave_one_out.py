"""Leave-one-out predictions of the graded labels, with no further fit."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import TaskDesign
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.joint import Joint, JointPrior, fitted_stand_ins
from stsjax.fitting.quantiles import quantiles
from stsjax.inference.propagation import StandIns
from stsjax.model import ends
from stsjax.model.likelihoods import Gaussian, Likelihood, Score, Values

MAX_ROWS = 600  # beyond that an even sample is used, which makes the error a little pessimistic
DRAWS = 64
MANY_ROWS, FEWER_DRAWS = 200, 16  # more labels pin the scales down, and make each draw dearer


class HeldOut(NamedTuple):
    """Graded labels, each with what the others say of its latent score."""

    rows: Dataset
    task: TaskDesign
    latent: Score  # its variance includes the noise
    units: list[np.ndarray]  # the rows that were left out together

    @property
    def likelihood(self) -> Likelihood:
        return self.task.likelihood.with_step(self.task.steps(self.rows.max_points))

    def table(self, interval: float = 0.9) -> pl.DataFrame:
        """Each `label` beside its `prediction`, `lower`, `upper`, predictive `quantiles` and `task`."""
        from_unit = self.task.label_range.from_unit
        likelihood, step = self.task.likelihood, self.task.steps(self.rows.max_points)
        prediction, lower, upper = from_unit(np.array(ends.predict(likelihood, self.latent, interval, step)))
        return pl.DataFrame(
            {
                "label": self.rows.label,
                "prediction": prediction,
                "lower": np.minimum(lower, prediction),
                "upper": np.maximum(upper, prediction),
                "quantiles": from_unit(quantiles(likelihood, self.latent, step)),
                "task": self.rows.groups["task"],
            }
        )


def leave_one_out(model: FittedModel, labelled: Dataset) -> HeldOut | None:
    """Predict each graded label from the others, if there are others.

    Repeats of one pair leave together, and so do several graders' labels of one answer. The prediction is
    for the average grader. Given the scales the labels' Gaussian stand-ins are jointly Gaussian, so leaving
    some out has a closed form. Weighting each draw of the scales by 1 / p(those labels | the others, draw)
    takes them out of the scales as well.
    """
    graded = labelled.graded()
    graded = graded[np.linspace(0, len(graded) - 1, min(len(graded), MAX_ROWS)).astype(int)]
    if len(graded) < 2:
        return None
    assert graded.unit is not None
    joint, task = Joint(model, graded), model.design.tasks[graded.tasks[0].name]
    units = _units(graded.unit, joint.answer)
    if len(units) < 2:
        return None
    likelihood = task.likelihood.with_step(task.steps(graded.max_points))
    label = task.label_range.to_unit(graded.label)
    total, count = len(model.posterior.flat("noise")), DRAWS if len(graded) <= MANY_ROWS else FEWER_DRAWS
    results, stand_ins = [], None
    for draw in np.linspace(0, total - 1, count).astype(int):
        prior = joint.given(slice(draw, draw + 1))
        stand_ins = fitted_stand_ins(prior, likelihood, label, stand_ins)
        noise = prior.noise**2 if model.design.spec.graders is None else model.grader_variance[draw]
        mean, variance, log_density = _scores(prior, likelihood, label, stand_ins, units)
        results.append((mean, variance + noise, log_density))
    means, variances, log_densities = np.stack(results, axis=1)
    weight = softmax(-log_densities, axis=0)
    mean = np.sum(weight * means, axis=0)
    latent = Score(mean, np.sum(weight * (variances + (means - mean) ** 2), axis=0), np.zeros(1))
    return HeldOut(graded, task, latent._replace(ends=graded.ends), units)


def _units(unit: np.ndarray, answer: np.ndarray) -> list[np.ndarray]:
    """The sets of rows that are linked by a unit or by an answer."""
    count, component = connected_components((unit[:, None] == unit) | (answer[:, None] == answer))
    return [np.flatnonzero(component == number) for number in range(count)]


def _scores(
    prior: JointPrior, likelihood: Likelihood, label: Values, stand_ins: StandIns, units: list[np.ndarray]
) -> tuple[Values, Values, Values]:
    """The mean and the variance of each row's score given the other units, and its unit's log density.

    That density is the stand-ins', times the ratio of each label's density to its stand-in's.
    """
    value, own = stand_ins
    precision, residual = np.linalg.inv(prior.covariance + np.diag(own)), value + prior.severity - prior.mean
    miss, variance, log_density = _left_out(precision, residual, units)
    given = stand_ins.held_out(precision @ residual, np.diag(precision))
    ratio = likelihood.log_density(label, *given, prior.noise)
    ratio -= Gaussian().log_density(value, *given, np.sqrt(own))
    for unit in units:
        log_density[unit] += ratio[unit].sum()
    return value + prior.severity - miss, np.maximum(variance - own, 0.0), log_density


def _left_out(
    precision: Float[np.ndarray, "pair pair"], residual: Float[np.ndarray, " pair"], units: list[np.ndarray]
) -> Float[np.ndarray, "3 pair"]:
    """Each row's error and variance given the rows of other units, and its whole unit's log density.

    With the unit's block P of the precision and g = precision @ residual, the errors are N(0, inv(P)) and
    come to inv(P) g.
    """
    slope, result = precision @ residual, np.empty((3, len(residual)))
    for size in {len(unit) for unit in units}:
        rows = np.array([unit for unit in units if len(unit) == size])
        covariance = np.linalg.inv(precision[rows[:, :, None], rows[:, None]])
        miss = np.vecdot(covariance, slope[rows][:, None])
        log_density = -0.5 * (np.vecdot(miss, slope[rows]) + np.linalg.slogdet(covariance)[1])
        result[0, rows], result[1, rows] = miss, np.diagonal(covariance, axis1=1, axis2=2)
        result[2, rows] = log_density[:, None]
    return result
