"""Leave-one-out predictions of the graded labels, with no further fit."""

import numpy as np
import polars as pl
from scipy.special import ndtri, softmax

from stsjax.fitting.joint import Joint
from stsjax.fitting.predictor import Predictor

MAX_ROWS = 600  # beyond that an even sample is used, which makes the error a little pessimistic
DRAWS = 64


def leave_one_out(predictor: Predictor, interval: float = 0.9) -> pl.DataFrame:
    """Rows of `row` (among the labelled ones), `label, prediction, lower, upper`, on the user's scale.

    Given the scales the labels are jointly Gaussian, and leaving one out has a closed form. Weighting each
    draw of the scales by 1 / p(label | the others, draw) takes that label out of the scales as well.
    """
    design = predictor.design
    rows = np.flatnonzero(~design.examples.binary)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).astype(int)]
    joint, label = Joint(predictor, design.examples[rows]), design.rows.label[rows]
    total = len(predictor.posterior.flat("noise"))
    # More labels pin the scales down, and make each draw dearer.
    chosen = np.linspace(0, total - 1, DRAWS if len(rows) <= 200 else DRAWS // 4).astype(int)
    miss, variance = np.empty((2, len(chosen), len(rows)))
    for number, draw in enumerate(chosen):
        mean, covariance, noise = joint.given(slice(draw, draw + 1))
        precision = np.linalg.inv(covariance + np.diag(noise))
        variance[number] = 1 / np.diag(precision)
        miss[number] = variance[number] * (precision @ (label - mean))
    weight = softmax(0.5 * (miss**2 / variance + np.log(variance)), axis=0)
    error = np.sum(weight * miss, axis=0)
    margin = ndtri((1 + interval) / 2) * np.sqrt(np.sum(weight * (variance + (miss - error) ** 2), axis=0))
    shifts = {"prediction": 0.0, "lower": -margin, "upper": margin}
    columns = {name: design.choices.scale.from_unit(label - error + shift) for name, shift in shifts.items()}
    return pl.DataFrame({"row": rows, "label": design.examples.label[rows], **columns})
