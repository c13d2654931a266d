"""This module computes each entry's affinity to a query, from the vectors of the entries' examples.

An example is a wording of an entry, its answer, or a query that was labelled with it. Each entry has a text
effect: a Gaussian process regression on the query's vector, with the target 1 at its own examples and 0 at
all others. It is solved on the query's nearest examples alone. So the cost is linear in the list's length,
nothing is refitted when the list changes, and a labelled query is held out by skipping its example.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from stsjax.features.reader import unit
from stsjax.model.prior import ListPrior
from stsjax.model.text_effect import kernel_of_cosines

NONE = -1  # the entry of a query that has no answer
BATCH = 128  # queries
# These features tell whether the list has an answer at all. Each is near zero in a typical case.
CLOSENESS = ("near_entry", "near_example", "entry_effect", "none_effect", "few_examples", "list_length")


class Shortlist(NamedTuple):
    """A shortlist holds a query's best entries, in order of decreasing affinity."""

    entry: Int[np.ndarray, " place"]
    affinity: Float[np.ndarray, " place"]
    rest: Float[np.ndarray, " place"]  # log sum exp of the affinities of all later entries of the list
    examples: Float[np.ndarray, " place"]  # the total weight of each entry's examples
    closeness: tuple[float, ...]  # as `CLOSENESS` names them


class Entries:
    """This class holds the examples of a list's entries. Entries count from 0, and each has an example.

    Args:
        vectors: Each example's vector, which has unit length, or is zero for a blank text.
        entry: The entry that each example belongs to, or `NONE`.
        weight: The weight of each example. A wording has the weight 1.
        prior: The numbers of the text effect and of the affinities.
    """

    def __init__(
        self,
        vectors: Float[np.ndarray, "example dim"],
        entry: Int[np.ndarray, " example"],
        weight: Float[np.ndarray, " example"],
        prior: ListPrior,
    ) -> None:
        self.prior = prior
        self.vectors, self.entry, self.weight, self.count = vectors, entry, weight, int(entry.max()) + 1
        own = np.flatnonzero(entry != NONE)
        self.mean = vectors[own].sum(axis=0) / np.float32(len(own) + prior.shrinkage)
        self.centred = self._centred(vectors)
        shape = self.count, len(entry)
        self.members = sparse.csr_array((weight[own].astype(np.float32), (entry[own], own)), shape=shape)
        self.lengths = np.linalg.norm(self.members @ self.centred, axis=1)
        self.examples = np.bincount(entry[own], weight[own])

    def shortlists(
        self, queries: Float[np.ndarray, "query dim"], size: int, left_out: list[np.ndarray] | None = None
    ) -> list[Shortlist]:
        """Return each query's best `size` entries. `left_out` lists the examples that each must skip."""
        left_out = left_out or [np.empty(0, int)] * len(queries)
        found = []
        for start in range(0, len(queries), BATCH):
            batch = slice(start, start + BATCH)
            cosines = products(self._centred(queries[batch]), self.centred)
            each = zip(queries[batch], cosines, left_out[batch], strict=True)
            found += [self._shortlist(query, own, size, rows) for query, own, rows in each]
        return found

    def unrelated(self) -> tuple[float, ...]:
        """Return the `CLOSENESS` that the prior expects of a query that has nothing to do with the list."""
        prior, usual = self.prior, self.prior.usual_closeness
        few_examples = np.mean(self.examples**-0.5) - usual
        length = np.log(min(self.count, prior.max_length) / prior.usual_length)
        cosine = prior.unrelated_cosine - usual
        return cosine, cosine, prior.unrelated_effect - usual, 0.0, few_examples, length

    def _shortlist(
        self, query: np.ndarray, cosines: np.ndarray, size: int, left_out: np.ndarray
    ) -> Shortlist:
        prior, kept = self.prior, np.delete(np.arange(len(cosines)), left_out)
        near = kept[_largest(cosines[kept], prior.neighbours)]
        effect = self._effects(near, cosines[near])
        lengths, examples = self.lengths.copy(), self.examples.copy()
        for entry in self.entry[left_out][self.entry[left_out] != NONE]:
            rows = kept[self.entry[kept] == entry]
            lengths[entry] = np.linalg.norm(self.weight[rows] @ self.centred[rows])
            examples[entry] = self.weight[rows].sum()
        cosines[left_out] = 0
        centre = self.members @ cosines / np.maximum(lengths, np.finfo(np.float32).eps)
        affinity = prior.effect_weight * effect[:NONE] + prior.centre_weight * centre
        affinity *= 1 + prior.handicap / np.sqrt(examples)

        best = _largest(affinity, size)
        beyond = np.logaddexp.reduce(np.delete(affinity, best), initial=-np.inf)
        rest = np.logaddexp.accumulate([beyond, *affinity[best[:0:-1]]])[::-1]
        first, answered = kept[self.entry[kept] == best[0]], near[self.entry[near] != NONE]
        closeness = (
            unit(self.weight[first] @ self.vectors[first]) @ query - prior.usual_closeness,
            np.max(np.vecdot(self.vectors[answered], query), initial=0) - prior.usual_closeness,
            effect[best[0]] - prior.usual_closeness,
            effect[NONE],
            examples[best[0]] ** -0.5 - prior.usual_closeness,
            np.log(min(self.count, prior.max_length) / prior.usual_length),
        )
        return Shortlist(best, affinity[best], rest, examples[best], closeness)

    def _effects(self, near: np.ndarray, cosines: np.ndarray) -> Float[np.ndarray, " entry+1"]:
        """Return each entry's posterior mean k' (K + noise)^-1 y, followed by that of `NONE`."""
        vectors = self.centred[near]
        covariance = self._kernel(
            np.vecdot(vectors[:, None], vectors)
        )  # This avoids threads, as `products` does.
        covariance += np.diag(self.prior.noise / self.weight[near])
        shares = np.linalg.solve(covariance, self._kernel(cosines))
        return np.bincount(self.entry[near] % (self.count + 1), shares, self.count + 1)

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - self.mean) * vectors.any(axis=1, keepdims=True)

    def _kernel(self, cosines: np.ndarray) -> np.ndarray:
        """Return the text effect's kernel, less its value for unrelated texts, which share nothing."""
        sharpness = self.prior.sharpness
        return kernel_of_cosines(cosines.astype(float), sharpness) - kernel_of_cosines(
            np.zeros(()), sharpness
        )


def products(
    queries: Float[np.ndarray, "query dim"], vectors: Float[np.ndarray, "text dim"]
) -> Float[np.ndarray, "query text"]:
    """Return the dot product of each query with each vector.

    A matrix product wakes the threads of BLAS, which then spin for longer than a whole query takes. So a
    lone query is multiplied row by row, on one thread.
    """
    return np.vecdot(vectors, queries)[None] if len(queries) == 1 else queries @ vectors.T


def _largest(values: np.ndarray, count: int) -> Int[np.ndarray, " count"]:
    """Return the indices of the largest values in decreasing order. Equal values keep their order."""
    least = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    rows = np.flatnonzero(values >= least)
    return rows[np.argsort(-values[rows], kind="stable")[:count]]
