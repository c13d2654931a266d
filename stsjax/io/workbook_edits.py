"""This module writes a table's changes into the workbook that it came from, and leaves the rest unchanged."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any

from openpyxl.utils import get_column_letter

from stsjax.errors import notify
from stsjax.io import workbook_parts
from stsjax.io.formulas import outdated_columns
from stsjax.io.number_formats import shown
from stsjax.io.table import Original, Table
from stsjax.io.workbook_cells import put, storable
from stsjax.io.workbook_tables import widen
from stsjax.io.worksheet import no_result

_ADDED_COLUMN_WIDTH = 16  # An added column is this many characters wide.
# This matches text that looks like xlsx's escape for a control character. It must be escaped again, or
# openpyxl would save it as that character.
_LIKE_ESCAPE = re.compile(r"_x[0-9A-Fa-f]{4}")


def edited(original: Original, tables: Sequence[Table]) -> bytes:
    """Return the original workbook with the changed cells and added columns of `tables` written into it."""
    first = tables[0]
    book, lost = workbook_parts.load(original.content, first.source)
    if lost:
        notify(
            f"The output cannot keep all of {first.source}, so keep the original. Lost: {'; '.join(lost)}."
        )
    sheet, header_row = book[first.dialect.sheet], len(first.dialect.titles) + 1
    lines = [header_row, *(line for table in tables for line in table.lines)]
    added = _free_columns(sheet, lines, original.width + 1, first.cells.width - original.width)
    written = set()
    for number, column in zip([*range(1, original.width + 1), *added], first.cells.columns, strict=True):
        if number in added:
            _write_header(sheet, header_row, number, column, like=original.width)
        for table in tables:
            _write_column(sheet, table, column, number)
            if table.written.get(column):
                written.add((sheet.title, number))
    if added:
        widen(sheet, header_row, added[-1], first.source)
    return workbook_parts.save(book, original.content, written)


def without_outdated_results(tables: Iterable[Table]) -> Iterator[Table]:
    """Yield a sheet's chunks with outdated formula results replaced by `NO_RESULT` text.

    This is for output formats without formulas. A result is outdated if it depends on a written column.
    """
    first = next(rest := iter(tables))
    if not (first.original and workbook_parts.has_formulas(first.original.content)):
        yield from chain([first], rest)
        return
    book, _ = workbook_parts.load(first.original.content, first.source)
    sheet, numbers = book[first.dialect.sheet], {name: at for at, name in enumerate(first.cells.columns, 1)}
    outdated = outdated_columns(book, {(sheet.title, numbers[name]) for name in first.written})
    columns = [
        name
        for name in first.cells.columns[: first.original.width]
        if (sheet.title, numbers[name]) in outdated
    ]
    if columns:
        notify(
            f"{first.source}: the formulas under {', '.join(map(repr, columns))} depend on what was filled "
            "in, so the output has no results for them. Write xlsx to keep them."
        )
    for table in chain([first], rest):
        for name in columns:
            written, number = table.written.get(name, ()), numbers[name]
            texts = {
                row: no_result(first.source, line, number)
                for row, line in enumerate(table.lines)
                if line not in written and sheet.cell(line, number).data_type == "f"
            }
            if texts:
                table = table.without(name, texts)
                marked = table.cells[name].clone().scatter(list(texts), list(texts.values()))
                table = replace(table, cells=table.cells.with_columns(marked))
        yield table


def _free_columns(sheet: Any, lines: Sequence[int], start: int, count: int) -> range:
    """Return the first `count` consecutive columns, from `start` on, that are empty on these lines.

    A cell that was read as blank may still hold a formula, or be part of a merged range.
    """
    column = start
    while column < start + count:
        storable(None, 1, column)
        if _merged_lines(sheet, column, lines) or any(
            sheet.cell(line, column).value is not None for line in lines
        ):
            start = column + 1
        column += 1
    return range(start, start + count)


def _merged_lines(sheet: Any, column: int, lines: Sequence[int], *, anchors: bool = True) -> set[int]:
    """Return those of the sorted `lines` on which the column is part of a merged range.

    The top left cell of a range is included only if `anchors` is true.
    """
    found = set[int]()
    for cells in sheet.merged_cells.ranges:
        if cells.min_col <= column <= cells.max_col:
            first = cells.min_row + (not anchors and column == cells.min_col)
            found.update(lines[bisect_left(lines, first) : bisect_right(lines, cells.max_row)])
    return found


def _write_header(sheet: Any, row: int, number: int, header: str, like: int) -> None:
    """Write an added column's header in the style of the header of the column `like`."""
    cell, model = put(sheet.cell(row, number), storable(header, row, number)), sheet.cell(row, like)
    for part in ("font", "fill", "border", "alignment"):
        setattr(cell, part, copy(getattr(model, part)))
    if not any(each.min and each.min <= number <= each.max for each in sheet.column_dimensions.values()):
        sheet.column_dimensions[get_column_letter(number)].width = _ADDED_COLUMN_WIDTH


def _write_column(sheet: Any, table: Table, column: str, number: int) -> None:
    written, kept = table.written.get(column, ()), []
    hidden = _merged_lines(sheet, number, table.lines, anchors=False)
    for line, value, text in zip(table.lines, table.stored(column), table.texts(column), strict=True):
        if line not in written and not _LIKE_ESCAPE.search(text):
            continue
        cell = sheet.cell(line, number)
        if line in hidden or cell.data_type == "f":
            kept.append(cell.coordinate)
            continue
        put(cell, storable(value, line, number), table.highlights.get((column, line)))
        if isinstance(value, float):
            cell.number_format = _number_format_for(value, text, cell)
    if kept:
        notify(
            f"{table.source}: {len(kept)} cells of the column {column!r}, from {kept[0]} on, hold formulas "
            "or are merged, and are not filled in."
        )


def _number_format_for(value: float, text: str, cell: Any) -> str:
    """Return a number format that shows `value` as a percentage only if `text` is one, and never as a date.

    The cell's existing format is kept where possible.
    """
    is_percent = shown(value, cell.number_format).endswith("%")
    if text.endswith("%"):
        own = shown(value, cell.number_format)
        return cell.number_format if own == text else "0%" if text[:-1].strip().isdecimal() else "0.0#%"
    return "General" if is_percent or cell.is_date or cell.number_format == "@" else cell.number_format
