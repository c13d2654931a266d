"""This module builds an experiment's tables from the outcomes of its folds."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from stsjax.evaluation.compare import TEST_GROUPS, TEST_ROWS
from stsjax.evaluation.metrics import score_domains, score_tasks
from stsjax.inference.diagnostics import Diagnostics

if TYPE_CHECKING:  # gathering a sweep needs no JAX
    from stsjax.experiments.folds import Outcome

CELL = {"model": pl.String(), "train_size": pl.Int64(), "split": pl.Int64()}
DIGEST_LENGTH = 16


@dataclass(frozen=True)
class Results:
    summary: pl.DataFrame
    metrics: pl.DataFrame
    diagnostics: pl.DataFrame
    tables: dict[str, pl.DataFrame]
    posterior: Any  # an xarray.DataTree
    provenance: dict[str, Any]
    predictions: pl.DataFrame | None = None
    posteriors: dict[str, Any] = field(default_factory=dict)  # those of further fits, by name


class Table(NamedTuple):
    caption: str
    rows: pl.DataFrame


def score(outcomes: Sequence["Outcome"]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the metrics of each split in two tables: by task, and by domain."""
    cells = defaultdict(list)
    for outcome in outcomes:
        cells[outcome.fold[:3]].append(outcome)
    by_task, by_domain = [], []
    for cell, parts in cells.items():
        scored = pl.concat((part.scored() for part in parts), how="diagonal")
        names = [
            pl.lit(value, kind).alias(name) for value, (name, kind) in zip(cell, CELL.items(), strict=True)
        ]
        by_task.append(score_tasks(scored).select(*names, pl.all()))
        by_domain.append(score_domains(scored).select(*names, pl.all()))
    return pl.concat(by_task), pl.concat(by_domain)


def with_tests(by_task: pl.DataFrame, outcomes: Sequence["Outcome"], row: str) -> pl.DataFrame:
    """Add digests of each split's test rows and of their groups. The column `row` numbers the rows."""
    cells = defaultdict(list)
    for outcome in outcomes:
        rows = outcome.fold.corpus.pairs[row][outcome.fold.test]
        cells[outcome.fold[:3]].append(outcome.scored().select("task", "domain", "group", "label", row=rows))
    # A group is identified by its first row, since its name has no bearing on a metric.
    groups = pl.col("row").min().over("domain").alias("domain"), pl.col("row").min().over("domain", "group")
    found = [
        (*cell, task, _digest(own.select("row", pl.col("label").round(9))), _digest(own.select(groups)))
        for cell, parts in cells.items()
        for (task,), own in pl.concat(parts).sort("row", "label").partition_by("task", as_dict=True).items()
    ]
    schema = CELL | dict.fromkeys(["task", TEST_ROWS, TEST_GROUPS], pl.String())
    tests = pl.DataFrame(found, schema, orient="row")
    return by_task.join(tests, on=[*CELL, "task"], how="left", nulls_equal=True, maintain_order="left")


def with_assumed_tests(by_task: pl.DataFrame, provenance: dict[str, Any]) -> pl.DataFrame:
    """Add the digests of `with_tests` to a run that stored none, by hashing its split settings."""
    config = provenance.get("config", {})
    data = {key: value for key, value in config.get("data", {}).items() if key != "references"}
    made_of = json.dumps([provenance.get("data"), provenance.get("seed"), config.get("experiment"), data])
    digest = pl.lit(hashlib.sha256(made_of.encode()).hexdigest()[:DIGEST_LENGTH])
    return by_task.with_columns(digest.alias(TEST_ROWS), digest.alias(TEST_GROUPS))


def _digest(table: pl.DataFrame) -> str:
    return hashlib.sha256(table.write_csv().encode()).hexdigest()[:DIGEST_LENGTH]


def summarise(by_task: pl.DataFrame) -> pl.DataFrame:
    cells = by_task.group_by("model", "train_size", "task", "metric", maintain_order=True)
    return cells.agg(mean=pl.col("value").mean(), sd=pl.col("value").std())


def diagnostics(outcomes: Sequence["Outcome"]) -> pl.DataFrame:
    def numbers_of(own: Diagnostics) -> tuple[float | None, ...]:
        if own.last_change is None:
            return own[:3]
        return None if own.converged else math.inf, None, None  # `ep` has no chains.

    rows = [
        (*each.fold[:3], *numbers_of(each.diagnostics), each.fold.part or None)
        for each in outcomes
        if each.diagnostics
    ]
    numbers = {"max_rhat": pl.Float64(), "min_ess_bulk": pl.Float64(), "divergences": pl.Int64()}
    table = pl.DataFrame(rows, CELL | numbers | {"part": pl.String()}, orient="row")
    return table if table["part"].count() else table.drop("part")


def likelihoods(outcomes: Sequence["Outcome"]) -> list[dict[str, Any]]:
    """List the likelihoods that each model, size and task used, with the splits that used each."""
    splits = defaultdict(set)
    for outcome in outcomes:
        for task, likelihood in outcome.likelihoods:
            splits[*outcome.fold[:2], task, likelihood].add(outcome.fold.split)
    keys = ("model", "train_size", "task", "likelihood")
    return [dict(zip(keys, cell, strict=True)) | {"splits": sorted(own)} for cell, own in splits.items()]


def standing_apart(outcomes: Sequence["Outcome"]) -> dict[str, Table]:
    """Tabulate each domain's outlier probability under the robust model, averaged over the splits."""
    found = [
        each.nodes.select("domain", "apart", train_size=pl.lit(each.fold.train_size, pl.Int64))
        for each in outcomes
        if each.nodes is not None and "apart" in each.nodes.columns
    ]
    if not found:
        return {}
    rows = (
        pl.concat(found)
        .group_by("train_size", "domain", maintain_order=True)
        .agg(probability=pl.mean("apart"))
    )
    rows = rows.with_columns(stands_apart=pl.col("probability") > 0.5)
    largest = rows.filter(pl.col("train_size").eq_missing(pl.max("train_size")), "stands_apart")
    names = ", ".join(largest["domain"]) or "none"
    return {"apart": Table(f"Domains that stand apart from their parent at the largest size: {names}", rows)}
