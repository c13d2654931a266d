"""Differences between models that were judged on the same splits."""

import polars as pl
from scipy.special import stdtrit

from stsjax.errors import check_choice

# Optional columns of digests. Two models are paired only where these are equal.
TEST_ROWS, TEST_GROUPS = "test_rows", "test_groups"


def paired_differences(per_split: pl.DataFrame, reference: str) -> pl.DataFrame:
    """The reference model minus each other model, split by split: the mean and its 95% t interval.

    Takes rows of `model, train_size, split, task, metric, value`, and gives rows of
    `model, rival, train_size, task, metric, difference, lower, upper`. Only splits where both models have
    a value count. With one such split the interval is null. A rival that `incomparable` names for a task gets
    no difference there.

    The splits share their rows, so the interval is about this data set, not about new data.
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
    """The models that were judged otherwise than the reference, as rows of `rival, task, same_rows`.

    In some split such a model had other test rows, or else the same rows in other groups. The columns
    `TEST_ROWS` and `TEST_GROUPS` tell that, and without them every model counts as comparable.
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
