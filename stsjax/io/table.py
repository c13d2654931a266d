"""A user's table: its cells, where each came from, and how its file was written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.io import cells

MAX_CELL_LENGTH = 100_000

Place = Literal["line", "row"]


@dataclass(frozen=True)
class Dialect:
    """What it takes to write a file the way it was found."""

    format: str = "delimited"  # a key of FORMATS, which `open_chunks` fills in
    suffix: str = ""
    encoding: str = "utf-8"
    bom: bool = False
    newline: str = "\n"
    separator: str = ","
    sep_line: bool = False  # a first line such as `sep=;`
    quoted: bool = True  # False where a quote is a character like any other
    decimal_comma: bool = False
    titles: tuple[tuple[Any, ...], ...] = ()  # the rows above the header
    sheet: str | None = None
    types: Literal["none", "by cell", "by column"] = "none"  # how the file tells a number from text


class Row(NamedTuple):
    line: int
    values: Sequence[Any]
    gap: int = 0  # empty rows just above it that the reader has skipped


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file, or a run of them. Empty rows are left out of `cells`, and put back on writing.

    Cells are the text as written, or null where empty. Only Parquet columns and results have other types.
    """

    cells: pl.DataFrame
    lines: Sequence[int]  # each row's line in a text file, or its row in a sheet
    source: str
    dialect: Dialect = Dialect()
    headers: Mapping[str, str] = field(default_factory=dict)  # by column: the header as written
    typed: Mapping[str, Mapping[int, Any]] = field(default_factory=dict)  # non-text, by column and line
    gaps: Mapping[int, int] = field(default_factory=dict)  # by line: the empty rows just above it
    place: Place = "row"  # what `lines` counts

    def header(self, column: str) -> str:
        return self.headers.get(column, column)

    def where(self, row: int, column: str) -> str:
        """A cell's place, in the words that start an error message."""
        return f"{self.source}, {self.place} {self.lines[row]}, column {column!r}"

    def texts(self, column: str) -> list[str]:
        return [cells.spell(value) for value in self.cells[column].to_list()]

    def values(self, column: str) -> list[Any]:
        """A column's cells with the types that they have in the file."""
        typed = self.typed.get(column, {})
        plain = self.cells[column].to_list()
        return [typed.get(line, value) for line, value in zip(self.lines, plain, strict=True)]

    def numbers(self, column: str) -> pl.Series:
        """A column as floats, null where a cell is empty. Anything else that is no number is an error."""
        texts = [cells.tidy(text) for text in self.texts(column)]
        doubtful = self._doubtful_mark(texts)
        numbers = [cells.parse_number(text) for text in texts]
        for row, (text, value) in enumerate(zip(texts, self.values(column), strict=True)):
            if numbers[row] is None and text and text not in cells.MISSING:
                raise InputError(
                    f"{self.where(row, column)}: {cells.spell(value)[:60]!r} is not a number. "
                    "Write a plain number, or leave the cell empty."
                )
            if doubtful and doubtful in text and isinstance(value, str) and cells.AMBIGUOUS.fullmatch(text):
                raise InputError(
                    f"{self.where(row, column)}: {value!r} could have decimals or thousands. "
                    f"Write {text}0 for the first, or {text.replace(doubtful, '')} for the second."
                )
        if cells.MISSING.intersection(texts):
            notify(f"{self.source}, column {column!r}: words such as NA and NaN are read as no value.")
        return pl.Series(column, numbers, pl.Float64)

    def _doubtful_mark(self, texts: list[str]) -> str | None:
        """The mark that could stand for thousands in a column, since its decimals use the other one."""
        if any(map(cells.has_decimal_comma, texts)):
            return "."
        return None if self.dialect.decimal_comma else ","

    def take(self, rows: Sequence[int]) -> Self:
        """The given rows, in the given order."""
        return replace(
            self,
            cells=self.cells[list(rows), :],
            lines=[self.lines[row] for row in rows],
            dialect=replace(self.dialect, quoted=True),  # these rows alone may not show that quotes are text
            gaps={},
        )

    def select(self, columns: Sequence[str]) -> Self:
        """The given columns as a table of their own, with no titles above them."""
        dialect = replace(self.dialect, titles=())
        return replace(self, cells=self.cells.select(columns), dialect=dialect)

    def with_results(self, results: pl.DataFrame) -> Self:
        """Add columns at the end. One that has the name of an existing column takes its place."""
        if replaced := [name for name in results.columns if name in self.cells.columns]:
            notify(f"The output replaces these columns of {self.source}: {', '.join(replaced)}.")
        return replace(
            self,
            cells=self.cells.with_columns(results.get_columns()),
            headers={name: written for name, written in self.headers.items() if name not in replaced},
            typed={name: values for name, values in self.typed.items() if name not in replaced},
        )

    def with_labels(self, column: str, labels: Iterable[float | None]) -> Self:
        """Put labels in the empty cells of a column, which is added if need be. Given cells stay."""
        new = pl.Series(column, list(labels), pl.Float64, strict=False)
        if column not in self.cells.columns:
            return self.with_results(new.to_frame())
        if self.cells[column].dtype != pl.String:
            return replace(self, cells=self.cells.with_columns(self.numbers(column).fill_null(new)))
        texts, typed = self.cells[column].to_list(), dict(self.typed.get(column, {}))
        for row, (line, label) in enumerate(zip(self.lines, new, strict=True)):
            if label is not None and cells.is_blank(texts[row]):
                texts[row], typed[line] = cells.spell(label, self.dialect.decimal_comma), label
        filled = self.cells.with_columns(pl.Series(column, texts, pl.String))
        return replace(self, cells=filled, typed={**self.typed, column: typed})


def build_tables(
    rows: Iterable[Row], headers: Mapping[str, str], source: str, dialect: Dialect, size: int | None
) -> Iterator[Table]:
    """Gather rows into tables. There is at least one table.

    Args:
        rows: The rows below the header, each with one value for each column.
        headers: Each column's name, mapped to its header as written.
        source: The file's name in messages.
        dialect: How the file was written.
        size: The rows in each table. None gives one table.
    """
    kept = _count_gaps(rows)
    batch = list(islice(kept, size))
    while True:
        lines = [row.line for row, _ in batch]
        columns, typed = {}, {}
        for i, name in enumerate(headers):
            values = [row.values[i] for row, _ in batch]
            columns[name] = pl.Series([cells.spell(value) or None for value in values], dtype=pl.String)
            typed[name] = {
                line: value
                for line, value in zip(lines, values, strict=True)
                if not isinstance(value, str | None) or (value == "" and dialect.types == "by cell")
            }
        gaps = {row.line: gap for row, gap in batch if gap}
        yield Table(pl.DataFrame(columns), lines, source, dialect, headers, typed, gaps)
        if not (batch := list(islice(kept, size))):
            return


def _count_gaps(rows: Iterable[Row]) -> Iterator[tuple[Row, int]]:
    """Each row that holds something, with the number of empty rows just above it."""
    gap = 0
    for row in rows:
        gap += row.gap
        if all(isinstance(value, str | None) and cells.is_blank(value) for value in row.values):
            gap += 1
        else:
            yield row, gap
            gap = 0
