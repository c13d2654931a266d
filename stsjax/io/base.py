"""What a file format is given, and what it must provide."""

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
    """A file on disk, with what the user said about reading it."""

    path: Path  # a copy, if the input is a pipe
    source: str  # its name in messages
    encoding: str | None
    sheet: str | None
    count_known: CountKnown
    runs_on: bool = False  # whether rows may go on into columns that have no header

    def starts_with(self, signature: bytes) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(signature)) == signature

    @cached_property
    def text_dialect(self) -> Dialect:
        """The encoding and line ends of a text file. They are found once, however often it is read."""
        return text_dialect(self.path, self.source, self.encoding)

    def lines(self) -> Iterator[str]:
        """The lines of a text file, from the top, with their ends."""
        return read_lines(self.path, self.source, self.text_dialect.encoding)


class TableFormat(ABC):
    """A kind of file that holds a table. An entry in `stsjax.io.formats.FORMATS` puts it to use."""

    title: str  # its name in messages
    suffixes: tuple[str, ...]  # the endings, in lower case, of an output's name that ask for this format
    place: Place  # what messages count: "line" in a text format, otherwise "row"

    @abstractmethod
    def recognise(self, file: InputFile) -> bool:
        """Whether the file is in this format. Go by content: a pipe has no name, and a name can be wrong."""

    @abstractmethod
    def read(self, file: InputFile, size: int | None) -> Iterator[Table]:
        """At least one table, of `size` rows each, or one of all rows for None. All have the same columns."""

    @abstractmethod
    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        """Write the tables as one, in `dialect`. Each table's own dialect says where it came from."""

    def adapt(self, dialect: Dialect, suffix: str) -> Dialect:
        """The input's dialect, changed as far as an output with this `suffix` demands."""
        return dialect
