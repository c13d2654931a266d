"""Putting grades and results into the table that their pairs came from."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from stsjax.io.table import Table
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.grade_format import GradeFormat
from stsjax.sheets.results import source_column

_PAIR, _ROW, _SLOT, _GRADE, _OURS = "(pair)", "(row)", "(slot)", "(grade)", "(predicted)"


def with_results(chunk: Chunk, results: pl.DataFrame, grades: Iterable[float | None] | None = None) -> Table:
    """Return the chunk's table with each pair's results, and with `grades` in the ungraded cells.

    In a wide sheet, the added columns start with their question's header: `Q1 prediction`.
    """
    answers = results.with_columns(
        pl.int_range(pl.len()).alias(_PAIR),
        pl.Series(_ROW, chunk.rows, pl.Int64),
        pl.Series(_SLOT, chunk.slot_numbers, pl.Int64),
        pl.Series(_GRADE, [None] * results.height if grades is None else grades, pl.Float64, strict=False),
        chunk.pairs["label"].is_null().alias(_OURS),
    )
    if chunk.label_columns:
        answers = _one_for_all_graders(answers)
    table, grade_format = chunk.table, GradeFormat(chunk)
    if grades is not None and chunk.tally.columns:
        table = table.with_results(pl.DataFrame(list(chunk.tally.columns)))
    rows = pl.DataFrame(pl.int_range(table.cells.height, eager=True).alias(_ROW))
    added, highlights = [], []
    for index, slot in enumerate(chunk.slots):
        own = rows.join(answers.filter(pl.col(_SLOT) == index), on=_ROW, how="left", maintain_order="left")
        prefix, flagged = chunk.prefix(slot), own.filter(_is_flagged(results))[_ROW]
        if grades is not None:
            column = slot.grade or _free_name(table, f"{prefix}grade")
            vacant = {
                row for row, pair in own.select(_ROW, _PAIR).drop_nulls().iter_rows() if chunk.is_vacant(pair)
            }
            spelled = [grade_format.spell(*each) for each in own.select(_PAIR, _GRADE).iter_rows()]
            if column in table.cells.columns:  # A quiz tool's 0 for "ungraded" must not remain as a grade.
                texts = table.texts(column)
                spelled = [
                    "" if each is None and row in vacant and texts[row] else each
                    for row, each in enumerate(spelled)
                ]
            table = table.with_labels(column, spelled, vacant)
            table = table.highlighted(column, own.filter(_OURS)[_ROW], "filled")
            table = table.highlighted(column, flagged, "flagged")
        headers = {name: prefix + name for name in results.columns}
        if "source" in headers:
            headers["source"] = source_column(table, prefix)
        added += [own[name].alias(header) for name, header in headers.items()]
        highlights.append((f"{prefix}review", flagged))
    table = table.with_results(pl.DataFrame(added))
    for column, flagged in highlights:
        table = table.highlighted(column, flagged, "flagged")
    # The reader detects the decimal mark only in numeric columns, so it misses that of grades like 3,5/5.
    has_comma = any("," in grade.text for grade in chunk.typed.values())
    return replace(table, dialect=replace(table.dialect, decimal_comma=True)) if has_comma else table


def _free_name(table: Table, name: str) -> str:
    return f"{name} (stsjax)" if name in table.cells.columns and table.cells[name].count() else name


def _is_flagged(results: pl.DataFrame) -> pl.Expr:
    reasons = {"review": pl.col("review") != "", "accepted": ~pl.col("accepted")}
    return pl.any_horizontal(False, *(reasons[name] for name in reasons if name in results.columns))


def _one_for_all_graders(answers: pl.DataFrame) -> pl.DataFrame:
    """Merge the pairs of one answer's graders into their mean, with an interval that covers them all."""
    gathered = {name: pl.col(name).first() for name in answers.columns if name != _ROW}
    gathered |= {name: pl.col(name).mean().round(10) for name in ("prediction", _GRADE)}
    gathered |= {"lower": pl.col("lower").min(), "upper": pl.col("upper").max()}
    return answers.group_by(_ROW).agg(each for name, each in gathered.items() if name in answers.columns)
