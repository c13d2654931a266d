"""A feature set that is given its pairs without markup, and with equal terms spelled alike.

An encoder does not know that 0.15 m is 15 cm, and it hardly sees a sign. So the answer's "0.15 m" becomes the
reference's "15 cm" before any model reads it, and a term that differs is counted here. Other text is
untouched.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from stsjax.features import terms
from stsjax.features.comparison import CHANGED_NUMBER
from stsjax.features.recipe import FeatureSet, Pair, Recipe, Row
from stsjax.features.review import review_alone
from stsjax.features.words import Words, split
from stsjax.text.markup import is_about_markup, plain
from stsjax.text.vectors import load_vectors


class Exact(Recipe):
    """The columns of `inner`, for the pairs as `prepared` gives them."""

    of_answer = ("length",)

    def __init__(self, inner: Recipe, version: int, previous: Recipe | None = None) -> None:
        self.inner, self.version, self.previous, self.likeness = inner, version, previous, inner.likeness

    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        pairs = [prepared(pair) for pair in pairs]
        rows, reasons = self.inner.compute(pairs, feature_set), self.inner.unread(pairs, feature_set)
        for pair, row, unread in zip(pairs, rows, reasons, strict=True):
            if pair.is_unreferenced:
                row = row._replace(review=review_alone(pair, *map(_words, (pair.text_b, pair.prompt))))
            elif _conflicts(pair):
                row = _set_apart(row, pair)
            yield row._replace(review=unread or row.review)

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        return self.inner.checksums(feature_set)

    def former_checksums(self, feature_set: FeatureSet) -> dict[str, Collection[str]]:
        return self.inner.former_checksums(feature_set)

    def for_likeness(self, feature_set: FeatureSet) -> FeatureSet:
        return self.inner.for_likeness(feature_set)

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        return self.inner.sentence_vectors([plain(text) for text in texts], feature_set)

    def query_vectors(self, texts: Sequence[str], feature_set: FeatureSet) -> Float[np.ndarray, "text dim"]:
        return self.inner.query_vectors([plain(text) for text in texts], feature_set)


def cleaned(pair: Pair) -> Pair:
    """Without markup, unless that is what the question is about."""
    about_markup = pair.traits.has_prompt and any(map(_is_about_markup, (pair.prompt, pair.text_a)))
    a, b = (plain(text, about_markup=about_markup) for text in (pair.text_a, pair.text_b))
    return Pair(pair.task, a, b, plain(pair.prompt))


@lru_cache(maxsize=1 << 12)
def prepared(pair: Pair) -> Pair:
    """Cleaned, and with `text_b`'s terms spelled as `text_a`'s, unless it is a candidate to be ranked."""
    pair = cleaned(pair)
    if pair.traits.symmetric and pair.text_b < pair.text_a:  # so that their order changes nothing
        return pair._replace(text_a=terms.respell(pair.text_a, pair.text_b))
    return pair if pair.traits.ranked else pair._replace(text_b=terms.respell(pair.text_b, pair.text_a))


_is_about_markup = lru_cache(maxsize=1 << 10)(is_about_markup)


@lru_cache(maxsize=1 << 10)
def _words(text: str) -> Words:
    return split(text, load_vectors())


def _conflicts(pair: Pair) -> bool:
    if pair.traits.symmetric:
        return bool(terms.conflict(*sorted((pair.text_a, pair.text_b), reverse=True)))
    return not pair.traits.ranked and bool(terms.conflict(pair.text_b, pair.text_a, pair.prompt))


def _set_apart(row: Row, pair: Pair) -> Row:
    """Any term that was replaced counts as a replaced number does.

    Such an answer may read just like a right one, as `Co` does like `CO`. Its embedding is rolled by one
    place, which keeps it near the answers that have a conflict too, and takes it far from the rest.
    """
    columns = row.columns | {"number_mismatch": max(row.columns["number_mismatch"], CHANGED_NUMBER)}
    if pair.traits.has_prompt and row.embedding is not None:
        row = row._replace(embedding=np.roll(row.embedding, 1))
    return row._replace(columns=columns)
