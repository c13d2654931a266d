"""Whether held-out labels look like draws from their predictive distributions.

A row's distribution is given by evenly spaced quantiles, or for a label of 0 or 1 by its probability.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from stsjax.evaluation.metrics import Values

Quantiles = Float[np.ndarray, "pair quantile"]
Bins = Float[np.ndarray, " bin"]

LEVEL = 0.9  # of the bounds below
BINS = 10  # of probabilities, and of labels that are on no grid
MAX_BINS, LABELS_A_BIN = 25, 10
FEW_BINS = 15  # as many are allowed however few the labels are
TIE = 1e-5  # as a share of the range: values this near are the same grade, even in single precision
_Z = ndtri((1 + LEVEL) / 2)


class Replication(NamedTuple):
    """The share of the labels that is nearest to each value: as observed, and as the model would give it."""

    value: Bins
    observed: Bins
    expected: Bins
    lower: Bins  # the bounds are for labels that are drawn independently
    upper: Bins


class Reliability(NamedTuple):
    """For the rows in each tenth of the probabilities: their mean, and the share of labels that are 1."""

    predicted: Bins
    observed: Bins
    lower: Bins  # Wilson's interval
    upper: Bins
    rows: Bins

    @property
    def error(self) -> float:
        """The expected calibration error: mean |observed - predicted|, with the bins' rows as weights."""
        return float(np.average(np.abs(self.observed - self.predicted), weights=self.rows))


def replicate_grades(labels: Values, quantiles: Quantiles) -> Replication:
    """The bins follow the labels' own grid, and go on as far as the quantiles do."""
    step = _grid_step(labels, float(np.ptp(np.append(quantiles, labels))))
    observed, drawn = (np.rint((values - labels.min()) / step) for values in (labels, quantiles))
    bins = np.arange(min(drawn.min(), 0), max(drawn.max(), observed.max()) + 1)
    chances = np.column_stack([np.mean(drawn == number, axis=1) for number in bins])
    return _replication(labels.min() + step * bins, observed[:, None] == bins, chances)


def replicate_binary(labels: Values, chances: Values) -> Replication:
    values = np.array([0.0, 1.0])
    return _replication(values, labels[:, None] == values, np.column_stack([1 - chances, chances]))


def central_coverage(labels: Values, quantiles: Quantiles, levels: Bins) -> Bins:
    """The share of labels in the central part of their distributions, for each probability of that part.

    A label's place in its distribution (its PIT) is between P(Y < y) and P(Y <= y). It is spread evenly over
    that stretch (Czado, Gneiting and Held, 2009), so a right model gives `levels` back for whole marks too.
    """
    count, tie = quantiles.shape[1], TIE * np.ptp(np.append(quantiles, labels))
    below, up_to = np.sum(quantiles < labels[:, None] - tie, 1), np.sum(quantiles <= labels[:, None] + tie, 1)
    # Quantile k, from 0, is at the probability (k + 1/2) / count.
    start, end = np.maximum(below - 0.5, 0) / count, np.minimum(up_to + 0.5, count) / count

    def share_below(place: Bins) -> Bins:
        return np.clip((place[:, None] - start) / (end - start), 0, 1).mean(axis=1)

    return share_below((1 + levels) / 2) - share_below((1 - levels) / 2)


def reliability(labels: Values, chances: Values) -> Reliability:
    """Bins with no rows are left out."""
    tenth = np.minimum(np.floor(chances * BINS), BINS - 1)
    _, number, rows = np.unique(tenth, return_inverse=True, return_counts=True)
    predicted, observed = (np.bincount(number, values) / rows for values in (chances, labels))
    centre = (rows * observed + _Z**2 / 2) / (rows + _Z**2)
    margin = _Z * np.sqrt(rows * observed * (1 - observed) + _Z**2 / 4) / (rows + _Z**2)
    return Reliability(predicted, observed, centre - margin, centre + margin, rows)


def _replication(values: Bins, observed: np.ndarray, chances: Float[np.ndarray, "pair bin"]) -> Replication:
    expected = chances.mean(axis=0)
    margin = _Z * np.sqrt(np.sum(chances * (1 - chances), axis=0)) / len(chances)
    lower, upper = np.clip([expected - margin, expected + margin], 0, 1)
    return Replication(values, observed.mean(axis=0), expected, lower, upper)


def _grid_step(labels: Values, whole: float) -> float:
    """The coarsest step that every label is on, or else a tenth of their range.

    If the length `whole` would take too many steps, it is an odd multiple, which centres each bin on a grade.
    """
    if not (span := float(np.ptp(labels))):
        return whole / BINS or 1.0
    shares = (labels - labels.min()) / span
    fitting = (n for n in range(1, MAX_BINS + 1) if np.abs(shares - np.rint(shares * n) / n).max() < TIE)
    step = span / next(fitting, BINS)
    allowed = np.clip(len(labels) // LABELS_A_BIN, FEW_BINS, MAX_BINS)
    multiple = math.ceil(whole / step / allowed - TIE)
    return step * (multiple if multiple % 2 else multiple + 1)
