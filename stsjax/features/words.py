"""A text as weighted words with their places, and the sets of n-grams and numbers that it holds."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.text.tokens import Sentence, find_words, words_of
from stsjax.text.vectors import Vectors

MAX_WORDS = 2000  # Matching costs the product of two lengths, so a longer text keeps its heaviest words.
HEAVIEST = 20.0  # the length of wordllama's vector for a rare name
LEAST_WEIGHT = 0.01
CHARACTER_GRAM = 4  # characters in a row

_NUMBER_NAMES = "zero one two three four five six seven eight nine ten eleven twelve"
# "one" is more often a pronoun than a count.
_NUMBERS = {name: str(value) for value, name in enumerate(_NUMBER_NAMES.split()) if name != "one"}


class Words(NamedTuple):
    text: str  # in normal form
    tokens: Sentence
    kept: slice | Int[np.ndarray, " word"]  # the indices of `tokens` among all of the text's words
    weights: Float[np.ndarray, " word"]  # about 0.1 for "the", and 1 for a rare word
    lemmas: tuple[str, ...]
    lemma_keys: Int[np.ndarray, " word"]  # the lemmas' hashes, which NumPy compares faster
    bigrams: frozenset[tuple[str, str]]  # of lemmas, with "" before the first and after the last
    character_grams: frozenset[str]
    numbers: frozenset[str]

    @property
    def content(self) -> set[str]:
        """The lemmas of the content words."""
        return {word.lemma for word in self.tokens if word.is_content}

    @property
    def spans(self) -> Int[np.ndarray, "word 2"]:
        """The start and end offsets of each word in `text`."""
        return np.array(find_words(self.text)[1], np.int32).reshape(-1, 2)[self.kept]


def split(text: str, wordllama: Vectors) -> Words:
    """Find a text's words, and weigh them.

    A word's weight is the length of its wordllama vector, which training has made short for words that
    say little. Unlike a document frequency, it depends on no other row.
    """
    text, tokens = words_of(text)
    spelled, lemmas = [word.word for word in tokens], tuple([word.lemma for word in tokens])
    lengths = np.fromiter(map(wordllama.length, spelled), np.float32, len(spelled))
    words = Words(
        text=text,
        tokens=tokens,
        kept=slice(None),
        weights=np.minimum(np.maximum(lengths / HEAVIEST, LEAST_WEIGHT), 1),
        lemmas=lemmas,
        lemma_keys=np.fromiter(map(hash, lemmas), np.int64, len(lemmas)),
        bigrams=frozenset(pairwise(("", *lemmas, "") if tokens else ())),
        character_grams=_character_grams(spelled),
        numbers=frozenset(
            _NUMBERS.get(word.word, word.lemma)
            for word in tokens
            if word.word[0].isdigit() or word.word in _NUMBERS
        ),
    )
    return (
        words
        if len(tokens) <= MAX_WORDS
        else _subset(words, np.sort(np.argsort(-lengths, kind="stable")[:MAX_WORDS]))
    )


def _subset(words: Words, kept: Int[np.ndarray, " word"]) -> Words:
    return words._replace(
        tokens=tuple(words.tokens[at] for at in kept),
        kept=kept,
        weights=words.weights[kept],
        lemmas=tuple(words.lemmas[at] for at in kept),
        lemma_keys=words.lemma_keys[kept],
    )


def _character_grams(words: list[str]) -> frozenset[str]:
    line = f" {' '.join(words)} "
    starts = range(max(1, len(line) - CHARACTER_GRAM + 1)) if words else ()
    return frozenset([line[i : i + CHARACTER_GRAM] for i in starts])
