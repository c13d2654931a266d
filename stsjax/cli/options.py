"""This module defines the options that commands share, and the scorer that they describe.

An option that was not given is None, so that the scorer's default or a saved model's setting applies.
"""

import argparse
import json
import math
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stsjax import tasks
from stsjax.cli.runtime import set_up_jax
from stsjax.errors import InputError
from stsjax.inference import DEVICES
from stsjax.inference.samplers import SAMPLERS
from stsjax.judge.settings import Judge
from stsjax.model import MODELS
from stsjax.model.prior import PRIORS, Prior

if TYPE_CHECKING:
    from stsjax.api.scorer import Scorer

FORMATS = "CSV, TSV, xlsx, JSON Lines or Parquet"
# These settings have a flag that differs from their name. `--model` is taken, for a saved model.
RENAMED = {"label_range": "--range", "model": "--pooling"}
# These settings may differ from a saved model's.
MOVABLE = ("encoder", "cross_encoder", "vectors", "parser", "device", "judge")


def command(
    subparsers: argparse._SubParsersAction,
    name: str,
    handler: Callable[[argparse.Namespace], None],
    about: str,
    details: str,
) -> argparse.ArgumentParser:
    """Add a command's parser. It takes no abbreviated flags, which a later flag could make ambiguous."""
    description = f"{about[0].upper()}{about[1:]}. {details}"
    parser = subparsers.add_parser(name, help=about, description=description, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    return parser


def add_output(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=required,
        metavar="OUT",
        help="the file to write, whose extension gives its format, or - for standard output",
    )
    add_force(parser)


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace an output file even if a person has changed it; an input is never replaced",
    )


def add_pairs(parser: argparse.ArgumentParser, metavar: str, about: str) -> None:
    """Add the file of pairs, and all that `Scorer.read` needs to read it."""
    parser.add_argument("input", metavar=metavar, help=f"{about}: {FORMATS}, or - for standard input")
    group = parser.add_argument_group("the pairs")
    group.add_argument(
        "--key",
        help="an answer key, with each question's references or key points, for a long or wide sheet",
    )
    group.add_argument("--key-sheet", metavar="NAME", help="the key is this sheet of the same workbook")
    add_labels(group)
    group.add_argument(
        "--task",
        type=str.lower,
        choices=tasks.of_pairs(),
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


def add_labels(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="rows from `stsjax suggest` with their labels filled in, or Moodle's grades; repeat it for more",
    )
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="VALUE",
        help="a label that means ungraded, such as -1; repeat it for others",
    )
    group.add_argument(
        "--zeros-are-grades",
        action="store_true",
        help="an export's zeros are real grades, where they could also mean ungraded (--missing 0)",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add --column, --sheet and --encoding. The first fills `args.columns`, which maps roles to headers."""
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
        help="meaning (default), encoder (faster), light (no download) or paper, and any numeric columns",
    )
    group.add_argument("--encoder", metavar="NAME", help="the sentence encoder: a hub name or a folder")
    group.add_argument("--cross-encoder", metavar="NAME", help="another cross-encoder, with any labels")
    group.add_argument("--vectors", metavar="FILE", help="word vectors for the features light and paper")
    group.add_argument("--parser", metavar="NAME", help="stanza or its folder, for the features paper")
    group.add_argument(
        "--judge", metavar="MODEL", help="a language model that reads each pair; it needs --judge-url"
    )
    group.add_argument(
        "--judge-url",
        metavar="URL",
        help="the judge's OpenAI-compatible server, such as http://localhost:11434/v1",
    )
    group.add_argument("--pooling", choices=MODELS, help="how domains share weights (default: adaptive)")
    group.add_argument(
        "--prior",
        choices=PRIORS,
        help="shipped (default) was taught by public data, and works with no labels",
    )
    group.add_argument(
        "--prior-value",
        dest="prior_values",
        action="append",
        type=_prior_value,
        metavar="KEY=VALUE",
        help="change one of the prior's numbers, as in noise=0.2; repeat it for others",
    )
    group.add_argument(
        "--likelihood", metavar="NAME", help="auto (default), gaussian, censored, ordinal or bernoulli"
    )
    group = parser.add_argument_group("sampling")
    group.add_argument("--sampler", choices=SAMPLERS, help="default: auto, which suits the model")
    group.add_argument("--chains", type=count, metavar="N", help="default: 4")
    group.add_argument("--warmup", type=int, metavar="N", help="steps of each chain that are not kept")
    group.add_argument("--draws", type=count, metavar="N", help="draws of each chain")
    group.add_argument(
        "--target-accept",
        type=_number(0, 1, "a share between 0 and 1, such as 0.99"),
        metavar="SHARE",
        help="the acceptance rate that the warm-up aims at, for nuts, metropolis and mixed_hmc",
    )
    group.add_argument("--max-tree-depth", type=count, metavar="N", help="for nuts (default: 10)")
    group.add_argument(
        "--log-likelihood", action="store_true", default=None, help="for arviz.loo on a saved model"
    )
    group.add_argument("--device", choices=DEVICES, help="default: cpu")
    group.add_argument("--seed", type=int, metavar="N", help="default: 0")


def add_interval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--interval",
        type=share,
        default=0.9,
        metavar="SHARE",
        help="the probability between `lower` and `upper` (default: 0.9)",
    )


def add_step(parser: argparse._ActionsContainer, about: str) -> None:
    parser.add_argument("--step", type=_number(0, math.inf, "a number above 0, such as 0.5"), help=about)


def add_accept(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--accept", type=risk, metavar="RISK", help=f"{about}; it needs --step")
    add_tolerance(parser)


def add_tolerance(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tolerance",
        type=points,
        metavar="POINTS",
        help="a grade counts as wrong if it is off by more than this (default: 0)",
    )


def check_accept(args: argparse.Namespace, step: float | None) -> None:
    """Refuse --accept and --tolerance before the fit, if they cannot be used."""
    from stsjax.grading.risk import checked_target

    if args.accept is None and args.tolerance is not None:
        raise InputError("--tolerance says which grades count as wrong. Add the risk, as in --accept 0.05.")
    checked_target(args.accept, args.tolerance or 0.0, step)


def add_candidates(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "candidates",
        nargs="?",
        metavar="CANDIDATES",
        help="a list of entries: the first file then holds queries",
    )


def share(text: str) -> float:
    return _number(0, 1, "a share between 0 and 1, such as 0.9")(text)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def port(text: str) -> int:
    return int(_number(-1, 2**16, "a port from 0 to 65535")(text))


def risk(text: str) -> float:
    return _number(0, 1, "a share between 0 and 1, such as 0.05 for 5%")(text)


def points(text: str) -> float:
    return _number(-math.ulp(0.0), math.inf, "a number of points from 0 up, such as 0.5")(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def flag(setting: str) -> str:
    return RENAMED.get(setting, f"--{setting.replace('_', '-')}")


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `Scorer` that the user set."""
    from stsjax.config import Settings  # This imports NumPy, which --help does not need.

    given = {field.name: getattr(args, field.name, None) for field in fields(Settings)}
    given["model"] = getattr(args, "pooling", None)
    if given["judge"] or getattr(args, "judge_url", None):
        if not given["judge"]:
            raise InputError("--judge-url is the address of a language model. Name that with --judge MODEL.")
        given["judge"] = Judge(args.judge, args.judge_url)
        given["judge"].check_address()
    if changes := getattr(args, "prior_values", None):
        given["prior"] = Prior.named(args.prior or str(Settings.prior), **dict(changes))
    return {name: value for name, value in given.items() if value is not None}


def scorer(args: argparse.Namespace, saved: str | Path | None) -> "Scorer":
    """Load the saved scorer, or else make a new one.

    An option may repeat a saved setting, but not change it.
    """
    set_up_jax(args.device or "cpu")
    from stsjax.api.scorer import Scorer

    # --task is about the file, so a model that learns from it may go on to learn other tasks.
    given = {name: value for name, value in settings(args).items() if name != "task"}
    return _loaded(saved, given) if saved else Scorer(**given)


def _loaded(path: str | Path, given: dict[str, Any]) -> "Scorer":
    from stsjax.api.scorer import load

    scorer = load(path, **{name: given.pop(name) for name in MOVABLE if name in given})
    saved = scorer.keywords() | {"levels": scorer.levels_, "label_range": list(scorer.label_range_[:2])}
    saved |= {"features": scorer.result_.settings.feature_names, "prior": scorer.result_.settings.prior_value}
    if isinstance(given.get("prior"), str):
        given["prior"] = Prior.named(given["prior"])
    given.pop("step", None)  # any step can round a saved model's predictions
    if scorer.levels_ == [*given.get("levels", []), "question"]:  # a key adds that level by itself
        given.pop("levels", None)
    for name, value in given.items():
        if value != saved[name]:
            raise InputError(
                f"{path} was fitted with {flag(name)} {_spelled(name, saved[name])!r}. "
                f"Leave {flag(name)} out, or fit a new model."
            )
    return scorer


def _spelled(name: str, value: Any) -> Any:
    if isinstance(value, Prior) and value == PRIORS.get(value.name):
        return value.name
    if name == "label_range":
        return "{:g} {:g}".format(*value)
    return ",".join(value) if isinstance(value, list) else value


def _prior_value(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, as in noise=0.2") from None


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
