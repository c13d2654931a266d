"""The manner in which a sheet's grades were typed, so that further ones can be written alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from stsjax.io.cells import Shown
from stsjax.sheets.typed_grades import Grade

if TYPE_CHECKING:
    from stsjax.sheets.sheet import Sheet


class Manner:
    """A grade follows most of its question's, or else most of its column's, or else most of the sheet's.

    Labels from another file decide only where the sheet itself has none.
    """

    def __init__(self, sheet: "Sheet") -> None:
        self._sheet = sheet
        given: dict[Hashable, list[Grade | None]] = defaultdict(list)  # None is a plain number
        for pair, label in enumerate(sheet.pairs["label"] if sheet.typed else ()):
            grade = sheet.typed.get(pair)
            if label is not None or (grade and grade.out_of):
                for scope in self._scopes(pair):
                    given[scope, pair in sheet.origins].append(grade)
        self._examples = {scope: _typical(grades) for scope, grades in given.items()}

    def pass_or_fail(self) -> np.ndarray:
        """By pair, whether its grade is one of two words, which stand for the ends of its scale."""
        examples = map(self._example, range(self._sheet.pairs.height))
        return np.array([example is not None and example.form == "word" for example in examples], bool)

    def spell(self, pair: int | None, points: float | None) -> float | str | Shown | None:
        """What to write for a pair's grade. Points that no word stands for stay a number."""
        if pair is None or points is None or not (example := self._example(pair)):
            return points
        sheet = self._sheet
        stated, high = sheet.layout.request.label_range, sheet.pairs["max_points"][pair]
        low, high = (stated.low, high or stated.high) if stated else (0.0, high)
        if high is None and example.form == "unit":
            high = np.inf
        if high is None or (example.form == "word" and points not in (low, high)):
            return points
        spelled = example.another(points, low, high, sheet.table.dialect.decimal_comma)
        return spelled.text if isinstance(spelled, Shown) and not sheet.table.original else spelled

    def _example(self, pair: int) -> Grade | None:
        if not self._examples:
            return None
        scopes = ((scope, returned) for returned in (False, True) for scope in self._scopes(pair))
        return next(self._examples[scope] for scope in scopes if scope in self._examples)

    def _scopes(self, pair: int) -> list[Hashable]:
        return [("question", self._sheet.question_numbers[pair]), self._sheet.slot_numbers[pair], "sheet"]


def _typical(grades: list[Grade | None]) -> Grade | None:
    """A grade of the most usual form. A whole number is best, since it shows whether zeros pad it."""
    [(form, _)] = Counter(grade and grade.form for grade in grades).most_common(1)
    alike = [grade for grade in grades if grade and grade.form == form]
    return min(alike, key=lambda grade: (grade.value is None, (grade.value or 0) % 1 != 0), default=None)
