"""This module reads and writes stsjax's own CSV files, such as a run's tables.

People open these files in spreadsheets, so text that looks like a formula is escaped.
"""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from stsjax.io.cells import disarm, restore


def as_csv(frame: pl.DataFrame) -> bytes:
    """Return a table as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    return _map_texts(frame, disarm).write_csv().encode()


def read_frame(path: Path) -> pl.DataFrame:
    """Read a file that `as_csv` wrote, and remove the added apostrophes. Every column is read as text."""
    return _map_texts(pl.read_csv(path.read_bytes(), infer_schema=False), restore)


def _map_texts(frame: pl.DataFrame, change: Callable[[str], str]) -> pl.DataFrame:
    """Apply `change` to the headers and to every cell of text."""
    texts = (column for column in frame if column.dtype == pl.String)
    changed = (
        column.replace({text: change(text) for text in column.drop_nulls().unique()}) for column in texts
    )
    return frame.with_columns(changed).rename(change)
