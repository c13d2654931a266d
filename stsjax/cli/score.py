"""`stsjax score`: predict every row, a chunk at a time."""

import argparse
import gc

from stsjax.cli import inputs, options, output
from stsjax.errors import InputError

ROWS_PER_CHUNK = 2000
OBJECTS_PER_COLLECTION = 200_000  # At Python's default, garbage collection takes a tenth of the time.


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "score",
        _score,
        "predict every row",
        "The output is the input plus prediction, lower, upper, review and, in ranking, rank. "
        "Without --model, it first learns from whatever labels the file has. It also works with none.",
    )
    options.add_pairs(parser, "PAIRS", "two texts a row")
    options.add_output(parser)
    parser.add_argument("--model", help="a model from `stsjax fit`, which is applied as it is")
    options.add_interval(parser)
    options.add_step(parser, "the step between two grades, to which predictions are rounded, halves up")
    options.add_learning(parser)


def _score(args: argparse.Namespace) -> None:
    if args.model and args.labels:
        raise InputError(
            f"A saved model is applied as it is. Add labels with `stsjax fit --update {args.model}`."
        )
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    output.check(args)
    scorer = options.scorer(args, args.model)
    sheet = inputs.read_sheet(args, scorer, chunk_rows=ROWS_PER_CHUNK)
    scorer.score(sheet, args.output, args.interval, step=args.step, force=args.force)
    output.tell(args, f"Wrote {sheet.summary.pairs:,} scores to {output.name(args)}.")
