"""This module measures a model's predictions against the labels of a user's own pairs."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from stsjax.data.label_range import LabelRange, usual_step
from stsjax.data.pairs import has_several_graders
from stsjax.data.points import from_points, rounded
from stsjax.errors import notify
from stsjax.evaluation import metrics
from stsjax.evaluation.graders import NO_ROUNDING, compare_graders
from stsjax.scoring.prediction import NUMBERS
from stsjax.tasks import TASKS


def measure(
    scored: pl.DataFrame, levels: Sequence[str], scale: LabelRange, step: float | None, interval: float
) -> dict[str, dict[str, Any]]:
    """Return each task's metrics, with each domain's under `domains`. Errors are in the units of `scale`.

    Where answers have several graders' labels, `graders` holds what `compare_graders` finds.
    """
    tasks = scored.partition_by("task", as_dict=True)
    path = [level for level in levels if level != "question"]
    scored = scored.with_columns(
        domain=pl.concat_str(path, separator=" / ") if path else pl.lit(""),
        group=pl.concat_str(*levels, "group", separator="\n"),
    )
    common = scored.with_columns(from_points(pl.col(name), scale).alias(name) for name in ("label", *NUMBERS))
    found: dict[str, dict[str, Any]] = {task: {"n": rows.height} for (task,), rows in tasks.items()}
    for task, metric, value in metrics.score_tasks(common, interval).iter_rows():
        found[task][metric] = value
    for (task,), rows in tasks.items():
        if not TASKS[task].ranked:
            labels = common.filter(task=task)["label"].to_numpy()
            found[task]["rmse_average"] = metrics.rmse(labels, labels.mean())
            found[task] |= _agreement(rows, scale, step or usual_step(rows["label"].to_numpy(), scale))
        if has_several_graders(rows, levels):
            own_scale = LabelRange(0.0, 1.0) if TASKS[task].ranked else scale
            if compared := compare_graders(rows, levels, own_scale, found[task].get("step", 1.0)):
                found[task]["graders"] = compared
            else:
                notify(f"No {task} answer has two graders' labels, so their agreement cannot be measured.")
        found[task]["domains"] = {}
    for task, domain, metric, value, size in metrics.score_domains(common, interval).iter_rows():
        found[task]["domains"].setdefault(domain, {"n": size})[metric] = value
    return found


def _agreement(scored: pl.DataFrame, scale: LabelRange, step: float) -> dict[str, float | None]:
    """Return the agreement metrics for a step in points.

    Kappa compares shares of full marks, so that differences between questions' maxima do not count as
    agreement.
    """
    top = pl.col("max_points").fill_null(scale.high)
    labels, predictions, high = scored.select("label", "prediction", top).to_numpy().T
    shares = rounded(scored, scale, step).select(
        from_points(pl.col(name), scale).alias(name) for name in ("label", "prediction")
    )
    given, grades = shares.to_numpy().T
    kappa = metrics.quadratic_kappa(given, grades, scale.low, scale.high, NO_ROUNDING)  # already rounded
    return {
        "step": step,
        "quadratic_kappa": None if math.isnan(kappa) else kappa,
        "exact_agreement": metrics.exact_agreement(labels, predictions, scale.low, high, step),
        "adjacent_agreement": metrics.adjacent_agreement(labels, predictions, scale.low, high, step),
    }
