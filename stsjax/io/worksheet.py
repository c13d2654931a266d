"""This module chooses a workbook's sheet, and loads its non-empty cells."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from stsjax.errors import InputError, check_choice, notify
from stsjax.io.base import InputFile
from stsjax.io.cells import Shown, spell
from stsjax.io.formulas import linked_cell
from stsjax.io.number_formats import shown
from stsjax.io.table import NO_RESULT

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 10_000_000
MAX_EXACT = 10**15  # A spreadsheet keeps only 15 significant digits.
_MAX_LINKS = 20  # A chain of cell references, such as `=B2`, is followed for at most this many steps.
_UNKNOWN = object()

# openpyxl has no exception class for a damaged file. The XML parser raises SyntaxError.
_DAMAGED_FILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    RuntimeError,
    SyntaxError,
)
_BAD_CONTENT_ERRORS = (TypeError, ValueError, AttributeError)

Cells = dict[int, dict[int, Any]]  # by row and then by column, both counted from 1
Place = tuple[int, int]  # a row and a column


class Worksheet(NamedTuple):
    name: str
    source: str  # the name in messages: the file, and also the sheet if there are several
    rows: dict[int, list[Any]]  # the non-empty rows by row number, padded to equal width


def load_worksheet(file: InputFile) -> Worksheet:
    """Load the sheet that the user named, or else the only sheet that holds a table."""
    with _opened(file, results=True) as book:
        name = _choose_sheet(book.worksheets, file.source) if file.sheet is None else file.sheet
        check_choice(f"sheet of {file.source}", name, [sheet.title for sheet in book.worksheets])
        source = f"{file.source}, sheet {name!r}" if len(book.sheetnames) > 1 else file.source
        cells, formulas = _read_cells(file, book[name])
        sheets = {name: (cells, formulas)}

        def linked_value(title: str, row: int, column: int) -> Any:
            """Follow a chain of cell references to its value, or return `_UNKNOWN` at any other formula."""
            for _ in range(_MAX_LINKS):
                if title not in sheets:
                    if title not in (sheet.title for sheet in book.worksheets):
                        break
                    sheets[title] = _read_cells(file, book[title])
                if (formula := sheets[title][1].get((row, column))) is None:
                    return sheets[title][0].get(row, {}).get(column)
                if not (link := linked_cell(formula, title)):
                    break
                title, row, column = link
            return _UNKNOWN

        values = {place: linked_value(name, *place) for place in formulas}
    unknown = [place for place, value in values.items() if value is _UNKNOWN]
    for (row, column), value in values.items():
        if value is not _UNKNOWN:
            cells.setdefault(row, {})[column] = value
    for row, column in _drop_filled_down_formulas(unknown, cells):
        cells.setdefault(row, {})[column] = no_result(source, row, column)
    return Worksheet(name, source, _rows_in_use(cells, source))


def no_result(source: str, row: int, column: int) -> str:
    """Return the placeholder for a formula with no result. It may be written out, so it omits the folder."""
    return f"{NO_RESULT}{Path(source).name}, cell {get_column_letter(column)}{row}"


def _read_cells(file: InputFile, sheet: Any) -> tuple[Cells, dict[Place, str]]:
    """Return a sheet's values, and the text of each formula that has no stored result."""
    cells: Cells = {}
    unfilled, formulas = set(), {}
    for cell in stored_cells(sheet):
        if cell.value is not None:
            cells.setdefault(cell.row, {})[cell.column] = _with_text(cell)
        elif cell.data_type == "n":  # This is a formatted empty cell, or a formula that was never calculated.
            unfilled.add((cell.row, cell.column))
    if unfilled:
        with _opened(file, results=False) as book:
            for cell in stored_cells(book[sheet.title]):
                if (cell.row, cell.column) in unfilled and cell.data_type == "f":
                    formulas[cell.row, cell.column] = str(getattr(cell.value, "text", cell.value))
    return cells, formulas


def _drop_filled_down_formulas(unknown: list[Place], cells: Cells) -> list[Place]:
    """Return the positions in `unknown`, except formulas that were filled down into rows with no data.

    Dropping them hides no data: the same column has a formula without a result in a row with data, and that
    raises an error if the column is used.
    """
    filled = {row for row, values in cells.items() if not all(map(_is_blank, values.values()))}
    columns = {column for row, column in unknown if row in filled}
    return [(row, column) for row, column in unknown if row in filled or column not in columns]


def choose_other_sheet(path: Path, source: str, taken: str) -> str:
    """Return the name of the sheet that holds a table, ignoring the sheet `taken`."""
    with _opened(InputFile(path, source, None, None, lambda _: 0), results=True) as book:
        if book.sheetnames == [taken]:
            raise InputError(f"{source} has no other sheet than {taken!r}. Put the answers in a second one.")
        return _choose_sheet([sheet for sheet in book.worksheets if sheet.title != taken], source)


@contextmanager
def _opened(file: InputFile, *, results: bool) -> Iterator[openpyxl.Workbook]:
    """Open the workbook read-only. A formula cell gives its stored result if `results`, or else its text."""
    with refusing_damage(file.source), file.path.open("rb") as content, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Its warnings concern parts that are not read.
        _check_archive(content, file.source)
        book = openpyxl.load_workbook(content, read_only=True, data_only=results, keep_links=False)
        with closing(book):
            yield book


@contextmanager
def refusing_damage(source: str) -> Iterator[None]:
    """Convert the exceptions that openpyxl raises for a damaged workbook into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGED_FILE_ERRORS, *_BAD_CONTENT_ERRORS) as error:
        raise InputError(
            f"{source} is damaged, or is no ordinary xlsx workbook. Save it again as xlsx or CSV."
        ) from error


def _check_archive(content: BinaryIO, source: str) -> None:
    """Check a workbook's unpacked size and its checksums, because openpyxl ignores some damaged parts."""
    with zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES // 10**6} MB"
            raise InputError(f"{source} unpacks to over {limit}, the limit. Save it as CSV.")
        if archive.testzip():
            raise zipfile.BadZipFile


def stored_cells(sheet: Any) -> Iterator[Any]:
    """Yield the cells that are stored in the file, for a sheet that was opened read-only."""
    # Without this, every row is padded to the size that the sheet declares, which may be wrong.
    sheet.reset_dimensions()
    return (cell for row in sheet.iter_rows() for cell in row if cell is not EMPTY_CELL)


def _choose_sheet(sheets: list[Any], source: str) -> str:
    """Return the name of the only visible sheet that holds a table. A single column of notes is skipped."""
    if len(sheets) == 1:
        return sheets[0].title
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    dimensions = {sheet.title: _count_dimensions(sheet) for sheet in visible}
    used = [name for name in dimensions if dimensions[name]]
    tables = [name for name in used if dimensions[name] == 2] or used or [sheets[0].title]
    if len(tables) > 1:
        raise InputError(f"{source} has the sheets {', '.join(map(repr, tables))}. Choose one with --sheet.")
    if len(used) > 1:
        notify(f"Of {source}, only the sheet {tables[0]!r} is read. Choose another with --sheet.")
    return tables[0]


def _count_dimensions(sheet: Any) -> int:
    """Return 0 for an empty sheet, 1 if its values lie in one row or column, and otherwise 2."""
    rows, columns = set(), set()
    for cell in stored_cells(sheet):
        if not _is_blank(cell.value):
            rows.add(cell.row)
            columns.add(cell.column)
            if len(rows) > 1 and len(columns) > 1:
                return 2
    return 1 if rows else 0


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _with_text(cell: Any) -> Any:
    """Return a cell's value, wrapped in `Shown` if its number format changes how it is displayed."""
    value = _value(cell.value)
    if isinstance(value, str | None) or (code := cell.number_format or "General") == "General":
        return value
    return value if (text := shown(value, code)) == spell(value) else Shown(value, text)


def _value(stored: Any) -> Any:
    """Convert a stored value to its simplest type: 3 for 3.0, and a date for a datetime at midnight."""
    match stored:
        # xlsx escapes a control character as in _x000D_, and may escape an emoji as a surrogate pair.
        case str():
            return unescape(stored).encode("utf-16", "surrogatepass").decode("utf-16", "replace") or None
        case bool():
            return stored
        case int() | float():
            return int(stored) if stored % 1 == 0 and abs(stored) < MAX_EXACT else float(stored)
        case datetime() if stored.time() == time():
            return stored.date()
        case _:
            return stored


def _rows_in_use(cells: Cells, source: str) -> dict[int, list[Any]]:
    """Return the rows as lists of equal width, without blank rows or trailing blank columns."""
    used, width = [], 0
    for row in sorted(cells):
        if filled := [column for column, value in cells[row].items() if not _is_blank(value)]:
            used.append(row)
            width = max(width, *filled)
            if row * width > MAX_CELLS:  # Empty cells count too, because the output must reproduce them.
                raise InputError(
                    f"{source}: with {get_column_letter(max(filled))}{row} it spans over {MAX_CELLS:,} "
                    "cells, the limit. Clear any stray cells, or save it as CSV."
                )
    return {row: [cells[row].get(column) for column in range(1, width + 1)] for row in used}
