"""This module saves each mark at once, and lets the grades catch up in a thread of their own."""

import copy
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from threading import Condition, Thread

import numpy as np

from stsjax.api.scorer import Scorer
from stsjax.errors import InputError
from stsjax.grading.grades import Grades
from stsjax.grading.risk import Target
from stsjax.grading.rounds import Question, Rounds, with_margin
from stsjax.marking.labels import LabelFile, Mark
from stsjax.sheets.sheet import Sheet


class Session:
    """A session holds the file of marks, and the latest grades that follow from it.

    Args:
        scorer: The scorer before it has seen the sheet. It is never changed.
        read: Reads the sheet with its files of labels, as `stsjax grade` does.
        sheet: What `read` has returned just now.
        path: The file of labels that takes the marks.
        grading: The keywords of `Scorer.grades`.

    Attributes:
        lock: It guards the file and every attribute.
        grades: The latest grades `with_margin`.
        target: The risk that the user has stated.
        error: Why the grades could not be worked out, if so.
    """

    def __init__(
        self, scorer: Scorer, read: Callable[[], Sheet], sheet: Sheet, path: Path, **grading: float | None
    ) -> None:
        self.sheet, self.file, self.lock = sheet, LabelFile(path, sheet), Condition()
        self.grades: Grades | None = None
        self.target: Target | None = None
        self.questions: list[Question] = []
        self.error = ""
        self._scorer, self._read, self._grading = scorer, read, grading
        self._elsewhere = sheet.pairs.is_labelled & ~np.isin(
            np.arange(len(sheet.pairs)), list(self.file.marks)
        )
        self._history: list[dict[int, Mark | None]] = []
        self._seen: Mapping[int, Mark] | None = None  # the marks that the grades have taken in
        self._fitted: Mapping[int, Mark] | None = None  # those that they were read and fitted with
        self._wants_fit = self._is_closed = False
        self._worker = Thread(target=copy_context().run, args=[self._work], daemon=True)
        self._worker.start()

    @property
    def is_current(self) -> bool:
        """Whether the grades have taken in every mark."""
        return self._seen is self.file.marks and not self._wants_fit

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def rounds(self) -> Rounds:
        if self.grades is None:
            raise InputError("The answers are still being read. Try again in a moment.")
        is_marked, is_check = self._elsewhere.copy(), np.zeros(len(self._elsewhere), bool)
        is_marked[list(self.file.marks)] = True
        is_check[[pair for pair, mark in self.file.marks.items() if mark.is_check]] = True
        return Rounds(self.questions, self.grades, is_marked, is_check)

    def mark(self, rows: Sequence[int], mark: Mark) -> None:
        """Save one mark for these rows. It counts as a random check only if they are the one that is due."""
        with self.lock:
            rounds, count = self.rounds(), len(self._elsewhere)
            if not rows or not all(0 <= row < count for row in rows):
                raise InputError("Choose at least one answer.")
            low, spans = rounds.grades.marks.fit.label_range.low, rounds.grades.marks.spans[list(rows)]
            if not low <= mark.points <= low + spans.min():
                raise InputError(f"The mark must be from {low:g} to {low + spans.min():g}.")
            if rounds.is_marked[list(rows)].any():
                raise InputError(
                    "That answer has just been marked in another tab, and keeps that mark. To change it, "
                    "take it back first."
                )
            checks = (rounds.check_of(number) for number in range(len(self.questions)))
            is_check = mark.is_check and any(own is not None and set(own) == set(rows) for own in checks)
            self._change(dict.fromkeys(rows, mark._replace(is_check=is_check)))

    def take_back(self, rows: Sequence[int]) -> None:
        with self.lock:
            self._change({row: None for row in rows if row in self.file.marks})

    def undo(self) -> None:
        """Reverse the last mark, or the last taking back."""
        with self.lock:
            if not self._history:
                raise InputError(
                    "There is nothing to undo. Earlier marks can be taken back under 'Your marks'."
                )
            self._change(self._history[-1], is_undo=True)

    def finished(self) -> Grades:
        """Wait for the grades that `stsjax grade` gives from the file as it is now."""
        with self.lock:
            self._wants_fit |= self._fitted is not self.file.marks
            self.lock.notify_all()
            self.lock.wait_for(lambda: self.is_current)
            if self.error or self.grades is None:
                raise InputError(self.error)
            return replace(self.grades, target=self.target)

    def close(self) -> None:
        with self.lock:
            self._is_closed = True
            self.lock.notify_all()

    def _change(self, marks: dict[int, Mark | None], is_undo: bool = False) -> None:
        before = {row: self.file.marks.get(row) for row in marks}
        self.file.change(marks)
        self._history = self._history[:-1] if is_undo else [*self._history, before]
        self.lock.notify_all()

    def _work(self) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(lambda: self._is_closed or not self.is_current)
                if self._is_closed:
                    return
                marks, seen, wants_fit = self.file.marks, self._seen, self._wants_fit
            is_fit = (
                wants_fit
                or bool(self.error)
                or seen is None
                or any(marks.get(row) != own for row, own in seen.items())
            )
            grades, questions, error = self.grades, self.questions, ""
            try:
                if is_fit:
                    with self.lock:  # The file must not change while it is read.
                        marks, sheet = self.file.marks, self._read()
                    grades = copy.copy(self._scorer).update(sheet).grades(sheet, **self._grading)  # type: ignore[arg-type]
                    self.target, grades = grades.target, with_margin(grades)
                else:
                    assert grades is not None and seen is not None
                    grades = _with_marks(grades, {row: own for row, own in marks.items() if row not in seen})
                # These are worked out here, so that no request has to wait for them.
                questions = questions or Question.all_of(grades)
                _ = (grades.is_to_read, grades.questions, grades.marks.risks)
            except Exception as fault:
                grades = self.grades
                error = str(fault) if isinstance(fault, InputError) else f"An error in stsjax: {fault!r}."
                if not isinstance(fault, InputError):
                    logging.getLogger(__name__).exception("The grades could not be worked out.")
            with self.lock:
                self.grades, self.questions, self.error, self._seen = grades, questions, error, marks
                self._fitted = marks if is_fit else self._fitted
                self._wants_fit &= not (is_fit and marks is self.file.marks)
                self.lock.notify_all()


def _with_marks(grades: Grades, marks: Mapping[int, Mark]) -> Grades:
    """Condition on new marks, with the checks first, since each is predicted before its like are known."""
    alike = defaultdict(list)
    for row, mark in marks.items():
        alike[bool(mark.is_check), mark.points].append(row)
    for (is_check, points), rows in sorted(alike.items(), reverse=True):
        grades = grades.with_label(rows, points, check=is_check)
    return grades
