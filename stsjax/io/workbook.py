"""Excel workbooks (xlsx)."""

import html
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import xlsxwriter
from xlsxwriter.utility import xl_cell_to_rowcol

from stsjax.errors import InputError, check_choice, notify
from stsjax.io.cells import spell
from stsjax.io.header import SEARCHED_ROWS, CountKnown, count_filled, find_header, name_columns
from stsjax.io.table import Dialect, Row, Table, build_tables

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 10_000_000

_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3}\d{1,9})"[^>]*(?<!/)>')
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]*)")
_NEVER_CALCULATED = re.compile(rb"<f>([^<]*)</f>(<v ?/>|<v></v>)?</c>")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ElementTree.ParseError)
_TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


def read(
    path: Path, source: str, sheet: str | None, size: int | None, count_known: CountKnown
) -> Iterator[Table]:
    try:
        missed = _inspect(path, source)
        book = fastexcel.read_excel(path.read_bytes())
        if sheet is None:
            sheet = _choose_sheet(book, list(missed), source)
        check_choice(f"sheet of {source}", sheet, missed)
        grid = _read_grid(book, sheet, missed[sheet])
    except (*_DAMAGE, fastexcel.FastExcelError):
        raise InputError(f"{source} is damaged, or is no xlsx workbook. Save it as xlsx or CSV.") from None
    if len(missed) > 1:
        source = f"{source}, sheet {sheet!r}"
    top = [[spell(value) for value in row] for row in grid[:SEARCHED_ROWS]]
    if not any(map(count_filled, top)):
        raise InputError(f"{source} has no header in its first {SEARCHED_ROWS} rows.")
    at = find_header(top, count_known)
    dialect = Dialect("xlsx", sheet=sheet, titles=tuple(map(tuple, grid[:at])))
    rows = (Row(line, values) for line, values in enumerate(grid[at + 1 :], at + 2))
    return build_tables(rows, name_columns(top[at]), source, dialect, size)


def _inspect(path: Path, source: str) -> dict[str, dict[tuple[int, int], str]]:
    """Hold a workbook to the limits before it is loaded, and find what fastexcel misses in each sheet."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{source} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit. Save it as CSV."
            )
        if archive.testzip():  # which also proves the sizes
            raise zipfile.BadZipFile
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        missed = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            ids = {key.rpartition("}")[2]: value for key, value in sheet.items()}
            part = parts[ids["id"]]
            xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
            missed[ids["name"]] = _scan(xml, f"{source}, sheet {ids['name']!r}")
        return missed


def _scan(xml: bytes, source: str) -> dict[tuple[int, int], str]:
    """The cells that fastexcel would take for empty: errors such as #NAME?, and formulas with no result."""
    height = width = 0
    missed = {}
    for cell in _CELL.finditer(xml):
        row, column = xl_cell_to_rowcol(cell[1].decode())
        height, width = max(height, row + 1), max(width, column + 1)
        if height * width > MAX_CELLS:
            raise InputError(
                f"{source}: with {cell[1].decode()} it spans over {MAX_CELLS:,} cells, the limit. "
                "Clear any stray cells, or save it as CSV."
            )
        if b't="e"' in cell[0] and (value := _VALUE.search(xml, cell.end())):
            missed[row, column] = value[1].decode(errors="replace")
        elif b't="str"' not in cell[0] and (formula := _NEVER_CALCULATED.match(xml, cell.end())):
            missed[row, column] = "=" + html.unescape(formula[1].decode(errors="replace"))
    return missed


def _choose_sheet(book: fastexcel.ExcelReader, names: list[str], source: str) -> str:
    """The one visible sheet that holds a table. A sheet of notes in one column is passed over."""
    if len(names) == 1:
        return names[0]
    sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in names]
    used = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height]
    tables = [sheet.name for sheet in used if min(sheet.height, sheet.width) > 1]
    tables = tables or [sheet.name for sheet in used or sheets[:1]]
    if len(tables) != 1:
        raise InputError(f"{source} has the sheets {', '.join(map(repr, tables))}. Choose one with --sheet.")
    if len(used) > 1:
        notify(f"Of {source}, only the sheet {tables[0]!r} is read. Choose another with --sheet.")
    return tables[0]


def _read_grid(book: fastexcel.ExcelReader, name: str, missed: dict[tuple[int, int], str]) -> list[list[Any]]:
    """Every cell from A1 on, with its own type. fastexcel reads in one type, so it is asked for each."""
    views = [
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        for dtype in ("string", "float", "boolean", "datetime")
    ]
    margin = [None] * min((column.absolute_index for column in views[0].available_columns()), default=0)
    rows = zip(*(view.to_polars().iter_rows() for view in views), strict=True)
    grid = [margin + list(map(_value, *row)) for row in rows]
    for (row, column), text in missed.items():
        grid += ([] for _ in range(row + 1 - len(grid)))
        grid[row] += [None] * (column + 1 - len(grid[row]))
        grid[row][column] = text
    width = max(map(len, grid), default=0)
    return [row + [None] * (width - len(row)) for row in grid]


def _value(text: str | None, number: float | None, truth: bool | None, moment: datetime | None) -> Any:
    if truth is not None and number is not None:  # only numbers and Booleans have a truth value
        if text in ("true", "false"):
            return truth
        return int(number) if number.is_integer() and abs(number) < 1e15 else number
    if moment is None:
        return text
    if moment.year < 1900:
        return moment.time()
    return moment.date() if moment.time() == time() else moment


def write(tables: Iterable[Table], path: Path) -> None:
    options = {"constant_memory": True, "remove_timezone": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
        row = 0
        for index, table in enumerate(tables):
            if not index:
                sheet = book.add_worksheet(table.dialect.sheet)
            for values in _rows(table, with_header=not index):
                for column, value in enumerate(values):
                    if _write_cell(sheet, row, column, value, formats):
                        raise InputError(
                            f"Row {row + 1:,}, column {column + 1} of the output does not fit xlsx, which "
                            "holds 1,048,576 rows and 32,767 characters a cell. Write CSV instead."
                        )
                row += 1


def _rows(table: Table, with_header: bool) -> Iterator[Sequence[Any]]:
    if with_header:
        yield from table.dialect.titles
        yield [table.header(column) for column in table.cells.columns]
    columns = [table.values(column) for column in table.cells.columns]
    if table.dialect.format == "delimited":
        columns = [_find_numbers(column, table.dialect.decimal_comma) for column in columns]
    for line, *values in zip(table.lines, *columns, strict=True):
        yield from [()] * table.gaps.get(line, 0)
        yield values


def _find_numbers(values: list[Any], decimal_comma: bool) -> list[Any]:
    """Turn text into numbers where nothing is lost: not 007, nor 1.10 beside 1.1, nor a long id."""
    plain = re.compile(rf"-?(0|[1-9]\d{{0,14}})([{',' if decimal_comma else '.'}]\d+)?", re.ASCII)
    texts = {value for value in values if isinstance(value, str) and plain.fullmatch(value)}
    numbers = {text: float(text.replace(",", ".")) for text in texts}
    spellings = Counter(numbers.values())
    safe = {text: n for text, n in numbers.items() if n.is_integer() or spellings[n] == 1}
    return [safe.get(value, value) if isinstance(value, str) else value for value in values]


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> int:
    """Write a value as what it is, and never as a formula. Return xlsxwriter's code: 0 for success."""
    if isinstance(value, bool):
        return sheet.write_boolean(row, column, value)
    if isinstance(value, int | float) and abs(value) < (1e15 if isinstance(value, int) else float("inf")):
        return sheet.write_number(row, column, value)
    if type(value) in formats:
        return sheet.write_datetime(row, column, value, formats[type(value)])
    text = spell(value)
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for its own markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text) if text else 0
