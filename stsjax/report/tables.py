"""Tables as the page shows them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

MAX_ROWS = 120


class Cell(NamedTuple):
    text: str
    detail: str = ""  # in small print below, with its line breaks
    strong: bool = False


class Row(NamedTuple):
    cells: list[Cell]
    quiet: bool = False


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[Row]
    note: str = ""
    prose: frozenset[int] = frozenset({0})  # the columns that hold words, not numbers
    name: str = ""  # the stem of the files that a run saves it in


def number(value: float | None, style: str = ".4f") -> str:
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return format(value, style).replace("-", "\N{MINUS SIGN}")


def span(lower: float | None, upper: float | None, style: str = ".4f") -> str:
    return "" if lower is None or upper is None else f"{number(lower, style)} to\n{number(upper, style)}"


def cap_note(total: int, shown: int, what: str) -> str:
    return f"Only the first {shown} of {total:,} {what} are shown. " if total > shown else ""


def as_given(frame: pl.DataFrame, caption: str, source: str, caveat: str | None) -> Table:
    """Show a table of text. The caveat goes below it if a column quotes the paper."""
    columns = [_cells(column) for column in frame.head(MAX_ROWS)]
    note = f"{cap_note(frame.height, MAX_ROWS, 'rows')}From {source}."
    if caveat and any("paper" in name for name in frame.columns):
        note += f" {caveat}"
    prose = frozenset(index for index, column in enumerate(frame) if not _is_numeric(column))
    return Table(
        caption,
        frame.columns,
        [Row(list(row)) for row in zip(*columns, strict=True)],
        note,
        prose,
        Path(source).stem,
    )


def _is_numeric(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).null_count() == column.null_count()


def _cells(column: pl.Series) -> list[Cell]:
    """Format a column. Numbers with under three decimals stay as they are, since 1.10 may name a question."""
    if _is_numeric(column) and column.str.contains(r"\.\d{3}").any():
        return [Cell(number(value)) for value in column.cast(pl.Float64)]
    return [Cell(text or "") for text in column]
