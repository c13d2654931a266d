"""Check whether a candidate holds the kind of thing that an English question asks for."""

import re

import numpy as np
from jaxtyping import Float

from stsjax.features.words import Words
from stsjax.text.tokens import Token

REACH = 12  # in words: the distance at which a match with the question counts for 1/e
HORIZON = 5 * REACH  # in words: the distance beyond which a match is ignored
# How well a capitalised word fits, where the word before it gives no support.
BARE_PLACE = 0.4  # with no preposition such as "in"
BARE_NAME = 0.5  # with no first name

_KINDS = {
    "date": re.compile(
        r"^(\w+ )?when\b|\b(what|which) (years?|date|day|month|century|decade|time)\b|\bdate of\b"
    ),
    "number": re.compile(
        r"\bhow (many|much|long|old|far|fast|often|tall|high|big|large|deep|wide|heavy)\b"
        r"|\b(what|which)\b.{0,60}\b(percent|percentage|population|number|cost|price|value|revenue|speed|age"
        r"|height|length|distance|temperature|size|rate|amount)\b"
    ),
    "place": re.compile(
        r"^(\w+ )?where\b"
        r"|\b(what|which) (\w+ )?(country|city|state|town|continent|county|island|province|nation)\b"
    ),
    "name": re.compile(r"^(\w+ )?(who|whom|whose)\b|\bname\b"),
}
_DATE = re.compile(
    r"(1\d|20)\d\ds?|\d\d?:\d\d|century|January|February|March|April|May|June|July|August|September|October"
    r"|November|December|Jan|Feb|Aug|Sept|Oct|Nov|Dec"
)
_NUMBER = re.compile(
    r"\d.*|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|(dozen|hundred|thousand|million|billion)s?"
)
_BEFORE_PLACES = frozenset({"in", "at", "near", "from", "of", "to"})


def answer_type(question: Words, candidate: Words, match: Float[np.ndarray, "asked word"]) -> float:
    """Score from 0 to 1 whether the candidate has a word of the expected type near the question's words.

    Each word that the question lacks scores its fit to that kind, times the weighted share of the question
    that is matched around it. The best score is returned. `match` compares the words of the two texts.
    """
    if not question.tokens:
        return 0.0
    asked = " ".join(word.word for word in question.tokens)
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(asked)), "thing")
    known, places, best = set(question.lemmas), np.arange(len(candidate.tokens)), 0.0
    for place, word in enumerate(candidate.tokens):
        before = candidate.tokens[place - 1] if place else None
        if word.lemma not in known and (fit := _fit(kind, word, before, known)):
            near = slice(max(0, place - HORIZON), place + HORIZON + 1)
            nearby = (match[:, near] * np.exp(-np.abs(places[near] - place) / REACH)).max(axis=1)
            best = max(best, fit * float(nearby @ question.weights / question.weights.sum()))
    return best


def _fit(kind: str, word: Token, before: Token | None, known: set[str]) -> float:
    """Score how well a word suits the `kind` of answer. `known` holds the question's lemmas."""
    is_date, is_number = bool(_DATE.fullmatch(word.text)), bool(_NUMBER.fullmatch(word.word))
    is_name = word.text[0].isupper() and word.is_content and not is_date
    match kind:
        case "date":
            return is_date
        case "number":
            return is_number and not is_date and not (before and _DATE.fullmatch(before.text))
        case "place" if is_name and before:
            return 1.0 if before.word in _BEFORE_PLACES else BARE_PLACE
        case "name" if is_name:
            return 1.0 if before and before.text[0].isupper() and before.lemma not in known else BARE_NAME
        case "thing":
            return is_number or (is_name and before is not None)
    return 0.0
