"""The flags that commands share, and the scorer that they describe.

A flag that was not given is None, so that the scorer's default or a saved model's setting applies.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stsjax.cli.runtime import set_up_jax
from stsjax.errors import InputError

if TYPE_CHECKING:
    from stsjax.scoring.scorer import Scorer

FORMATS = "CSV, TSV, xlsx, JSON Lines or Parquet"
# The keyword of `Scorer` that each flag sets.
SETTINGS = {
    "--task": "task",
    "--levels": "levels",
    "--range": "label_range",
    "--features": "features",
    "--encoder": "encoder",
    "--prior": "prior",
    "--device": "device",
    "--seed": "seed",
}


def command(
    subparsers: argparse._SubParsersAction,
    name: str,
    handler: Callable[[argparse.Namespace], None],
    about: str,
    details: str,
) -> argparse.ArgumentParser:
    """A command's parser. It takes no abbreviated flags, which a later flag could make ambiguous."""
    description = f"{about[0].upper()}{about[1:]}. {details}"
    parser = subparsers.add_parser(name, help=about, description=description, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    return parser


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="the file to write, whose extension gives its format, or - for standard output",
    )


def add_pairs(parser: argparse.ArgumentParser, metavar: str, about: str) -> None:
    """The file of pairs, and all that `Source` needs to read it."""
    parser.add_argument("input", metavar=metavar, help=f"{about}: {FORMATS}, or - for standard input")
    group = parser.add_argument_group("the pairs")
    group.add_argument(
        "--key",
        help="an answer key, with each question's references and maximum points, for a long or wide sheet",
    )
    group.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="rows from `stsjax suggest` with their labels filled in; repeat it for several files",
    )
    group.add_argument(
        "--task",
        type=str.lower,
        choices=("sts", "sas", "asr"),
        help="sentence similarity, short answer grading or answer ranking",
    )
    group.add_argument(
        "--levels",
        type=names,
        metavar="A,B",
        help="the columns that group the rows, outermost first (default: domain, if there is one)",
    )
    group.add_argument(
        "--range",
        dest="label_range",
        nargs=2,
        type=_number(-math.inf, math.inf, "a finite number"),
        metavar=("LOW", "HIGH"),
        help="the lowest and the highest possible label",
    )
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    """`args.columns` maps roles to headers."""
    group = parser.add_argument_group("reading files")
    group.add_argument(
        "--column",
        dest="columns",
        action=_Roles,
        default={},
        metavar="ROLE=HEADER",
        help='which column is which, as in text_a="Model answer"; repeat it for other roles',
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet to read, in a workbook with several")
    group.add_argument("--encoding", metavar="NAME", help="a text file's encoding, such as cp1251")


def add_learning(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    group.add_argument(
        "--features",
        type=names,
        metavar="A,B",
        help="encoder (default), light (needs no download) or paper, and any numeric columns of the file",
    )
    group.add_argument("--encoder", metavar="NAME", help="the sentence encoder: a hub name or a folder")
    group.add_argument(
        "--prior",
        choices=("shipped", "weak", "paper"),
        help="shipped (default) was taught by public data, and works with no labels",
    )
    group.add_argument("--device", choices=("cpu", "gpu"), help="default: cpu")
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")


def add_interval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--interval",
        type=_number(0, 1, "a share between 0 and 1, such as 0.9"),
        default=0.9,
        metavar="SHARE",
        help="the probability between `lower` and `upper` (default: 0.9)",
    )


def add_step(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--step", type=_number(0, math.inf, "a number above 0, such as 0.5"), help=about)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `Scorer` that the user set."""
    given = {keyword: getattr(args, keyword, None) for keyword in SETTINGS.values()}
    return {keyword: value for keyword, value in given.items() if value is not None}


def new_scorer(args: argparse.Namespace, **decided: Any) -> "Scorer":
    """An unfitted scorer. `decided` holds keywords that the command has worked out itself."""
    set_up_jax(args.device or "cpu")
    from stsjax.scoring.scorer import Scorer

    return Scorer(**settings(args) | decided)


def load_scorer(path: str | Path, args: argparse.Namespace) -> "Scorer":
    """A saved scorer. A flag may repeat one of its settings, but not change it."""
    set_up_jax(args.device or "cpu")
    from stsjax.scoring import insight
    from stsjax.scoring.scorer import load

    scorer = load(Path(path).expanduser(), encoder=args.encoder, device=args.device or "cpu")
    saved, given = insight.settings(scorer), settings(args)
    for flag in ("--levels", "--range", "--features", "--prior", "--seed"):
        ours, theirs = given.get(SETTINGS[flag]), saved[SETTINGS[flag]]
        # A key adds the level `question` by itself.
        if ours is not None and theirs not in (ours, [*ours, "question"] if flag == "--levels" else ours):
            spelled = ",".join(theirs) if flag in ("--levels", "--features") else theirs
            spelled = "{:g} {:g}".format(*theirs) if flag == "--range" else spelled
            raise InputError(
                f"{path} was fitted with {flag} {spelled!r}. Leave {flag} out, or fit a new model."
            )
    return scorer


def _number(above: float, below: float, wanted: str) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not above < (value := float(text.replace(",", "."))) < below:
            raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
        return value

    return number


class _Roles(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, *_: Any) -> None:
        role, equals, header = values.partition("=")
        if not equals:
            raise argparse.ArgumentError(self, 'write ROLE=HEADER, as in text_a="Model answer"')
        namespace.columns = namespace.columns | {role.strip().lower(): header}
