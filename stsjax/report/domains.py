"""Scores domain by domain."""

import polars as pl

from stsjax.report.glossary import METRICS, size_name
from stsjax.report.names import Names
from stsjax.report.tables import MAX_ROWS, Cell, Row, Table, cap_note, number
from stsjax.tasks import TASKS


def average_splits(metrics: pl.DataFrame) -> pl.DataFrame:
    keys = ["model", "train_size", "task", "domain", "metric"]
    value = pl.col("value").fill_nan(None)
    return metrics.group_by(keys, maintain_order=True).agg(mean=value.mean(), n_test=pl.col("n_test").mean())


def domain_table(averages: pl.DataFrame, task: str, source: str, names: Names) -> Table | None:
    """Tabulate the task's first metric by domain at the largest training size, unless it has one domain."""
    metric = TASKS[task].metrics[0]
    scores = averages.filter(task=task, metric=metric)
    if scores["domain"].n_unique() < 2:
        return None
    size = scores["train_size"].sort(nulls_last=True)[-1]
    scores = scores.filter(pl.col("train_size").eq_missing(size))
    models = names.in_order(scores["model"])
    means = {(domain, model): mean for domain, model, mean in scores.select("domain", "model", "mean").rows()}
    domains = scores.unique("domain", keep="first", maintain_order=True).select("domain", "n_test")
    rows = [
        Row(
            [
                Cell(domain or ""),
                Cell(number(pairs, ",.0f")),
                *(Cell(number(means.get((domain, model)))) for model in models),
            ]
        )
        for domain, pairs in domains.head(MAX_ROWS).rows()
    ]
    return Table(
        f"{METRICS[metric].name} by domain, with {size_name(size)} labels per domain",
        ["Domain", "Test pairs", *models],
        rows,
        f"{cap_note(domains.height, MAX_ROWS, 'domains')}A dash is undefined, as when all labels are equal. "
        f"Every size and metric is in {source}.",
        name=f"domains-{task}",
    )
