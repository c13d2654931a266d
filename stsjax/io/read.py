"""This module detects the format of a user's file and reads it."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from stsjax.errors import InputError
from stsjax.files import expand_home
from stsjax.io.base import InputFile
from stsjax.io.formats import FORMATS
from stsjax.io.header import CountKnown
from stsjax.io.table import MAX_CELL_LENGTH, Table

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old xls workbook, or one with a password",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF-": "a PDF",
}


@contextmanager
def open_chunks(
    path: str | Path,
    size: int | None,
    *,
    encoding: str | None,
    sheet: str | None,
    count_known: CountKnown,
    runs_on: bool = False,
    needs_rows: bool = True,
) -> Iterator[Callable[[], Iterator[Table]]]:
    """Yield a function that reads the file's tables from the start on each call, even if it is a pipe.

    Args:
        path: The file, or `-` for standard input.
        size: The number of rows in each table. None gives one table.
        encoding: A text file's encoding, if the user named one.
        sheet: A workbook's sheet, if the user named one.
        count_known: A function that counts a row's recognised column names, to help find the header.
        runs_on: Whether rows may have more cells than the header.
        needs_rows: Whether a file that has only a header is refused.
    """
    source = "standard input" if str(path) == "-" else str(path)

    def chunks() -> Iterator[Table]:
        with _reporting_os_errors(source):
            yield from _read(file, size, needs_rows)

    with ExitStack() as stack:
        with _reporting_os_errors(source):
            file = InputFile(
                stack.enter_context(_on_disk(path)), source, encoding, sheet, count_known, runs_on
            )
        yield chunks


@contextmanager
def _reporting_os_errors(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None


@contextmanager
def _on_disk(path: str | Path) -> Iterator[Path]:
    """Yield a path that can be read more than once: the file itself, or a temporary copy of a pipe."""
    file = expand_home(path)
    if str(path) != "-" and file.is_file():
        yield file
        return
    with ExitStack() as stack:
        pipe = sys.stdin.buffer if str(path) == "-" else stack.enter_context(file.open("rb"))
        copy = Path(stack.enter_context(TemporaryDirectory())) / "input"
        with copy.open("wb") as target:
            shutil.copyfileobj(pipe, target)
        yield copy


def _read(file: InputFile, size: int | None, needs_rows: bool) -> Iterator[Table]:
    name = _recognise(file)
    for table in FORMATS[name].read(file, size):
        table = replace(table, dialect=replace(table.dialect, format=name), place=FORMATS[name].place)
        if needs_rows and table.cells.is_empty():
            raise InputError(f"{table.source} has no rows of data. Its first row is taken for the header.")
        _check_cells(table)
        yield table


def _recognise(file: InputFile) -> str:
    """Return the key of the file's format in FORMATS, or raise an InputError if it has none."""
    if kind := next((kind for start, kind in _UNREADABLE.items() if file.starts_with(start)), None):
        titles = ", ".join(each.title for each in FORMATS.values())
        raise InputError(f"{file.source} is {kind}. Save it as one of: {titles}.")
    if name := next((name for name in reversed(FORMATS) if FORMATS[name].recognise(file)), None):
        return name
    raise InputError(f"{file.source} is empty.")


def _check_cells(table: Table) -> None:
    for column in table.cells:
        if column.dtype == pl.String and (long := column.str.len_chars() > MAX_CELL_LENGTH).any():
            raise InputError(
                f"{table.where(long.arg_true()[0], column.name)}: over {MAX_CELL_LENGTH:,} characters, "
                "the limit for a cell. Shorten the text."
            )
