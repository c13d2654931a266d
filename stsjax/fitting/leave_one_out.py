"""Leave-one-out predictions of the graded labels, with no further fit."""

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.special import ndtri, softmax

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.joint import Joint
from stsjax.fitting.quantiles import PROBABILITIES

MAX_ROWS = 600  # beyond that an even sample is used, which makes the error a little pessimistic
DRAWS = 64
MANY_ROWS, FEWER_DRAWS = 200, 16  # more labels pin the scales down, and make each draw dearer


def leave_one_out(model: FittedModel, labelled: Dataset, interval: float = 0.9) -> pl.DataFrame | None:
    """Each graded `label` beside its `prediction`, `lower` and `upper` from the others, if there are others.

    Repeats of one pair leave together. Given the scales the labels are jointly Gaussian, so leaving some out
    has a closed form. Weighting each draw of the scales by 1 / p(those labels | the others, draw) takes them
    out of the scales as well.

    Each row also has its `task`, and the `quantiles` of its predictive distribution.
    """
    graded = labelled.graded()
    graded = graded[np.linspace(0, len(graded) - 1, min(len(graded), MAX_ROWS)).astype(int)]
    assert graded.unit is not None
    units = [np.flatnonzero(graded.unit == unit) for unit in np.unique(graded.unit)]
    if len(units) < 2:
        return None
    label_range = model.design.tasks[graded.tasks[0].name].label_range
    joint, label = Joint(model, graded), label_range.to_unit(graded.label)
    total, count = len(model.posterior.flat("noise")), DRAWS if len(graded) <= MANY_ROWS else FEWER_DRAWS
    results = []
    for draw in np.linspace(0, total - 1, count).astype(int):
        mean, covariance, noise = joint.given(slice(draw, draw + 1))
        results.append(_left_out(np.linalg.inv(covariance + np.diag(noise**2)), label - mean, units))
    miss, variance, log_density = np.stack(results, axis=1)
    weight = softmax(-log_density, axis=0)
    error = np.sum(weight * miss, axis=0)
    deviation = np.sqrt(np.sum(weight * (variance + (miss - error) ** 2), axis=0))
    margin = ndtri((1 + interval) / 2) * deviation
    shifts = {"prediction": 0.0, "lower": -margin, "upper": margin}
    columns = {name: label_range.from_unit(label - error + shift) for name, shift in shifts.items()}
    columns["quantiles"] = label_range.from_unit(
        (label - error + np.outer(ndtri(PROBABILITIES), deviation)).T
    )
    return pl.DataFrame({"label": graded.label, **columns, "task": graded.groups["task"]})


def _left_out(
    precision: Float[np.ndarray, "pair pair"], residual: Float[np.ndarray, " pair"], units: list[np.ndarray]
) -> Float[np.ndarray, "3 pair"]:
    """Each row's error and variance given the rows of other units, and its whole unit's log density.

    With the unit's block P of the precision and g = precision @ residual, the errors are N(0, inv(P)) and
    come to inv(P) g.
    """
    slope, result = precision @ residual, np.empty((3, len(residual)))
    for size in {len(unit) for unit in units}:
        rows = np.array([unit for unit in units if len(unit) == size])
        covariance = np.linalg.inv(precision[rows[:, :, None], rows[:, None]])
        miss = np.vecdot(covariance, slope[rows][:, None])
        log_density = -0.5 * (np.vecdot(miss, slope[rows]) + np.linalg.slogdet(covariance)[1])
        result[0, rows], result[1, rows] = miss, np.diagonal(covariance, axis1=1, axis2=2)
        result[2, rows] = log_density[:, None]
    return result
