"""What a feature set is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stsjax.text.tokens import Sentence


@dataclass(frozen=True)
class FeatureSet:
    """A set's name and the resources that it draws on. A set ignores those that it has no use for."""

    name: str
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # a hub name or a folder
    cross_encoder: str | None = None
    vectors: str | None = None  # a word2vec or GloVe file; None for wordllama's table
    parser: str | None = None  # "stanza" or a folder of Stanza models; None for the built-in tokens


class Pair(NamedTuple):
    task: str
    text_a: str
    text_b: str
    prompt: str


class Row(NamedTuple):
    """The features of one pair. They depend on no other pair, since rows are cached one by one."""

    columns: dict[str, float]
    embedding: np.ndarray | None
    review: str


class Recipe(NamedTuple):
    version: int  # raised by any change to the values
    checksums: Callable[[FeatureSet], dict[str, str]]  # of the resources in use, without loading them
    compute: Callable[[Sequence[Pair], FeatureSet], Iterator[Row]]  # one row per pair, in order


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
