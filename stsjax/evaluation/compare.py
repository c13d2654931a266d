"""This module compares models that were evaluated on the same splits."""

import polars as pl
from scipy.special import stdtrit

from stsjax.errors import check_choice

# These optional columns hold digests. Two models are compared only if their digests are equal.
TEST_ROWS, TEST_GROUPS = "test_rows", "test_groups"


def paired_differences(per_split: pl.DataFrame, reference: str) -> pl.DataFrame:
    """Return the mean over splits of the reference model minus each other model, with a 95% t interval.

    The input has rows of `model, train_size, split, task, metric, value`, and the result has rows of `model,
    rival, train_size, task, metric, difference, lower, upper`. Only splits in which both models have a value
    are used. With one such split the interval is null. A rival that `incomparable` lists for a task is
    omitted for that task.

    The splits share their rows, so the interval describes this data set and not new data.
    """
    check_choice("model", reference, per_split["model"].unique(maintain_order=True))
    cell = ["train_size", "task", "metric"]
    values = per_split.select("model", *cell, "split", pl.col("value").fill_nan(None)).drop_nulls("value")
    ours = values.filter(pl.col("model") == reference)
    theirs = values.filter(pl.col("model") != reference).rename({"model": "rival", "value": "rival_value"})
    theirs = theirs.join(
        incomparable(per_split, reference), on=["rival", "task"], how="anti", maintain_order="left"
    )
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


def incomparable(per_split: pl.DataFrame, reference: str) -> pl.DataFrame:
    """Return the models whose test data differ from the reference's, as rows of `rival, task, same_rows`.

    In some split, such a model had different test rows, or the same rows in different groups. This is
    detected from the columns `TEST_ROWS` and `TEST_GROUPS`. Without them, every model counts as comparable.
    """
    if TEST_ROWS not in per_split.columns:
        return pl.DataFrame(schema={"rival": pl.String, "task": pl.String, "same_rows": pl.Boolean})
    cell = ["train_size", "task", "split"]
    tests = per_split.select("model", *cell, TEST_ROWS, TEST_GROUPS).unique(maintain_order=True)
    same = {name: (pl.col(name) == pl.col(f"{name}_right")).all() for name in (TEST_ROWS, TEST_GROUPS)}
    return (
        tests.join(tests.filter(model=reference), on=cell, nulls_equal=True, maintain_order="left")
        .group_by(pl.col("model").alias("rival"), "task", maintain_order=True)
        .agg(same_rows=same[TEST_ROWS], same_groups=same[TEST_GROUPS])
        .filter(~(pl.col("same_rows") & pl.col("same_groups")))
        .drop("same_groups")
    )
