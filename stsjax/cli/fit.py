"""`stsjax fit`: learn from the labelled rows, and save the model."""

import argparse

from stsjax.cli import flags, output
from stsjax.errors import InputError
from stsjax.io.model_file import check_replaceable


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
        subparsers,
        "fit",
        _fit,
        "learn from the labelled rows, and save the model",
        "The model is one file, with none of your texts. `stsjax score --model` applies it.",
    )
    flags.add_pairs(parser, "PAIRS", "two texts a row, and a label on some")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument(
        "--update", metavar="OLD", help="also learn from the labels that this model holds; -o may replace it"
    )
    flags.add_step(parser, "the step between two grades, which the likelihood follows")
    flags.add_learning(parser)


def _fit(args: argparse.Namespace) -> None:
    if args.output == "-":
        raise InputError("A model is a file. Give -o its name, such as my.model.")
    output.check(args, table=False)
    check_replaceable(args.output)
    from stsjax.cli.source import read

    source = read(args, flags.load_scorer(args.update, args) if args.update else None)
    if source.saved and args.step not in (None, source.saved.step):
        raise InputError(f"{args.update} was fitted with another step. Leave --step out, or fit a new model.")
    if not source.summary.labelled and args.columns.get("label") != "":
        raise InputError(
            f"{source.sheet.table.source} has no labels to learn from. Name their column with --column "
            'label="HEADER", or pass them with --labels. `stsjax score` works without any.'
        )
    scorer = source.learn(source.sheet.pairs)
    scorer.save(args.output)
    print(f"Wrote {args.output}, which has learned from {len(scorer.result_.labelled):,} labels.")
