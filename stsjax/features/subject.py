"""A query that has an entry's phrasing, and is about something else.

"Can I donate blood?" is as near to "Can I donate books?" as a real paraphrase is, by any sentence vector.
What tells them apart is that its nearness comes from the frame alone.
"""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from stsjax.features.reader import Text

SAME_FRAME = 0.6  # the share of the shorter text's words that the two must have in common
FRAME_WORDS = 3  # and their least number
SUBJECT_WEIGHT = 0.45  # a lighter word names no subject
RELATED = 0.4  # the cosine from which two words' vectors are of one subject
MISSPELT = 0.75  # difflib's ratio from which one word may be a slip for the other


def changes_subject(query: Text, wording: Text, others: Sequence[Text] = ()) -> bool:
    """Whether the query swaps a weighty word of the wording for one that is foreign to the entry.

    `others` are the entry's further wordings and its answer.
    """
    shared = np.isin(query.words.lemmas, wording.words.lemmas)
    if shared.sum() < max(FRAME_WORDS, SAME_FRAME * min(len(shared), len(wording.words.lemmas))):
        return False
    gained = query.words.weights * ~shared
    lost = wording.words.weights * ~np.isin(wording.words.lemmas, query.words.lemmas)
    if min(gained.max(), lost.max()) < SUBJECT_WEIGHT:
        return False
    subject = int(gained.argmax())
    return not any(_mentions(text, query, subject) for text in (wording, *others))


def _mentions(text: Text, query: Text, word: int) -> bool:
    related = np.max(text.word_vectors @ query.word_vectors[word], initial=0) >= RELATED
    return bool(related or get_close_matches(query.words.lemmas[word], text.words.lemmas, 1, MISSPELT))
