"""This module reads and writes Excel workbooks (xlsx).

A table that came from a workbook is written into a copy of that workbook, and any other into a new one.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise, repeat
from typing import Any, BinaryIO

import openpyxl
import polars as pl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from stsjax.errors import InputError
from stsjax.io.base import InputFile, TableFormat
from stsjax.io.cells import spell
from stsjax.io.header import SEARCHED_ROWS, find_header, name_columns
from stsjax.io.table import Dialect, Form, Highlight, Original, Row, Table, build_tables, check_calculated
from stsjax.io.workbook_cells import MAX_COLUMNS, put, storable
from stsjax.io.workbook_edits import edited
from stsjax.io.worksheet import load_worksheet

_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 12, 70  # These bound a new column's width, in characters.
_MEASURED_ROWS = 200

Cell = tuple[Any, Highlight | None]


class Workbook(TableFormat):
    title = "xlsx"
    suffixes = (".xlsx",)
    place = "row"

    def recognise(self, file: InputFile) -> bool:
        return file.starts_with(b"PK\x03\x04")

    def read(self, file: InputFile, size: int | None) -> Iterator[Table]:
        name, source, rows = load_worksheet(file)
        if not rows or min(rows) > SEARCHED_ROWS:
            raise InputError(f"{source} has no header in its first {SEARCHED_ROWS} rows.")
        empty = [None] * len(rows[min(rows)])
        top = [rows.get(number, empty) for number in range(1, SEARCHED_ROWS + 1)]
        texts = [[spell(value) for value in row] for row in top]
        titles = find_header(texts, file.count_known, file.runs_on)
        check_calculated(pl.Series(texts[titles]))
        dialect = Dialect(types="by cell", sheet=name, titles=tuple(map(tuple, top[:titles])))
        numbers = [number for number in rows if number > titles]  # These rows start at the header.
        body = (Row(number, rows[number], gap=number - above - 1) for above, number in pairwise(numbers))
        original = Original(file.path.read_bytes(), len(empty))
        tables = build_tables(body, name_columns(texts[titles]), source, dialect, size)
        return (replace(table, original=original) for table in tables)

    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        rest = iter(tables)
        first = next(rest)
        if first.original:
            output.write(edited(first.original, [first, *rest]))
        else:
            # Write to memory first, because openpyxl leaves its archive open if the disk fills up.
            packed = io.BytesIO()
            _save_new(first, rest, dialect.sheet or "Sheet1", packed)
            output.write(packed.getbuffer())


def _save_new(first: Table, rest: Iterable[Table], name: str, output: BinaryIO) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(name)
    for number, column in enumerate(first.cells.columns[:MAX_COLUMNS], 1):
        sheet.column_dimensions[get_column_letter(number)].width = _width(first, column)
    if first.form:
        _prepare_form(sheet, first.form, first.cells.columns)
    try:
        for row, cells in enumerate(_rows(chain([first], rest)), 1):
            sheet.append(
                [
                    _new_cell(sheet, cell, row, column, bool(first.form))
                    for column, cell in enumerate(cells, 1)
                ]
            )
        book.save(output)
    finally:
        if not sheet.closed:
            with suppress(OSError, StopIteration):
                sheet.close()


def _width(table: Table, column: str) -> int:
    """Return a column width that fits the column's first cells, within fixed limits."""
    longest = max((len(spell(value)) for value in table.cells[column].head(_MEASURED_ROWS)), default=0)
    return min(max(longest + 1, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH)


def _prepare_form(sheet: Any, form: Form, columns: list[str]) -> None:
    """Keep the header in view, and have the spreadsheet refuse a number outside its row's limits."""
    sheet.freeze_panes, letter = "A2", get_column_letter(columns.index(form.column) + 1)
    for low, high in dict.fromkeys(filter(None, form.limits)):
        cells = " ".join(f"{letter}{row}" for row, own in enumerate(form.limits, 2) if own == (low, high))
        told = f"Type a number from {low:g} to {high:g}."
        sheet.data_validations.append(
            DataValidation(
                "decimal",
                f"{low:g}",
                f"{high:g}",
                operator="between",
                sqref=cells,
                allowBlank=True,
                showErrorMessage=True,
                error=told,
            )
        )


def _new_cell(sheet: Any, cell: Cell, row: int, column: int, is_wrapped: bool) -> Any:
    value, highlight = storable(cell[0], row, column), cell[1]
    if not (highlight or is_wrapped or isinstance(value, str)):
        return value
    made = WriteOnlyCell(sheet)
    if is_wrapped:
        made.alignment = Alignment(wrap_text=True, vertical="top")
    return put(made, value, highlight)


def _rows(tables: Iterable[Table]) -> Iterator[Sequence[Cell]]:
    for index, table in enumerate(tables):
        names = table.cells.columns
        if index == 0:
            for top in (*table.dialect.titles, map(table.header, names)):
                yield [(value, None) for value in top]
        for line, *values in zip(table.lines, *(_values(table, name) for name in names), strict=True):
            yield from repeat((), table.gaps.get(line, 0))
            yield list(zip(values, (table.highlights.get((name, line)) for name in names), strict=True))


def _values(table: Table, column: str) -> list[Any]:
    """Return a column's values for a new workbook.

    A new workbook has no number formats, so a cell that had one is written as its displayed text.
    """
    values = table.stored(column)
    if table.dialect.types == "none":
        return _find_numbers(values, table.dialect.decimal_comma)
    if table.dialect.sheet is None:
        return values
    return [v if spell(v) == text else text for v, text in zip(values, table.texts(column), strict=True)]


def _find_numbers(values: list[Any], decimal_comma: bool) -> list[Any]:
    """Convert text to numbers where that loses nothing, so not 007, 1.10 alongside 1.1, or a long id."""
    plain = re.compile(rf"-?(0|[1-9]\d{{0,14}})([{',' if decimal_comma else '.'}]\d+)?", re.ASCII)
    texts = {value for value in values if isinstance(value, str) and plain.fullmatch(value)}
    numbers = {text: float(text.replace(",", ".")) for text in texts}
    spellings = Counter(numbers.values())
    safe = {text: n for text, n in numbers.items() if n.is_integer() or spellings[n] == 1}
    return [safe.get(value, value) if isinstance(value, str) else value for value in values]
