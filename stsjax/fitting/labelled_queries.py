"""This module holds what a model of a list keeps of its labelled queries: vectors and digests, no text."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

LABELS = {
    "query": pl.UInt64,
    # The right entry, as in `Catalogue.digests`. Both are 0 for a query that has no answer.
    "id": pl.UInt64,
    "wording": pl.UInt64,
    "nearest": pl.Float64,  # the query's cosine to the list's nearest text, when it was labelled
}
PAIR = ("(query)", "(wording)")


@dataclass(frozen=True, eq=False)
class LabelledQueries:
    labels: pl.DataFrame  # `LABELS`, with a row for each right entry of each query
    vectors: Float[np.ndarray, "label dim"]
    pairs: pl.DataFrame  # `PAIR`, which are digests, and the features of each query with its contenders
    held_out: pl.DataFrame  # as `search.judged` gives it, with each query left out in turn

    @classmethod
    @cache
    def none(cls) -> Self:
        """Return the one shared empty instance, so that a list's cached `Search` can be reused."""
        return cls(pl.DataFrame(schema=LABELS), np.empty((0, 0), np.float16), pl.DataFrame(), pl.DataFrame())

    def __len__(self) -> int:
        return self.labels["query"].n_unique()

    def where(self, kept: Bool[np.ndarray, " label"]) -> Self:
        if kept.all():
            return self
        labels = self.labels.filter(kept)
        pairs = self.pairs.filter(pl.col(PAIR[0]).is_in(labels["query"].implode()))
        return replace(self, labels=labels, vectors=self.vectors[kept], pairs=pairs)

    def updated(self, labels: pl.DataFrame, vectors: Float[np.ndarray, "label dim"]) -> Self:
        """Add labels, which replace any that their queries had. The result is sorted by digest."""
        old = self.where(~self.labels["query"].is_in(labels["query"].implode()).to_numpy())
        if len(old):
            labels, vectors = pl.concat([old.labels, labels]), np.concatenate([old.vectors, vectors])
        order = labels.select(pl.arg_sort_by("query", "wording", "id")).to_series().to_numpy()
        return replace(old, labels=labels[order], vectors=vectors[order].astype(np.float16))
