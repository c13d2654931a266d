"""Each label's whole predictive distribution as evenly spaced quantiles, which the reports check."""

import numpy as np
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import FittedModel
from stsjax.model import ends
from stsjax.model.likelihoods import Likelihood, Score, Values

PROBABILITIES = np.arange(1, 100, 2) / 100  # each quantile stands for the same share of the labels


def quantiles(
    likelihood: Likelihood, score: Score, step: Values | None
) -> Float[np.ndarray, "pair quantile"]:
    """Of graded labels, on the unit scale. They are the bounds of ever wider central intervals."""
    intervals = [
        ends.predict(likelihood, score, share, step) for share in 2 * PROBABILITIES[PROBABILITIES > 0.5] - 1
    ]
    return np.column_stack([each.lower for each in reversed(intervals)] + [each.upper for each in intervals])


def predictive_quantiles(model: FittedModel, dataset: Dataset) -> Float[np.ndarray, "pair quantile"]:
    """On the user's scale. They are NaN for a row whose prediction is a probability, which says it all."""
    found = np.full((len(dataset), len(PROBABILITIES)), np.nan)
    for node in model.by_node(dataset):
        if node.task.likelihood.unit_scale:
            unit = quantiles(node.task.likelihood, model.score(node), node.step)
            found[node.rows] = node.task.label_range.from_unit(unit)
    return found
