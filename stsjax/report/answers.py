"""The part of a model's page that explains each answer's grade."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

SMALLEST_PART = 0.01  # as a share of the largest: smaller ones are shown as one
SMALLEST_CHANCE = 0.005  # of a grade that is listed
LONGEST_NUMBER = 12  # digits, in a name that is sorted by its numbers


class GradedAnswer(NamedTuple):
    text: str
    grade: float
    reference: str = ""  # if it is not that of the answer explained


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
    """Each name with its place, in an order that has Q2 before Q10."""

    def padded(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(LONGEST_NUMBER), name.casefold()), name

    return {name: place for place, name in enumerate(sorted(set(names) - {""}, key=padded))}


def percent(chance: float) -> str:
    """In whole percent, which never rounds a doubt away."""
    return "under 1%" if 0 < chance < 0.01 else "over 99%" if 0.99 < chance < 1 else f"{chance:.0%}"
