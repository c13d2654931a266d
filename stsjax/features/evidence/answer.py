"""An answer as the rules read it, and the signs that they can find in it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Float

from stsjax.features.comparison import SYNONYM
from stsjax.features.cross import ODDS_SCALE
from stsjax.features.reader import Text
from stsjax.features.recipe import Pair, Row, Sign

ONE_CLAIM = 20  # words: a longer reference makes several claims, so that one fault does not cost every mark
COPY = 0.5  # the `in_order` from which an answer follows its reference word for word


def right(reason: str) -> Sign:
    return Sign(reason, 0.0, 1.0)


def likely_right(reason: str) -> Sign:
    return Sign(reason, 0.0, 0.96)


def wrong(reason: str) -> Sign:
    return Sign(reason, 0.85, 0.0)


def likely_wrong(reason: str) -> Sign:
    """Enough to bring any prediction under half marks."""
    return Sign(reason, 0.6, 0.0)


def suspect(reason: str) -> Sign:
    """The marks stay, but a 90% interval reaches down to the lowest grade."""
    return Sign(reason, 0.06, 0.0)


def unreadable(reason: str) -> Sign:
    """A 90% interval spans the whole range."""
    return Sign(reason, 0.06, 0.06)


@dataclass(frozen=True)
class Answer:
    pair: Pair  # without markup, and respelled
    is_respelled: bool
    reference: Text  # these three have static vectors, whatever the feature set
    text: Text
    prompt: Text
    row: Row  # the feature set's

    @cached_property
    def similarity(self) -> Float[np.ndarray, "reference answer"]:
        return self.reference.static_vectors @ self.text.static_vectors.T

    @cached_property
    def recall(self) -> float:
        """The weighted share of the reference's words that the answer has, or has a synonym of."""
        return _share(self.similarity.max(axis=1, initial=0) >= SYNONYM, self.reference.words.weights)

    @cached_property
    def precision(self) -> float:
        """Likewise, the share of the answer's words that the reference has."""
        return _share(self.similarity.max(axis=0, initial=0) >= SYNONYM, self.text.words.weights)

    @cached_property
    def in_order(self) -> float:
        """The share of the answer's neighbouring words that are neighbours in the reference too."""
        own = self.text.words.lemmas
        return sum(each in self.reference.words.bigrams for each in pairwise(own)) / max(len(own) - 1, 1)

    @property
    def makes_one_claim(self) -> bool:
        return len(self.reference.words.tokens) <= ONE_CLAIM

    @property
    def is_comparable(self) -> bool:
        """Whether the answer is brief or follows its reference. Other answers may speak of further things."""
        brief = ONE_CLAIM if self.makes_one_claim else ONE_CLAIM // 2
        return len(self.text.words.tokens) <= brief or self.in_order >= COPY

    def log_odds(self, column: str) -> float | None:
        """Of "contradiction" or "entailment", if an entailment model read the pair."""
        value = self.row.columns.get(column, 0.0)
        return float(ODDS_SCALE * np.arctanh(value)) if 0 < abs(value) < 1 else None


def _share(found: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ found / weights.sum()) if len(weights) else 0.0
