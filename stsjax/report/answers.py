"""The part of a model's page that explains each answer's grade."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

SMALLEST_PART = 0.01  # Contributions below this fraction of the largest are merged into one.
SMALLEST_CHANCE = 0.005  # A grade with a lower probability is not listed.
LONGEST_NUMBER = 12  # Numbers within names are padded to this many digits for sorting.


class GradedAnswer(NamedTuple):
    text: str
    grade: float
    reference: str = ""  # empty if it is the same as that of the answer being explained


class KeyPoint(NamedTuple):
    text: str
    found: bool


@dataclass(frozen=True, kw_only=True)
class ExplainedAnswer:
    reference: str
    answer: str
    grade: float  # the one given, or else the one that `grade` writes
    full_marks: float
    given: bool
    prediction: float  # the model's expected grade
    lower: float
    upper: float
    matched: Sequence[str]  # words of the reference
    missed: Sequence[str]
    parts: Mapping[str, float]  # each feature's signed part; they sum to the prediction
    student: str = ""
    question: str = ""  # a short name
    prompt: str = ""
    review: str = ""
    risk: float | None = None
    verdict: float | None = None  # the judge's
    probabilities: Mapping[float, float] = field(default_factory=dict)  # by grade
    similar: Sequence[GradedAnswer] = ()
    key_points: Sequence[KeyPoint] = ()

    @property
    def likely_grades(self) -> list[tuple[float, float]]:
        return [each for each in self.probabilities.items() if each[1] >= SMALLEST_CHANCE]

    @property
    def largest_parts_first(self) -> list[tuple[str, float]]:
        parts = sorted(self.parts.items(), key=lambda part: -abs(part[1]))
        large = [part for part in parts if abs(part[1]) >= SMALLEST_PART * abs(parts[0][1])]
        rest = sum(part for _, part in parts[len(large) :])
        return [*large, ("all others", rest)] if rest else large


def names_in_order(names: Iterable[str]) -> dict[str, int]:
    """Map each name to its rank in natural sort order, in which Q2 comes before Q10."""

    def padded(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(LONGEST_NUMBER), name.casefold()), name

    return {name: place for place, name in enumerate(sorted(set(names) - {""}, key=padded))}


def percent(chance: float) -> str:
    """Format a probability as a whole percentage, without rounding it to 0% or 100%."""
    return "under 1%" if 0 < chance < 0.01 else "over 99%" if 0.99 < chance < 1 else f"{chance:.0%}"
