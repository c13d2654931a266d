"""This module finds the cells that a workbook's formulas depend on, to detect outdated stored results."""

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
_MAX_NAME_DEPTH = 8  # This limits the nesting of defined names that refer to other names.

Column = tuple[str, int]  # a sheet's title, and a column number counted from 1


class Span(NamedTuple):
    """A span is the range of columns that a reference covers. If `sheet` is None, it covers every cell."""

    sheet: str | None = None
    first: int = 0
    last: int = 0

    def covers(self, column: Column) -> bool:
        return self.sheet is None or (self.sheet == column[0] and self.first <= column[1] <= self.last)


def linked_cell(formula: str, sheet: str) -> tuple[str, int, int] | None:
    """Return the sheet, row and column that a formula such as `=Key!B2` refers to.

    The result is None unless the formula is a single cell reference. `sheet` is the formula's own sheet.
    """
    if not (link := _LINK.fullmatch(formula)):
        return None
    return _sheet_of(link, sheet), int(link["row"]), column_index_from_string(link["column"])


def outdated_columns(book: Any, written: Collection[Column]) -> set[Column]:
    """Return the columns whose formulas depend, directly or indirectly, on the columns in `written`."""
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
    """Yield the spans that a formula refers to. A formula that cannot be analysed refers to every cell."""
    try:
        tokens = Tokenizer(formula).items if isinstance(formula, str) and depth else None
    except (TokenizerError, IndexError):
        tokens = None
    if tokens is None or any(token.value.upper().endswith(_COMPUTED_REFERENCES) for token in tokens):
        yield Span()
        return
    for token in tokens:
        # The prefix "_xlpm." marks a variable of the LET function.
        if token.subtype == Token.RANGE and not token.value.startswith("_xlpm."):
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
        # An apostrophe escapes a character in a column's name, so such a name cannot be matched.
        is_whole = not named or "'" in reference
        yield Span(home.title, first, last) if is_whole else Span(home.title, min(named), max(named))
    else:
        yield Span()


def _sheet_of(reference: re.Match[str], own: str) -> str:
    return (reference["quoted"] or "").replace("''", "'") or reference["plain"] or own
