"""This module names the words or the numbers that a flag on an answer's text is about."""

import string
from functools import lru_cache

from stsjax.features.pair import Pair
from stsjax.features.polarity import NEGATIONS
from stsjax.features.preparation import cleaned
from stsjax.flags import ABOUT_VALUES, ABOUT_WORDS, Flag
from stsjax.text.tokens import words_of

MAX_WORDS, MAX_LETTERS = 3, 30  # These limit what is quoted from each text.
_EDGES = string.whitespace + ".,;:!?\"'\u201c\u201d\u2018\u2019"


@lru_cache(20_000)
def words_in_question(flag: str, pair: Pair) -> str:
    """Quote the words in which an answer and its reference differ, those that suit the flag first."""
    if flag not in (*ABOUT_WORDS, *ABOUT_VALUES):
        return ""
    _, reference, answer, prompt = cleaned(pair)
    own, wanted = _lacking(answer, reference, prompt, flag), _lacking(reference, answer, "", flag)
    if own and wanted and flag != Flag.UNSUPPORTED:
        return f"{own} for {wanted}"
    return own or (wanted and f"no {wanted}")


def _lacking(text: str, other: str, prompt: str, flag: str) -> str:
    """Quote the most telling words of a text that the other text lacks."""

    def key(word: str) -> str:
        return word if flag == Flag.CASE_DIFFERS else word.casefold()

    def rank(word: str) -> tuple[bool, ...]:
        tokens = words_of(word)[1]
        is_negation, is_value = any(each.word in NEGATIONS for each in tokens), not word.isalpha()
        is_content = any(each.is_content for each in tokens)
        first = (
            is_value and not is_negation if flag in ABOUT_VALUES else is_negation and flag != Flag.UNSUPPORTED
        )
        return first, is_content or is_negation or is_value, key(word) not in asked

    known, asked = ({key(word) for word in _words(each)} for each in (other, prompt))
    ranks = {word: rank(word) for word in _words(text) if key(word) not in known}
    highest = max(ranks.values(), default=())
    best = [word for word in ranks if ranks[word] == highest]
    return ", ".join(f'"{word[:MAX_LETTERS]}"' for word in best[:MAX_WORDS])


def _words(text: str) -> list[str]:
    return [word for word in (each.strip(_EDGES) for each in text.split()) if word]
