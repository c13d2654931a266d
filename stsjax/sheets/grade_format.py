"""The format in which a sheet's grades were typed, so that new grades can be written alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

from stsjax.io.cells import Shown
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.typed_grades import Grade


class GradeFormat:
    """The format of each pair's grade: the most common one in its question, or else its column or sheet.

    Labels from another file decide only where the sheet itself has none.
    """

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        given: dict[Hashable, list[Grade | None]] = defaultdict(list)  # None is a plain number
        for pair, label in enumerate(chunk.pairs["label"] if chunk.typed else ()):
            grade = chunk.typed.get(pair)
            if label is not None or (grade and grade.out_of):
                for scope in self._scopes(pair):
                    given[scope, pair in chunk.origins].append(grade)
        self._examples = {scope: _typical(grades) for scope, grades in given.items()}

    def pass_or_fail(self) -> np.ndarray:
        """Say for each pair whether its grade is a word, such as pass or fail, for an end of its scale."""
        examples = map(self._example, range(self._chunk.pairs.height))
        return np.array([example is not None and example.form == "word" for example in examples], bool)

    def spell(self, pair: int | None, points: float | None) -> float | str | Shown | None:
        """Format a pair's grade for its cell. Points that no word stands for stay a number."""
        if pair is None or points is None or not (example := self._example(pair)):
            return points
        chunk = self._chunk
        stated, high = chunk.layout.request.label_range, chunk.pairs["max_points"][pair]
        low, high = (stated.low, high or stated.high) if stated else (0.0, high)
        if high is None and example.form == "unit":
            high = np.inf
        if high is None or (example.form == "word" and points not in (low, high)):
            return points
        spelled = example.another(points, low, high, chunk.table.dialect.decimal_comma)
        return spelled.text if isinstance(spelled, Shown) and not chunk.table.original else spelled

    def _example(self, pair: int) -> Grade | None:
        if not self._examples:
            return None
        scopes = ((scope, returned) for returned in (False, True) for scope in self._scopes(pair))
        return next(self._examples[scope] for scope in scopes if scope in self._examples)

    def _scopes(self, pair: int) -> list[Hashable]:
        return [("question", self._chunk.question_numbers[pair]), self._chunk.slot_numbers[pair], "sheet"]


def _typical(grades: list[Grade | None]) -> Grade | None:
    """Return a grade of the most common form, preferably a whole number, which shows any zero padding."""
    [(form, _)] = Counter(grade and grade.form for grade in grades).most_common(1)
    alike = [grade for grade in grades if grade and grade.form == form]
    return min(alike, key=lambda grade: (grade.value is None, (grade.value or 0) % 1 != 0), default=None)
