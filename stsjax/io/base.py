"""This module defines the interface that every file format implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from stsjax.io.header import CountKnown
from stsjax.io.table import Dialect, Place, Table
from stsjax.io.text import read_lines, text_dialect


@dataclass(frozen=True)
class InputFile:
    """An input file is a file on disk, together with the user's options for reading it."""

    path: Path  # a temporary copy if the input is a pipe
    source: str  # the file's name in messages
    encoding: str | None
    sheet: str | None
    count_known: CountKnown
    runs_on: bool = False  # whether rows may have more cells than the header

    def starts_with(self, signature: bytes) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(signature)) == signature

    @cached_property
    def text_dialect(self) -> Dialect:
        """Return the encoding and line ending of a text file. They are detected only once."""
        return text_dialect(self.path, self.source, self.encoding)

    def lines(self) -> Iterator[str]:
        """Yield the lines of a text file from the start, including their line endings."""
        return read_lines(self.path, self.source, self.text_dialect.encoding)


class TableFormat(ABC):
    """A table format reads and writes one kind of file. Register it in `stsjax.io.formats.FORMATS`."""

    title: str  # the format's name in messages
    suffixes: tuple[str, ...]  # the lower-case file suffixes that select this format for an output
    place: Place  # the word for a position in messages: "line" in a text format, otherwise "row"

    @abstractmethod
    def recognise(self, file: InputFile) -> bool:
        """Return whether the file is in this format.

        Judge by the content, because a pipe has no name and a file's name can be wrong.
        """

    @abstractmethod
    def read(self, file: InputFile, size: int | None) -> Iterator[Table]:
        """Yield the file as tables of `size` rows, or as a single table if `size` is None.

        There must be at least one table, and all must have the same columns.
        """

    @abstractmethod
    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        """Write the tables as one file in `dialect`. Each table's own dialect describes its input file."""

    def adapt(self, dialect: Dialect, suffix: str) -> Dialect:
        """Return the input's dialect, with any changes that an output with this `suffix` requires."""
        return dialect
