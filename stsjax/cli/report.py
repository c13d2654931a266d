"""`stsjax report`: the page about a run, a sweep or a saved model."""

import argparse
from pathlib import Path

from stsjax.cli import acceptance, flags, output
from stsjax.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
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
    flags.add_force(parser)
    group = parser.add_argument_group("explaining a model's scores")
    group.add_argument(
        "--answers", dest="input", metavar="FILE", help="pairs to explain: a model holds no text"
    )
    group.add_argument("--key", help="their answer key")
    group.add_argument("--key-sheet", metavar="NAME", help="the key is this sheet of the same workbook")
    flags.add_labels(group)
    flags.add_step(group, "the step between two grades (default: the model's, or that of its labels)")
    acceptance.add_tolerance(group)
    group.add_argument("--encoder", metavar="NAME", help="where the model's encoder is now, if it has moved")
    group.add_argument(
        "--candidates",
        metavar="FILE",
        help="for a model of a list: its entries, which the page then names. --answers are labelled queries.",
    )
    flags.add_reading(parser)
    parser.set_defaults(task=None, label_range=None, device=None)


def _report(args: argparse.Namespace) -> None:
    if args.output and args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page. Give -o a name that ends in .html, not {args.output}.")
    if not args.source.exists():
        raise InputError(f"There is no model file or run folder {args.source}.")
    given = [name for name in ("key", "key_sheet", "labels", "step", "tolerance") if getattr(args, name)]
    if given and not args.input:
        raise InputError(
            f"{flags.flag(given[0])} goes with the answers that it is for. Name them with --answers."
        )
    if not args.source.is_dir():
        _report_model(args)
    elif args.input:
        raise InputError(f"--answers goes with a model from `stsjax fit`, and {args.source} is a folder.")
    else:
        _report_run(args)


def _report_model(args: argparse.Namespace) -> None:
    args.model, args.output = args.source, args.output or Path(f"{args.source}.html")
    output.check(args, table=False)
    output.check_unchanged(args)
    from stsjax.cli import list_report
    from stsjax.cli.model_report import view
    from stsjax.io.write import replacing
    from stsjax.report.model import write_model_report
    from stsjax.scoring import storage

    queries = storage.read(args.source).queries
    if queries is None and args.candidates:
        raise InputError(f"--candidates is for a model of a list, and {args.source} scores single pairs.")
    with replacing(args.output, force=args.force) as draft:
        if queries is None:
            write_model_report(view(args), draft)
        else:
            list_report.write(argparse.Namespace(**vars(args) | {"output": draft}), queries)
    print(f"Wrote {args.output}")


def _report_run(args: argparse.Namespace) -> None:
    from stsjax.cli import run_folder, sweeps
    from stsjax.io import run_files
    from stsjax.report.run import write_run_report

    if args.output == args.source / "report.html":
        args.output = None
    if args.output:
        output.check(args, table=False)
        output.check_unchanged(args)
    if (args.source / run_files.JOBS).is_file():
        run_files.check_unchanged(args.source, force=args.force)
        count = sweeps.gather(args.source)
        if not count.finished:
            raise InputError(f"{count} Repeat the sweep's command to run them.")
        run_folder.show(args.source)
        if args.output is None:
            return
    print(f"Wrote {write_run_report(args.source, args.output, force=args.force)}")
