"""This module chooses what a person should grade next: a group of like answers, or a random check."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from stsjax.grading.checks import Mask
from stsjax.grading.consistency import are_nearly_same
from stsjax.grading.grades import Grades
from stsjax.grading.suggest import in_random_order

ALIKE = 0.88  # the cosine from which two answers may stand in one group
MAX_WORDINGS = 12  # in one group
FIRST_ROUND = 10  # Each question gets this many marks before any gets more.
# The checks' share of the marks is the first while the checks hold back over `HELD_BACK` of what the model
# allows, and otherwise the second.
CHECK_SHARES, HELD_BACK = (0.6, 0.15), 0.1
MARGIN = 0.7  # The rounds aim at this share of the stated risk.


def with_margin(grades: Grades) -> Grades:
    """Return the grades at a lower risk, since whoever stops once the checks pass may stop on a lucky run."""
    return replace(grades, target=grades.target and grades.target._replace(risk=MARGIN * grades.target.risk))


@dataclass(frozen=True, eq=False)
class Question:
    """A question holds its distinct answers, in a random order that never changes.

    Attributes:
        answers: The rows of each answer's repeats.
        alike: Which answers read nearly alike.
    """

    answers: list[np.ndarray]
    alike: sparse.csr_array

    @classmethod
    def all_of(cls, grades: Grades) -> list[Self]:
        marks, found = grades.marks, []
        dataset, rng = marks.predictive.dataset, np.random.default_rng(marks.fit.settings.seed % 2**32)
        for rows in dataset.by_question(~dataset.is_blank | dataset.is_unread):
            rows = rows[np.argsort(marks.same[rows], kind="stable")]
            answers = sorted(np.split(rows, np.flatnonzero(np.diff(marks.same[rows])) + 1), key=min)
            answers = [answers[at] for at in in_random_order(np.array(list(map(len, answers))), rng)]
            own = dataset[np.array([each[0] for each in answers])]
            alike = are_nearly_same(own, ALIKE) & ~own.is_unread | np.eye(len(own), dtype=bool)
            found.append(cls(answers, sparse.csr_array(alike)))
        return found

    def any_of(self, mask: Mask) -> Mask:
        """Say which answers have a row in the mask."""
        return np.logical_or.reduceat(mask[self._rows], self._starts)

    @cached_property
    def first(self) -> np.ndarray:
        return self._rows[self._starts]

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.concatenate(self.answers)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.answers[:-1])])


class Offer(NamedTuple):
    """An offer holds the unmarked rows of some wordings, of which the others resemble the first."""

    question: int
    wordings: list[np.ndarray]
    is_check: bool


@dataclass(frozen=True, eq=False)
class Rounds:
    """This class leads a person through the questions, first with a few marks for each and then to the end.

    Attributes:
        questions: The questions.
        grades: The latest grades `with_margin`, which may not have taken in the latest marks yet.
        is_marked: Which rows have a mark by now.
        is_check: Which of those were random checks.
    """

    questions: list[Question]
    grades: Grades
    is_marked: Mask
    is_check: Mask

    @cached_property
    def left(self) -> list[int]:
        """The number of each question's answers that are still to read."""
        return [int(each.any_of(self._is_to_read).sum()) for each in self.questions]

    def offer(self, current: int, is_pinned: bool = False, skipped: Mask | None = None) -> Offer | None:
        """Return what to mark next, if anything, in the `current` question unless another needs it more."""
        is_open = self._is_to_read if skipped is None else self._is_to_read & ~skipped
        number = current if is_pinned and self.left[current] else self._question(current, is_open)
        if number is None:
            return None
        question = self.questions[number]
        is_unsure, check = question.any_of(is_open & ~self._is_unchecked), self.check_of(number)
        if check is not None and (self._is_check_due(question) or not is_unsure.any()):
            return Offer(number, [check], True)
        is_wanted = is_unsure if is_unsure.any() else question.any_of(self._is_to_read)
        marks = self.grades.marks
        gain = question.alike @ (is_wanted * np.nan_to_num(marks.risks[question.first], nan=1.0))
        centre = int(np.where(is_wanted, gain, -1).argmax())
        guess = marks.points[question.first]
        others = (
            question.alike[[centre]].toarray()[0]
            & question.any_of(self._is_to_read)
            & (guess == guess[centre])
        )
        members = list(dict.fromkeys([centre, *np.flatnonzero(others).tolist()]))[:MAX_WORDINGS]
        return Offer(number, [self._unmarked(question.answers[at]) for at in members], False)

    def check_of(self, number: int) -> np.ndarray | None:
        """Return the rows of a question's next random check, which is its first answer with no mark."""
        question = self.questions[number]
        is_free = ~question.any_of(self.is_marked | self.grades.marks.left)
        return question.answers[is_free.argmax()] if is_free.any() and self.grades.target else None

    def _question(self, current: int, is_open: Mask) -> int | None:
        order = [
            number
            for number in np.roll(np.arange(len(self.questions)), -current).tolist()
            if self.left[number]
        ]
        is_unsure = is_open & ~self._is_unchecked
        for is_due in (
            lambda own: own.any_of(self.is_marked).sum() < FIRST_ROUND,
            lambda own: own.any_of(is_unsure).any(),
        ):
            if due := [number for number in order if is_due(self.questions[number])]:
                return due[0]

        def answers_per_check(number: int) -> float:
            own = self.questions[number]
            return (
                own.any_of(~self.is_marked).sum()
                / (own.any_of(self.is_check).sum() + 1)
                * (1 + (number == current) / 2)
            )

        return max(order, key=answers_per_check, default=None)

    def _is_check_due(self, question: Question) -> bool:
        marked, checks = (question.any_of(mask).sum() for mask in (self.is_marked, self.is_check))
        acceptance = self.grades.acceptance
        accepted = (acceptance.accepted & ~self.grades.marks.is_copy).sum() if acceptance else 0
        is_held_back = not accepted or self._is_unchecked.sum() > HELD_BACK * accepted
        return bool(checks + 0.5 < CHECK_SHARES[not is_held_back] * (marked + 1))

    def _unmarked(self, rows: np.ndarray) -> np.ndarray:
        return rows[~self.is_marked[rows]]

    @cached_property
    def _is_to_read(self) -> Mask:
        """Which rows a person should still read. One whose mark has just been taken back is among them."""
        grades = self.grades
        return (grades.is_to_read | ~grades.marks.ungraded if grades.target else True) & ~self.is_marked

    @cached_property
    def _is_unchecked(self) -> Mask:
        """Which rows the model allows, and only the want of checks holds back."""
        if (acceptance := self.grades.acceptance) is None:
            return np.zeros(len(self.is_marked), bool)
        return acceptance.is_allowed & self._is_to_read
