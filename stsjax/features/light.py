"""The `light` set: words are matched by their static vectors, so it needs no encoder and no download."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from stsjax.features import language
from stsjax.features.comparison import Comparison
from stsjax.features.embedding import embed
from stsjax.features.pair import Pair
from stsjax.features.reader import Reader, Text, unit
from stsjax.features.recipe import FeatureSet, Recipe, Row
from stsjax.features.review import review
from stsjax.features.words import split
from stsjax.text.tokens import Token, analyser_checksums
from stsjax.text.vectors import Vectors, load_vectors, vectors_checksum


class Light(Recipe):
    likeness = ("cosine", "recall", "alignment")

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        return {
            **analyser_checksums(),
            "weights": vectors_checksum(),
            "vectors": vectors_checksum(feature_set.vectors),
        }

    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        for pair, (a, b, prompt) in zip(pairs, reader(feature_set).read_pairs(pairs), strict=True):
            comparison = Comparison(pair.traits, a, b, prompt)
            columns = comparison.columns()
            columns["cosine_squared"] = max(columns["cosine"], 0) ** 2
            yield Row(columns, embed(comparison, columns, b.vector), review(pair, comparison))

    def unread(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> list[str]:
        """Flag the unreadable pairs, unless the user supplied word vectors, which may be of any language."""
        return ["" if feature_set.vectors else language.unread(pair) for pair in pairs]

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        return reader(feature_set).vectors(texts)

    def words(self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool) -> dict[str, Text]:
        return reader(feature_set).read(texts)


def reader(feature_set: FeatureSet) -> Reader:
    return _reader(load_vectors(feature_set.vectors), load_vectors())


def read(text: str, vectors: Vectors, wordllama: Vectors) -> Text:
    words, of_word = split(text, wordllama), _word_vectors(vectors)
    summed, directions = (
        np.frombuffer(b"".join(side), np.float32).reshape(-1, vectors.dim)
        for side in (zip(*map(of_word, words.tokens), strict=True) if words.tokens else ((), ()))
    )
    return Text(words, unit(np.add.reduce(summed)), directions, directions)


@lru_cache(maxsize=2)
def _word_vectors(vectors: Vectors) -> Callable[[Token], tuple[bytes, bytes]]:
    """Return a cached function from a word to its vector and its unit vector, as bytes, which join fastest.

    The vector is the word's own plus its lemma's, which brings the forms of one word together.
    """

    @lru_cache(maxsize=1 << 15)
    def of_word(word: Token) -> tuple[bytes, bytes]:
        own, of_lemma = vectors.embed([word.word, word.lemma])
        summed = own + of_lemma
        return summed.tobytes(), unit(summed).tobytes()

    return of_word


@lru_cache(maxsize=1)
def _reader(vectors: Vectors, wordllama: Vectors) -> Reader:
    return Reader(lambda texts: [read(text, vectors, wordllama) for text in texts])
