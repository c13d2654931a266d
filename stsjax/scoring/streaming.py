"""This module scores a sheet a chunk at a time, so that a file of any length fits in memory."""

from collections.abc import Iterator

import polars as pl

from stsjax import progress
from stsjax.data.pairs import Pairs
from stsjax.data.points import rounded
from stsjax.fitting.fit import Fit
from stsjax.io.table import Table
from stsjax.scoring.prediction import NUMBERS, in_points, list_keys, predict, with_ranks
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.write_back import with_results
from stsjax.tasks import TASKS


def scored_chunks(fit: Fit, sheet: Sheet, interval: float, step: float | None) -> Iterator[Table]:
    """Yield each chunk's table with its results. With a `step`, graded predictions are rounded to it."""

    def results(chunk: Chunk) -> pl.DataFrame:
        pairs, predictive = predict(fit, Pairs(chunk.pairs, sheet.levels))
        numbers = in_points(fit, pairs, predictive, interval)
        if step:
            numbers = rounded(pairs.table.with_columns(numbers), fit.label_range, step).select(NUMBERS)
        bar.update(len(pairs))
        return numbers.with_columns(predictive.flags.words(), list_keys(pairs))

    with progress.bar("Scoring", sheet.summary.pairs, unit=" pairs", uneven=True) as bar:
        if not any(TASKS[task].ranked for task in sheet.tasks):
            yield from (with_results(chunk, results(chunk).drop("rank")) for chunk in sheet.chunks())
            return
        # A list may span chunks, so the results wait, without their texts, until all are known.
        waiting = with_ranks(pl.concat(map(results, sheet.chunks())))
    for chunk in sheet.chunks():
        yield with_results(chunk, waiting.head(chunk.pairs.height))
        waiting = waiting.slice(chunk.pairs.height)
