"""Read a sheet that has a column of grades for each grader, as `--column label=G1,G2` names them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from stsjax.errors import InputError
from stsjax.io.table import Table
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.columns import Chooser
from stsjax.sheets.names import slug
from stsjax.sheets.typed_grades import read_grades


def find_grader_columns(table: Table, named: str) -> list[str]:
    """Return the columns in a comma-separated list of headers, or none if `named` is a single header."""
    chooser, headers = Chooser(table, {}), [header.strip() for header in named.split(",") if header.strip()]
    if len(headers) < 2 or chooser.matching({slug(named)}):
        return []
    return list(dict.fromkeys(map(chooser.find, headers)))


def with_graders(chunk: Chunk, columns: Sequence[str]) -> Chunk:
    """Expand an unlabelled chunk to one pair for each grade in these columns. An ungraded row keeps one."""
    table = chunk.table
    if chunk.wide:
        raise InputError(
            f"{table.source} has columns for each question, so --column label= cannot name its graders. "
            "Give each answer a row of its own."
        )
    grades = {column: read_grades(table, column, chunk.layout.request.missing) for column in columns}
    labels = {column: grades[column].labels.to_list() for column in columns}
    cells = [
        (row, column)
        for row in range(table.cells.height)
        for column in [column for column in columns if labels[column][row] is not None] or columns[:1]
    ]
    rows = [row for row, _ in cells]
    label = pl.Series([labels[column][row] for row, column in cells], dtype=pl.Float64)
    grader = pl.Series([column for _, column in cells], dtype=pl.String).set(label.is_null(), "")
    typed = {pair: grades[column].typed.get(row) for pair, (row, column) in enumerate(cells)}
    description = chunk.description.removesuffix(", no label column")
    return replace(
        chunk,
        pairs=chunk.pairs[rows].with_columns(label=label, grader=grader),
        description=f"{description}; graders in {', '.join(map(repr, columns))}",
        positions=np.array(rows, dtype=int),
        typed={pair: grade for pair, grade in typed.items() if grade},
        label_columns=[column for _, column in cells],
    )
