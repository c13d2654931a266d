"""`stsjax evaluate`: metrics against the labels."""

import argparse
import json
from typing import Any

from stsjax.cli import flags
from stsjax.errors import InputError, notify
from stsjax.tasks import TASKS, having

MAX_DOMAINS = 20  # in the table for people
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
    parser = flags.command(
        subparsers,
        "evaluate",
        _evaluate,
        "measure predictions against the labels",
        "Without --model it cross-validates, so that no label helps to predict itself.",
    )
    flags.add_pairs(parser, "PAIRS", "two texts a row, with labels")
    flags.add_candidates(parser)
    parser.add_argument("--model", help="measure this model from `stsjax fit`, as it is")
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and nothing else, on standard output"
    )
    parser.add_argument(
        "--by", metavar="COLUMN", help="also give the error and the bias for each group of people"
    )
    flags.add_interval(parser)
    flags.add_step(
        parser, "the step between two grades, also for kappa and agreement (default: that of the labels)"
    )
    flags.add_learning(parser)


def _evaluate(args: argparse.Namespace) -> None:
    if args.candidates:
        from stsjax.cli import lists

        lists.evaluate(args)
        return
    from stsjax.cli import fairness
    from stsjax.cli.source import read
    from stsjax.data import splits
    from stsjax.data.label_range import LabelRange
    from stsjax.evaluation import held_out
    from stsjax.evaluation.fairness import by_group
    from stsjax.sheets.uploads import unread

    source = read(args, flags.load_scorer(args.model, args) if args.model else None)
    is_measured = source.sheet.pairs["label"].is_not_null() & unread(source.sheet.pairs).is_null()
    pairs = source.sheet.pairs.filter(is_measured)
    if pairs.is_empty():
        raise InputError(
            f"{source.sheet.table.source} has no labels to measure against. "
            'Name their column with --column label="HEADER", or pass them with --labels.'
        )
    members = None
    if args.by is not None:
        members = fairness.members(source.sheet, args.by).filter(is_measured)
    if saved := source.saved:
        method, scale = args.model, saved.label_range_
        source.check_labels(scale)
        scored = saved.predict(pairs, args.interval)
        if learned := saved.count_learned(pairs):
            notify(
                f"The model has learned from {learned:,} of these {pairs.height:,} rows, which flatters it. "
                "Use other rows, or leave --model out to cross-validate."
            )
    else:
        scale = source.label_range or LabelRange.guess(
            pairs.filter(~pairs["task"].is_in(having("ranked")))["label"].to_numpy()
        )
        source.check_labels(scale)
        source.check_likelihood(source.new_scorer(scale), scale)
        fold = splits.folds(pairs, source.levels, args.seed or 0)
        method = f"{fold.max() + 1}-fold cross-validation"
        scored = held_out.cross_validate(lambda: source.new_scorer(scale), pairs, fold, args.interval)
    tasks = held_out.measure(scored, source.levels, scale, args.step, args.interval)
    if members is not None:
        for task, groups in by_group(scored, members, scale).items():
            tasks[task]["groups"] = groups
    if args.json:
        about = {"model": args.model, "range": scale[:2], "interval": args.interval, "tasks": tasks}
        print(json.dumps(about, indent=2))
        return
    for task, found in tasks.items():
        units = "" if TASKS[task].ranked else f", on the scale {scale.low:g} to {scale.high:g}"
        print(f"{task}: {found['n']:,} labels{units}, predicted by {method}")
        print("\n".join(_lines(found, args.interval)))
        if "graders" in found:
            print("\n".join(_grader_lines(found["graders"], found.get("step", 1.0))))
        if "groups" in found:
            print("\n".join(fairness.lines(found["groups"], args.by)))


def _lines(found: dict[str, Any], interval: float) -> list[str]:
    rows = [
        (name.format(interval=interval, **found), found[key]) for key, name in NAMES.items() if key in found
    ]
    key, name = ("map", "MAP") if "map" in found else ("pearson", "Pearson's r")
    if 1 < len(domains := found["domains"]) <= MAX_DOMAINS:
        rows += [(f"{name} in {domain!r} ({own['n']:,})", own[key]) for domain, own in domains.items()]
    width = max(len(name) for name, _ in rows)
    return [f"  {name:{width}}  {_number(value)}" for name, value in rows]


def _grader_lines(graders: dict[str, Any], step: float) -> list[str]:
    between, model = graders["between_graders"], graders["model"]
    names = {key: NAMES[key].format(step=step) for key in between} | {"pearson": NAMES["pearson_pooled"]}
    rows = [("", "Graders", "Model")]
    rows += [(name, _number(between[key]), _number(model[key])) for key, name in names.items()]
    rows.append((f"PRMSE, over all {graders['answers']:,} answers", "", _number(graders["prmse"])))
    width = max(len(name) for name, _, _ in rows)
    return [
        f"{graders['n']:,} graders, on the {graders['shared_answers']:,} answers that have several labels",
        *(f"  {name:{width}}  {theirs:>9}  {ours:>9}" for name, theirs, ours in rows),
    ]


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:6.3f}"
