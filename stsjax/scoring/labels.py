"""The labels' scale, and what to say when they carry too little information."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stsjax.errors import InputError, notify
from stsjax.inference.gibbs.problem import members
from stsjax.model.spec import Rows, Spec
from stsjax.scoring.examples import Examples


class Scale(NamedTuple):
    low: float
    high: float
    bounded: bool = True

    @classmethod
    def given(cls, label_range: Sequence[float]) -> "Scale":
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
    def guess(cls, labels: np.ndarray) -> "Scale":
        """The smallest usual scale that holds the graded labels. The top label need not be full marks."""
        if not len(labels):
            return cls(0.0, 1.0)
        low, high = float(labels.min()), float(labels.max())
        if low < 0 or high > 100:
            scale = cls(low if low < high else low - 1, high, bounded=False)
        else:
            scale = cls(0.0, next(top for top in (1.0, 5.0, 10.0, 100.0) if high <= top))
        notify(
            f"No label range was given, so {scale.low:g} to {scale.high:g} is assumed. "
            "State it with --range LOW HIGH (label_range in Python)."
        )
        return scale

    def to_unit(self, label: np.ndarray) -> np.ndarray:
        return (label - self.low) / (self.high - self.low)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        label = self.low + unit * (self.high - self.low)
        return np.clip(label, self.low, self.high) if self.bounded else label


def check_proper(spec: Spec, rows: Rows) -> None:
    """Refuse labels that a line fits exactly: under a uniform prior the noise's posterior is improper."""
    if spec.residual is None:
        return
    squares, spare = np.zeros((2, spec.residual.groups.size))
    for group, index in zip(
        spec.residual.group, members(rows.leaf, ~rows.binary, len(spec.residual.group)), strict=True
    ):
        if len(index):
            weights, _, rank, _ = np.linalg.lstsq(rows.features[index], rows.label[index])
            squares[group] += np.sum((rows.label[index] - rows.features[index] @ weights) ** 2)
            spare[group] += len(index) - rank
    graded = rows.label[~rows.binary]
    exact = np.flatnonzero((spare > 0) & (squares < 1e-14 * spare))
    if len(exact) or len(np.unique(graded)) == 1:
        name = spec.residual.groups.labels[exact[0]] if len(exact) else ""
        raise InputError(
            f"The labels{f' of {name!r}' if name else ''} are constant, or the features give them exactly, "
            "and the paper's prior has no proper posterior for that. "
            "Add varied labels, or use the prior `weak`."
        )


def warn_if_uninformative(labelled: Examples) -> None:
    for task in labelled.places["task"].unique(maintain_order=True):
        labels = labelled.label[(labelled.places["task"] == task).to_numpy()]
        if len(labels) == 1:
            notify(f"There is only one {task} label, so the scores rest on the prior. Label more rows.")
        elif labels.min() == labels.max():
            notify(
                f"All {len(labels)} {task} labels are {labels[0]:g}, so they cannot show what sets a good "
                "row apart from a poor one. Label some rows that deserve another score."
            )
