"""`stsjax report`: the page about a run, a sweep or a saved model."""

import argparse
from pathlib import Path

from stsjax.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    about = "write an HTML page about a run, a sweep or a saved model"
    parser = subparsers.add_parser("report", help=about, description=f"{about.capitalize()}.")
    parser.add_argument(
        "source", metavar="MODEL_OR_RUN", type=Path, help="a model file, or a run's or sweep's folder"
    )
    parser.add_argument(
        "-o", "--output", metavar="PAGE.html", type=Path, help="default: report.html in the folder"
    )
    parser.set_defaults(handler=_report)


def _report(args: argparse.Namespace) -> None:
    from stsjax.cli import run_folder, sweeps
    from stsjax.report.run import write_run_report

    if args.output and args.output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page. Give -o a name that ends in .html, not {args.output}.")
    if (args.source / sweeps.JOBS).is_file():
        count = sweeps.gather(args.source)
        if not count.finished:
            raise InputError(f"{count} Repeat the sweep's command to run them.")
        run_folder.show(args.source)
        if args.output is None:
            return
    print(f"Wrote {write_run_report(args.source, args.output)}")
