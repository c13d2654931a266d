"""Reading a person's file, whose header is found with the help of the usual column names."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from stsjax.io.read import open_chunks
from stsjax.io.table import Table
from stsjax.sheets.names import KNOWN, slug


def read_table(path: str | Path, *, encoding: str | None = None, sheet: str | None = None) -> Table:
    """Read a whole file, in any format of `stsjax.io.formats.FORMATS`.

    Args:
        path: The file, or `-` for standard input.
        encoding: A text file's encoding, if it is not Unicode or cp1252.
        sheet: The sheet to read, if a workbook has several.
    """
    with rereadable(path, None, encoding=encoding, sheet=sheet) as chunks:
        [table] = chunks()
    return table


def rereadable(
    path: str | Path, size: int | None, *, encoding: str | None = None, sheet: str | None = None
) -> AbstractContextManager[Callable[[], Iterator[Table]]]:
    """Open a file, and give a function that reads it from the top each time, `size` rows to a table.

    A `size` of None gives one table. The other arguments are those of `read_table`.
    """
    return open_chunks(path, size, encoding=encoding, sheet=sheet, count_known=_count_usual_names)


def _count_usual_names(row: Iterable[str]) -> int:
    return len({slug(cell) for cell in row} & KNOWN)
