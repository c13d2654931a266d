"""This module measures whether predictions serve some groups of people worse than others."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from stsjax.data.label_range import LabelRange
from stsjax.data.points import from_points
from stsjax.evaluation.metrics import Values

CONFIDENCE = 0.95
MIN_LABELS, MIN_PEOPLE = 20, 5  # a group with fewer of either is too small to tell


def by_group(scored: pl.DataFrame, members: pl.DataFrame, scale: LabelRange) -> dict[str, dict[str, Any]]:
    """Return `rmse` and `bias` by task and group. A group that is `too_small` has None for its intervals.

    Args:
        scored: Labelled pairs with their predictions, in each question's own points.
        members: Each pair's `group` and `person`.
        scale: The range in whose units the errors are given.
    """
    error = from_points(pl.col("prediction"), scale) - from_points(pl.col("label"), scale)
    errors = scored.select("task", error=error).hstack(members).sort("group")
    found: dict[str, dict[str, Any]] = {}
    for (task, group), rows in errors.group_by("task", "group", maintain_order=True):
        person = rows["person"].rank("dense").to_numpy() - 1
        found.setdefault(task, {})[group] = _measure(rows["error"].to_numpy(), person)
    return found


def _measure(error: Values, person: np.ndarray) -> dict[str, Any]:
    bias, rmse, people = float(error.mean()), float(np.sqrt(np.mean(error**2))), int(person.max()) + 1
    too_small = len(error) < MIN_LABELS or people < MIN_PEOPLE
    found = {"n": len(error), "people": people, "too_small": too_small, "rmse": rmse, "bias": bias}
    if too_small:
        return found | {"rmse_interval": None, "bias_interval": None}
    # The delta method on the logarithm of the RMSE keeps the interval above zero.
    log_margin, sides = _margin_of_error(error**2, person) / (2 * rmse**2) if rmse else 0.0, np.array([-1, 1])
    return found | {
        "rmse_interval": (rmse * np.exp(sides * log_margin)).tolist(),
        "bias_interval": (bias + sides * _margin_of_error(error, person)).tolist(),
    }


def _margin_of_error(values: Values, person: np.ndarray) -> float:
    """Return the half-width of a t interval for the mean, with standard errors clustered by person."""
    sums = np.bincount(person, values - values.mean())
    people = len(sums)
    standard_error = np.sqrt(np.sum(sums**2) * people / (people - 1)) / len(values)
    return float(stdtrit(people - 1, (1 + CONFIDENCE) / 2) * standard_error)
