"""`stsjax grade`: learn from the graded answers, and fill in the rest."""

import argparse
from typing import TYPE_CHECKING

from stsjax.cli import flags, output
from stsjax.errors import InputError
from stsjax.tasks import SAS, TASKS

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
        "The column `review` says which answers to look at.",
    )
    flags.add_pairs(parser, "SHEET", "the answers, some with a grade")
    flags.add_output(parser)
    flags.add_step(
        parser, "the step between two grades, to which they are rounded, halves up (default: 0.01)"
    )
    flags.add_interval(parser)
    parser.add_argument("--model", help="also learn from the grades that this saved model holds")
    flags.add_learning(parser)


def _grade(args: argparse.Namespace) -> None:
    output.check(args)
    from stsjax.cli.source import read
    from stsjax.scoring import grading

    source = read(args, flags.load_scorer(args.model, args) if args.model else None, default_task=SAS.name)
    if any(TASKS[task].ranked for task in source.tasks):
        raise InputError("`grade` fills in grades, and these rows are for ranking. Use `stsjax score`.")
    if source.label_range is None:
        raise InputError(
            "The scale is unknown, and the highest grade so far need not be full marks. State it, as in "
            "--range 0 5, or give each question's maximum points in a column 'Max points' or a --key."
        )
    sheet = source.sheet
    scorer = source.learn(sheet.pairs)
    results = grading.grade(scorer, sheet.pairs, args.interval, args.step)
    trust = _trust(scorer, source)
    output.write(args, sheet.with_results(results, results["prediction"]))
    marked = (results["review"] != "").sum()
    output.tell(
        args,
        f"{trust}\nWrote {output.name(args)}: {source.summary.labelled:,} grades given, "
        f"{source.summary.pairs - source.summary.labelled:,} predicted, {marked:,} marked for review.",
    )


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
