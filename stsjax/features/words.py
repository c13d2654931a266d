"""A text as weighted words with their places, and the sets of n-grams and numbers that it holds."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.text.tokens import Sentence, find_words, token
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
    spans: Int[np.ndarray, "word 2"]  # where each word starts and ends in `text`
    weights: Float[np.ndarray, " word"]  # about 0.1 for "the", and 1 for a rare word
    lemmas: tuple[str, ...]
    bigrams: frozenset[tuple[str, str]]  # of lemmas, with "" before the first and after the last
    character_grams: frozenset[str]
    numbers: frozenset[str]


def split(text: str, wordllama: Vectors) -> Words:
    """Find a text's words, and weigh them.

    A word's weight is the length of its wordllama vector, which training has made short for words that
    say little. Unlike a document frequency, it depends on no other row.
    """
    text, spans = find_words(text)
    tokens = [token(text[start:end]) for start, end in spans]
    lengths = np.linalg.norm(wordllama.embed(word.word for word in tokens), axis=1)
    kept = np.sort(np.argsort(-lengths, kind="stable")[:MAX_WORDS])
    chain = ["", *(word.lemma for word in tokens), ""] if tokens else []
    return Words(
        text=text,
        tokens=tuple(tokens[i] for i in kept),
        spans=np.array([spans[i] for i in kept], np.int32).reshape(-1, 2),
        weights=np.clip(lengths[kept] / HEAVIEST, LEAST_WEIGHT, 1),
        lemmas=tuple(tokens[i].lemma for i in kept),
        bigrams=frozenset(pairwise(chain)),
        character_grams=_character_grams([word.word for word in tokens]),
        numbers=frozenset(
            _NUMBERS.get(word.word, word.lemma)
            for word in tokens
            if word.word[0].isdigit() or word.word in _NUMBERS
        ),
    )


def _character_grams(words: list[str]) -> frozenset[str]:
    line = f" {' '.join(words)} "
    starts = range(max(1, len(line) - CHARACTER_GRAM + 1)) if words else ()
    return frozenset(line[i : i + CHARACTER_GRAM] for i in starts)
