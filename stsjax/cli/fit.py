"""`stsjax fit`: learn from the labelled rows, and save the model."""

import argparse

from stsjax.cli import inputs, options, output
from stsjax.errors import InputError
from stsjax.io.model_file import check_replaceable


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "fit",
        _fit,
        "learn from the labelled rows, and save the model",
        "The model is one file, with none of your texts. `stsjax score --model` applies it.",
    )
    options.add_pairs(parser, "PAIRS", "two texts a row, and a label on some")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument(
        "--update", metavar="OLD", help="also learn from the labels that this model holds; -o may replace it"
    )
    options.add_step(parser, "the step between two grades, which the likelihood follows")
    options.add_learning(parser)


def _fit(args: argparse.Namespace) -> None:
    if args.output == "-":
        raise InputError("A model is a file. Give -o its name, such as my.model.")
    output.check(args, table=False)
    check_replaceable(args.output)
    scorer = options.scorer(args, args.update)
    sheet = inputs.read_sheet(args, scorer)
    if args.update and args.step not in (None, scorer.step):
        raise InputError(f"{args.update} was fitted with another step. Leave --step out, or fit a new model.")
    if not sheet.summary.labelled:
        if args.columns.get("label") != "":
            raise InputError(
                f"{sheet.first.table.source} has no labels to learn from. Name their column with --column "
                'label="HEADER", or pass them with --labels. `stsjax score` works without any.'
            )
        if len(sheet.tasks) == 1:  # No label will tell the model's task.
            scorer.task = sheet.tasks[0]
    scorer.update(sheet).save(args.output)
    print(f"Wrote {args.output}, which has learned from {len(scorer.result_.labelled):,} labels.")
