"""Wrap a feature set with text normalisation and with the rules for answers.

An encoder hardly sees a sign or a unit, so a term that differs is counted here.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from stsjax.features import terms
from stsjax.features.comparison import CHANGED_NUMBER
from stsjax.features.embedding import set_apart
from stsjax.features.pair import Pair
from stsjax.features.preparation import cleaned, prepared
from stsjax.features.reader import Text
from stsjax.features.recipe import FeatureSet, Recipe, Row, Sign
from stsjax.features.review import review_alone
from stsjax.features.rules import find_signs, unreadable
from stsjax.features.words import Words, split
from stsjax.flags import UNREADABLE, Flag
from stsjax.text.markup import plain
from stsjax.text.vectors import load_vectors

ALIKE = 0.9  # Above this `recall`, two texts differ in little more than a term.


class Exact(Recipe):
    """A recipe that computes the columns of `inner` on pairs that `prepared` has normalised."""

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
                row = _with_conflict(row, pair)
            yield row._replace(review=unread or row.review)

    def signs(self, pairs: Sequence[Pair], rows: Sequence[Row]) -> list[Sign]:
        answers = [at for at, pair in enumerate(pairs) if pair.traits.has_prompt]
        found = find_signs([pairs[at] for at in answers], [rows[at] for at in answers]) if answers else []
        signs = dict(zip(answers, found, strict=True))
        return [signs.get(at) or _sign_without_rules(pairs[at], row) for at, row in enumerate(rows)]

    def is_blank(self, pair: Pair) -> bool:
        return not cleaned(pair).text_b.strip()

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        return self.inner.checksums(feature_set)

    def former_checksums(self, feature_set: FeatureSet) -> dict[str, Collection[str]]:
        return self.inner.former_checksums(feature_set)

    def for_likeness(self, feature_set: FeatureSet) -> FeatureSet:
        return self.inner.for_likeness(feature_set)

    def warm_up(self, feature_set: FeatureSet) -> None:
        self.inner.warm_up(feature_set)

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        return self.inner.sentence_vectors([plain(text) for text in texts], feature_set)

    def query_vectors(self, texts: Sequence[str], feature_set: FeatureSet) -> Float[np.ndarray, "text dim"]:
        return self.inner.query_vectors([plain(text) for text in texts], feature_set)

    def topic_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool
    ) -> Float[np.ndarray, "text width"]:
        return self.inner.topic_vectors([plain(text) for text in texts], feature_set, are_queries)

    def words(self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool) -> dict[str, Text]:
        found = self.inner.words([plain(text) for text in texts], feature_set, are_queries)
        return {text: found[plain(text)] for text in texts if found}


def _sign_without_rules(pair: Pair, row: Row) -> Sign:
    """Return the sign of a pair that is not an answer to a question, so that no rules apply to it."""
    if not pair.traits.symmetric:
        return Sign(row.review)
    if row.review in UNREADABLE:
        return unreadable(row.review)
    differs = row.columns["number_mismatch"] >= CHANGED_NUMBER and row.columns["recall"] >= ALIKE
    return Sign(row.review or (Flag.TERM_DIFFERS if differs else ""))


@lru_cache(maxsize=1 << 10)
def _words(text: str) -> Words:
    return split(text, load_vectors())


def _conflicts(pair: Pair) -> bool:
    if pair.traits.symmetric:
        return bool(terms.conflict(*sorted((pair.text_a, pair.text_b), reverse=True)))
    return not pair.traits.ranked and bool(terms.conflict(pair.text_b, pair.text_a, pair.prompt))


def _with_conflict(row: Row, pair: Pair) -> Row:
    """Count any replaced term as a replaced number, and set the answer's embedding apart."""
    columns = row.columns | {"number_mismatch": max(row.columns["number_mismatch"], CHANGED_NUMBER)}
    if pair.traits.has_prompt and row.embedding is not None:
        row = row._replace(embedding=set_apart(row.embedding))
    return row._replace(columns=columns)
