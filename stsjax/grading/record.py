"""This module holds the track record: each given grade beside the model's prediction without it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.predictive import GRADE_DECIMALS, Probabilities
from stsjax.model.likelihoods import Values

Chances = Float[np.ndarray, "pair mark"]
Grid = Float[np.ndarray, " mark"]  # every mark that any row can get, in points and rising


@dataclass(frozen=True, eq=False)
class Record:
    """A record holds given grades, each with the probabilities that the model gave it when it was left out.

    Attributes:
        rows: The graded rows.
        points: Their grades, in their questions' points.
        probabilities: The model's probability of each mark, from the other grades.
        weight: Each row's share of one label. The repeats of an answer count as one together.
    """

    rows: Dataset
    points: Values
    probabilities: Probabilities
    weight: Values

    @classmethod
    def of(cls, fit: Fit, step: float) -> Self:
        if (held_out := fit.held_out) is None or not fit.label_range.bounded:
            return cls(fit.labelled.cleared(), np.empty(0), {}, np.empty(0))
        rows, scale = held_out.rows, held_out.task.label_range
        points = scale.low + scale.spans(rows.max_points) * scale.to_unit(rows.label)
        weight = np.empty(len(rows))
        for unit in held_out.units:
            weight[unit] = 1 / len(unit)
        return cls(rows, points.round(GRADE_DECIMALS), held_out.predictive.probabilities(step), weight)

    def __len__(self) -> int:
        return len(self.points)

    def with_label(self, row: Dataset, points: float, probabilities: dict[float, float]) -> "Record":
        """Add a grade that the model had not seen, with the probabilities that it gave beforehand."""
        both = {
            mark: np.append(self.probabilities.get(mark, np.zeros(len(self))), probabilities.get(mark, 0.0))
            for mark in sorted({*self.probabilities, *probabilities})
        }
        return Record(self.rows + row, np.append(self.points, points), both, np.append(self.weight, 1.0))


def on_grid(probabilities: Probabilities, grid: Grid, rows: int) -> Chances:
    """Return the probabilities as a matrix with a column for each mark of the grid."""
    return np.column_stack([probabilities.get(mark, np.zeros(rows)) for mark in grid])
