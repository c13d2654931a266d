"""Differences between models that were judged on the same splits."""

import polars as pl
from scipy.special import stdtrit

from stsjax.errors import check_choice


def paired_differences(per_split: pl.DataFrame, reference: str) -> pl.DataFrame:
    """The reference model minus each other model, split by split: the mean and its 95% t interval.

    Takes rows of `model, train_size, split, task, metric, value`, and gives rows of
    `model, rival, train_size, task, metric, difference, lower, upper`. Only splits where both models have
    a value count. With one such split the interval is null.

    The splits share their rows, so the interval is about this data set, not about new data.
    """
    check_choice("model", reference, per_split["model"].unique(maintain_order=True))
    cell = ["train_size", "task", "metric"]
    values = per_split.select("model", *cell, "split", pl.col("value").fill_nan(None)).drop_nulls("value")
    ours = values.filter(pl.col("model") == reference)
    theirs = values.filter(pl.col("model") != reference).rename({"model": "rival", "value": "rival_value"})
    gap = pl.col("value") - pl.col("rival_value")
    cells = (
        theirs.join(ours, on=[*cell, "split"], nulls_equal=True, maintain_order="left")
        .group_by("model", "rival", *cell, maintain_order=True)
        .agg(difference=gap.mean(), error=gap.std() / pl.len().sqrt(), splits=pl.len())
    )
    margin = pl.col("error") * pl.Series(stdtrit(cells["splits"].to_numpy() - 1.0, 0.975), nan_to_null=True)
    return cells.with_columns(lower=pl.col("difference") - margin, upper=pl.col("difference") + margin).drop(
        "error", "splits"
    )
