"""The CSV files that stsjax writes for itself, such as a run's tables. People open them in spreadsheets."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from stsjax.io.cells import disarm, restore


def as_csv(frame: pl.DataFrame) -> bytes:
    """A table as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    return _map_texts(frame, disarm).write_csv().encode()


def read_frame(path: Path) -> pl.DataFrame:
    """Read a file of `as_csv`, without those apostrophes. Every column is text."""
    return _map_texts(pl.read_csv(path.read_bytes(), infer_schema=False), restore)


def _map_texts(frame: pl.DataFrame, change: Callable[[str], str]) -> pl.DataFrame:
    """Apply `change` to the headers and to every cell of text."""
    texts = (column for column in frame if column.dtype == pl.String)
    changed = (
        column.replace({text: change(text) for text in column.drop_nulls().unique()}) for column in texts
    )
    return frame.with_columns(changed).rename(change)
