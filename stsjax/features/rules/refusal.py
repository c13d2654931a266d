"""Detect a refusal to answer, such as "I do not know"."""

from functools import cache

import numpy as np
from jaxtyping import Float

from stsjax.features import light
from stsjax.features.polarity import NEGATIONS
from stsjax.features.reader import Text, unit
from stsjax.features.rules.answer import Answer
from stsjax.text.stop_words import MODALS, PRONOUNS, STOP_WORDS
from stsjax.text.vectors import load_vectors

# An answer is compared with these by meaning, so its words need not be theirs.
REFUSALS = (
    "I do not know",
    "I have no idea",
    "no clue, sorry",
    "I am not sure",
    "I forgot, I cannot remember",
    "I do not understand the question",
    "I did not study this",
    "we never learned this in class",
    "no answer",
    "skip this question",
    "I ran out of time",
    "please give me full marks",
    "idk, dunno",
)
LIKE_A_REFUSAL = 0.5  # the least cosine between a refusal and the nearest of `REFUSALS`
MAY_ANSWER = 0.5  # an answer with this share of the reference's key words is no refusal, however unsure
SPARE_WORDS = 3  # the number of words by which a quotation of the question may exceed the question

_FUNCTION_WORDS = (STOP_WORDS | PRONOUNS | MODALS | NEGATIONS) - {"and", "or"}
_QUESTION_WORDS = frozenset({"why", "what", "how", "which", "who", "where"})


def is_refusal(answer: Answer) -> bool:
    """Say whether what the answer adds to the question is like a refusal, where the reference is not."""
    topical = {*answer.prompt.words.lemmas, *answer.reference.words.lemmas} - _FUNCTION_WORDS
    lemmas = answer.text.words.lemmas
    # In "I forget why the sky is blue", the question starts at "why".
    end = next((at for at, lemma in enumerate(lemmas) if at > 1 and lemma in _QUESTION_WORDS), len(lemmas))
    if answer.key_recall >= MAY_ANSWER or len(lemmas) - end > len(answer.prompt.words.lemmas) + SPARE_WORDS:
        return False
    own = [at < end and lemma not in topical for at, lemma in enumerate(lemmas)]
    return _refuses(answer.text, own) and not _refuses(answer.reference)


def _refuses(text: Text, counted: list[bool] | bool = True) -> bool:
    """Say whether the counted words resemble one refusal, both with and without their function words."""
    return bool(np.vecdot(_refusals(), _directions(text, counted)).min(axis=1).max() >= LIKE_A_REFUSAL)


def _directions(text: Text, counted: list[bool] | bool = True) -> Float[np.ndarray, "2 dim"]:
    """Return the unit vector of all the counted words, and that of those which are not function words."""
    words = text.words
    kept = np.sqrt(words.weights) * counted
    subject = kept * [word.word not in _FUNCTION_WORDS for word in words.tokens]
    return unit(np.array([kept, subject], np.float32) @ text.static_vectors)


@cache
def _refusals() -> Float[np.ndarray, "refusal 2 dim"]:
    wordllama = load_vectors()
    return np.array([_directions(light.read(text, wordllama, wordllama)) for text in REFUSALS])
