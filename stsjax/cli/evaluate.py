"""`stsjax evaluate`: metrics against the labels."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from stsjax.cli import inputs, options
from stsjax.tasks import TASKS

MAX_SMALL = 10  # Groups that are too small to tell are listed, unless there are more than this.
MAX_DOMAINS = 20  # The printed table lists at most this many domains.
NAMES = {
    "pearson": "Pearson's r, mean over domains",
    "pearson_pooled": "Pearson's r, pooled",
    "spearman": "Spearman's rho, mean over domains",
    "rmse": "RMSE",
    "rmse_average": "RMSE of the average label",
    "quadratic_kappa": "Quadratic kappa",
    "exact_agreement": "Exact agreement, in steps of {step:g}",
    "adjacent_agreement": "Agreement within one step",
    "coverage": "Coverage of the {interval:.0%} intervals",
    "width": "Their mean width",
    "map": "MAP over all {questions:.0f} questions",
    "mrr": "MRR over those",
    "map_clean": "MAP over the {questions_clean:.0f} with both labels",
    "mrr_clean": "MRR over those",
}


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = options.command(
        subparsers,
        "evaluate",
        _evaluate,
        "measure predictions against the labels",
        "Without --model it cross-validates, so that no label helps to predict itself.",
    )
    options.add_pairs(parser, "PAIRS", "two texts a row, with labels")
    options.add_candidates(parser)
    parser.add_argument("--model", help="measure this model from `stsjax fit`, as it is")
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and nothing else, on standard output"
    )
    parser.add_argument(
        "--by", metavar="COLUMN", help="also give the error and the bias for each group of people"
    )
    options.add_interval(parser)
    options.add_step(
        parser, "the step between two grades, also for kappa and agreement (default: that of the labels)"
    )
    options.add_learning(parser)


def _evaluate(args: argparse.Namespace) -> None:
    scorer = options.scorer(args, args.model)
    table = inputs.read_list(args) if args.candidates else inputs.read_sheet(args, scorer)
    found = scorer.evaluate(table, by=args.by, interval=args.interval, step=args.step)
    if args.json:
        print(json.dumps({"model": args.model, **found}, indent=2))
    elif args.candidates:
        print(*_list_lines(found["list"], args.model), sep="\n")
    else:
        print(*_pair_lines(found, args.model or f"{found['folds']}-fold cross-validation", args.by), sep="\n")


def _pair_lines(found: dict[str, Any], method: str, by: str | None) -> Iterator[str]:
    from stsjax.cli.tables import aligned

    for task, own in found["tasks"].items():
        units = "" if TASKS[task].ranked else ", on the scale {:g} to {:g}".format(*found["range"])
        yield f"{task}: {own['n']:,} labels{units}, predicted by {method}"
        judge = own.get("judge", {})
        rows: list[tuple[Any, ...]] = [("", "Model", "Judge alone")] if judge else []
        rows += [
            (
                name.format(interval=found["interval"], **own),
                own[key],
                *([judge[key]] if key in judge else []),
            )
            for key, name in NAMES.items()
            if key in own
        ]
        key, name = ("map", "MAP") if "map" in own else ("pearson", "Pearson's r")
        if 1 < len(domains := own["domains"]) <= MAX_DOMAINS:
            rows += [(f"{name} in {domain!r} ({each['n']:,})", each[key]) for domain, each in domains.items()]
        yield aligned(rows)
        if judge:
            from stsjax.evaluation.judge import in_words

            yield in_words(judge) + (
                f" {judge['missing']:,} rows have no verdict." if judge["missing"] else ""
            )
        if graders := own.get("graders"):
            shared = graders["shared_answers"]
            yield f"{graders['n']:,} graders, on the {shared:,} answers that have several labels"
            yield aligned(_grader_rows(graders, own.get("step", 1.0)))
        if "groups" in own:
            yield from _group_lines(own["groups"], by)


def _grader_rows(graders: dict[str, Any], step: float) -> list[tuple[Any, ...]]:
    between, model = graders["between_graders"], graders["model"]
    names = {key: NAMES[key].format(step=step) for key in between} | {"pearson": NAMES["pearson_pooled"]}
    return [
        ("", "Graders", "Model"),
        *((name, between[key], model[key]) for key, name in names.items()),
        (f"PRMSE, over all {graders['answers']:,} answers", "", graders["prmse"]),
    ]


def _group_lines(groups: dict[str, dict[str, Any]], header: str | None) -> Iterator[str]:
    from stsjax.cli.tables import aligned
    from stsjax.evaluation.fairness import CONFIDENCE, MIN_LABELS, MIN_PEOPLE

    small = sum(own["too_small"] for own in groups.values())
    yield f"By {header!r}, with {CONFIDENCE:.0%} intervals. Bias is the prediction less the label."
    rows = [
        (
            repr(name),
            f"{own['n']:,}",
            _estimate(own, "rmse", ".3f"),
            _estimate(own, "bias", "+.3f"),
            _remark(own),
        )
        for name, own in groups.items()
        if small <= MAX_SMALL or not own["too_small"]
    ]
    if rows:
        yield aligned([("", "Labels", "RMSE", "Bias", ""), *rows], numbers="left")
    if small:
        yield (
            f"Too small to tell: {small:,} of {len(groups):,} groups. "
            f"It takes {MIN_LABELS} labels, from {MIN_PEOPLE} people or more."
        )


def _estimate(own: dict[str, Any], key: str, spec: str) -> str:
    bounds = own[f"{key}_interval"]
    return format(own[key], spec) + (f" ({bounds[0]:{spec}} to {bounds[1]:{spec}})" if bounds else "")


def _remark(own: dict[str, Any]) -> str:
    if own["too_small"]:
        return "too small to tell"
    lower, upper = own["bias_interval"]
    return "predicted too high" if lower > 0 else "predicted too low" if upper < 0 else ""


def _list_lines(found: dict[str, Any], model: str | None) -> Iterator[str]:
    from stsjax.cli.tables import aligned
    from stsjax.data.splits import FOLDS
    from stsjax.evaluation import lists

    method = model or f"{FOLDS}-fold cross-validation"
    yield f"{found['n']:,} labelled queries, {found['none']:,} of them with no answer, predicted by {method}"
    confusions = [
        (f"{each['right'][:30]!r} taken for {each['chosen'][:30]!r}", each["model"], each["cosine"])
        for each in found["confusions"]
    ]
    yield aligned([("", *map(str.title, lists.METHODS)), *lists.side_by_side(found), *confusions])
    yield lists.verdict(found)
