"""What a workbook's formulas refer to, which tells whether their stored results still hold."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.utils.cell import column_index_from_string, range_boundaries

_ON_SHEET = r"(?:'(?P<quoted>(?:[^']|'')+)'!|(?P<plain>[^\s'!()\[\]:,&+*/^<>=\"-]+)!)?"
_LINK = re.compile(rf"=\+?{_ON_SHEET}\$?(?P<column>[A-Z]{{1,3}})\$?(?P<row>[1-9]\d*)")
_REFERENCE = re.compile(rf"{_ON_SHEET}(?P<target>.*)", re.DOTALL)
_RANGE = re.compile(r"[A-Z]{1,3}\d+(:[A-Z]{1,3}\d+)?|[A-Z]{1,3}:[A-Z]{1,3}")
_COMPUTED_REFERENCES = ("INDIRECT(", "OFFSET(")
_MAX_NAME_DEPTH = 8  # of defined names that stand for other names

Column = tuple[str, int]  # a sheet's title, and a column's number from 1


class Span(NamedTuple):
    """The columns that a reference covers. With no sheet, it may be to any cell."""

    sheet: str | None = None
    first: int = 0
    last: int = 0

    def covers(self, column: Column) -> bool:
        return self.sheet is None or (self.sheet == column[0] and self.first <= column[1] <= self.last)


def linked_cell(formula: str, sheet: str) -> tuple[str, int, int] | None:
    """The sheet, row and column that a formula on `sheet` points to, if it is only a link to a cell."""
    if not (link := _LINK.fullmatch(formula)):
        return None
    return _sheet_of(link, sheet), int(link["row"]), column_index_from_string(link["column"])


def outdated_columns(book: Any, written: Collection[Column]) -> set[Column]:
    """The columns whose formulas' stored results may be wrong once cells in `written` have changed."""
    spans: dict[Column, set[Span]] = defaultdict(set)
    for sheet in book.worksheets:
        for cell in sheet._cells.values():  # noqa: SLF001 (`iter_rows` would create every empty cell)
            if cell.data_type == "f":
                formula = getattr(cell.value, "text", cell.value)
                spans[sheet.title, cell.column].update(_spans(formula, sheet, _MAX_NAME_DEPTH))
    outdated, changed = set[Column](), set(written)
    while changed:
        changed = {
            column
            for column in spans.keys() - outdated
            if any(span.covers(other) for span in spans[column] for other in changed)
        }
        outdated |= changed
    return outdated


def _spans(formula: object, sheet: Any, depth: int) -> Iterator[Span]:
    """All that a formula on a sheet refers to."""
    try:
        tokens = Tokenizer(formula).items if isinstance(formula, str) and depth else None
    except (TokenizerError, IndexError):
        tokens = None
    if tokens is None or any(token.value.upper().endswith(_COMPUTED_REFERENCES) for token in tokens):
        yield Span()
        return
    for token in tokens:
        if token.subtype == Token.RANGE and not token.value.startswith("_xlpm."):  # a variable of LET
            yield from _spans_of_reference(token.value, sheet, depth)


def _spans_of_reference(reference: str, sheet: Any, depth: int) -> Iterator[Span]:
    book, parts = sheet.parent, _REFERENCE.fullmatch(reference)
    assert parts is not None
    title, target = _sheet_of(parts, sheet.title), parts["target"].replace("$", "")
    tables = {table.displayName: (each, table) for each in book.worksheets for table in each.tables.values()}
    if title in book.sheetnames and _RANGE.fullmatch(target):
        first, _, last, _ = range_boundaries(target)
        yield Span(title, first, last)
    elif name := sheet.defined_names.get(target) or book.defined_names.get(target):
        yield from _spans(f"={name.attr_text}", sheet, depth - 1)
    elif found := tables.get(target.partition("[")[0]):
        home, table = found
        first, _, last, _ = range_boundaries(table.ref)
        named = [at for at, column in enumerate(table.column_names, first) if f"[{column}]" in reference]
        is_whole = not named or "'" in reference  # which escapes a character of a column's name
        yield Span(home.title, first, last) if is_whole else Span(home.title, min(named), max(named))
    else:
        yield Span()


def _sheet_of(reference: re.Match[str], own: str) -> str:
    return (reference["quoted"] or "").replace("''", "'") or reference["plain"] or own
