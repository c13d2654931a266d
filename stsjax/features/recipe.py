"""What a feature set is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.errors import InputError
from stsjax.tasks import TASKS, Task
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER
from stsjax.text.tokens import Sentence

if TYPE_CHECKING:
    from stsjax.features.reader import Text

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


class Pair(NamedTuple):
    task: str
    text_a: str
    text_b: str
    prompt: str

    @property
    def traits(self) -> Task:
        return TASKS[self.task]

    @property
    def is_unreferenced(self) -> bool:
        return self.traits.has_prompt and not self.text_a.strip()


class Row(NamedTuple):
    """The features of one pair. They depend on no other pair, since rows are cached one by one."""

    columns: dict[str, float]
    embedding: np.ndarray | None
    review: str


class Sign(NamedTuple):
    """Clear evidence on a pair's label. The model's prediction keeps the probability that this leaves."""

    reason: str = ""
    lowest: float = 0.0  # the probability that the label is the lowest, whatever the model says
    highest: float = 0.0  # likewise, that it is the highest


class Recipe(ABC):
    """One version of a feature set. Only `compute` has to be written.

    Saved models rely on a version's values. To change them, write a class with the next `version`, and give
    it this one as its `previous`.
    """

    version: int = 1
    previous: "Recipe | None" = None
    likeness: tuple[str, ...] = ()  # the columns that simply grow as the two texts become more alike
    is_single_core: bool = False  # if so, other processes help with a long table, and get the recipe pickled
    # The columns that an answer has on its own. A set that names none cannot do without a reference.
    of_answer: tuple[str, ...] = ()

    @abstractmethod
    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        """Yield a row for each of the `pairs`, in order, with the resources that `feature_set` names."""

    def signs(self, pairs: Sequence[Pair], rows: Sequence[Row]) -> list[Sign]:
        """For pairs whose `rows` are known. A sign's reason takes the place of its row's `review`."""
        return [Sign(row.review) for row in rows]

    def is_blank(self, pair: Pair) -> bool:
        """Whether `text_b` holds nothing that this set reads."""
        return not pair.text_b.strip()

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        """A checksum for each resource that decides the values, such as a file of word vectors."""
        return {}

    def former_checksums(self, feature_set: FeatureSet) -> dict[str, Collection[str]]:
        """What an earlier stsjax stored in place of `checksums`, for the same resources."""
        return {}

    def for_likeness(self, feature_set: FeatureSet) -> FeatureSet:
        """The cheapest set that has the same `likeness` columns, to compute for each of many references."""
        return replace(feature_set, cross_encoder=None)

    def unread(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> list[str]:
        """For each pair, why the set cannot read it, or "" if it can."""
        return [""] * len(pairs)

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        """A unit vector for each text, or zeros for a blank one. A long list is shortlisted by them."""
        raise InputError(
            f"The {feature_set.name!r} features have no sentence vectors, so they cannot rank a list. "
            "Add the 'encoder' or the 'light' features."
        )

    def query_vectors(self, texts: Sequence[str], feature_set: FeatureSet) -> Float[np.ndarray, "text dim"]:
        """`sentence_vectors` for queries, which some encoders read in another way than a list's entries."""
        return self.sentence_vectors(texts, feature_set)

    def topic_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool
    ) -> Float[np.ndarray, "text width"]:
        """Unit vectors that tell what a text asks for. Each starts with a multiple of its sentence vector."""
        return (self.query_vectors if are_queries else self.sentence_vectors)(texts, feature_set)

    def words(self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool) -> dict[str, "Text"]:
        """Each text's words with their vectors, or nothing if the set has none."""
        return {}


def review_reason(pair: Pair, a: Sentence, b: Sentence) -> str:
    """Why the features of a pair say little, or "" if there is no such reason."""
    sides = {"text_a": (pair.text_a, a), "text_b": (pair.text_b, b)}
    for name, (text, _) in sides.items():
        if not text.strip():
            return f"{name} is empty"
    for name, (_, sentence) in sides.items():
        if not any(token.is_content for token in sentence):
            return f"{name} has no content words"
    return ""
