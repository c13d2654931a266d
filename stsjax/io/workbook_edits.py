"""Writing a table's changes into the workbook that it came from, which otherwise stays as it is."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import openpyxl
from openpyxl.cell import MergedCell
from openpyxl.utils import get_column_letter

from stsjax.errors import notify
from stsjax.io.number_formats import shown
from stsjax.io.table import Original, Table
from stsjax.io.workbook_cells import put, storable
from stsjax.io.worksheet import refusing_damage

_WIDTH = 16  # of an added column, in characters
# What openpyxl leaves out with no warning of its own, by how its parts' names start.
_LOST_PARTS = {
    "xl/vbaProject": "macros",
    "xl/threadedComments/": "the threads of comments",
    "xl/ctrlProps/": "form controls",
    "xl/activeX/": "form controls",
    "xl/embeddings/": "embedded files",
    "xl/connections": "data connections",
    "xl/richData/": "pictures in cells",
    "xl/metadata": "the spilling of array formulas",
    "xl/charts/chartEx": "charts of the newer kinds",
}
# Text that looks like xlsx's way to spell a control character. openpyxl would save it as that character.
_LIKE_ESCAPE = re.compile(r"_x[0-9A-Fa-f]{4}")
_SHAPE = re.compile(rb"<(\w+:)?(sp|cxnSp|grpSp)[ >]")


def edited(original: Original, tables: Sequence[Table]) -> openpyxl.Workbook:
    """The workbook with the cells that the chunks of one of its sheets have had written."""
    first = tables[0]
    book = _load(original, first.source)
    sheet, header_row = book[first.dialect.sheet], len(first.dialect.titles) + 1
    lines = [header_row, *(line for table in tables for line in table.lines)]
    added = _free_columns(sheet, lines, original.width + 1, first.cells.width - original.width)
    for number, column in zip([*range(1, original.width + 1), *added], first.cells.columns, strict=True):
        if number in added:
            _head(sheet, header_row, number, column, like=original.width)
        for table in tables:
            _write_column(sheet, table, column, number)
    book.calculation.fullCalcOnLoad = True
    return book


def has_formulas(table: Table) -> bool:
    """Whether a table was read from a sheet with formulas."""
    if not table.original:
        return False
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        book = openpyxl.load_workbook(io.BytesIO(table.original.content), read_only=True)
        cells = book[table.dialect.sheet]
        cells.reset_dimensions()
        return any(cell.data_type == "f" for row in cells.iter_rows() for cell in row)


def _load(original: Original, source: str) -> openpyxl.Workbook:
    with refusing_damage(source), warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", UserWarning)
        book = openpyxl.load_workbook(io.BytesIO(original.content), rich_text=True)
    book.template = False
    said = [str(each.message).rstrip(".") for each in complaints if "default style" not in str(each.message)]
    if lost := list(dict.fromkeys([*_lost_parts(original), *said])):
        notify(f"The output cannot keep all of {source}, so keep the original. Lost: {'; '.join(lost)}.")
    return book


def _lost_parts(original: Original) -> Iterator[str]:
    with zipfile.ZipFile(io.BytesIO(original.content)) as archive:
        for name in archive.namelist():
            yield from (what for start, what in _LOST_PARTS.items() if name.startswith(start))
            if name.startswith("xl/drawings/drawing") and _SHAPE.search(archive.read(name)):
                yield "shapes and text boxes"


def _free_columns(sheet: Any, lines: Sequence[int], start: int, count: int) -> range:
    """The first `count` columns in a row, from `start` on, that hold nothing on these lines.

    A cell that looked blank may hold a formula, or be part of a merged one.
    """
    column = start
    while column < start + count:
        storable(None, 1, column)
        cells = (sheet.cell(line, column) for line in lines)
        if any(isinstance(cell, MergedCell) or cell.value is not None for cell in cells):
            start = column + 1
        column += 1
    return range(start, start + count)


def _head(sheet: Any, row: int, number: int, header: str, like: int) -> None:
    """Head an added column in the style of the column `like`."""
    cell, model = put(sheet.cell(row, number), storable(header, row, number)), sheet.cell(row, like)
    for part in ("font", "fill", "border", "alignment"):
        setattr(cell, part, copy(getattr(model, part)))
    if not any(each.min and each.min <= number <= each.max for each in sheet.column_dimensions.values()):
        sheet.column_dimensions[get_column_letter(number)].width = _WIDTH


def _write_column(sheet: Any, table: Table, column: str, number: int) -> None:
    written, kept = table.written.get(column, ()), []
    for line, value, text in zip(table.lines, table.values(column), table.texts(column), strict=True):
        if line not in written and not _LIKE_ESCAPE.search(text):
            continue
        cell = sheet.cell(line, number)
        if isinstance(cell, MergedCell) or cell.data_type == "f":
            kept.append(cell.coordinate)
            continue
        put(cell, storable(value, line, number), table.highlights.get((column, line)))
        if isinstance(value, float):
            cell.number_format = _format_for(value, text, cell)
    if kept:
        notify(
            f"{table.source}: {len(kept)} cells of the column {column!r}, from {kept[0]} on, hold formulas "
            "or are merged, and are not filled in."
        )


def _format_for(value: float, text: str, cell: Any) -> str:
    """The cell's own number format, unless it would make points look like a percentage or a date."""
    is_percent = shown(value, cell.number_format).endswith("%")
    if text.endswith("%"):
        own = shown(value, cell.number_format)
        return cell.number_format if own == text else "0%" if text[:-1].strip().isdecimal() else "0.0#%"
    return "General" if is_percent or cell.is_date or cell.number_format == "@" else cell.number_format
