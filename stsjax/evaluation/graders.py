"""This module measures how well graders agree, and how well a model predicts their true score."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange, round_to_step
from stsjax.data.pairs import graders
from stsjax.data.splits import answers
from stsjax.evaluation import metrics
from stsjax.scoring.prediction import NUMBERS

STEP_TOLERANCE = 1e-9  # in steps
NO_ROUNDING = 2**-20  # a step so fine that it leaves shares of the range as they are


def compare_graders(
    scored: pl.DataFrame, levels: Sequence[str], scale: LabelRange, step: float
) -> dict[str, Any] | None:
    """Return the graders' agreement, the model's, and PRMSE, or None if no answer has two graders.

    Args:
        scored: One task's labelled pairs with their results, in each question's own points.
        levels: The tree's levels.
        scale: The range on which questions are compared.
        step: The step between two grades, in points.
    """
    rows = scored.select(
        "label",
        "prediction",
        top=pl.col("max_points").fill_null(scale.high),
        grader=graders(scored, levels).str.to_lowercase(),
        answer=answers(scored.drop(NUMBERS), levels),
    )
    shared = rows.filter(pl.col("answer").is_duplicated())
    if shared.is_empty():
        return None
    two = shared.join(shared, "answer", suffix="_2").filter(pl.col("grader") < pl.col("grader_2"))
    first, second, top = two.select("label", "label_2", "top").to_numpy().T
    between = _agreement(first, second, second, top, scale, step)
    labels, predictions, top = shared.select("label", "prediction", "top").to_numpy().T
    grades = np.maximum(round_to_step(predictions, scale.low, top, step), scale.low)
    with_model = _agreement(labels, predictions, grades, top, scale, step)

    labels, predictions, top = rows.select("label", "prediction", "top").to_numpy().T
    labels, predictions = (_on_scale(points, top, scale) for points in (labels, predictions))
    answer = rows["answer"].to_numpy()
    return {
        "n": rows["grader"].n_unique(),
        "answers": rows["answer"].n_unique(),
        "shared_answers": shared["answer"].n_unique(),
        "between_graders": between,
        "model": with_model,
        "error_sd": math.sqrt(metrics.error_variance(labels, answer)),
        "prmse": _defined(metrics.prmse(labels, predictions, answer)),
    }


def _agreement(
    labels: metrics.Values,
    scores: metrics.Values,
    grades: metrics.Values,
    top: metrics.Values,
    scale: LabelRange,
    step: float,
) -> dict[str, float | None]:
    """Compare labels with `scores`, and with those rounded to `grades`, in points out of `top`."""
    steps = np.abs(labels - grades) / step
    labels, scores, grades = (_on_scale(points, top, scale) for points in (labels, scores, grades))
    kappa = metrics.quadratic_kappa(labels, grades, scale.low, scale.high, NO_ROUNDING)
    return {
        "pearson": _defined(metrics.pearson(labels, scores)),
        "quadratic_kappa": _defined(kappa),
        "exact_agreement": float(np.mean(steps < STEP_TOLERANCE)),
        "adjacent_agreement": float(np.mean(steps < 1 + STEP_TOLERANCE)),
    }


def _on_scale(points: metrics.Values, top: metrics.Values, scale: LabelRange) -> metrics.Values:
    return scale.low + (points - scale.low) * (scale.high - scale.low) / (top - scale.low)


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value
