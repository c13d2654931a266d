"""This module measures how well the model and the plain cosine rank a list, on held-out queries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import binomtest, rankdata

from stsjax.evaluation.calibration import reliability
from stsjax.evaluation.metrics import Values
from stsjax.tasks import SHORTLIST

METHODS = {"model": "", "cosine": "cosine_"}  # Each method has a column prefix in `Search.judged`.
NAMES = {
    "top1": "Top-1 accuracy",
    "mrr": "MRR",
    "recall": f"Right entry among the first {SHORTLIST}",
    "auc": "AUC for having an answer",
    "calibration_error": "Calibration error of the first entry",
}
SHARES = (0.25, 0.5, 0.75, 1.0)  # Precision is given for these shares of the most confident queries.
CONFUSIONS = 5
SIGNIFICANCE = 0.05
SLOPE_SD = 50.0  # This prior keeps the cosine's logistic regression finite under complete separation.


def measure(judged: pl.DataFrame, names: Mapping[int, str] | None = None) -> dict[str, Any]:
    """Compute the metrics of a table from `Search.judged`. `names` maps wordings' digests to entry names.

    A figure that the labels leave undefined is None. Top-1, MRR and recall are over the queries that have an
    answer. Precision and calibration are over all, and any entry is wrong for a query that has none.
    """
    answered = judged.filter(pl.col("right") != 0)
    ours, theirs = ((answered[f"{prefix}place"] == 1).to_numpy() for prefix in METHODS.values())
    wins, losses = int(np.sum(ours & ~theirs)), int(np.sum(theirs & ~ours))
    return {
        "n": judged.height,
        "none": judged.height - answered.height,
        **{method: _figures(judged, prefix) for method, prefix in METHODS.items()},
        "only_model_right": wins,
        "only_cosine_right": losses,
        "beats_cosine": wins > 0
        and bool(binomtest(wins, wins + losses, alternative="greater").pvalue < SIGNIFICANCE),
        "confusions": _confusions(answered, names) if names else [],
    }


def side_by_side(found: Mapping[str, Any]) -> list[tuple[str, float | None, float | None]]:
    """Return the name of each metric of `measure`, with the model's value and the cosine's."""
    ours, theirs = (found[method] for method in METHODS)
    return [(name, ours[key], theirs[key]) for key, name in NAMES.items()] + [
        (f"Precision, with {float(share):.0%} answered", value, theirs["precision"][share])
        for share, value in ours["precision"].items()
    ]


def verdict(found: Mapping[str, Any]) -> str:
    """State in words whether the model's first entries beat the cosine's, by a sign test."""
    wins, losses = found["only_model_right"], found["only_cosine_right"]
    if found["beats_cosine"]:
        claim = "The model is better than the plain cosine"
    elif wins > losses:
        claim = "The model is no better than the plain cosine, as far as these labels can show"
    else:
        claim = "The model is no better than the plain cosine"
    return f"{claim}: it alone is right on {wins:,} queries, and the cosine alone on {losses:,}."


def precision_at(right: Values, score: Values, shares: Values) -> Values:
    """Return the precision among each share of the highest scores, averaging over the order of ties."""
    _, group, size = np.unique(-score, return_inverse=True, return_counts=True)
    count = np.maximum(np.round(shares * len(score)), 1)
    return (
        np.interp(count, np.append(0, size.cumsum()), np.append(0, np.bincount(group, right).cumsum()))
        / count
    )


def auc(positive: np.ndarray, score: Values) -> float | None:
    """Return the probability that a positive outscores a negative, where a tie counts half."""
    some, others = int(positive.sum()), int((~positive).sum())
    return float((rankdata(score)[positive].mean() - (some + 1) / 2) / others) if some and others else None


def first_entries(judged: pl.DataFrame, prefix: str) -> tuple[Values, Values]:
    """Return whether each query's first entry is right, and its predicted probability.

    The cosine is not a probability, so it is calibrated by a logistic regression on these same outcomes.
    """
    right = (judged[f"{prefix}place"] == 1).to_numpy().astype(float)
    score = judged[f"{prefix}score"].to_numpy()
    if prefix == METHODS["model"]:
        return right, score

    def loss(line: np.ndarray) -> float:
        return -log_expit((2 * right - 1) * (line[0] + line[1] * score)).sum() + line @ line / SLOPE_SD**2 / 2

    intercept, slope = minimize(loss, np.zeros(2)).x
    return right, expit(intercept + slope * score)


def _figures(judged: pl.DataFrame, prefix: str) -> dict[str, Any]:
    has_answer, score = (judged["right"] != 0).to_numpy(), judged[f"{prefix}score"].to_numpy()
    place, (right, chance) = judged[f"{prefix}place"].to_numpy()[has_answer], first_entries(judged, prefix)
    by_query = {"top1": place == 1, "mrr": (place > 0) / np.maximum(place, 1), "recall": place > 0}
    precisions = precision_at(right, score, np.array(SHARES)).tolist()
    return {
        **{name: float(values.mean()) if len(values) else None for name, values in by_query.items()},
        "auc": auc(has_answer, judged["answer"].to_numpy() if prefix == METHODS["model"] else score),
        "calibration_error": reliability(right, chance).error,
        "precision": dict(zip(map(str, SHARES), precisions, strict=True)),
    }


def _confusions(answered: pl.DataFrame, names: Mapping[int, str]) -> list[dict[str, Any]]:
    """Return the model's most common mistakes, with how often the cosine makes each."""
    ours, theirs = (
        answered.filter(pl.col(f"{prefix}place") != 1).group_by("right", chosen=f"{prefix}chosen").len(method)
        for method, prefix in METHODS.items()
    )
    name = pl.col("right", "chosen").replace_strict(names, default="(retired)", return_dtype=pl.String)
    both = ours.join(theirs, ["right", "chosen"], how="left").with_columns(
        name, pl.col("cosine").fill_null(0)
    )
    return both.sort(-pl.col("model").cast(int), "right", "chosen")[:CONFUSIONS].to_dicts()
