"""The flags --accept and --tolerance, and what the commands say of the accepted grades."""

import argparse
from typing import TYPE_CHECKING

from stsjax.cli import flags
from stsjax.errors import InputError

if TYPE_CHECKING:
    from stsjax.scoring.acceptance import Acceptance
    from stsjax.scoring.grading import Grading

SUGGEST = "`stsjax suggest` picks the answers to grade next."


def add_flags(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--accept", type=flags.risk, metavar="RISK", help=f"{about}; it needs --step")
    add_tolerance(parser)


def add_tolerance(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tolerance",
        type=flags.points,
        metavar="POINTS",
        help="a grade counts as wrong if it is off by more than this (default: 0)",
    )


def check(args: argparse.Namespace) -> None:
    if args.accept is None and args.tolerance is not None:
        raise InputError("--tolerance says which grades count as wrong. Add the risk, as in --accept 0.05.")
    if args.accept is not None and args.step is None:
        raise InputError(
            "--accept needs to know which grades are possible. Add the step between two, as in --step 0.5, "
            "or --step 1 for whole points."
        )


def of(grading: "Grading", args: argparse.Namespace) -> "Acceptance":
    from stsjax.fitting.risk import Target
    from stsjax.scoring.acceptance import Acceptance

    return Acceptance(grading, Target(args.accept, args.tolerance or 0.0, args.step))


def verdict(acceptance: "Acceptance") -> str:
    """How many grades can be kept and how many of those are likely wrong, or why none can."""
    target, ungraded, accepted = acceptance.target, acceptance.grading.ungraded, acceptance.accepted
    ungraded = ungraded & ~acceptance.grading.left
    if not ungraded.any():
        return "No grade was predicted, so there is none to accept."
    if not accepted.any():
        return f"Accepted none of {ungraded.sum():,} predicted grades. {_why_none(acceptance)}"
    wrong = f"off by more than {target.tolerance:g}" if target.tolerance else "wrong"
    expected = acceptance.risk[accepted].sum()
    return (
        f"Accepted {accepted.sum():,} of {ungraded.sum():,} predicted grades at a risk of "
        f"{_percent(target.risk)}: expect about {expected:,.1f} of them to be {wrong}.\n"
        f"{_checked(acceptance, wrong)}"
    )


def forecast(acceptance: "Acceptance") -> str:
    """How many more grades it is likely to take."""
    ungraded, accepted = acceptance.grading.ungraded.sum(), acceptance.accepted.sum()
    now = (
        f"At a risk of {_percent(acceptance.target.risk)}, {accepted:,} of the {ungraded:,} ungraded answers "
        "can be accepted now."
    )
    if not (needed := acceptance.labels_needed()):
        return f"{now} No more labels are needed."
    rough = " With so few labels that is a rough guess." if _too_few(acceptance) else ""
    more = "1 more label is" if needed == 1 else f"{needed:,} more labels are"
    return f"{now} About {more} likely to be needed before all the others can be.{rough}"


def _checked(acceptance: "Acceptance", wrong: str) -> str:
    check, given = acceptance.check, len(acceptance.record.risk)
    start = f"Check: of {given:,} given grades, each left out in turn,"
    found = f"{start} {check.rows:,} would have been accepted, and {check.wrong:,} of those {wrong}."
    if check.failed:
        return f"{found} That is too many for this risk: do not rely on the accepted grades. {SUGGEST}"
    if check.rows * acceptance.target.risk < 1:
        return f"{found} Those are too few to confirm the risk: grade some accepted answers as well."
    return found


def _why_none(acceptance: "Acceptance") -> str:
    risk, free = acceptance.target.risk, acceptance.grading.ungraded & ~acceptance.flagged
    if _too_few(acceptance):
        return (
            f"There are too few given grades to know: a risk of {_percent(risk)} takes at least "
            f"{acceptance.target.fewest_labels:,} different answers with a grade. {SUGGEST}"
        )
    if not free.any():
        return "Each is marked for review."
    return (
        f"The safest has a risk of {acceptance.risk[free].min():.1%}, which is above {_percent(risk)}. "
        f"Grade more answers, or allow a larger --accept or --tolerance. {SUGGEST}"
    )


def _too_few(acceptance: "Acceptance") -> bool:
    return acceptance.record.labels < acceptance.target.fewest_labels


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
