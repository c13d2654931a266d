"""This module holds the predictive distribution of some rows, from which every result is read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from stsjax.data.row_flags import RowFlags
from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import TaskDesign
from stsjax.flags import Flag
from stsjax.model import ends, grades
from stsjax.model.likelihoods import Graded, Score, Values

# This maps each grade that any row can get, in points and rising, to each row's probability of it.
Probabilities = dict[float, Values]

USUAL_INTERVAL = 0.9
WIDE = 0.7  # A usual interval that spans more than this share of the label range is flagged.
QUANTILES = np.arange(1, 100, 2) / 100  # Each stands for the same share of the labels.
NARROW = 1e-4  # A density is measured over an interval of this width, on the unit scale.
LEAST_LIKELY = 1e-12  # A smaller probability is rounding error, and counts as this.
GRADE_DECIMALS = 9  # Rounding gives one grade one value, whatever a question's maximum.


class Summary(NamedTuple):
    """This holds each row's mean and a central interval around it, on the model's label range."""

    prediction: Values
    lower: Values
    upper: Values


class Part(NamedTuple):
    """A part holds the scores of some rows that share a task and a noise level."""

    rows: Int[np.ndarray, " pair"]
    task: TaskDesign
    score: Score


@dataclass(frozen=True, eq=False)
class Predictive:
    """A predictive holds each row's distribution over labels, and the reasons to review the row.

    Attributes:
        dataset: The rows. Their labels play no part.
        parts: The posterior of their scores. Each row is in one part.
        model_flags: The flags that tell where the model has little to go on, if any were looked for.
    """

    dataset: Dataset
    parts: Sequence[Part]
    model_flags: RowFlags | None = None

    @classmethod
    def of(cls, dataset: Dataset, task: TaskDesign, score: Score) -> Self:
        """Make the predictive of one task's rows from their latent scores."""
        return cls(dataset, [Part(np.arange(len(dataset)), task, score)])

    @classmethod
    def merged(cls, dataset: Dataset, pieces: Sequence[tuple[np.ndarray, "Predictive"]]) -> Self:
        """Put together the predictives of a dataset's rows. Each comes with the numbers of its rows."""
        parts = [part._replace(rows=rows[part.rows]) for rows, piece in pieces for part in piece.parts]
        placed = (piece.model_flags.placed(rows, len(dataset)) for rows, piece in pieces if piece.model_flags)
        return cls(dataset, parts, sum(placed, RowFlags.none(len(dataset))))

    def summary(self, interval: float = USUAL_INTERVAL) -> Summary:
        """Return the means and intervals. For ranking they are those of the probability of being right."""
        return self._usual if interval == USUAL_INTERVAL else self._summarise(interval)

    def probabilities(self, step: float | None = None) -> Probabilities:
        """Return the probability of each grade. `step` serves a model that has no step of its own."""
        found: Probabilities = defaultdict(lambda: np.zeros(len(self.dataset)))
        for rows, task, score in self.parts:
            max_points = self.dataset.max_points[rows]
            steps = replace(task, step=task.step or step).steps(max_points)
            spans = task.label_range.spans(max_points)
            if steps is None or not task.label_range.bounded:
                raise InputError(
                    "Probabilities need the possible grades. State their range and their step, as in "
                    "label_range=(0, 5) and step=0.5."
                )
            for span in np.unique(spans):
                own = spans == span
                gap = steps[own][0]
                points = np.round(task.label_range.low + span * grades.every(gap), GRADE_DECIMALS)
                chances = ends.probabilities(task.likelihood, score.take(own), gap)
                for grade, column in zip(points, chances.T, strict=True):
                    found[float(grade)][rows[own]] = column
        return dict(sorted(found.items()))

    def quantiles(self) -> Float[np.ndarray, "pair quantile"]:
        """Return each label's `QUANTILES`. They are NaN in ranking, where the prediction says it all."""
        found = np.full((len(self.dataset), len(QUANTILES)), np.nan)
        for rows, task, score in self.parts:
            if task.likelihood.unit_scale:
                step, shares = task.steps(self.dataset.max_points[rows]), 2 * QUANTILES[QUANTILES > 0.5] - 1
                nested = [ends.predict(task.likelihood, score, share, step) for share in shares]
                unit = np.column_stack(
                    [each.lower for each in nested[::-1]] + [each.upper for each in nested]
                )
                found[rows] = task.label_range.from_unit(unit)
        return found

    def log_scores(self, label: Values, step: Values) -> Values:
        """Return the log predictive probability of each label, in the same units under every likelihood.

        Where a row has a `step` on the unit scale, that is the probability of the label's grade. Where the
        step is NaN, it is the density on the unit scale or, at an end of the range, the probability of that
        end.
        """
        found = np.full(len(label), np.nan)
        for rows, task, score in self.parts:
            unit, likelihood = task.label_range.to_unit(label[rows]), task.likelihood
            if not likelihood.unit_scale:
                found[rows] = 1 - np.abs(unit - self.summary().prediction[rows])
            elif isinstance(likelihood, Graded):
                gap, is_stepped = np.nan_to_num(step[rows], nan=1.0), ~np.isnan(step[rows])
                lower, upper = unit - NARROW / 2, unit + NARROW / 2
                if task.label_range.bounded:
                    lower, upper = np.where(unit > 0, lower, -np.inf), np.where(unit < 1, upper, np.inf)
                lower, upper = np.where(is_stepped, grades.cuts(unit, gap), (lower, upper))
                mass = ends.share_between(likelihood, score, lower, upper)
                found[rows] = mass / np.where(is_stepped | np.isinf(upper - lower), 1.0, NARROW)
        return np.log(np.maximum(found, LEAST_LIKELY))

    def crps(self, label: Values) -> Values:
        """Return each row's continuous ranked probability score on the unit scale, from its `quantiles`.

        For ranking it is the Brier score, which is the same thing for a binary label.
        """
        miss = label[:, None] - self.quantiles()
        found = 2 * np.mean(miss * (QUANTILES - (miss < 0)), axis=1)
        for rows, task, _ in self.parts:
            if task.likelihood.unit_scale:
                found[rows] /= task.label_range.high - task.label_range.low
            else:
                found[rows] = (label[rows] - self.summary().prediction[rows]) ** 2
        return found

    @cached_property
    def flags(self) -> RowFlags:
        """The flags of the features, followed by those of the model. They are the same for any interval."""
        dataset, usual = self.dataset, self.summary()
        is_wide: Bool[np.ndarray, " pair"] = np.zeros(len(dataset), bool)
        is_top = is_wide.copy()
        for rows, task, _ in self.parts:
            low, high, _ = task.label_range
            is_wide[rows] = usual.upper[rows] - usual.lower[rows] > WIDE * (high - low)
            is_top[rows] = usual.lower[rows] == high
        doubts = (self.model_flags or RowFlags.none(len(dataset))) + RowFlags.where(
            is_wide, Flag.WIDE_INTERVAL
        )
        lowest, highest = dataset.verdicts.T
        flags = dataset.text_flags + doubts.cleared(dataset.is_unread)
        return flags.cleared((lowest == 0) & (highest > 0) & is_top)  # Full marks by rule need no review.

    @cached_property
    def _usual(self) -> Summary:
        return self._summarise(USUAL_INTERVAL)

    def _summarise(self, interval: float) -> Summary:
        found = np.empty((3, len(self.dataset)))
        for rows, task, score in self.parts:
            unit = ends.predict(task.likelihood, score, interval, task.steps(self.dataset.max_points[rows]))
            found[:, rows] = task.label_range.from_unit(np.array(unit))
        found[:, self.dataset.is_unread] = np.nan
        # The mean of a very skewed distribution can fall outside its central interval.
        mean, lower, upper = found
        return Summary(mean, np.minimum(lower, mean), np.maximum(upper, mean))
