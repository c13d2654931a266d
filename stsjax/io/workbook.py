"""Excel workbooks (xlsx). The output is a new workbook with the values of one sheet."""

import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import pairwise, repeat
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell import WriteOnlyCell

from stsjax.errors import InputError
from stsjax.io.base import InputFile, TableFormat
from stsjax.io.cells import spell
from stsjax.io.header import SEARCHED_ROWS, find_header, name_columns
from stsjax.io.table import Dialect, Row, Table, build_tables
from stsjax.io.worksheet import MAX_EXACT, load_worksheet

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767

# What XML cannot hold, and an underscore that would be taken for the start of such an escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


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
        dialect = Dialect(types="by cell", sheet=name, titles=tuple(map(tuple, top[:titles])))
        numbers = [number for number in rows if number > titles]  # from the header on
        body = (Row(number, rows[number], gap=number - above - 1) for above, number in pairwise(numbers))
        return build_tables(body, name_columns(texts[titles]), source, dialect, size)

    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet(dialect.sheet or "Sheet1")
        packed = io.BytesIO()  # openpyxl would leave its archive open if the disk filled up
        try:
            for row, values in enumerate(_rows(tables), 1):
                sheet.append([_cell(sheet, value, row, column) for column, value in enumerate(values, 1)])
            book.save(packed)
        finally:
            if not sheet.closed:
                with suppress(OSError, StopIteration):
                    sheet.close()
        output.write(packed.getbuffer())


def _rows(tables: Iterable[Table]) -> Iterator[Sequence[Any]]:
    for index, table in enumerate(tables):
        if index == 0:
            yield from table.dialect.titles
            yield [table.header(column) for column in table.cells.columns]
        columns = [table.values(column) for column in table.cells.columns]
        if table.dialect.types == "none":
            columns = [_find_numbers(column, table.dialect.decimal_comma) for column in columns]
        for line, *values in zip(table.lines, *columns, strict=True):
            yield from repeat((), table.gaps.get(line, 0))
            yield values


def _find_numbers(values: list[Any], decimal_comma: bool) -> list[Any]:
    """Turn text into numbers where nothing is lost: not 007, nor 1.10 beside 1.1, nor a long id."""
    plain = re.compile(rf"-?(0|[1-9]\d{{0,14}})([{',' if decimal_comma else '.'}]\d+)?", re.ASCII)
    texts = {value for value in values if isinstance(value, str) and plain.fullmatch(value)}
    numbers = {text: float(text.replace(",", ".")) for text in texts}
    spellings = Counter(numbers.values())
    safe = {text: n for text, n in numbers.items() if n.is_integer() or spellings[n] == 1}
    return [safe.get(value, value) if isinstance(value, str) else value for value in values]


def _cell(sheet: Any, value: Any, row: int, column: int) -> Any:
    """A value as openpyxl takes it: with its own type if xlsx has that, otherwise text, never a formula."""
    if row > MAX_ROWS or column > MAX_COLUMNS:
        raise _does_not_fit(row, column)
    match value:
        case int() if abs(value) < MAX_EXACT:
            return value
        case float() if math.isfinite(value):
            return value
        case datetime() | time():
            return value.replace(tzinfo=None)
        case date() | timedelta():
            return value
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", spell(value))
    if len(text) > MAX_CHARACTERS:
        raise _does_not_fit(row, column)
    if not text:
        return None
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _does_not_fit(row: int, column: int) -> InputError:
    return InputError(
        f"Row {row:,}, column {column} of the output does not fit xlsx, which holds {MAX_ROWS:,} rows, "
        f"{MAX_COLUMNS:,} columns and {MAX_CHARACTERS:,} characters a cell. Write CSV instead."
    )
