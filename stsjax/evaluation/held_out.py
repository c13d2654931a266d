"""How good a scorer is on a user's own labels. Pairs are as `load_pairs` gives them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stsjax import progress
from stsjax.data.label_range import USUAL_STEPS, LabelRange
from stsjax.data.pairs import has_several_graders
from stsjax.data.points import from_points, rounded
from stsjax.errors import notify
from stsjax.evaluation import metrics
from stsjax.evaluation.graders import NO_ROUNDING, compare_graders
from stsjax.scoring.review import NUMBERS
from stsjax.scoring.scorer import Scorer
from stsjax.tasks import TASKS


class Errors(NamedTuple):
    """Two RMSEs: of held-out predictions, and of the labels' average."""

    model: float
    average: float

    @classmethod
    def of(cls, held_out: pl.DataFrame) -> "Errors":
        labels, predictions = held_out.select("label", "prediction").to_numpy().T
        return cls(metrics.rmse(labels, predictions), metrics.rmse(labels, labels.mean()))


def cross_validate(
    new_scorer: Callable[[], Scorer], pairs: pl.DataFrame, fold: np.ndarray, interval: float
) -> pl.DataFrame:
    """The pairs, each with the results of a fit on the other folds."""
    scored = []
    with progress.bar("Cross-validating", fold.max() + 1, unit=" folds") as bar:
        for number in range(fold.max() + 1):
            scorer = new_scorer().fit(pairs.filter(fold != number))
            scored.append(scorer.predict(pairs.filter(fold == number), interval))
            bar.update()
    return pl.concat(scored, how="diagonal")[np.argsort(np.argsort(fold, kind="stable"))]


def usual_step(labels: np.ndarray, scale: LabelRange) -> float:
    """Whole, half or quarter points if every label is on that grid, or else a round step for the range."""
    coarsest = min(10.0 ** math.floor(math.log10((scale.high - scale.low) / 2)), 1.0)
    fitting = (step for step in USUAL_STEPS if np.all((labels - scale.low) % step == 0))
    return next(fitting, coarsest)


def measure(
    scored: pl.DataFrame, levels: Sequence[str], scale: LabelRange, step: float | None, interval: float
) -> dict[str, dict[str, Any]]:
    """By task: its metrics, and under `domains` those of each domain. Errors are in the units of `scale`.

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
            found[task]["rmse_average"] = Errors.of(common.filter(pl.col("task") == task)).average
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
    """Steps are in points. Kappa compares shares, so that a question's maximum is not taken for agreement."""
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
