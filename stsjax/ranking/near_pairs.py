"""This module finds the pairs of a list that may be duplicates, and computes their features."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from stsjax.data.pairs import Pairs
from stsjax.features.lookup import stored_vectors
from stsjax.fitting.dataset import Dataset
from stsjax.scoring.inputs import Inputs
from stsjax.tasks import ASR, STS

NEIGHBOURS = 10
TEXTS_PER_BLOCK = 256
NEARER_TEXTS = "nearer_texts"  # a column that only the model of duplicates has
TIE = 1e-5  # Cosines that are this close count as equal.
YES_OR_NO = ASR  # the task whose model is a logistic regression on a pair's columns

IndexPairs = Int[np.ndarray, "pair 2"]  # the numbers of two texts


class Neighbourhoods:
    """This class finds each text's nearest neighbours on a list, however far away they are.

    Args:
        listed: The list's distinct texts.
        inputs: The features.
        others: Further texts, which are numbered after the list's and are no text's neighbours.
    """

    def __init__(self, listed: Sequence[str], inputs: Inputs, others: Sequence[str] = ()) -> None:
        self.texts = pl.Series([*listed, *others], dtype=pl.String)
        self.inputs, self.count = inputs, len(listed)
        self.vectors = stored_vectors(self.texts.to_list(), inputs.sets[0])
        self.nearest, self.cosines = nearest_others(self.vectors, self.count)

    def pairs(self) -> IndexPairs:
        """Return each listed text with its neighbours, in an order that keeps a text's pairs together."""
        rows = np.repeat(np.arange(self.count), self.nearest.shape[1])
        pairs = np.unique(np.sort(np.column_stack([rows, self.nearest[: self.count].ravel()])), axis=0)
        if not len(pairs):
            return pairs
        graph = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(self.count, self.count))
        position = np.argsort(reverse_cuthill_mckee(graph))
        return pairs[np.argsort(position[pairs].min(axis=1), kind="stable")]

    def nearer_texts(self, pairs: IndexPairs) -> Float[np.ndarray, " pair"]:
        """Return log(rank * rank), from the rank that each text has among the other's neighbours."""
        cosine = np.sum(self.vectors[pairs[:, 0]] * self.vectors[pairs[:, 1]], axis=1)
        is_third = self.nearest[pairs] != pairs[:, ::-1, None]
        is_nearer = is_third & (self.cosines[pairs] > cosine[:, None, None] + TIE)
        return np.log1p(is_nearer.sum(axis=2)).sum(axis=1)

    def dataset(self, pairs: IndexPairs) -> Dataset:
        """Return the pairs' features as similar sentences, with the columns that only duplicates have.

        `swapped_word` is high where the two share their phrasing, and each has a word that the other lacks.
        `same_words` is 1 where they differ only in punctuation or in the forms of their words.
        """
        a, b = pairs.T
        dataset = self.inputs.read(Pairs.of_texts(self.texts[a], self.texts[b], STS), project=False)
        columns = dataset.columns.with_columns(pl.Series(NEARER_TEXTS, self.nearer_texts(pairs)))
        if {"missing", "word_bigrams"} <= set(columns.columns):
            phrasing = pl.col("word_bigrams")
            columns = columns.with_columns(
                swapped_word=pl.col("missing") * phrasing**2, same_words=(phrasing == 1).cast(pl.Float64)
            )
        groups = dataset.groups.with_columns(task=pl.lit(YES_OR_NO.name))
        return Dataset(groups, columns, dataset.label)


def nearest_others(
    vectors: Float[np.ndarray, "text dim"], count: int
) -> tuple[Int[np.ndarray, "text neighbour"], Float[np.ndarray, "text neighbour"]]:
    """Return the nearest others of each text among the first `count` texts, and their cosines to it."""
    kept = max(min(NEIGHBOURS, count - 1), 0)
    nearest, found = np.empty((len(vectors), kept), int), np.empty((len(vectors), kept), vectors.dtype)
    for start in range(0, len(vectors) if kept else 0, TEXTS_PER_BLOCK):
        block = slice(start, start + TEXTS_PER_BLOCK)
        cosines = vectors[block] @ vectors[:count].T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        nearest[block] = np.argpartition(cosines, -kept, axis=1)[:, -kept:]
        found[block] = np.take_along_axis(cosines, nearest[block], axis=1)
    return nearest, found
