"""`stsjax report`: the page about a run, a sweep or a saved model."""

import argparse
from pathlib import Path
from typing import Any

from stsjax.cli import inputs, options, output
from stsjax.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "report",
        _report,
        "write an HTML page about a run, a sweep or a saved model",
        "A model's page shows its weights, and the error left against the share of rows reviewed.",
    )
    parser.add_argument(
        "source", metavar="MODEL_OR_RUN", type=Path, help="a model file, or a run's or sweep's folder"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="PAGE.html",
        type=Path,
        help="default: report.html in the folder, or MODEL.html",
    )
    options.add_force(parser)
    group = parser.add_argument_group("explaining a model's scores")
    group.add_argument(
        "--answers", dest="input", metavar="FILE", help="pairs to explain: a model holds no text"
    )
    group.add_argument("--key", help="their answer key")
    group.add_argument("--key-sheet", metavar="NAME", help="the key is this sheet of the same workbook")
    options.add_labels(group)
    options.add_step(group, "the step between two grades (default: the model's, or that of its labels)")
    options.add_tolerance(group)
    group.add_argument("--encoder", metavar="NAME", help="where the model's encoder is now, if it has moved")
    group.add_argument(
        "--candidates",
        metavar="FILE",
        help="for a model of a list: its entries, which the page then names. --answers are labelled queries.",
    )
    options.add_reading(parser)
    parser.set_defaults(task=None, label_range=None, device=None)


def _report(args: argparse.Namespace) -> None:
    from stsjax.api.report import write_report
    from stsjax.io.run_files import JOBS

    given = [name for name in ("key", "key_sheet", "labels", "step", "tolerance") if getattr(args, name)]
    if given and not args.input:
        raise InputError(
            f"{options.flag(given[0])} goes with the answers that it is for. Name them with --answers."
        )
    if args.input and args.source.is_dir():
        raise InputError(f"--answers goes with a model from `stsjax fit`, and {args.source} is a folder.")
    source: Any = args.source
    answers: Any = None
    if args.input:
        args.model, args.output = args.source, args.output or Path(f"{args.source}.html")
        output.check(args, table=False)
        source = options.scorer(args, args.source)
        if source.result_.queries is not None and not args.candidates:
            raise InputError("The queries need their list. Name it with --candidates.")
    if args.candidates:
        answers = inputs.read_list(args)
    elif args.input:
        answers = inputs.read_sheet(args, source)
    more = {
        "step": args.step,
        "tolerance": args.tolerance or 0.0,
        "title": args.source.name,
        "force": args.force,
    }
    page = write_report(source, args.output, answers=answers, **more)
    if (args.source / JOBS).is_file():
        from stsjax.cli.tables import show_run

        show_run(args.source)
        if page == args.source / "report.html":
            return
    print(f"Wrote {page}")
