"""This module builds the prior for ranking answer sentences from a new source.

A feature that marks a right sentence in one source, such as a name where the question asks who, misleads in
another. One column was trained to rank on far more data than these sources hold. So the prior mean relies
mostly on that column, and the covariance lets a few labels move it to any source's own weights.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import jax
import numpy as np

from stsjax.data.label_range import UNIT
from stsjax.experiments.pretraining.matching import common_scale, fit_prior, mixed, rescaled
from stsjax.fitting.dataset import Dataset
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring.shipped import trusted_column

# Weight of the all-features fit in the prior mean. Higher values overfit TrecQA.
ALL_FEATURES_WEIGHT = 0.2


def pool_sources(
    sources: Mapping[str, Dataset], in_mean: Collection[str], device: jax.Device
) -> PretrainedPrior:
    """Fit each source on all columns and on the trusted one alone, and pool those fits.

    Args:
        sources: The labelled rows of each source, by its name.
        in_mean: The names of the sources whose fits on all columns contribute to the prior mean.
        device: Where to sample.
    """
    full = [fit_prior(rows, UNIT, [name], device) for name, rows in sources.items()]
    alone = [_trusted_only(rows, like, device) for rows, like in zip(sources.values(), full, strict=True)]
    centre, width = common_scale(full)
    fits = [rescaled(each, centre, width) for each in (*full, *alone)]
    means = np.array([each["mean"] for each in fits])
    mean = means[len(full) :].mean(axis=0)
    if included := [at for at, name in enumerate(sources) if name in in_mean]:
        mean += ALL_FEATURES_WEIGHT * (means[included].mean(axis=0) - mean)
    scatter = (means - mean).T @ (means - mean) / len(fits)
    return fits[0] | {
        "mean": mean.tolist(),
        "covariance": (scatter + np.mean([each["covariance"] for each in fits], axis=0)).tolist(),
        "spread": mixed([each["spread"] for each in full], np.full(len(full), 1 / len(full))),
        "taught_by": list(sources),
    }


def _trusted_only(rows: Dataset, like: PretrainedPrior, device: jax.Device) -> PretrainedPrior:
    """Return the prior `like`, with its mean replaced by that of a fit on the trusted column alone."""
    column, weights = trusted_column(rows.columns.columns), np.zeros(len(like["mean"]))
    own = fit_prior(replace(rows, columns=rows.columns.select(column)), UNIT, [], device)
    weights[[0, 1 + like["columns"].index(column)]] = own["mean"]
    return like | {"mean": weights.tolist()}
