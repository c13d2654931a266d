"""Convert between each question's own points and the one range that a model works in.

A question's points run from the range's lowest label to its `max_points`. Where those are null, they are the
range itself.
"""

import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange, round_to_step
from stsjax.tasks import having


def stretch(label_range: LabelRange) -> pl.Expr:
    """Return the number of each row's points that one unit of the range is worth."""
    return ((pl.col("max_points") - label_range.low) / (label_range.high - label_range.low)).fill_null(1.0)


def from_points(points: pl.Expr, label_range: LabelRange) -> pl.Expr:
    low, high, _ = label_range
    share = (low + (points - low) / stretch(label_range)).round(12).clip(low, high)
    return pl.when(pl.col("max_points").is_null()).then(points).otherwise(share)


def to_points(score: pl.Expr, label_range: LabelRange) -> pl.Expr:
    return (label_range.low + (score - label_range.low) * stretch(label_range)).round(12)


def rounded(scored: pl.DataFrame, label_range: LabelRange, step: float) -> pl.DataFrame:
    """Round each graded `prediction` to a step above the lowest label, and widen its interval to hold it."""
    high = scored["max_points"].fill_null(label_range.high).to_numpy() if label_range.bounded else np.inf
    grades = (
        pl.Series(round_to_step(scored["prediction"].to_numpy(), label_range.low, high, step))
        .round(10)
        .fill_nan(None)
    )
    graded = pl.when(pl.col("task").is_in(having("ranked"))).then("prediction").otherwise(grades)
    return scored.with_columns(prediction=graded).with_columns(
        lower=pl.min_horizontal("lower", "prediction"), upper=pl.max_horizontal("upper", "prediction")
    )


def to_nearer_end(scored: pl.DataFrame, label_range: LabelRange, rows: np.ndarray) -> pl.DataFrame:
    """Move the results of the rows in the mask to the lowest or the highest label, whichever is nearer."""
    low, high = label_range.low, pl.col("max_points").fill_null(label_range.high)
    numbers = pl.col("prediction", "lower", "upper")
    nearer = pl.when(2 * numbers >= low + high).then(high).otherwise(low)
    return scored.with_columns(pl.when(~pl.Series(rows)).then(numbers).otherwise(nearer))
