"""Tables as the page shows them, and as files."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stsjax.files import atomic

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


def number(value: float | None, style: str = ".4f") -> str:
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return format(value, style).replace("-", "\N{MINUS SIGN}")


def span(lower: float | None, upper: float | None, style: str = ".4f") -> str:
    return "" if lower is None or upper is None else f"{number(lower, style)} to\n{number(upper, style)}"


def cap_note(total: int, shown: int, what: str) -> str:
    return f"Only the first {shown} of {total:,} {what} are shown. " if total > shown else ""


def as_given(frame: pl.DataFrame, caption: str, source: str) -> Table:
    """Show a table of text. Only numbers with more than four decimals change: they are rounded."""
    numeric = [column.cast(pl.Float64, strict=False).null_count() == column.null_count() for column in frame]

    def cell(text: str | None, is_number: bool) -> Cell:
        if text and is_number and len(text.partition(".")[2]) > 4:
            return Cell(number(float(text)))
        return Cell(text or "")

    return Table(
        caption,
        frame.columns,
        [Row(list(map(cell, row, numeric))) for row in frame.head(MAX_ROWS).rows()],
        f"{cap_note(frame.height, MAX_ROWS, 'rows')}From {source}.",
        frozenset(index for index, is_number in enumerate(numeric) if not is_number),
    )


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write a CSV file, with an apostrophe before any text that a spreadsheet would run as a formula."""
    with atomic(path) as draft:
        frame.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@].)", "'$1")).write_csv(draft)
