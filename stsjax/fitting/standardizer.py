"""This module standardises features, so that one prior suits them all."""

from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.model.prior import PretrainedPrior

CONSTANT = 1e-9  # a column is constant if its standard deviation is at most this share of its mean


class Standardizer(NamedTuple):
    centre: Float[np.ndarray, " column"]
    width: Float[np.ndarray, " column"]

    @classmethod
    def identity(cls, columns: int) -> "Standardizer":
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def fit(cls, columns: pl.DataFrame, pretrained: PretrainedPrior | None = None) -> "Standardizer":
        """Take each column's mean and standard deviation from `pretrained`, or else from the rows."""
        values = columns.to_numpy() if columns.height else np.zeros((1, columns.width))
        values = np.where(np.isnan(values).all(axis=0), 0.0, values)
        centre, width = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        constant = width <= CONSTANT * np.abs(centre)
        width[constant] = np.maximum(np.abs(centre[constant]), 1.0)
        if pretrained:
            known = [columns.columns.index(name) for name in pretrained["columns"]]
            centre[known], width[known] = pretrained["centre"], pretrained["width"]
        return cls(centre, width)

    def __call__(self, columns: pl.DataFrame) -> Float[np.ndarray, "pair column"]:
        """Standardise the columns. A missing value is imputed by the column's mean."""
        return np.nan_to_num((columns.to_numpy() - self.centre) / self.width)
