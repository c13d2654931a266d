"""The workbook of a Microsoft Forms quiz: `Q`, `Points - Q` and `Feedback - Q`, with no maximum points."""

import re
from collections.abc import Sequence

from stsjax.errors import InputError
from stsjax.io.cells import parse_number, tidy
from stsjax.io.table import Table
from stsjax.sheets.chunk import Request
from stsjax.sheets.columns import Chooser
from stsjax.sheets.layouts.exports.export import Export, accounts_among, written_header
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.layouts.exports.reconcile import OwnTotals
from stsjax.sheets.students import names_student

_PREFIXED = re.compile(r"(?P<word>[^\W\d]+(?: [^\W\d]+)?) ?[-:\N{EN DASH}\N{EM DASH}] ?(?P<title>.+)")
_NAME = 4  # the place of the student's name among the columns, whatever the language


class MicrosoftForms(Export):
    title = "a Microsoft Forms export"
    maxima_origin = "the key"
    shows_ungraded = False

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        columns = first.cells.columns
        self._leading = columns[: columns.index(self.items[0].answer)]
        # The first column holds ids that increase with time.
        self.accounts, self.time_column = accounts_among(first, self._leading), columns[0]
        named = [
            c
            for c in columns
            if c in (*self.accounts, *columns[_NAME : _NAME + 1])
            or names_student(_unnumbered(_title(first, c)))
        ]
        marked = {column for item in self.items for column in (item.answer, item.mark)}
        self.people = [column for column in named if column not in marked and first.cells[column].count()]

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        """Recognise the export by its leading id and two times, since any sheet may have `Points - Q1`."""
        columns = first.cells.columns
        has_times = len(columns) > _NAME and all(
            all(re.search(r"\d[-/.:]\d", text) for text in first.texts(column) if text)
            and first.cells[column].count()
            for column in columns[1:3]
        )
        is_named = Chooser(first, {}).matching({"completiontime", "quizfeedback"})
        return bool(has_times or is_named) and bool(cls.find_items(first))

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        columns, items = table.cells.columns, list[Item]()
        for at, answer in enumerate(columns):
            title = _title(table, answer)
            words = {
                column: _word_before(_title(table, column), title) for column in columns[at + 1 : at + 3]
            }
            marks = [column for column, word in words.items() if word not in (None, "feedback")]
            if marks and not names_student(_unnumbered(title)):
                # Of two translated columns, the points are the one with no letters in it.
                mark = min(
                    marks,
                    key=lambda c: (
                        any(map(str.isalpha, "".join(table.texts(c)))),
                        not table.cells[c].count(),
                    ),
                )
                items.append(Item(str(len(items) + 1), answer, mark, " ".join(table.header(answer).split())))
        if items:
            _check_none_is_lost(table, items)
        return items

    def own_totals(self, table: Table) -> OwnTotals | None:
        """Find the total, which in any language follows the student's name."""
        found = Chooser(table, {}).matching({"totalpoints"}) or self._leading[_NAME + 1 : _NAME + 2]
        return OwnTotals(table, found[0]) if found else None


def _check_none_is_lost(table: Table, items: Sequence[Item]) -> None:
    """Refuse a column of points whose question was renamed, since the totals would omit it."""
    prefixed = {column: _PREFIXED.fullmatch(_title(table, column)) for column in table.cells.columns}
    words = {column: match["word"] for column, match in prefixed.items() if match}
    marks = {i.mark for i in items}
    for column, word in words.items():
        if (
            word == words[items[0].mark or ""]
            and column not in marks
            and any(map(parse_number, table.texts(column)))
        ):
            raise InputError(
                f"{table.source}: the points in {column!r} follow no column of answers with that title. "
                "Restore the headers and their order as Microsoft Forms wrote them."
            )


def _title(table: Table, column: str) -> str:
    return " ".join(tidy(written_header(table, column)).split())


def _unnumbered(title: str) -> str:
    """Strip the digits that Forms adds to a repeated title. A title of only digits keeps its first."""
    return title.rstrip("0123456789").strip() or title[:1]


def _word_before(header: str, title: str) -> str | None:
    """Return the word before `title` in a header such as `Points - title`, which may be truncated."""
    match = _PREFIXED.fullmatch(header)
    return match["word"] if match and title.startswith(_unnumbered(match["title"])) else None
