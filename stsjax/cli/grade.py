"""`stsjax grade`: learn from the graded answers, and fill in the rest."""

import argparse
from typing import TYPE_CHECKING

from stsjax.cli import acceptance, flags, output
from stsjax.tasks import SAS

if TYPE_CHECKING:
    from stsjax.cli.source import Source
    from stsjax.scoring.scorer import Scorer

FEW = 15  # grades, below which a cross-validated error says little


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = flags.command(
        subparsers,
        "grade",
        _grade,
        "learn from the graded answers, and fill in the rest",
        "Given grades stay. The scale comes from --range, or from the maximum points in the sheet or key. "
        "The column `review` says which answers to look at, and `source` whose each grade is.",
    )
    flags.add_pairs(parser, "SHEET", "the answers, some with a grade")
    flags.add_output(parser)
    flags.add_step(
        parser, "the step between two grades, to which they are rounded, halves up (default: 0.01)"
    )
    flags.add_interval(parser)
    acceptance.add_flags(
        parser, "say which grades can be kept, if this share of them may be wrong, such as 0.05"
    )
    parser.add_argument("--totals", metavar="FILE", help="also write each student's total, for a gradebook")
    parser.add_argument(
        "--attempts",
        choices=("highest", "latest", "first", "average"),
        help="which of a student's attempts counts in --totals",
    )
    parser.add_argument("--model", help="also learn from the grades that this saved model holds")
    flags.add_learning(parser)


def _grade(args: argparse.Namespace) -> None:
    output.check(args)
    if args.totals is not None:
        output.check_second(args, "--totals", args.totals)
    from stsjax.cli.source import read
    from stsjax.scoring.grading import Grading
    from stsjax.scoring.totals import totals
    from stsjax.sheets.manner import Manner
    from stsjax.sheets.students import find_students

    source = read(args, flags.load_scorer(args.model, args) if args.model else None, default_task=SAS.name)
    source.check_gradable()
    args.step = args.step or source.implied_step
    acceptance.check(args)
    sheet, given = source.sheet, source.summary.labelled
    students = None if args.totals is None else find_students(sheet, args.attempts)
    scorer = source.learn(sheet.pairs)
    grading = Grading.of(scorer.result_, sheet.pairs, args.step, args.interval, Manner(sheet).pass_or_fail())
    results, lines = grading.results, [_trust(scorer, source)]
    if args.accept is not None:
        accepted = acceptance.of(grading, args)
        results = accepted.results
        lines.append(acceptance.verdict(accepted))
    output.write(args, sheet.with_results(results, results["prediction"]))
    left = int(grading.left.sum())
    by_hand = f"{left:,} left for you to grade, " if left else ""
    lines.append(
        f"Wrote {output.name(args)}: {given:,} grades given, {source.summary.pairs - given - left:,} "
        f"predicted, {by_hand}{(results['review'] != '').sum():,} marked for review."
    )
    if students is not None:
        gradebook = students.table(totals(grading, students.of_pair, students.count, students.weights))
        output.write(args, gradebook, args.totals)
        lines.append(
            f"Wrote {output.name(args, args.totals)}: the totals of {gradebook.cells.height:,} students."
        )
    output.tell(args, "\n".join(lines))


def _trust(scorer: "Scorer", source: "Source") -> str:
    from stsjax.evaluation.held_out import Errors

    held_out, mend = scorer.leave_one_out(), "`stsjax suggest` picks the answers to grade next."
    if held_out is None:
        return f"With fewer than two given grades, the error cannot be measured. {mend}"
    errors, scale = Errors.of(held_out), scorer.label_range_
    unit = "points"
    if source.summary.maxima - {scale.high}:
        errors = Errors(*(100 * error / scale.high for error in errors))
        unit = "percent of a question's points"
    lines = [
        f"Cross-validated error (RMSE over {held_out.height:,} given grades, each left out in turn): "
        f"{errors.model:.2f} {unit}, against {errors.average:.2f} for giving everyone the average."
    ]
    if errors.model >= errors.average:
        lines.append(f"That is no better than the average: do not rely on the filled-in grades. {mend}")
    elif held_out.height < FEW:
        lines.append(f"So few grades measure it only roughly. {mend}")
    return "\n".join(lines)
