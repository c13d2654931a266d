"""This module measures a judge alone beside the model, and finds where the two disagree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import VERDICT
from stsjax.data.points import from_points
from stsjax.evaluation.pairs import measure
from stsjax.fitting.predictive import USUAL_INTERVAL
from stsjax.scoring.prediction import NUMBERS
from stsjax.tasks import TASKS

OF_INTERVALS = ("coverage", "width", "interval_score", "domains", "graders")  # These say nothing of a judge.


def compare_judge(
    scored: pl.DataFrame, levels: Sequence[str], scale: LabelRange, step: float | None
) -> dict[str, dict[str, Any]]:
    """Return the judge's own metrics for each task, on the rows that have a verdict.

    They come with `missing`, the number of the other rows, and with the result of `disagreements`.
    """
    judged = scored.drop_nulls(VERDICT)
    if judged.is_empty():
        return {}
    found = measure(
        judged.with_columns(**dict.fromkeys(NUMBERS, VERDICT)), levels, scale, step, USUAL_INTERVAL
    )
    for task, own in found.items():
        rows = judged.filter(task=task).select(
            from_points(pl.col(name), scale).alias(name) for name in ("label", "prediction", VERDICT)
        )
        span = 1.0 if TASKS[task].ranked else scale.high - scale.low
        found[task] = {name: value for name, value in own.items() if name not in OF_INTERVALS}
        found[task] |= {"missing": scored.filter(task=task).height - rows.height}
        found[task] |= disagreements(*rows.to_numpy().T / span)
    return found


def disagreements(label: np.ndarray, prediction: np.ndarray, verdict: np.ndarray) -> dict[str, int]:
    """Count the rows where the model and the judge are far apart, and which is nearer to the label.

    All are shares of the range. Far is over half of it for pass/fail labels, and otherwise over a quarter.
    """
    is_far = np.abs(prediction - verdict) > (0.5 if len(np.unique(label)) <= 2 else 0.25)
    lead = (np.abs(verdict - label) - np.abs(prediction - label))[is_far]
    return {
        "disagree": len(lead),
        "model_nearer": int(np.sum(lead > 0)),
        "judge_nearer": int(np.sum(lead < 0)),
    }


def in_words(counts: dict[str, Any]) -> str:
    """Word the result of `disagreements`."""
    return (
        f"The model and the judge disagree on {counts['disagree']:,} rows. The model is nearer to the label "
        f"on {counts['model_nearer']:,} of them, and the judge on {counts['judge_nearer']:,}."
    )
