"""The prior for ranking answer sentences from a source that is yet to come.

What tells a right sentence in one source, such as a name where the question asks who, misleads in another.
One column was trained to rank on far more data than these sources hold. So the prior leans on that column
alone, and leaves room for a few labels to move it to any source's own weights.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import jax
import numpy as np

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import UNIT
from stsjax.fitting.pretraining import common_scale, fit_prior, mixed, rescaled
from stsjax.model.prior import PretrainedPrior

TRUSTED = ("relevance", "cosine")  # the first of these that the features have, or else their first column
# Of a source's weights for all the columns. With a greater say, TrecQA's rank Mohler's questions worse.
OWN_SAY = 0.2


def pool_sources(
    sources: Mapping[str, Dataset], lenders: Collection[str], device: jax.Device
) -> PretrainedPrior:
    """Fit each source on all columns and on the trusted one alone. All those fits show how sources differ.

    Args:
        sources: By name.
        lenders: The names of those whose weights for all the columns have a say in the prior's mean.
        device: Where to sample.
    """
    full = [fit_prior(rows, UNIT, [name], device) for name, rows in sources.items()]
    alone = [_alone(rows, like, device) for rows, like in zip(sources.values(), full, strict=True)]
    centre, width = common_scale(full)
    fits = [rescaled(each, centre, width) for each in (*full, *alone)]
    means = np.array([each["mean"] for each in fits])
    mean = means[len(full) :].mean(axis=0)
    if lent := [at for at, name in enumerate(sources) if name in lenders]:
        mean += OWN_SAY * (means[lent].mean(axis=0) - mean)
    scatter = (means - mean).T @ (means - mean) / len(fits)
    return fits[0] | {
        "mean": mean.tolist(),
        "covariance": (scatter + np.mean([each["covariance"] for each in fits], axis=0)).tolist(),
        "spread": mixed([each["spread"] for each in full], np.full(len(full), 1 / len(full))),
        "taught_by": list(sources),
    }


def _alone(rows: Dataset, like: PretrainedPrior, device: jax.Device) -> PretrainedPrior:
    """`like`, with the mean of a fit on the trusted column alone."""
    column, weights = trusted_column(rows), np.zeros(len(like["mean"]))
    own = fit_prior(replace(rows, columns=rows.columns.select(column)), UNIT, [], device)
    weights[[0, 1 + like["columns"].index(column)]] = own["mean"]
    return like | {"mean": weights.tolist()}


def trusted_column(rows: Dataset) -> str:
    return next(name for name in (*TRUSTED, *rows.columns.columns) if name in rows.columns.columns)
