"""Read a user's file, and find its header row by the usual column names."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from stsjax.errors import InputError
from stsjax.io.read import open_chunks
from stsjax.io.table import Table
from stsjax.sheets.names import KNOWN, slug


def read_table(
    path: str | Path, *, encoding: str | None = None, sheet: str | None = None, **shape: bool
) -> Table:
    """Read a whole file, in any format of `stsjax.io.formats.FORMATS`.

    Args:
        path: The file, or `-` for standard input.
        encoding: A text file's encoding, if it is not Unicode or cp1252.
        sheet: The sheet to read, if a workbook has several.
        shape: The switches `runs_on` and `needs_rows` of `open_chunks`.
    """
    with open_chunks(
        path, None, encoding=encoding, sheet=sheet, count_known=_count_usual_names, **shape
    ) as chunks:
        [table] = chunks()
    return table


def read_beside(
    path: str | os.PathLike[str], *, encoding: str | None, sheet: str | None, **shape: bool
) -> Table:
    """Read a key or a file of labels.

    It may have been saved otherwise than the main file, so `encoding` and `sheet` apply only if they must.
    """
    path = os.fspath(path)
    if path != "-" and (encoding or sheet):
        try:
            return read_table(path, encoding=encoding and "utf-8", sheet=None, **shape)
        except InputError:
            pass
    return read_table(path, encoding=encoding, sheet=sheet, **shape)


def rereadable(
    path: str | Path, size: int | None, *, encoding: str | None = None, sheet: str | None = None
) -> AbstractContextManager[Callable[[], Iterator[Table]]]:
    """Open a file, and give a function that reads it from the top each time, `size` rows to a table.

    A `size` of None gives one table. The other arguments are those of `read_table`.
    """
    return open_chunks(path, size, encoding=encoding, sheet=sheet, count_known=_count_usual_names)


def _count_usual_names(row: Iterable[str]) -> int:
    return len({slug(cell) for cell in row} & KNOWN)
