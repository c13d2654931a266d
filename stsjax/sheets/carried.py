"""This module copies further columns of a table to its pairs, such as the covariates of a user's model."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from stsjax.io import cells
from stsjax.io.table import Table
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.columns import Chooser
from stsjax.sheets.frames import Frame


def with_carried(chunk: Chunk, names: Sequence[str]) -> Chunk:
    """Give each pair its row's cell of each named column, unless the pairs have that column already."""
    chooser = Chooser(chunk.table, {})
    found = {name: chooser.find(name) for name in names if name not in chunk.pairs.columns}
    if not found:
        return chunk
    columns = {name: _typed(chunk.table, column)[chunk.rows] for name, column in found.items()}
    return replace(chunk, pairs=chunk.pairs.with_columns(**columns))


def _typed(table: Table, column: str) -> pl.Series:
    """Read a file's column as numbers if most of it is, so that a typo is refused and is no category."""
    if isinstance(table, Frame):
        return table.cells[column]
    texts = pl.Series([cells.tidy(text) for text in table.texts(column)], dtype=pl.String)
    filled = texts.filter(texts != "")
    if filled.str.to_lowercase().is_in(["true", "false"]).all():
        return texts.replace("", None).str.to_lowercase() == "true"
    is_numeric = 2 * sum(cells.parse_number(text) is not None for text in filled) > len(filled)
    return table.numbers(column) if is_numeric else texts
