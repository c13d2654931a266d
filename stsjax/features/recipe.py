"""The interface of a feature set, with its input and output types."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.errors import InputError
from stsjax.features.pair import Pair
from stsjax.features.reader import Text
from stsjax.flags import Flag
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER
from stsjax.text.tokens import Sentence

DEFAULT_SET = "meaning"


@dataclass(frozen=True)
class FeatureSet:
    """A set's name and the resources that it draws on. A set ignores those that it has no use for."""

    name: str
    encoder: str = DEFAULT_ENCODER  # a hub name or a folder
    cross_encoder: str | None = None
    vectors: str | None = None  # a word2vec or GloVe file; None for wordllama's table
    parser: str | None = None  # "stanza" or a folder of Stanza models; None for the built-in tokens
    version: int | None = None  # None for the newest


class Row(NamedTuple):
    """The features of one pair. They depend on no other pair, since rows are cached one by one."""

    columns: dict[str, float]
    embedding: np.ndarray | None
    review: str  # A `Flag`, a reason in the user's own words, or "".


class Sign(NamedTuple):
    """A rule's finding on a pair: a flag, and the probabilities of the lowest and the highest label.

    A built-in rule gives 0 or 1 here, and `Prior.rule_chances` says how far that verdict is believed.
    """

    reason: str = ""
    lowest: float = 0.0
    highest: float = 0.0


class Recipe(ABC):
    """One version of a feature set. Only `compute` has to be written.

    Saved models rely on a version's values. To change them, write a class with the next `version`, and give
    it this one as its `previous`.
    """

    version: int = 1
    previous: "Recipe | None" = None
    likeness: tuple[str, ...] = ()  # the columns that simply grow as the two texts become more alike
    # The columns that depend on the answer alone. A set that has none requires a reference.
    of_answer: tuple[str, ...] = ()

    @abstractmethod
    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        """Yield a row for each of the `pairs`, in order, with the resources that `feature_set` names."""

    def signs(self, pairs: Sequence[Pair], rows: Sequence[Row]) -> list[Sign]:
        """Return a sign for each pair, given its features. A sign's reason replaces its row's `review`."""
        return [Sign(row.review) for row in rows]

    def is_blank(self, pair: Pair) -> bool:
        """Say whether `text_b` holds nothing that this set reads."""
        return not pair.text_b.strip()

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        """Return a checksum for each resource that decides the values, such as a file of word vectors."""
        return {}

    def former_checksums(self, feature_set: FeatureSet) -> dict[str, Collection[str]]:
        """Return the checksums that older model files may hold for the same resources."""
        return {}

    def for_likeness(self, feature_set: FeatureSet) -> FeatureSet:
        """Return the cheapest set with the same `likeness` columns, for choosing among many references."""
        return replace(feature_set, cross_encoder=None)

    def unread(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> list[str]:
        """Return, for each pair, the reason why the set cannot read it, or "" if it can."""
        return [""] * len(pairs)

    def warm_up(self, feature_set: FeatureSet) -> None:  # noqa: B027
        """Compile the models with which the set reads a query and a candidate, for texts of every length."""

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        """Return a unit vector for each text, or zeros for a blank one, to shortlist a long list."""
        raise InputError(
            f"The {feature_set.name!r} features have no sentence vectors, so they cannot rank a list. "
            "Add the 'encoder' or the 'light' features."
        )

    def query_vectors(self, texts: Sequence[str], feature_set: FeatureSet) -> Float[np.ndarray, "text dim"]:
        """Return the sentence vectors of queries, which some encoders read differently from documents."""
        return self.sentence_vectors(texts, feature_set)

    def topic_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool
    ) -> Float[np.ndarray, "text width"]:
        """Return a unit vector for each text's topic, which starts with a multiple of its sentence vector."""
        return (self.query_vectors if are_queries else self.sentence_vectors)(texts, feature_set)

    def words(self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool) -> dict[str, Text]:
        """Return each text's words with their vectors, or an empty mapping if the set has none."""
        return {}


def review_reason(pair: Pair, a: Sentence, b: Sentence) -> str:
    """Return the flag of a pair with an empty text or one without content words, or else ""."""
    for text, flag in ((pair.text_a, Flag.EMPTY_A), (pair.text_b, Flag.EMPTY_B)):
        if not text.strip():
            return flag
    for sentence, flag in ((a, Flag.NO_CONTENT_A), (b, Flag.NO_CONTENT_B)):
        if not any(token.is_content for token in sentence):
            return flag
    return ""
