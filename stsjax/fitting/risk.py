"""The probability that a grade is wrong, held to the labels, and the rows that a stated risk allows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, log_expit, logit, softmax

from stsjax.data.label_range import round_to_step
from stsjax.fitting.design import TaskDesign
from stsjax.fitting.fitted import Probabilities, grade_probabilities
from stsjax.fitting.leave_one_out import HeldOut
from stsjax.model import ends
from stsjax.model.likelihoods import Score, Values

SLACK = 1e-9  # for floating point: a grade this far past the tolerance is still within it
SURE = 1e-3  # a probability nearer to 0 or 1 counts as this near, so that no one label rules the correction
# The prior of the correction, as standard deviations: of its shift, and of the logarithm of its slope.
SHIFT_SD, SLOPE_SD = 0.4, 0.2
GRID = np.linspace(-5, 5, 41)  # in those standard deviations
KNOTS = np.linspace(logit(SURE), -logit(SURE), 281)  # the log odds at which the correction is worked out


class Target(NamedTuple):
    """At most the share `risk` of accepted grades may be off by more than `tolerance`, in points."""

    risk: float
    tolerance: float
    step: float  # between two grades

    @property
    def fewest_labels(self) -> int:
        """With fewer, `least_risk` is above the target's."""
        return math.ceil(1 / self.risk - SLACK) - 2


def risk_of(grade: Values, probabilities: Probabilities, tolerance: float) -> Values:
    """The probability that each row's own grade is further from `grade` than the tolerance."""
    off = [chances * is_wrong(grade, other, tolerance) for other, chances in probabilities.items()]
    return np.clip(np.sum(off, axis=0), 0.0, 1.0)


def with_risk(grade: Values, probabilities: Probabilities, tolerance: float, risk: Values) -> Probabilities:
    """The probabilities, with those within the tolerance and those beyond it scaled to agree with `risk`."""
    beyond = is_wrong(grade, np.array(list(probabilities))[:, None], tolerance)
    chances = np.array(list(probabilities.values()))
    parts = np.where(beyond, np.sum(chances * beyond, axis=0), np.sum(chances * ~beyond, axis=0))
    scaled = np.where(beyond, risk, 1 - risk) * chances / np.maximum(parts, np.finfo(float).tiny)
    return dict(zip(probabilities, scaled / scaled.sum(axis=0), strict=True))


def is_wrong(grade: Values, truth: np.ndarray | float, tolerance: float) -> Bool[np.ndarray, " pair"]:
    return np.abs(grade - truth) > tolerance + SLACK


def grade_and_risk(
    task: TaskDesign, score: Score, max_points: Values, step: float, tolerance: float
) -> tuple[Values, Values]:
    """The grade that rows with these scores would be given, in points, and its risk."""
    low, spans = task.label_range.low, task.label_range.spans(max_points)
    expected = ends.predict(task.likelihood, score, 0.0, task.steps(max_points)).mean
    grade = round_to_step(low + spans * expected.clip(0, 1), low, low + spans, step)
    return grade, risk_of(grade, grade_probabilities(task, score, max_points, step), tolerance)


def largest_set(risk: Values, allowed: Bool[np.ndarray, " pair"], limit: float) -> Bool[np.ndarray, " pair"]:
    """The most rows among those `allowed` whose mean risk is at most `limit`. Of equals, the first."""
    rows = np.flatnonzero(allowed)
    rows = rows[np.argsort(risk[rows], kind="stable")]
    chosen = np.zeros(len(risk), bool)
    chosen[rows] = np.cumsum(risk[rows] - limit) <= SLACK
    return chosen


def least_risk(labels: int) -> float:
    """The lowest risk that so many labels can show. It is Laplace's rule for as many successes in a row."""
    return 1 / (labels + 2)


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How the labels fared when each was graded from the others."""

    risk: Values  # as the model gave it
    wrong: Bool[np.ndarray, " pair"]
    weight: Values  # repeats of one answer count as one label together

    @classmethod
    def of(cls, held_out: HeldOut | None, step: float, tolerance: float) -> "TrackRecord":
        if held_out is None:
            return cls(np.empty(0), np.empty(0, bool), np.empty(0))
        rows, scale = held_out.rows, held_out.task.label_range
        given = scale.low + scale.spans(rows.max_points) * scale.to_unit(rows.label)
        grade, risk = grade_and_risk(held_out.task, held_out.latent, rows.max_points, step, tolerance)
        weight = np.empty(len(rows))
        for unit in held_out.units:
            weight[unit] = 1 / len(unit)
        return cls(risk, is_wrong(grade, given, tolerance), weight)

    @property
    def labels(self) -> int:
        return round(self.weight.sum())

    def corrected(self, risk: Values, more_labels: int = 0) -> Values:
        """The model's risks as the record bears them out, and no lower than its length can show."""
        fitted = np.interp(_log_odds(risk), KNOTS, self._curve)
        return np.maximum(fitted, least_risk(self.labels + more_labels))

    @cached_property
    def _curve(self) -> Float[np.ndarray, " knot"]:
        """Platt scaling, averaged over its posterior: P(wrong) = sigmoid(shift + slope * logit(risk)).

        The prior is centred on no change, so a few labels move little.
        """
        first, second = (each.reshape(-1, 1) for each in np.meshgrid(GRID, GRID))
        shift, slope = SHIFT_SD * first, np.exp(SLOPE_SD * second)
        log_odds = shift + slope * _log_odds(self.risk)
        log_likelihood = log_expit(np.where(self.wrong, log_odds, -log_odds)) @ self.weight
        return softmax(log_likelihood - (first**2 + second**2).ravel() / 2) @ expit(shift + slope * KNOTS)


def _log_odds(risk: Values) -> Values:
    return logit(np.clip(risk, SURE, 1 - SURE))
