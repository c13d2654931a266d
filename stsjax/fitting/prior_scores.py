"""Answers that are not compared with one reference: those with none, and those with key points.

The pretrained weights were learned on answers beside a reference, so they do not score these as they should.
Each such row is moved along those weights, by as little as gives it the score that it is due. Labels then
change its score as they do any other's, through the weights and the text effect.
"""

import numpy as np
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.model.prior import PretrainedPrior, Prior

MIDDLE = 0.5  # of the unit scale


def with_prior_scores(
    standard: Float[np.ndarray, "pair column"], dataset: Dataset, pretrained: PretrainedPrior, prior: Prior
) -> Float[np.ndarray, "pair column"]:
    """The dataset's standardised columns, such that the pretrained weights give these scores:

    no reference:  bias + length_weight * length + typicality_weight * typicality
    key points:    1/2 + coverage_weight * (coverage - 1/2)
    """
    rows = np.flatnonzero(dataset.unreferenced | ~np.isnan(dataset.coverage))
    if not len(rows):
        return standard
    names, coverage = dataset.columns.columns, dataset.coverage[rows]
    bias, weights = pretrained["mean"][0], np.zeros(len(names))
    weights[[names.index(name) for name in pretrained["columns"]]] = pretrained["mean"][1:]
    own = {"length": prior.length_weight, "typicality": prior.typicality_weight}
    alone = bias + standard[rows] @ np.array([own.get(name, 0.0) for name in names])
    due = np.where(np.isnan(coverage), alone, MIDDLE + prior.coverage_weight * (coverage - MIDDLE))
    moved = standard.copy()
    moved[rows] += np.outer(due - bias - standard[rows] @ weights, weights / (weights @ weights))
    return moved
