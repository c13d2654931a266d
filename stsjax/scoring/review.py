"""Predictions as the columns that a user sees, with the reasons to look at a row."""

import numpy as np
import polars as pl

from stsjax.errors import notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import FittedModel, Predictions
from stsjax.scoring.result import FitResult
from stsjax.tasks import Task

NUMBERS = ("prediction", "lower", "upper")
RANK = pl.col("prediction").rank("min", descending=True)  # to be taken over each list; ties share a place
UNANSWERED = "no answer"
USUAL_INTERVAL = 0.9
WIDE = 0.7  # of the label range, for the usual interval
WIDE_INTERVAL = "wide interval"


def reviewed(result: FitResult, dataset: Dataset, flags: pl.Series, interval: float) -> pl.DataFrame:
    """`NUMBERS`, and a `review` that starts with the features' `flags` and is the same for any interval."""
    numbers, reasons = np.empty((3, len(dataset))), pl.repeat("", len(dataset), eager=True)
    for task, rows in dataset.by_task():
        model, own = result.model_of(task), dataset[rows]
        predicted = model.predict(own, interval)
        usual = predicted if interval == USUAL_INTERVAL else model.predict(own, USUAL_INTERVAL)
        numbers[:, rows] = predicted[:3]
        reasons.scatter(rows, joined([flags[rows], _unguided(model, own), *_reasons(model, task, usual)]))
        lowest, highest = own.ends.T
        is_decided = (lowest == 0) & (highest > 0) & (usual.lower == result.config.label_range.high)
        reasons.scatter(rows[is_decided], "")  # full marks by rule, whatever the model lacks
    return pl.DataFrame(dict(zip(NUMBERS, numbers, strict=True))).with_columns(review=reasons)


def joined(columns: list[pl.Series]) -> pl.Series:
    table = pl.DataFrame({str(number): column.replace("", None) for number, column in enumerate(columns)})
    return table.select(review=pl.concat_str(pl.all(), separator="; ", ignore_nulls=True)).to_series()


def _unguided(model: FittedModel, dataset: Dataset) -> pl.Series:
    """The reason for answers that nothing tells the model how to grade."""
    unguided = dataset.unreferenced & (dataset.ends.max(axis=1) < 1)  # a blank answer needs no guidance
    if unguided.any():
        for _, path, rows in model.design.grouping.split(dataset.groups):
            unguided[rows] &= model.count_labels(model.lineage(path)) == 0
    if unguided.any():
        notify(
            "A question has no reference, no key points and no labels, so the grades of its answers are "
            "guesses. Grade about ten of them, or give it a reference."
        )
    return _where(unguided, "no reference and no labels")


def _reasons(model: FittedModel, task: Task, predicted: Predictions) -> list[pl.Series]:
    """One column for each kind of reason, with null where it does not apply."""
    design, own = model.design, model.design.tasks[task.name]
    data = design.data
    unseen = [
        f"new {level}: predicted from its parent" if len(data.label) else None for level in design.tree.levels
    ]
    labels = data.label[data.family == design.spec.likelihoods.index(own.likelihood)]
    wide = predicted.upper - predicted.lower > WIDE * (own.label_range.high - own.label_range.low)
    return [
        pl.Series([*unseen, None], dtype=pl.String)[predicted.known],
        _where(wide, WIDE_INTERVAL),
        _where(np.full(len(wide), len(labels) > 1 and np.ptp(labels) == 0), "every label so far is the same"),
    ]


def _where(condition: np.ndarray, reason: str) -> pl.Series:
    return pl.Series([None, reason], dtype=pl.String)[condition.astype(int)]
