"""The CSV of a Google Forms quiz: `Q`, `Q [Score]` and `Q [Feedback]`, with marks such as `1.00 / 1`."""

import re
from itertools import pairwise

from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets.chunk import Request
from stsjax.sheets.layouts.exports.export import Export, accounts_among, written_header
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.layouts.exports.reconcile import OwnTotals
from stsjax.sheets.students import names_student
from stsjax.sheets.typed_grades import parse


class GoogleForms(Export):
    title = "a Google Forms export"

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        columns = first.cells.columns
        marked = [answer for answer, _ in _marked_columns(first)]
        leading = columns[: columns.index(marked[0])]
        unscored = [column for column in marked if column not in {item.answer for item in self.items}]
        self.accounts, self.time_column = accounts_among(first, [*leading, *unscored]), columns[0]
        self._total = next((column for column in leading if _maximum(first, column)), None)
        named = [c for c in (*leading, *unscored) if c in self.accounts or names_student(first.header(c))]
        self.people = named or unscored[:1]

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        """Find the items, except those worth no points, such as the student's name, which read `-- / 0`."""
        scored = [(answer, mark) for answer, mark in _marked_columns(table) if _maximum(table, mark) != 0]
        return [
            Item(str(number), answer, mark, written_header(table, answer).strip())
            for number, (answer, mark) in enumerate(scored, 1)
        ]

    def own_totals(self, table: Table) -> OwnTotals | None:
        if self._total is None:
            return None
        maxima = [grade.out_of if grade else None for grade in map(parse, table.texts(self._total))]
        return OwnTotals(table, self._total, maxima)


def _marked_columns(table: Table) -> list[tuple[str, str]]:
    """Pair each column of answers with its column of marks, which a translated export shows by their form."""
    found, repeats_header = [], False
    for answer, mark in pairwise(table.cells.columns):
        bracketed = re.fullmatch(r"(.*?)\s*\[([^\[\]]+)\]", tidy(written_header(table, mark)), re.DOTALL)
        if bracketed and (bracketed[2] == "score" or _maximum(table, mark) is not None):
            found.append((answer, mark))
            repeats_header |= bracketed[1] == tidy(table.header(answer))
    return found if repeats_header else []


def _maximum(table: Table, column: str) -> float | None:
    grades = filter(None, map(parse, table.texts(column)))
    return next((grade.out_of for grade in grades if grade.out_of is not None), None)
