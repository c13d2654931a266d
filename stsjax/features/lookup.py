"""Look up the vectors of single texts and words, which are used to shortlist candidates."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from stsjax import progress
from stsjax.features.reader import Text, unit
from stsjax.features.recipe import FeatureSet
from stsjax.features.sets import fingerprint, recipe_of
from stsjax.store import Store

TEXTS_PER_BATCH = 1024


def sentence_vectors(
    texts: Sequence[str], feature_set: FeatureSet, *, are_queries: bool = False
) -> Float[np.ndarray, "text dim"]:
    """Return the set's unit vector for each text, or zeros for a blank one.

    For `light` and `encoder`, the product of a query's vector and an entry's is their `cosine` column.
    """
    recipe = recipe_of(feature_set)
    read = recipe.query_vectors if are_queries else recipe.sentence_vectors
    return _in_batches(texts, lambda batch: read(batch, feature_set))


def topic_vectors(
    texts: Sequence[str], feature_set: FeatureSet, *, are_queries: bool = False
) -> Float[np.ndarray, "text width"]:
    """Return the unit vectors that match queries to the entries of a list, or zeros for a blank text."""
    return _in_batches(
        texts, lambda batch: recipe_of(feature_set).topic_vectors(batch, feature_set, are_queries)
    )


def stored_vectors(
    texts: Sequence[str], feature_set: FeatureSet, *, are_queries: bool = False, whole: bool = True
) -> Float[np.ndarray, "text width"]:
    """Return `topic_vectors`, or `sentence_vectors` if not `whole`, through the cache on disk."""
    compute, kind = (topic_vectors, "topics") if whole else (sentence_vectors, "vectors")
    store = Store(kind, fingerprint(feature_set) | ({"role": "query"} if are_queries else {}))
    vectors = np.empty((len(texts), compute([], feature_set).shape[1]), np.float32)
    missing = []
    for start in range(0, len(texts), TEXTS_PER_BATCH):
        stored = store.read(batch := texts[start : start + TEXTS_PER_BATCH])
        for row, text in enumerate(batch, start):
            if text in stored:
                vectors[row] = np.frombuffer(stored[text], "<f4")
            else:
                missing.append(row)
    with progress.bar("Reading texts", len(missing), unit=" texts") as bar:
        for start in range(0, len(missing), TEXTS_PER_BATCH):
            rows = missing[start : start + TEXTS_PER_BATCH]
            vectors[rows] = compute([texts[row] for row in rows], feature_set, are_queries=are_queries)
            store.write({texts[row]: vectors[row].astype("<f4").tobytes() for row in rows})
            bar.update(len(rows))
    return vectors


def sentence_part(
    topics: Float[np.ndarray, "text width"], feature_set: FeatureSet
) -> Float[np.ndarray, "text dim"]:
    """Extract the sentence vectors from the leading coordinates of topic vectors."""
    return unit(topics[:, : sentence_vectors([], feature_set).shape[1]])


def read_words(
    texts: Sequence[str], feature_set: FeatureSet, *, are_queries: bool = False
) -> dict[str, Text]:
    return recipe_of(feature_set).words(texts, feature_set, are_queries)


def _in_batches(texts: Sequence[str], read: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    distinct = list(dict.fromkeys(texts)) or [""]  # With no texts, a blank one tells the width.
    vectors: dict[str, np.ndarray] = {}
    is_one_step = len(distinct) <= TEXTS_PER_BATCH  # as when the caller has a bar of its own
    with progress.bar("Reading texts", len(distinct), unit=" texts", disable=is_one_step) as bar:
        for start in range(0, len(distinct), TEXTS_PER_BATCH):
            batch = distinct[start : start + TEXTS_PER_BATCH]
            vectors.update(zip(batch, read(batch), strict=True))
            bar.update(len(batch))
    return np.array([vectors[text] for text in texts], np.float32).reshape(-1, len(vectors[distinct[0]]))
