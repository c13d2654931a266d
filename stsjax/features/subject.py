"""Signs that a query shares an entry's words, and asks for something else.

"Can I donate blood?" is as near to "Can I donate books?" as a real paraphrase is, by any sentence vector, and
"I do not want the newsletter" is as near to "How do I get the newsletter?". Neither sign proves that the
entry is wrong, so each is a reason for review, and neither moves a probability.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

import numpy as np
from jaxtyping import Bool

from stsjax.features.comparison import SYNONYM
from stsjax.features.polarity import NEGATIONS
from stsjax.features.reader import Text
from stsjax.features.words import Words

SAME_FRAME = 0.6  # the share of the shorter text's words that the two must have in common
FRAME_WORDS = 3  # the least number of consecutive words that they must share
SUBJECT_WEIGHT = 0.45  # a lighter word names no subject
RELATED = 0.4  # the cosine from which two words' vectors are of one subject
MISSPELT = 0.75  # difflib's ratio from which one word may be a slip for the other
SCOPE = 3  # A negation governs at most this many content words of its clause.
_CLAUSE_END = re.compile(r"[,;:.!?()–—]|\s-\s")  # noqa: RUF001


def changes_subject(query: Text, wording: Text, others: Sequence[Text] = ()) -> bool:
    """Say whether the query replaces a heavy word of the wording with one unrelated to the entry.

    `others` are the entry's further wordings and its answer.
    """
    ours, theirs = query.words.lemmas, wording.words.lemmas
    shared = np.isin(ours, theirs)
    run = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match().size
    if run < FRAME_WORDS or shared.sum() < SAME_FRAME * min(len(ours), len(theirs)):
        return False
    gained, lost = query.words.weights * ~shared, wording.words.weights * ~np.isin(theirs, ours)
    if min(gained.max(), lost.max()) < SUBJECT_WEIGHT:
        return False
    subject = int(gained.argmax())
    return not any(_mentions(text, query, subject) for text in (wording, *others))


def denies(query: Text, texts: Sequence[Text]) -> bool:
    """Say whether the query negates a word that an entry's texts have, and that none of them negates."""
    denied = _negated(query.words)
    affirmed, agreed = np.zeros((2, len(denied)), bool)
    for text in texts:
        same = query.words.lemma_keys[:, None] == text.words.lemma_keys
        same |= query.static_vectors @ text.static_vectors.T >= SYNONYM
        affirmed |= same.any(axis=1)
        agreed |= same[:, _negated(text.words)].any(axis=1)
    return bool(np.any(denied & affirmed) and not np.any(denied & agreed))


def without_negations(words: Words) -> str:
    """Return the text with its negations cut out."""
    text = words.text
    for word, (start, end) in zip(words.tokens[::-1], words.spans[::-1], strict=True):
        if word.word in NEGATIONS:
            text = text[:start] + text[end:]
    return text


def _negated(words: Words) -> Bool[np.ndarray, " word"]:
    """Mark the content words that follow a negation within its clause."""
    found, left, previous_end = np.zeros(len(words.tokens), bool), 0, 0
    for at, (word, (start, end)) in enumerate(zip(words.tokens, words.spans, strict=True)):
        if _CLAUSE_END.search(words.text, previous_end, start):
            left = 0
        if word.word in NEGATIONS:
            left = SCOPE
        elif left and word.is_content:
            found[at], left = True, left - 1
        previous_end = end
    return found


def _mentions(text: Text, query: Text, word: int) -> bool:
    related = np.max(text.word_vectors @ query.word_vectors[word], initial=0) >= RELATED
    return bool(related or get_close_matches(query.words.lemmas[word], text.words.lemmas, 1, MISSPELT))
