"""This module says which predicted grades can be kept at a stated risk, and checks that claim."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.special import bdtrc

from stsjax.grading.risk import Target, TrackRecord, largest_set
from stsjax.model.likelihoods import Values

DECIMALS = 4  # A risk is rounded to this many decimals.
UNLIKELY = 0.05  # A check fails if so many wrong grades have less than this probability at the stated risk.
SUGGEST = "`stsjax suggest` picks the answers to grade next."


class Check(NamedTuple):
    """A check counts the held-out given grades that were as safe as the accepted ones."""

    rows: int
    wrong: int
    failed: bool


@dataclass(frozen=True, eq=False)
class Acceptance:
    """An acceptance holds the grades that meet a target. `str` gives its verdict in words.

    Attributes:
        target: The risk that the user allows.
        record: How the given grades fared when each was predicted from the others.
        risk: For each row, the probability that its predicted grade is wrong.
        predicted: Which rows have a grade from the model.
        flagged: Which rows cannot be accepted, whatever their risk.
    """

    target: Target
    record: TrackRecord
    risk: Values
    predicted: Bool[np.ndarray, " pair"]
    flagged: Bool[np.ndarray, " pair"]

    @cached_property
    def accepted(self) -> Bool[np.ndarray, " pair"]:
        return largest_set(self.risk, self.predicted & ~self.flagged, self.target.risk)

    @cached_property
    def check(self) -> Check:
        risk = self.record.corrected(self.record.risk).round(DECIMALS)
        wrong = self.record.wrong[risk <= self.risk[self.accepted].max(initial=0.0)]
        chance = bdtrc(wrong.sum() - 1, len(wrong), self.target.risk)
        return Check(len(wrong), int(wrong.sum()), bool(chance < UNLIKELY))

    @property
    def has_too_few_labels(self) -> bool:
        return self.record.labels < self.target.fewest_labels

    @property
    def warning(self) -> str | None:
        """A warning if the cross-validated errors exceed the stated risk, or else None."""
        if not (self.accepted.any() and self.check.failed):
            return None
        return (
            f"{self._checked} That is too many for this risk: do not rely on the accepted grades. {SUGGEST}"
        )

    def __str__(self) -> str:
        accepted, predicted = self.accepted, self.predicted.sum()
        if not predicted:
            return "No grade was predicted, so there is none to accept."
        if not accepted.any():
            return f"Accepted none of {predicted:,} predicted grades. {self._why_none()}"
        check = self.warning or self._checked
        if not self.warning and self.check.rows * self.target.risk < 1:
            check += " Those are too few to confirm the risk: grade some accepted answers as well."
        return (
            f"Accepted {accepted.sum():,} of {predicted:,} predicted grades at a risk of "
            f"{self.target.percent}: "
            f"expect about {self.risk[accepted].sum():,.1f} of them to be {self._wrong}.\n{check}"
        )

    @property
    def _wrong(self) -> str:
        return f"off by more than {self.target.tolerance:g}" if self.target.tolerance else "wrong"

    @property
    def _checked(self) -> str:
        return (
            f"Check: of {len(self.record.risk):,} given grades, each left out in turn, {self.check.rows:,} "
            "would "
            f"have been accepted, and {self.check.wrong:,} of those {self._wrong}."
        )

    def _why_none(self) -> str:
        target, free = self.target, self.predicted & ~self.flagged
        if self.has_too_few_labels:
            return (
                f"There are too few given grades to know: a risk of {target.percent} takes at least "
                f"{target.fewest_labels:,} different answers with a grade. {SUGGEST}"
            )
        if not free.any():
            return "Each is marked for review."
        return (
            f"The safest has a risk of {self.risk[free].min():.1%}, which is above {target.percent}. "
            f"Grade more answers, or allow a larger --accept or --tolerance. {SUGGEST}"
        )
