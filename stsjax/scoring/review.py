"""Why a person should look at a row."""

import numpy as np
import polars as pl

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.predictor import Predictions, Predictor

WIDE = 0.7  # of the label range, for a 90% interval


def predict(predictor: Predictor, examples: Dataset, interval: float) -> tuple[np.ndarray, list[pl.Series]]:
    """One task's predictions and their two bounds, and reasons that do not depend on `interval`."""
    predicted = predictor(examples, interval)
    usual = predicted if interval == 0.9 else predictor(examples)
    return np.array(predicted[:3]), _reasons(predictor, usual, examples.binary[0])


def _reasons(predictor: Predictor, predicted: Predictions, binary: bool) -> list[pl.Series]:
    """One column for each kind of reason, with null where it does not apply."""
    design = predictor.design
    unseen = [
        f"new {level}: predicted from its parent" if len(design.examples) else None
        for level in design.tree.levels
    ]
    scale, labels = design.choices.scale, design.rows.label[design.examples.binary == binary]
    wide = predicted.upper - predicted.lower > WIDE * (1.0 if binary else scale.high - scale.low)
    return [
        pl.Series([*unseen, None], dtype=pl.String)[predicted.known],
        _where(wide, "wide interval"),
        _where(np.full(len(wide), len(labels) > 1 and np.ptp(labels) == 0), "every label so far is the same"),
    ]


def joined(columns: list[pl.Series]) -> pl.Series:
    table = pl.DataFrame({str(number): column.replace("", None) for number, column in enumerate(columns)})
    return table.select(review=pl.concat_str(pl.all(), separator="; ", ignore_nulls=True)).to_series()


def _where(condition: np.ndarray, reason: str) -> pl.Series:
    return pl.Series([None, reason], dtype=pl.String)[condition.astype(int)]
