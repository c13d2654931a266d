"""This module checks whether held-out labels look like draws from their predictive distributions.

A row's distribution is given by evenly spaced quantiles or, for a binary label, by the probability of a 1.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from stsjax.evaluation.metrics import Values

Quantiles = Float[np.ndarray, "pair quantile"]
Bins = Float[np.ndarray, " bin"]

LEVEL = 0.9  # This is the nominal coverage of the intervals that this module computes.
BINS = 10  # This many bins are used for probabilities, and for labels that lie on no grid.
# A histogram has at most one bin per LABELS_PER_BIN labels, with that limit clipped to the range below.
LABELS_PER_BIN = 10
MIN_BIN_LIMIT, MAX_BINS = 15, 25
# Values within this fraction of the range count as the same grade, which allows for float32 rounding.
TIE_TOLERANCE = 1e-5
_Z = ndtri((1 + LEVEL) / 2)


class Replication(NamedTuple):
    """A replication is a posterior predictive check of the histogram of the labels.

    For the bin around each `value`, it holds the observed fraction of labels and the fraction that the model
    expects.
    """

    value: Bins
    observed: Bins
    expected: Bins
    lower: Bins  # The bounds on the observed fraction assume independent labels.
    upper: Bins


class Reliability(NamedTuple):
    """This holds the points of a reliability diagram.

    For each bin of predicted probabilities, it has their mean and the observed fraction of labels that are 1.
    """

    predicted: Bins
    observed: Bins
    lower: Bins  # the Wilson score interval for `observed`
    upper: Bins
    rows: Bins

    @property
    def error(self) -> float:
        """Return the expected calibration error, the mean of |observed - predicted| weighted by bin size."""
        return float(np.average(np.abs(self.observed - self.predicted), weights=self.rows))


def replicate_grades(labels: Values, quantiles: Quantiles) -> Replication:
    """Compare the histogram of the labels with the histogram that the predictive quantiles imply.

    The bins follow the grid on which the labels lie, and extend to cover all the quantiles.
    """
    step = _grid_step(labels, float(np.ptp(np.append(quantiles, labels))))
    observed, drawn = (np.rint((values - labels.min()) / step) for values in (labels, quantiles))
    bins = np.arange(min(drawn.min(), 0), max(drawn.max(), observed.max()) + 1)
    probabilities = np.column_stack([np.mean(drawn == number, axis=1) for number in bins])
    return _replication(labels.min() + step * bins, observed[:, None] == bins, probabilities)


def replicate_binary(labels: Values, probabilities: Values) -> Replication:
    values = np.array([0.0, 1.0])
    return _replication(
        values, labels[:, None] == values, np.column_stack([1 - probabilities, probabilities])
    )


def central_coverage(labels: Values, quantiles: Quantiles, levels: Bins) -> Bins:
    """Return the observed coverage of the central predictive intervals at each nominal level.

    A label's probability integral transform (PIT) lies between P(Y < y) and P(Y <= y). It is spread uniformly
    over that range (Czado, Gneiting and Held, 2009), so that a calibrated model returns `levels` even for
    discrete labels.
    """
    count, tie = quantiles.shape[1], TIE_TOLERANCE * np.ptp(np.append(quantiles, labels))
    below, up_to = np.sum(quantiles < labels[:, None] - tie, 1), np.sum(quantiles <= labels[:, None] + tie, 1)
    # Quantile k, from 0, is at the probability (k + 1/2) / count.
    start, end = np.maximum(below - 0.5, 0) / count, np.minimum(up_to + 0.5, count) / count

    def share_below(place: Bins) -> Bins:
        return np.clip((place[:, None] - start) / (end - start), 0, 1).mean(axis=1)

    return share_below((1 + levels) / 2) - share_below((1 - levels) / 2)


def reliability(labels: Values, probabilities: Values) -> Reliability:
    """Compute the reliability diagram of binary labels and their probabilities. Empty bins are omitted."""
    tenth = np.minimum(np.floor(probabilities * BINS), BINS - 1)
    _, number, rows = np.unique(tenth, return_inverse=True, return_counts=True)
    predicted, observed = (np.bincount(number, values) / rows for values in (probabilities, labels))
    centre = (rows * observed + _Z**2 / 2) / (rows + _Z**2)
    margin = _Z * np.sqrt(rows * observed * (1 - observed) + _Z**2 / 4) / (rows + _Z**2)
    return Reliability(predicted, observed, centre - margin, centre + margin, rows)


def _replication(
    values: Bins, observed: np.ndarray, probabilities: Float[np.ndarray, "pair bin"]
) -> Replication:
    expected = probabilities.mean(axis=0)
    margin = _Z * np.sqrt(np.sum(probabilities * (1 - probabilities), axis=0)) / len(probabilities)
    lower, upper = np.clip([expected - margin, expected + margin], 0, 1)
    return Replication(values, observed.mean(axis=0), expected, lower, upper)


def _grid_step(labels: Values, whole: float) -> float:
    """Return the bin width: the coarsest grid step that fits every label, or else a tenth of their range.

    If covering the length `whole` would take too many bins, the step is multiplied by an odd number, which
    keeps each bin centred on a grade.
    """
    if not (span := float(np.ptp(labels))):
        return whole / BINS or 1.0
    shares = (labels - labels.min()) / span
    fitting = (
        n for n in range(1, MAX_BINS + 1) if np.abs(shares - np.rint(shares * n) / n).max() < TIE_TOLERANCE
    )
    step = span / next(fitting, BINS)
    allowed = np.clip(len(labels) // LABELS_PER_BIN, MIN_BIN_LIMIT, MAX_BINS)
    multiple = math.ceil(whole / step / allowed - TIE_TOLERANCE)
    return step * (multiple if multiple % 2 else multiple + 1)
