"""What the commands share when they are given queries and a list, and their forms for those."""

import argparse
import json
from dataclasses import replace
from typing import Any

import polars as pl

from stsjax.cli import flags, output, terminal
from stsjax.errors import InputError, notify
from stsjax.evaluation import lists as metrics
from stsjax.evaluation.held_out_queries import FOLDS, cross_validate, entry_names
from stsjax.io.table import Table
from stsjax.scoring import list_suggest, retrieval
from stsjax.scoring.digests import of_texts
from stsjax.scoring.retrieval import State
from stsjax.sheets.files import read_beside, read_table
from stsjax.sheets.ranking import NO_ANSWER, NONE, Ranking

FOR_PAIRS = ("key", "key_sheet", "task", "levels", "label_range", "step", "by", "missing", "zeros_are_grades")


def read(args: argparse.Namespace) -> tuple[State, Ranking]:
    """The saved model or else the flags' settings, and the files, after one line about them."""
    if args.input == args.candidates == "-":
        raise InputError("Standard input can hold the queries or the candidates, not both. Name a file.")
    if given := [name for name in FOR_PAIRS if getattr(args, name, None)]:
        raise InputError(f"{flags.flag(given[0])} is for a file of pairs. Leave it out for a list.")
    reading: dict[str, Any] = {"encoding": args.encoding, "sheet": args.sheet}
    asked, offered = (read_table(file, **reading) for file in (args.input, args.candidates))
    saved = state(args)
    ranking = retrieval.lists(asked, offered, args.columns)
    for file in args.labels:
        ranking = _with_labels(ranking, read_beside(file, **reading), args.columns)
    right = ranking.queries["right"]
    unanswered = f", {count:,} with none" if (count := (right == NO_ANSWER).sum()) else ""
    terminal.say(
        f"Read {len(right):,} queries, {right.count() - count:,} with a right entry{unanswered}, and "
        f"{ranking.candidates.height:,} candidates: {ranking}."
    )
    return saved, ranking


def state(args: argparse.Namespace) -> State:
    return flags.load_scorer(args.model, args).result_ if args.model else flags.new_scorer(args).snapshot()


def write(args: argparse.Namespace, results: pl.DataFrame, like: Table) -> None:
    dialect = replace(like.dialect, quoted=True, titles=())
    output.write(args, Table(results, range(results.height), like.source, dialect))


def suggest(args: argparse.Namespace) -> None:
    saved, ranking = read(args)
    chosen = list_suggest.suggest(retrieval.learn(retrieval.start(saved), ranking), ranking, args.n)
    if chosen.is_empty():
        raise InputError("No query is left to label: each has a label, is blank, or repeats one that has.")
    write(args, chosen, ranking.asked)
    output.tell(
        args,
        f"Wrote {chosen.height:,} queries to {output.name(args)}. Under `{list_suggest.LABEL}`, write each "
        f"one's {'id' if ranking.has_ids else 'text'} or `{NONE}`, and pass the file back with --labels.",
    )


def evaluate(args: argparse.Namespace) -> None:
    found = metrics.measure(*judge(args))
    if args.json:
        print(json.dumps({"model": args.model, "list": found}, indent=2))
        return
    method = args.model or f"{FOLDS}-fold cross-validation"
    print(f"{found['n']:,} labelled queries, {found['none']:,} of them with no answer, predicted by {method}")
    rows = [("", *map(str.title, metrics.METHODS))]
    rows += [(name, *map(_number, values)) for name, *values in metrics.side_by_side(found)]
    rows += [
        (f"{each['right'][:30]!r} taken for {each['chosen'][:30]!r}", str(each["model"]), str(each["cosine"]))
        for each in found["confusions"]
    ]
    width = max(len(row[0]) for row in rows)
    print(*(f"  {name:{width}}  {ours:>9}  {theirs:>9}" for name, ours, theirs in rows), sep="\n")
    print(metrics.verdict(found))


def judge(args: argparse.Namespace) -> tuple[pl.DataFrame, dict[int, str]]:
    """The labelled queries under the saved model or else cross-validation, and the entries' names."""
    saved, ranking = read(args)
    ranking.check_unknown(may_be_retired=bool(args.model))
    labelled, result = ranking.queries.drop_nulls("right"), retrieval.start(saved)
    if labelled.is_empty():
        raise InputError(
            f"{ranking.asked.source} has no labels to measure against. Add a column `right entry`, "
            "or pass them with --labels."
        )
    if not args.model:
        return cross_validate(result, ranking), entry_names(ranking)
    return retrieval.judged(result, ranking), entry_names(ranking)


def _with_labels(ranking: Ranking, table: Table, columns: dict[str, str]) -> Ranking:
    """The file's labels go to the queries of the same text, and replace theirs."""
    roles = {role: header for role, header in columns.items() if role in ("text_b", "candidate_id", "answer")}
    returned = retrieval.lists(table, ranking.offered, roles)
    returned.check_unknown(may_be_retired=False)
    labels = returned.queries.drop_nulls("right")
    labels = labels.select("right", key=of_texts(labels["text"]))
    queries = ranking.queries.with_columns(key=of_texts(ranking.queries["text"]))
    if strays := labels.join(queries, "key", how="anti").height:
        notify(f"{strays:,} labels of {table.source} match no query, and are not used.")
    elif labels.is_empty():
        notify(f"{table.source} has no labels yet. Fill in its column `{list_suggest.LABEL}`.")
    ranking.check_unknown(may_be_retired=True)
    joined = queries.join(labels.unique(), "key", how="left", maintain_order="left", suffix="_new")
    return ranking.with_queries(joined.select("id", "text", right=pl.coalesce("right_new", "right")))


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
