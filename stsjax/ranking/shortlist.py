"""This module finds each query's nearest candidates by cosine, and each one's lead over the list."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax import progress
from stsjax.features.lookup import sentence_vectors, stored_vectors
from stsjax.features.sets import FeatureSet, fingerprint

SOFTNESS = 0.05  # the temperature of the soft maximum over a candidate's rivals, in units of cosine
NONE_OF_THESE = 0.3  # the cosine of one more rival, which wins when the whole list is far from the query
QUERIES_PER_BATCH = 64
PAIRS = {"text_a": pl.String, "text_b": pl.String, "place": pl.Int64, "lead": pl.Float64}


def shortlists(
    queries: Sequence[str], candidates: Iterable[str], feature_set: FeatureSet, size: int
) -> Iterator[pl.DataFrame]:
    """Yield `PAIRS` for one batch of queries after another. A query's nearest candidate has `place` 0.

    Candidates count once for each distinct text, in sorted order, so their order in the list decides nothing.
    """
    texts = tuple(sorted(set(candidates)))
    vectors = _vectors(texts, feature_set, tuple(fingerprint(feature_set).items()))
    with progress.bar("Ranking", len(queries), unit=" queries") as bar:
        for start in range(0, max(len(queries), 1), QUERIES_PER_BATCH):
            batch, pairs = queries[start : start + QUERIES_PER_BATCH], []
            asked = sentence_vectors(batch, feature_set, are_queries=True)
            for query, vector in zip(batch, asked, strict=True):
                cosines = (vectors @ vector).astype(float)
                nearest = np.argsort(-cosines, kind="stable")[:size]
                found = enumerate(zip(nearest, leads(cosines)[nearest], strict=True))
                pairs += [(query, texts[row], place, lead) for place, (row, lead) in found]
            yield pl.DataFrame(pairs, PAIRS, orient="row")
            bar.update(len(batch))


def leads(cosines: Float[np.ndarray, " candidate"]) -> Float[np.ndarray, " candidate"]:
    """Return each cosine minus the soft maximum of all the others and of `NONE_OF_THESE`.

    That is `SOFTNESS` times the candidate's log odds under a softmax. It falls as the list grows longer or
    more crowded, and so it brings the base rate into the model.
    """
    weights = np.exp(cosines / SOFTNESS)
    return cosines - SOFTNESS * np.log(weights.sum() - weights + np.exp(NONE_OF_THESE / SOFTNESS))


@lru_cache(maxsize=4)
def _vectors(
    texts: tuple[str, ...], feature_set: FeatureSet, settings: tuple[tuple[str, str], ...]
) -> Float[np.ndarray, "candidate dim"]:
    """Return the texts' vectors, which are cached in memory by list and on disk by text."""
    return stored_vectors(texts, feature_set, whole=False)
