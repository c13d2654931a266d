"""This module defines `Table`, which holds a file's cells, their positions and the file's dialect."""

from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.io import cells
from stsjax.io.cells import Shown

MAX_CELL_LENGTH = 100_000
# A formula with no stored result is read as this prefix followed by the cell's position.
NO_RESULT = "#NO RESULT in "
_MAX_LISTED_COLUMNS = 5  # A notice lists at most this many columns.

Place = Literal["line", "row"]
Highlight = Literal["filled", "flagged"]


@dataclass(frozen=True)
class Dialect:
    """A dialect holds the details needed to write a file in the same style as it was read."""

    format: str = "delimited"  # a key of FORMATS, which `open_chunks` fills in
    suffix: str = ""
    encoding: str = "utf-8"
    bom: bool = False
    newline: str = "\n"
    separator: str = ","
    sep_line: bool = False  # a first line such as `sep=;`
    quoted: bool = True  # False if quotes are ordinary characters
    decimal_comma: bool = False
    titles: tuple[tuple[Any, ...], ...] = ()  # the rows above the header
    sheet: str | None = None
    types: Literal["none", "by cell", "by column"] = "none"  # where the file records its data types


class Row(NamedTuple):
    line: int
    values: Sequence[Any]
    gap: int = 0  # the number of empty rows directly above this one that the reader skipped


class Form(NamedTuple):
    """A form is a table for a person to fill in. A workbook wraps its texts, and checks what is typed."""

    column: str  # the column to fill in
    limits: Sequence[tuple[float, float] | None]  # the lowest and the highest number of each row, if known


class Original(NamedTuple):
    """This holds the input workbook, into which a table's changes are written."""

    content: bytes
    width: int  # the number of columns that were read


@dataclass(frozen=True, eq=False)
class Table:
    """A table holds the rows of a file, or one chunk of them.

    Empty rows are omitted from `cells` and restored on writing. A cell holds its displayed text, or null if
    it is empty. Only the columns of a Parquet file and added result columns have other types.
    """

    cells: pl.DataFrame
    lines: Sequence[int]  # each row's line in a text file, or its row in a sheet
    source: str
    dialect: Dialect = Dialect()
    headers: Mapping[str, str] = field(default_factory=dict)  # each column's header as written
    # `typed` holds the stored values that are not text, by column and line.
    typed: Mapping[str, Mapping[int, Any]] = field(default_factory=dict)
    gaps: Mapping[int, int] = field(default_factory=dict)  # the number of empty rows above each line
    place: Place = "row"  # what `lines` counts
    original: Original | None = None
    # `written` holds the lines that have been changed, by column.
    written: Mapping[str, Collection[int]] = field(default_factory=dict)
    highlights: Mapping[tuple[str, int], Highlight] = field(default_factory=dict)  # by column and line
    form: Form | None = None

    def header(self, column: str) -> str:
        return self.headers.get(column, column)

    def where(self, row: int, column: str) -> str:
        """Return a cell's file, line or row, and column, for the start of an error message."""
        return f"{self.source}, {self.place} {self.lines[row]}, column {column!r}"

    def texts(self, column: str) -> list[str]:
        return [cells.spell(value) for value in self.cells[column].to_list()]

    def values(self, column: str) -> list[Any]:
        """Return a column's stored values, or raise an InputError if a formula in it has no result."""
        check_calculated(self.cells[column])
        return self.stored(column)

    def stored(self, column: str) -> list[Any]:
        """Return a column's stored values without checking its formulas, for copying to an output."""
        typed = self.typed.get(column, {})
        plain = self.cells[column].to_list()
        return [typed.get(line, value) for line, value in zip(self.lines, plain, strict=True)]

    def numbers(self, column: str) -> pl.Series:
        """Return a column as floats, with null for a missing value.

        Raise an InputError for any other text.
        """
        texts = [cells.tidy(cells.spell(value)) for value in self.values(column)]
        mark = self._ambiguous_mark(texts)
        numbers = [cells.parse_number(text) for text in texts]
        for row, (text, value) in enumerate(zip(texts, self.values(column), strict=True)):
            if numbers[row] is None and text and text not in cells.MISSING:
                raise InputError(
                    f"{self.where(row, column)}: {cells.spell(value)[:60]!r} is not a number. "
                    "Write a plain number, or leave the cell empty."
                )
            if mark and mark in text and isinstance(value, str) and cells.AMBIGUOUS.fullmatch(text):
                raise InputError(
                    f"{self.where(row, column)}: {value!r} could have decimals or thousands. "
                    f"Write {text}0 for the first, or {text.replace(mark, '')} for the second."
                )
        if cells.MISSING.intersection(texts):
            notify(f"{self.source}, column {column!r}: words such as NA and NaN are read as no value.")
        return pl.Series(column, numbers, pl.Float64)

    def _ambiguous_mark(self, texts: list[str]) -> str | None:
        """Return the mark that could be a thousands separator in this column, or None if neither could."""
        if any(map(cells.has_decimal_comma, texts)):
            return "."
        return None if self.dialect.decimal_comma else ","

    def without(self, column: str, rows: Collection[int]) -> Self:
        """Return a copy of the table in which the given rows of one column are empty."""
        if not rows:
            return self
        lines = {self.lines[row] for row in rows}
        typed = {line: value for line, value in self.typed.get(column, {}).items() if line not in lines}
        kept = pl.when(~pl.int_range(pl.len()).is_in(list(rows))).then(pl.lit(self.cells[column]))
        return replace(self, cells=self.cells.with_columns(kept), typed={**self.typed, column: typed})

    def take(self, rows: Sequence[int]) -> Self:
        """Return a table of the given rows, in the given order."""
        return replace(
            self,
            cells=self.cells[list(rows), :],
            lines=[self.lines[row] for row in rows],
            # A subset of the rows may be too small to show a reader that the quotes are ordinary text.
            dialect=replace(self.dialect, quoted=True),
            gaps={},
            original=None,
        )

    def select(self, columns: Sequence[str]) -> Self:
        """Return a table of the given columns, without the title rows."""
        dialect = replace(self.dialect, titles=())
        return replace(self, cells=self.cells.select(columns), dialect=dialect, original=None)

    def with_results(self, results: pl.DataFrame) -> Self:
        """Return the table with the result columns appended.

        A column of the same name is replaced in place.
        """
        if replaced := [name for name in results.columns if name in self.cells.columns]:
            named = (
                ", ".join(replaced)
                if len(replaced) <= _MAX_LISTED_COLUMNS
                else f"{replaced[0]}, and {len(replaced) - 1} more"
            )
            notify(f"The output replaces these columns of {self.source}: {named}.")
        return replace(
            self,
            cells=self.cells.with_columns(results.get_columns()),
            headers={name: written for name, written in self.headers.items() if name not in replaced},
            typed={name: values for name, values in self.typed.items() if name not in replaced},
            written={**self.written, **dict.fromkeys(results.columns, frozenset(self.lines))},
        )

    def with_labels(
        self, column: str, labels: Iterable[float | str | Shown | None], vacant: Collection[int] = ()
    ) -> Self:
        """Return the table with labels filled into a column, which is added if it does not exist.

        Only empty cells and the rows in `vacant` are filled. Other cells keep their values.
        """
        labels = list(labels)
        if column not in self.cells.columns:
            dtype = pl.String if any(isinstance(label, str | Shown) for label in labels) else pl.Float64
            empty = pl.Series(column, dtype=dtype).clear(self.cells.height)
            return self.with_results(empty.to_frame()).with_labels(column, labels)
        texts = self.texts(column)
        new = {
            row: label
            for row, (label, text) in enumerate(zip(labels, texts, strict=True))
            if label is not None and (cells.is_blank(text) or row in vacant)
        }
        typed = dict(self.typed.get(column, {}))
        if self.cells[column].dtype == pl.String or any(isinstance(label, str) for label in new.values()):
            for row, label in new.items():
                label = float(label) if isinstance(label, int) else label
                texts[row] = cells.spell(label, self.dialect.decimal_comma)
                typed[self.lines[row]] = cells.stored(label)
            filled = pl.Series(column, [text or None for text in texts], pl.String)
        else:
            numbers = (cells.stored(new.get(row, given)) for row, given in enumerate(self.numbers(column)))
            filled = pl.Series(column, numbers, pl.Float64, strict=False)
        return replace(
            self,
            cells=self.cells.with_columns(filled),
            typed={**self.typed, column: typed},
            written={**self.written, column: {*self.written.get(column, ()), *(self.lines[r] for r in new)}},
        )

    def highlighted(self, column: str, rows: Iterable[int], highlight: Highlight) -> Self:
        """Return the table with these cells marked for highlighting in a workbook, if they were written."""
        lines = (self.lines[row] for row in rows)
        more = {(column, line): highlight for line in lines if line in self.written.get(column, ())}
        return replace(self, highlights={**self.highlights, **more})


def check_calculated(*columns: pl.Series) -> None:
    """Raise an InputError if any column, including a nested one, holds a formula with no stored result."""
    for column in columns:
        if isinstance(column.dtype, pl.List):
            check_calculated(column.explode())
        elif isinstance(column.dtype, pl.Struct):
            check_calculated(*column.struct.unnest())
        elif column.dtype == pl.String and len(found := column.filter(column.str.starts_with(NO_RESULT))):
            raise InputError(
                f"{found[0].removeprefix(NO_RESULT)}: the workbook holds no result of this cell's formula. "
                "Open it in Excel or LibreOffice and save it, or type the value in the cell."
            )


def build_tables(
    rows: Iterable[Row], headers: Mapping[str, str], source: str, dialect: Dialect, size: int | None
) -> Iterator[Table]:
    """Group rows into tables, and yield at least one table.

    Args:
        rows: The rows below the header, each with one value for each column.
        headers: Each column's name, mapped to its header as written.
        source: The file's name in messages.
        dialect: How the file was written.
        size: The number of rows in each table. None gives one table.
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
                line: cells.stored(value)
                for line, value in zip(lines, values, strict=True)
                if not isinstance(value, str | None) or (value == "" and dialect.types == "by cell")
            }
        gaps = {row.line: gap for row, gap in batch if gap}
        yield Table(pl.DataFrame(columns), lines, source, dialect, headers, typed, gaps)
        if not (batch := list(islice(kept, size))):
            return


def joined(chunks: Iterable[Table]) -> Table:
    """Concatenate the chunks of a file into one table."""
    first, *_ = tables = list(chunks)
    return replace(
        first,
        cells=pl.concat(table.cells for table in tables),
        lines=[line for table in tables for line in table.lines],
        typed={name: ChainMap(*(dict(table.typed[name]) for table in tables)) for name in first.typed},
        gaps=ChainMap(*(dict(table.gaps) for table in tables)),
    )


def _count_gaps(rows: Iterable[Row]) -> Iterator[tuple[Row, int]]:
    """Yield each non-empty row, with the number of empty rows directly above it."""
    gap = 0
    for row in rows:
        gap += row.gap
        if all(isinstance(value, str | None) and cells.is_blank(value) for value in row.values):
            gap += 1
        else:
            yield row, gap
            gap = 0
