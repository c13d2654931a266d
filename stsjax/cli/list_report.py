"""The page about a model of a list, from its own labelled queries or, if they are given, from others."""

import argparse
from pathlib import Path

from stsjax.cli import lists
from stsjax.cli.model_report import view
from stsjax.errors import InputError
from stsjax.evaluation.held_out_queries import entry_names
from stsjax.report.lists import assess_list, write_list_report
from stsjax.scoring import retrieval
from stsjax.scoring.labelled_queries import LabelledQueries
from stsjax.sheets.files import read_table


def write(args: argparse.Namespace, queries: LabelledQueries) -> Path:
    model = view(argparse.Namespace(source=args.source, input=None))
    if args.input and not args.candidates:
        raise InputError("The queries need their list. Name it with --candidates.")
    if args.input:
        return write_list_report(
            model, assess_list(*lists.judge(args), f"those of {args.input}"), args.output
        )
    names = None
    if args.candidates:
        listed = read_table(args.candidates, encoding=args.encoding, sheet=args.sheet)
        names = entry_names(retrieval.lists([], listed, args.columns))
    origin = "the labelled ones, each ranked as if it had no label"
    return write_list_report(model, assess_list(queries.held_out, names, origin), args.output)
