"""The scale that graded labels are on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stsjax.errors import InputError, notify

USUAL_STEPS = (1.0, 0.5, 0.25)  # points, the coarsest first
USUAL_TOPS = (1.0, 5.0, 10.0, 100.0)  # the usual maxima of a scale that starts at 0


class LabelRange(NamedTuple):
    low: float
    high: float
    bounded: bool = True

    @classmethod
    def given(cls, label_range: Sequence[float]) -> "LabelRange":
        if isinstance(label_range, cls):
            return label_range
        try:
            low, high = map(float, label_range)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(
                f"The label range {label_range!r} must be two numbers, lowest first, such as 0 and 5."
            )
        return cls(low, high)

    @classmethod
    def guess(cls, labels: np.ndarray) -> "LabelRange":
        """Guess the range from the labels. Refuse labels that stop short of a usual maximum."""
        if not len(labels):
            return cls(0.0, 1.0)
        low, high = float(labels.min()), float(labels.max())
        state = "State it with --range LOW HIGH (label_range in Python)."
        if low < 0 or high > max(USUAL_TOPS):
            scale = cls(low if low < high else low - 1, high, bounded=False)
        elif high in USUAL_TOPS:
            scale = cls(0.0, high)
        else:
            raise InputError(
                f"The scale is unknown: the labels run from {low:g} to {high:g}, and the highest so far need "
                f"not be full marks. {state}"
            )
        notify(f"No label range was given, so {scale.low:g} to {scale.high:g} is assumed. {state}")
        return scale

    def holds(self, labels: np.ndarray) -> bool:
        return bool(np.all((self.low <= labels) & (labels <= self.high)))

    def spans(self, max_points: np.ndarray) -> np.ndarray:
        """Return the width of each row's scale, from `low` to its maximum, or to `high` where that is NaN."""
        return np.where(np.isnan(max_points), self.high, max_points) - self.low

    def to_unit(self, label: np.ndarray) -> np.ndarray:
        return (label - self.low) / (self.high - self.low)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        label = self.low + unit * (self.high - self.low)
        return np.clip(label, self.low, self.high) if self.bounded else label


UNIT = LabelRange(0.0, 1.0)


def usual_step(labels: np.ndarray, scale: LabelRange) -> float:
    """Return whole, half or quarter points if every label is on that grid, or else a round step."""
    coarsest = min(10.0 ** math.floor(math.log10((scale.high - scale.low) / 2)), 1.0)
    fitting = (step for step in USUAL_STEPS if np.all((labels - scale.low) % step == 0))
    return next(fitting, coarsest)


def round_to_step(values: np.ndarray, low: float, high: np.ndarray | float, step: float) -> np.ndarray:
    """Round each value to the nearest of low, low + step, ..., and cap it at `high`. Halves go up."""
    steps = np.floor((values - low) / step + 0.5 + 1e-9)  # The margin absorbs floating-point error at a half.
    return np.minimum(low + step * steps, high)
