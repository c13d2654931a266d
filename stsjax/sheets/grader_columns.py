"""A column of grades for each of several graders, as `--column label=G1,G2` names them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from stsjax.errors import InputError
from stsjax.io.table import Table
from stsjax.sheets.columns import Chooser
from stsjax.sheets.names import slug
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.typed_grades import read_grades


def find_grader_columns(table: Table, named: str) -> list[str]:
    """The columns in a list of headers. There are none if it is one header, which may hold a comma."""
    chooser, headers = Chooser(table, {}), [header.strip() for header in named.split(",") if header.strip()]
    if len(headers) < 2 or chooser.matching({slug(named)}):
        return []
    return list(dict.fromkeys(map(chooser.find, headers)))


def with_graders(sheet: Sheet, columns: Sequence[str]) -> Sheet:
    """An unlabelled sheet, with a pair for each grade in these columns, and one for a row that has none."""
    table = sheet.table
    if sheet.wide:
        raise InputError(
            f"{table.source} has columns for each question, so --column label= cannot name its graders. "
            "Give each answer a row of its own."
        )
    grades = {column: read_grades(table, column, sheet.layout.request.missing) for column in columns}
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
    description = sheet.description.removesuffix(", no label column")
    return replace(
        sheet,
        pairs=sheet.pairs[rows].with_columns(label=label, grader=grader),
        description=f"{description}; graders in {', '.join(map(repr, columns))}",
        positions=np.array(rows, dtype=int),
        typed={pair: grade for pair, grade in typed.items() if grade},
        label_columns=[column for _, column in cells],
    )
