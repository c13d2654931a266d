"""This module reads a table's column of verdicts, which a judge has given on the scale of the labels."""

from dataclasses import replace

import polars as pl

from stsjax import tasks
from stsjax.data.pairs import VERDICT
from stsjax.errors import InputError
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.columns import Chooser
from stsjax.sheets.typed_grades import FULL_MARKS, read_grades


def verdict_column(chunk: Chunk, header: str | None) -> str | None:
    """Return the column that the user has named, or else one headed `verdict` that has no other role."""
    column = Chooser(chunk.table, {} if header is None else {VERDICT: header}).choose(VERDICT, {VERDICT})
    if header and chunk.wide:
        raise InputError(
            f"{chunk.table.source} has several answers in a row, and a verdict is of one. Use a row for "
            "each answer."
        )
    return None if chunk.wide or (header is None and column in chunk.roles.values()) else column


def with_verdicts(chunk: Chunk, header: str | None) -> Chunk:
    """Give the pairs their verdicts, in each question's own points."""
    pairs = chunk.pairs
    if (column := verdict_column(chunk, header)) is None:
        return replace(chunk, pairs=pairs.drop(VERDICT, strict=False))
    try:
        values, typed = read_grades(chunk.table, column, chunk.layout.request.missing)
    except InputError as error:
        raise InputError(
            f"{error} If this column holds no judge's grades, add --column verdict= or rename it."
        ) from None
    stated, points = chunk.layout.request.label_range, values[chunk.rows].to_list()
    is_ranked = pairs["task"].is_in(tasks.having("ranked"))
    for pair, row in enumerate(chunk.rows if typed else ()):
        if (grade := typed.get(row)) and grade.value is not None and (grade.is_share or grade.out_of):
            usual = (0.0, grade.out_of or FULL_MARKS[grade.form])
            low, high = (0.0, 1.0) if is_ranked[pair] else stated[:2] if stated else usual
            points[pair] = low + grade.value / (grade.out_of or 1) * (
                (pairs["max_points"][pair] or high) - low
            )
    return replace(chunk, pairs=pairs.with_columns(pl.Series(VERDICT, points, pl.Float64)))
