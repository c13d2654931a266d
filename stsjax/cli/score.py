"""`stsjax score`: predict every row, a chunk at a time."""

import argparse
import gc
from collections.abc import Generator, Iterator
from contextlib import closing
from contextvars import Context
from itertools import islice
from typing import TYPE_CHECKING

from stsjax import progress
from stsjax.cli import flags, output
from stsjax.errors import InputError, notify
from stsjax.tasks import TASKS, having

if TYPE_CHECKING:
    from stsjax.cli.source import Source
    from stsjax.io.table import Table
    from stsjax.scoring.scorer import Scorer
    from stsjax.sheets.sheet import Sheet

ROWS_PER_CHUNK = 2000
OBJECTS_PER_COLLECTION = 200_000  # at Python's own threshold, looking for garbage takes a tenth of the time
CHUNKS_AHEAD = 50  # whose features the other cores may work on


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
        subparsers,
        "score",
        _score,
        "predict every row",
        "The output is the input plus prediction, lower, upper, review and, in ranking, rank. "
        "Without --model, it first learns from whatever labels the file has. It also works with none.",
    )
    flags.add_pairs(parser, "PAIRS", "two texts a row")
    flags.add_output(parser)
    parser.add_argument("--model", help="a model from `stsjax fit`, which is applied as it is")
    flags.add_interval(parser)
    flags.add_step(parser, "the step between two grades, to which predictions are rounded, halves up")
    flags.add_learning(parser)


def _score(args: argparse.Namespace) -> None:
    if args.model and args.labels:
        raise InputError(
            f"A saved model is applied as it is. Add labels with `stsjax fit --update {args.model}`."
        )
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    output.check(args)
    import polars as pl

    from stsjax.cli.source import opened

    saved = flags.load_scorer(args.model, args) if args.model else None
    with opened(args, saved, ROWS_PER_CHUNK) as source:
        if not saved and source.summary.labelled:
            notify(
                f"The scores learn from the {source.summary.labelled:,} labels, and so fit those rows "
                "better than others. `stsjax evaluate` measures fairly, and --column label= ignores "
                "the labels."
            )
        # An answer teaches even with no label, as a peer of the others.
        teaches = pl.col("label").is_not_null() | pl.col("task").is_in(having("has_prompt"))
        parts = (sheet.pairs.filter(teaches) for sheet in source.sheets())
        scorer = saved or source.learn(pl.concat(parts, how="diagonal"))
        output.write(args, _scored(args, source, scorer))
    output.tell(args, f"Wrote {source.summary.pairs:,} scores to {output.name(args)}.")


def _scored(args: argparse.Namespace, source: "Source", scorer: "Scorer") -> Iterator["Table"]:
    import polars as pl

    from stsjax.data.points import rounded
    from stsjax.scoring.review import NUMBERS, RANK

    def predict(sheet: "Sheet") -> pl.DataFrame:
        # A fresh context draws no bars, where a long file would otherwise get one for each chunk.
        run = Context().run if source.summary.rows > ROWS_PER_CHUNK else lambda work, *given: work(*given)
        scored = run(scorer.predict, sheet.pairs, args.interval)
        bar.update(scored.height)
        return rounded(scored, scorer.label_range_, args.step) if args.step else scored

    columns = [*NUMBERS, "review"]
    with (
        closing(_with_features_ahead(source, scorer)) as sheets,
        progress.bar("Scoring", source.summary.pairs, unit=" pairs") as bar,
    ):
        if not any(TASKS[task].ranked for task in source.tasks):
            yield from (sheet.with_results(predict(sheet).select(columns)) for sheet in sheets)
            return
        # A list may span chunks, so the results wait, without their texts, until all are known.
        group = pl.when(pl.col("task").is_in(having("ranked"))).then(
            pl.struct("group", *set(source.levels) - {"group"}).hash()
        )
        results = pl.concat(predict(sheet).select(*columns, rank=group) for sheet in sheets)
    results = results.with_columns(rank=pl.when(pl.col("rank").is_not_null()).then(RANK.over("rank")))
    for sheet in source.sheets():
        yield sheet.with_results(results.head(sheet.pairs.height))
        results = results.slice(sheet.pairs.height)


def _with_features_ahead(source: "Source", scorer: "Scorer") -> Generator["Sheet", None, None]:
    import polars as pl

    from stsjax.features.sets import Pair, extracting_ahead

    sheets = iter(source.sheets())
    while ahead := list(islice(sheets, CHUNKS_AHEAD)):
        pairs = pl.concat(sheet.pairs.select(Pair._fields) for sheet in ahead)
        with extracting_ahead(pairs, scorer.result_.inputs.sets):
            yield from ahead
