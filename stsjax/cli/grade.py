"""`stsjax grade`: learn from the graded answers, and fill in the rest."""

import argparse

from stsjax.cli import inputs, options, output
from stsjax.errors import InputError
from stsjax.tasks import SAS


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "grade",
        _grade,
        "learn from the graded answers, and fill in the rest",
        "Given grades stay. The scale comes from --range, or from the maximum points in the sheet or key. "
        "The column `review` says which answers to look at, and `source` whose each grade is.",
    )
    add_options(parser)


def add_options(parser: argparse.ArgumentParser, needs_output: bool = True) -> None:
    options.add_pairs(parser, "SHEET", "the answers, some with a grade")
    options.add_output(parser, needs_output)
    options.add_step(
        parser,
        "the step between two grades, (default: the model's, or 0.01)",
    )
    options.add_interval(parser)
    options.add_accept(
        parser, "say which grades can be kept, if this share of them may be wrong, such as 0.05"
    )
    parser.add_argument("--totals", metavar="FILE", help="also write each student's total, for a gradebook")
    parser.add_argument(
        "--attempts",
        choices=("highest", "latest", "first", "average"),
        help="which of a student's attempts counts in --totals",
    )
    parser.add_argument("--model", help="also learn from the grades that this saved model holds")
    options.add_learning(parser)


def check_outputs(args: argparse.Namespace) -> None:
    if args.output is not None:
        output.check(args)
    if args.totals is not None:
        output.check_second(args, "--totals", args.totals)


def _grade(args: argparse.Namespace) -> None:
    check_outputs(args)
    if args.totals is None and args.attempts is not None:
        raise InputError("--attempts says which attempt counts in the totals. Add --totals FILE.")
    from stsjax.sheets.students import find_students

    scorer = options.scorer(args, args.model)
    sheet = inputs.read_sheet(args, scorer, default_task=SAS.name)
    # These checks come again later. Here they spare the user a wait for the fit.
    sheet.check_gradable()
    options.check_accept(args, args.step or scorer.step or sheet.pairs.step)
    if args.totals is not None:
        find_students(sheet.whole, args.attempts)

    scorer.update(sheet)
    grades = scorer.grades(
        sheet, args.interval, accept=args.accept, tolerance=args.tolerance or 0.0, step=args.step
    )
    grades.write(args.output, force=args.force)
    given, left = sheet.summary.labelled, int(grades.marks.left.sum())
    by_hand = f", {left:,} with no grade" if left else ""
    output.tell(
        args,
        f"{grades}\nWrote {output.name(args)}: {given:,} grades given, "
        f"{sheet.summary.pairs - given - left:,} "
        f"predicted{by_hand}.",
    )
    if args.totals is not None:
        students = grades.write_totals(args.totals, args.attempts, force=args.force)
        output.tell(args, f"Wrote {output.name(args, args.totals)}: the totals of {students:,} students.")
