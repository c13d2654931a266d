"""An answer as the rules read it: word by word, beside its reference and its question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float

from stsjax.features import light
from stsjax.features.comparison import SYNONYM
from stsjax.features.pair import Pair
from stsjax.features.reader import Text
from stsjax.features.recipe import FeatureSet


@dataclass(frozen=True)
class Answer:
    pair: Pair
    reference: Text  # The three texts have static word vectors, whatever the feature set.
    text: Text
    prompt: Text

    @classmethod
    def read(cls, pairs: Sequence[Pair]) -> Iterator["Answer"]:
        texts = light.reader(FeatureSet("light")).read_pairs(pairs)
        return (cls(pair, *read) for pair, read in zip(pairs, texts, strict=True))

    @cached_property
    def similarity(self) -> Float[np.ndarray, "reference answer"]:
        return similarity(self.reference, self.text)

    @cached_property
    def recall(self) -> float:
        """The weighted share of the reference's words that the answer has, or has a synonym of."""
        return _share(self.similarity.max(axis=1, initial=0) >= SYNONYM, self.reference.words.weights)

    @cached_property
    def precision(self) -> float:
        """The weighted share of the answer's words that the reference has, or has a synonym of."""
        return _share(self.similarity.max(axis=0, initial=0) >= SYNONYM, self.text.words.weights)

    @cached_property
    def key_words(self) -> Bool[np.ndarray, " reference"]:
        """The content words that the reference adds to the question or, if it adds none, all its words."""
        words, asked = self.reference.words.tokens, set(self.prompt.words.lemmas)
        new = np.array([word.is_content and word.lemma not in asked for word in words], bool)
        return new if new.any() else ~new

    @cached_property
    def key_recall(self) -> float:
        """The `recall` of the `key_words` alone."""
        found = self.similarity.max(axis=1, initial=0) >= SYNONYM
        return _share(found[self.key_words], self.reference.words.weights[self.key_words])

    @cached_property
    def in_order(self) -> float:
        """The share of the answer's word bigrams that occur in the reference or the question."""
        own, given = self.text.words.lemmas, self.reference.words.bigrams | self.prompt.words.bigrams
        return sum(each in given for each in pairwise(own)) / max(len(own) - 1, 1)


def similarity(first: Text, second: Text) -> Float[np.ndarray, "first second"]:
    """Return the cosine of each pair of words. It is 1 for equal lemmas, and otherwise 0 for a number."""
    cosines = first.static_vectors @ second.static_vectors.T
    rows, columns = (
        np.array([word[0].isdigit() for word in text.words.lemmas], bool) for text in (first, second)
    )
    cosines[rows], cosines[:, columns] = 0, 0
    return np.where(first.words.lemma_keys[:, None] == second.words.lemma_keys, 1, cosines)


def _share(found: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ found / weights.sum()) if len(weights) else 0.0
