"""Read answers that have several references, key points, or neither, from a table of whole pairs."""

from collections.abc import Sequence

import polars as pl

from stsjax.data import key_points
from stsjax.data.pairs import as_name
from stsjax.errors import InputError
from stsjax.io.cells import is_blank
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.columns import Chooser
from stsjax.sheets.key_points import Columns, find_columns, read_key_points
from stsjax.sheets.keys import reference_columns


def may_be_absent(chooser: Chooser) -> bool:
    """Say whether a table may lack references, which needs another way to tell its questions apart."""
    asks = chooser.matching(names.PROMPT | names.QUESTION_ID | {"question"})
    return bool(asks or find_columns(chooser.table)) or chooser.overrides.get("text_a") == ""


def find_references(chooser: Chooser) -> list[str]:
    """Find the columns of references, such as `Reference 2`, among those that have no other role."""
    cells, taken = chooser.table.cells, {c for role, c in chooser.roles.items() if role != "text_a"}
    found = reference_columns(chooser, names.REFERENCE)
    return [column for column in found if column not in taken and not cells[column].dtype.is_nested()]


def with_alternatives(pairs: pl.DataFrame, table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """Add each pair's list of non-blank `references`, and set `text_a` to the first of them."""
    rows = zip(*map(table.texts, columns), strict=True)
    listed = [list(dict.fromkeys(text for text in row if not is_blank(text))) or [""] for row in rows]
    references = pl.Series("references", listed, pl.List(pl.String))
    return pairs.with_columns(references, text_a=references.list.first())


def with_key_points(pairs: pl.DataFrame, table: Table, columns: Columns) -> pl.DataFrame:
    """Add each pair's key points, and derive a missing reference or maximum from them."""
    rows = read_key_points(table, columns)
    given = pairs.get_column("text_a", default=pl.repeat("", pairs.height, eager=True)).cast(pl.String)
    joined = pl.Series(map(key_points.joined, rows), dtype=pl.String)
    pairs = pairs.with_columns(
        key_points.as_column(rows), text_a=given.zip_with(as_name(given) != "", joined)
    )
    totals = pl.Series(map(key_points.total, rows), dtype=pl.Float64)
    return pairs if "max_points" in pairs or totals.has_nulls() else pairs.with_columns(max_points=totals)


def check_blank(pairs: pl.DataFrame, table: Table, column: str, levels: Sequence[str]) -> None:
    """Refuse a blank reference, unless its row names a question and all of that question's rows are blank.

    In a spreadsheet, any other blank one is most often a merged cell or a row of totals.
    """
    blank = pairs["text_a"].str.strip_chars() == ""
    if not blank.any():
        return
    asked = [as_name(pairs[name]) for name in ("prompt", "question_id") if name in pairs]
    places = [as_name(pairs[level]) for level in levels if level not in ("prompt", "question_id")]
    named = pl.any_horizontal(False, *(pl.col(each.name) != "" for each in asked))
    questions = pl.DataFrame([blank.alias("(blank)"), *asked, *places])
    allowed = named & pl.col("(blank)").all().over(questions.columns[1:] or questions.columns)
    if len(faults := questions.select(pl.col("(blank)") & ~allowed).to_series().arg_true()):
        raise InputError(
            f"{table.where(faults[0], column)}: no reference answer. Give it on every row of its question, "
            "in cells that are not merged, and delete any row of totals. A question with no reference "
            "needs its text or its id on every row."
        )
