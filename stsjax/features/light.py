"""The `light` set: words are matched by their static vectors, so it needs no encoder and no download."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from stsjax.features.comparison import Comparison
from stsjax.features.reader import Reader, Text, unit
from stsjax.features.recipe import FeatureSet, Pair, Recipe, Row
from stsjax.features.words import Words, split
from stsjax.text.tokens import analyser_checksums
from stsjax.text.vectors import Vectors, load_vectors, vectors_checksum


def checksums(feature_set: FeatureSet) -> dict[str, str]:
    return {
        **analyser_checksums(),
        "weights": vectors_checksum(),
        "vectors": vectors_checksum(feature_set.vectors),
    }


def compute(pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
    for pair, texts in zip(pairs, reader(feature_set).read_pairs(pairs), strict=True):
        yield Comparison(pair, *texts).row()


def reader(feature_set: FeatureSet) -> Reader:
    return _reader(load_vectors(feature_set.vectors), load_vectors())


def static_vectors(words: Words, vectors: Vectors) -> Float[np.ndarray, "word dim"]:
    """Each word's vector plus its lemma's, which brings the forms of one word together."""
    return vectors.embed(word.word for word in words.tokens) + vectors.embed(words.lemmas)


@lru_cache(maxsize=1)
def _reader(vectors: Vectors, wordllama: Vectors) -> Reader:
    def read(text: str) -> Text:
        words = split(text, wordllama)
        summed = static_vectors(words, vectors)
        return Text(words, unit(summed.sum(axis=0)), unit(summed))

    return Reader(lambda texts: [read(text) for text in texts])


RECIPE = Recipe(version=0, checksums=checksums, compute=compute)
