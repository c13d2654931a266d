"""How well each entry of a list suits a query, from the vectors of the entries' examples.

An example is a wording of an entry, its answer, or a query that was labelled with it. Each entry has a text
effect: a Gaussian process over the query's vector, which is 1 at its own examples and 0 at all others.
It is solved on the query's nearest examples alone. So the cost grows with the list and no faster, nothing is
refitted when the list changes, and to leave a labelled query out is only to pass it over.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from stsjax.features.reader import unit

NONE = -1  # the entry of a query that has no answer
NEIGHBOURS = 64
BATCH = 128  # queries
SHARPNESS = 1.5  # the kernel is exp(SHARPNESS * (cosine - 1)) - exp(-SHARPNESS)
NOISE = 0.07  # the variance of an example whose weight is 1
# What the examples have in common tells no entry from another, so their mean is taken off every vector.
SHRINKAGE = 30  # that mean is shrunk as if there were this many more examples, all zero

# An entry's affinity, in logits, is (EFFECT * effect + CENTRE * centre) * (1 + HANDICAP / sqrt(examples)).
# Its centre is the query's cosine to the sum of its examples.
EFFECT, CENTRE = 4.5, 3.0
HANDICAP = 1.3  # more examples come closer to any query, and would crowd out an entry that has few

# The signs that a list has an answer at all. Each is near zero for a usual query, or list.
CLOSENESS = ("near_entry", "near_example", "entry_effect", "none_effect", "few_examples", "list_length")
USUAL = 0.5  # of a cosine, an effect, and 1 / sqrt(examples)
USUAL_LENGTH, LONG = 30, 300  # entries. The shipped prior has seen no list that is more than long.


class Shortlist(NamedTuple):
    """A query's entries, by falling affinity."""

    entry: Int[np.ndarray, " place"]
    affinity: Float[np.ndarray, " place"]
    rest: Float[np.ndarray, " place"]  # log sum exp of the affinities of all later entries of the list
    examples: Float[np.ndarray, " place"]  # the total weight of each entry's
    closeness: tuple[float, ...]  # as `CLOSENESS` names them


class Entries:
    """The examples of a list's entries, which are numbered from 0. Every entry has at least one.

    Args:
        vectors: Of unit length, or zero for a blank text.
        entry: Whose example each is, or `NONE`.
        weight: How much each counts, where a wording counts 1.
    """

    def __init__(
        self,
        vectors: Float[np.ndarray, "example dim"],
        entry: Int[np.ndarray, " example"],
        weight: Float[np.ndarray, " example"],
    ) -> None:
        self.vectors, self.entry, self.weight, self.count = vectors, entry, weight, int(entry.max()) + 1
        own = np.flatnonzero(entry != NONE)
        self.mean = vectors[own].sum(axis=0) / np.float32(len(own) + SHRINKAGE)
        self.centred = self._centred(vectors)
        shape = self.count, len(entry)
        self.members = sparse.csr_array((weight[own].astype(np.float32), (entry[own], own)), shape=shape)
        self.lengths = np.linalg.norm(self.members @ self.centred, axis=1)
        self.examples = np.bincount(entry[own], weight[own])

    def shortlists(
        self, queries: Float[np.ndarray, "query dim"], size: int, left_out: list[np.ndarray] | None = None
    ) -> list[Shortlist]:
        """Each query's best `size` entries. `left_out` has, for each, the labelled examples to pass over."""
        left_out = left_out or [np.empty(0, int)] * len(queries)
        found = []
        for start in range(0, len(queries), BATCH):
            batch = slice(start, start + BATCH)
            cosines = self._centred(queries[batch]) @ self.centred.T
            each = zip(queries[batch], cosines, left_out[batch], strict=True)
            found += [self._shortlist(query, own, size, rows) for query, own, rows in each]
        return found

    def _shortlist(
        self, query: np.ndarray, cosines: np.ndarray, size: int, left_out: np.ndarray
    ) -> Shortlist:
        kept = np.delete(np.arange(len(cosines)), left_out)
        near = kept[_largest(cosines[kept], NEIGHBOURS)]
        effect = self._effects(near, cosines[near])
        lengths, examples = self.lengths.copy(), self.examples.copy()
        for entry in self.entry[left_out][self.entry[left_out] != NONE]:
            rows = kept[self.entry[kept] == entry]
            lengths[entry] = np.linalg.norm(self.weight[rows] @ self.centred[rows])
            examples[entry] = self.weight[rows].sum()
        cosines[left_out] = 0
        centre = self.members @ cosines / np.maximum(lengths, np.finfo(np.float32).eps)
        affinity = (EFFECT * effect[:NONE] + CENTRE * centre) * (1 + HANDICAP / np.sqrt(examples))

        best = _largest(affinity, size)
        beyond = np.logaddexp.reduce(np.delete(affinity, best), initial=-np.inf)
        rest = np.logaddexp.accumulate([beyond, *affinity[best[:0:-1]]])[::-1]
        first, answered = kept[self.entry[kept] == best[0]], near[self.entry[near] != NONE]
        closeness = (
            unit(self.weight[first] @ self.vectors[first]) @ query - USUAL,
            np.max(self.vectors[answered] @ query, initial=0) - USUAL,
            effect[best[0]] - USUAL,
            effect[NONE],
            examples[best[0]] ** -0.5 - USUAL,
            np.log(min(self.count, LONG) / USUAL_LENGTH),
        )
        return Shortlist(best, affinity[best], rest, examples[best], closeness)

    def _effects(self, near: np.ndarray, cosines: np.ndarray) -> Float[np.ndarray, " entry+1"]:
        """Each entry's posterior mean k' (K + noise)^-1 y, and last that of `NONE`."""
        vectors = self.centred[near]
        covariance = _kernel(vectors @ vectors.T) + np.diag(NOISE / self.weight[near])
        shares = np.linalg.solve(covariance, _kernel(cosines))
        return np.bincount(self.entry[near] % (self.count + 1), shares, self.count + 1)

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - self.mean) * vectors.any(axis=1, keepdims=True)


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (cosines.astype(float) - 1)) - np.exp(-SHARPNESS)


def _largest(values: np.ndarray, count: int) -> Int[np.ndarray, " count"]:
    """Where the largest values are, from the largest down. Equal ones keep their order."""
    least = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    rows = np.flatnonzero(values >= least)
    return rows[np.argsort(-values[rows], kind="stable")[:count]]
