"""Reading a user's file, whatever its format."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from stsjax.errors import InputError
from stsjax.io import delimited, jsonl, parquet, workbook
from stsjax.io.encodings import read_lines, sniff_text
from stsjax.io.header import CountKnown
from stsjax.io.table import MAX_CELL_LENGTH, Table

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old xls workbook, or one with a password",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF-": "a PDF",
}


@contextmanager
def open_chunks(
    path: str | Path,
    size: int | None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    count_known: CountKnown,
) -> Iterator[Callable[[], Iterator[Table]]]:
    """Yield a function that reads the chunks from the top each time, even those of a pipe."""
    source = "standard input" if str(path) == "-" else str(path)

    def chunks() -> Iterator[Table]:
        with _readable(source):
            for table in _read(file, source, size, encoding, sheet, count_known):
                _check_cells(table)
                yield table

    with ExitStack() as stack:
        with _readable(source):
            file = stack.enter_context(_on_disk(path))
        yield chunks


@contextmanager
def _readable(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None


@contextmanager
def _on_disk(path: str | Path) -> Iterator[Path]:
    """A file that can be read more than once: the file itself, or a copy of what a pipe holds."""
    file = Path(path).expanduser()
    if str(path) != "-" and file.is_file():
        yield file
        return
    with ExitStack() as stack:
        pipe = sys.stdin.buffer if str(path) == "-" else stack.enter_context(file.open("rb"))
        copy = Path(stack.enter_context(TemporaryDirectory())) / "input"
        with copy.open("wb") as target:
            shutil.copyfileobj(pipe, target)
        yield copy


def _read(
    path: Path,
    source: str,
    size: int | None,
    encoding: str | None,
    sheet: str | None,
    count_known: CountKnown,
) -> Iterator[Table]:
    """The content tells the format, since a pipe has no extension and a file may have the wrong one."""
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PK\x03\x04"):
        return workbook.read(path, source, sheet, size, count_known)
    if start.startswith(b"PAR1"):
        return parquet.read(path, source, size)
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(f"{source} is {kind}. Save it as plain xlsx or CSV.")
    dialect = replace(sniff_text(path, source, encoding), suffix=path.suffix.lower())
    lines = partial(read_lines, path, source, dialect.encoding)
    first = next((line for line in lines() if line.strip()), None)
    if first is None:
        raise InputError(f"{source} is empty.")
    if dialect.suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*\[?\s*\{\s*"', first):
        return jsonl.read(lines, source, replace(dialect, format="jsonl"), size)
    return delimited.read(lines, source, dialect, size, count_known)


def _check_cells(table: Table) -> None:
    if table.cells.is_empty():
        raise InputError(f"{table.source} has no rows of data. Its first row is taken for the header.")
    for column in table.cells:
        if column.dtype == pl.String and (long := column.str.len_chars() > MAX_CELL_LENGTH).any():
            raise InputError(
                f"{table.where(long.arg_true()[0], column.name)}: over {MAX_CELL_LENGTH:,} characters, "
                "the limit for a cell. Shorten the text."
            )
