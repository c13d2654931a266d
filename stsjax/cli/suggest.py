"""`stsjax suggest`: the rows most worth labelling next."""

import argparse
from typing import TYPE_CHECKING

from stsjax.cli import inputs, options, output
from stsjax.errors import InputError

if TYPE_CHECKING:
    from stsjax.grading.grades import Grades


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "suggest",
        _suggest,
        "pick the rows most worth labelling next",
        "Some are the most informative, and the others are random checks. Label them all, and pass the "
        "file back with --labels.",
    )
    options.add_pairs(parser, "PAIRS", "two texts a row, or a sheet of answers")
    options.add_candidates(parser)
    options.add_output(parser)
    parser.add_argument("-n", type=options.count, default=20, help="how many rows (default: 20)")
    parser.add_argument("--model", help="also count the labels that this saved model holds")
    options.add_step(parser, "the step between two grades, which the likelihood follows")
    options.add_accept(parser, "say how many more labels `grade --accept RISK` is likely to need")
    options.add_learning(parser)


def _suggest(args: argparse.Namespace) -> None:
    output.check(args)
    (_suggest_queries if args.candidates else _suggest_pairs)(args)


def _suggest_pairs(args: argparse.Namespace) -> None:
    scorer = options.scorer(args, args.model)
    sheet = inputs.read_sheet(args, scorer)
    spent = InputError("No row is left to label: each has a label, is blank, or repeats one that has.")
    if sheet.summary.labelled == sheet.summary.pairs:
        raise spent
    if args.accept is not None:
        sheet.check_gradable()
    options.check_accept(args, args.step or scorer.step or sheet.pairs.step)
    chosen = scorer.update(sheet).suggest(sheet, args.n, output=args.output, force=args.force)
    if chosen.is_empty():
        raise spent
    if args.accept is not None:
        grades = scorer.grades(sheet, accept=args.accept, tolerance=args.tolerance or 0.0, step=args.step)
        output.tell(args, _forecast(grades))
    output.tell(
        args,
        f"Wrote {chosen.height:,} rows to {output.name(args)}. "
        "Fill in their labels, and pass the file back with --labels.",
    )


def _suggest_queries(args: argparse.Namespace) -> None:
    from stsjax.sheets.ranking import NONE, RIGHT_ENTRY

    scorer, ranking = options.scorer(args, args.model), inputs.read_list(args)
    chosen = scorer.suggest(ranking, args.n, output=args.output, force=args.force)
    if chosen.is_empty():
        raise InputError("No query is left to label: each has a label, is blank, or repeats one that has.")
    output.tell(
        args,
        f"Wrote {chosen.height:,} queries to {output.name(args)}. Under `{RIGHT_ENTRY}`, write each "
        f"one's {'id' if ranking.has_ids else 'text'} or `{NONE}`, and pass the file back with --labels.",
    )


def _forecast(grades: "Grades") -> str:
    """Say how many grades can be accepted now, and how many more labels the others are likely to take."""
    acceptance = grades.acceptance
    assert acceptance is not None
    now = (
        f"At a risk of {acceptance.target.percent}, {acceptance.accepted.sum():,} of the "
        f"{grades.marks.ungraded.sum():,} ungraded answers can be accepted now."
    )
    if not (needed := grades.labels_needed()):
        return f"{now} No more labels are needed."
    rough = " With so few labels that is a rough guess." if acceptance.checks_needed != 0 else ""
    more = "1 more label is" if needed == 1 else f"{needed:,} more labels are"
    return f"{now} About {more} likely to be needed before all the others can be.{rough}"
