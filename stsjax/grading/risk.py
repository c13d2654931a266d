"""This module calibrates the probability that a grade is wrong, and selects rows at a stated risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, log_expit, logit, softmax

from stsjax.arguments import NonNegative, Share, checked
from stsjax.errors import InputError
from stsjax.fitting.predictive import Probabilities
from stsjax.model.likelihoods import Values

SLACK = 1e-9  # for floating point: a grade this far past the tolerance is still within it
MAX_RISK = 0.25  # No grade with a higher risk of its own is accepted.
SURE = 1e-3  # Probabilities are clipped this far from 0 and 1, so that no one label dominates calibration.
# These are the prior standard deviations of the Platt scaling's shift and of its log slope.
SHIFT_SD, SLOPE_SD = 0.4, 0.2
GRID = np.linspace(-5, 5, 41)  # The grid of the shift and log slope is in prior standard deviations.
KNOTS = np.linspace(logit(SURE), -logit(SURE), 281)  # the log odds at which the calibration is tabulated


class Target(NamedTuple):
    """At most the share `risk` of accepted grades may be off by more than `tolerance`, in points."""

    risk: float
    tolerance: float
    step: float  # between two grades

    @property
    def percent(self) -> str:
        return f"{100 * self.risk:g}%"


def checked_target(risk: float | None, tolerance: float, step: float | None) -> Target | None:
    """Check the user's `accept` and `tolerance`, and return their target if a risk was stated."""
    if risk is None:
        return None
    risk, tolerance = checked("accept", risk, Share), checked("tolerance", tolerance, NonNegative)
    if step is None:
        raise InputError(
            "--accept needs to know which grades are possible. Add the step between two, as in --step 0.5, "
            "or --step 1 for whole points (`accept` and `step` in Python)."
        )
    return Target(risk, tolerance, step)


def risk_of(grade: Values, probabilities: Probabilities, tolerance: float) -> Values:
    """Return the probability that each row's true grade differs from `grade` by more than the tolerance."""
    off = [chances * is_wrong(grade, other, tolerance) for other, chances in probabilities.items()]
    return np.clip(np.sum(off, axis=0), 0.0, 1.0)


def with_risk(grade: Values, probabilities: Probabilities, tolerance: float, risk: Values) -> Probabilities:
    """Rescale the probabilities so that the grades beyond the tolerance have the total `risk`."""
    beyond = is_wrong(grade, np.array(list(probabilities))[:, None], tolerance)
    chances = np.array(list(probabilities.values()))
    parts = np.where(beyond, np.sum(chances * beyond, axis=0), np.sum(chances * ~beyond, axis=0))
    scaled = np.where(beyond, risk, 1 - risk) * chances / np.maximum(parts, np.finfo(float).tiny)
    return dict(zip(probabilities, scaled / scaled.sum(axis=0), strict=True))


def is_wrong(grade: Values, truth: np.ndarray | float, tolerance: float) -> Bool[np.ndarray, " pair"]:
    return np.abs(grade - truth) > tolerance + SLACK


def largest_set(
    risk: Values, allowed: Bool[np.ndarray, " pair"], limit: float, copies: np.ndarray | int = 1
) -> Bool[np.ndarray, " pair"]:
    """Return the most `allowed` rows whose mean risk is within the limit, with none above `MAX_RISK`.

    Each row stands for its number of `copies`. Ties go by order.
    """
    rows = np.flatnonzero(allowed & (risk <= MAX_RISK))
    rows = rows[np.argsort(risk[rows], kind="stable")]
    chosen = np.zeros(len(risk), bool)
    chosen[rows] = np.cumsum(((risk - limit) * copies)[rows]) <= SLACK
    return chosen


def least_risk(labels: int) -> float:
    """Return the lowest risk that this many labels can support, by Laplace's rule of succession."""
    return 1 / (labels + 2)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A calibration holds each given grade's predicted risk and its outcome under leave-one-out."""

    risk: Values  # as the model gave it
    wrong: Bool[np.ndarray, " pair"]
    weight: Values  # repeats of one answer count as one label together

    @property
    def labels(self) -> int:
        return round(self.weight.sum())

    def corrected(self, risk: Values, more_labels: int = 0) -> Values:
        """Calibrate the model's risks on these outcomes, and raise them to at least `least_risk`."""
        fitted = np.interp(_log_odds(risk), KNOTS, self._curve)
        return np.maximum(fitted, least_risk(self.labels + more_labels))

    @cached_property
    def _curve(self) -> Float[np.ndarray, " knot"]:
        """The posterior mean of a Platt scaling: P(wrong) = sigmoid(shift + slope * logit(risk)).

        The prior is centred on no change, so a few labels have little effect.
        """
        first, second = (each.reshape(-1, 1) for each in np.meshgrid(GRID, GRID))
        shift, slope = SHIFT_SD * first, np.exp(SLOPE_SD * second)
        log_odds = shift + slope * _log_odds(self.risk)
        log_likelihood = log_expit(np.where(self.wrong, log_odds, -log_odds)) @ self.weight
        return softmax(log_likelihood - (first**2 + second**2).ravel() / 2) @ expit(shift + slope * KNOTS)


def _log_odds(risk: Values) -> Values:
    return logit(np.clip(risk, SURE, 1 - SURE))
