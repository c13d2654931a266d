"""Read an output of `stsjax grade` again. A prediction that nobody has changed is not a label."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.results import MODEL, Result, is_same_grade, read_results, source_column
from stsjax.sheets.typed_grades import FULL_MARKS, Grade

KEPT = "kept_"  # This starts the name of a column of pairs that holds an earlier result.
_TYPES = (pl.Float64, pl.Float64, pl.Float64, pl.String, pl.Float64, pl.Boolean)


def is_predicted(chunk: Chunk, pair: int, value: float, typed: Grade | None, result: Result | None) -> bool:
    """Say whether a pair's grade is still the one that the model filled in."""
    if result is None or result.source != MODEL:
        return False
    if typed and typed.is_share:
        stated = chunk.layout.request.label_range
        low, high = stated[:2] if stated else (0.0, FULL_MARKS[typed.form])
        most = chunk.pairs["max_points"][pair] if "max_points" in chunk.pairs.columns else None
        value = low + value * ((most or high) - low)
    if is_same_grade(value, result.prediction):
        return True
    # A prediction outside its own interval must have been edited. An edit inside it cannot be detected.
    bounds = [each for each in (result.lower, result.upper) if each is not None]
    if (
        bounds
        and result.prediction is not None
        and not min(bounds) - 0.01 <= result.prediction <= max(bounds) + 0.01
    ):
        raise InputError(
            f"{chunk.where(pair)}: the prediction was changed, but only this cell holds a grade. "
            "Type your grade into this cell, and restore the prediction or delete it."
        )
    return False


def without_predictions(chunk: Chunk) -> Chunk:
    """Move the grades that the model filled in from the sheet's labels to its `predicted` pairs."""
    table = chunk.table
    prefixes = [chunk.prefix(slot) for slot in chunk.slots]
    results = [
        read_results(table, each, slot.grade) for each, slot in zip(prefixes, chunk.slots, strict=True)
    ]
    if not any(results) or not chunk.pairs["label"].count():
        return chunk
    labels, predicted = chunk.pairs["label"].to_list(), {}
    for pair, (row, slot) in enumerate(zip(chunk.rows, chunk.slot_numbers, strict=True)):
        result = results[slot].get(row)
        if labels[pair] is not None and is_predicted(
            chunk, pair, labels[pair], chunk.typed.get(pair), result
        ):
            labels[pair], predicted[pair] = None, results[slot][row]
    if not any(source_column(table, prefix) in table.cells.columns for prefix in prefixes):
        notify(
            f"{table.source} has predictions but no column `source`. A grade that equals its prediction and "
            "has an interval, a review or a risk is taken for the model's, and any other for yours. "
            "If all are yours, delete the predictions."
        )
    return replace(
        chunk,
        pairs=chunk.pairs.with_columns(label=pl.Series(labels, dtype=pl.Float64)),
        typed={p: each._replace(value=None) if p in predicted else each for p, each in chunk.typed.items()},
        vacant=chunk.vacant.union(predicted),
        predicted=predicted,
    )


def with_kept_results(pairs: pl.DataFrame, predicted: Mapping[int, Result]) -> pl.DataFrame:
    """Add the earlier results of the pairs that still have no label, as `kept_prediction` and so on."""
    if not predicted:
        return pairs
    rows = [predicted.get(pair) if label is None else None for pair, label in enumerate(pairs["label"])]
    kept = (
        pl.Series(KEPT + name, [row and getattr(row, name) for row in rows], dtype)
        for name, dtype in zip(Result._fields, _TYPES, strict=False)
    )
    return pairs.with_columns(column for column in kept if column.count())
