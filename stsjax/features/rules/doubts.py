"""Reasons why an answer may deserve less than the model gives it. Those in `RULES` only flag."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import compress

import numpy as np

from stsjax.features import terms
from stsjax.features.comparison import SYNONYM
from stsjax.features.cross import ODDS_SCALE
from stsjax.features.polarity import NEGATIONS, are_opposites, has_opposite
from stsjax.features.reader import Text
from stsjax.features.recipe import Row
from stsjax.features.rules.answer import Answer, similarity
from stsjax.features.rules.roles import are_reversed
from stsjax.flags import Flag
from stsjax.text.stop_words import MODALS, PRONOUNS
from stsjax.text.tokens import is_english

FEW = 3  # With at most this many key words, one term is most of what the reference says.
ONE_CLAIM = 20  # words: a longer text makes several claims, and may differ from another by chance
CLOSE = 0.6  # the share of a text's words that the other has, if the two differ by little
CONTRADICTION, LIKELY_CONTRADICTION, SURE_CONTRADICTION = 2.0, 4.0, 5.5  # log odds from the entailment model
UNLIKE, UNRELATED_WORD = 0.2, 0.3  # the cosines below which two texts, and two words, have nothing in common
BORROWED = 0.9  # the least share of a shuffled answer's words that the reference or the question has
IN_ORDER = 0.15  # the greatest share of a shuffled answer's bigrams that the reference or the question has
COPY = 0.4  # the least share of such bigrams in an answer that copies them
MISSPELT = 0.75  # the share of their letters that a word and its misspelling have in common
SHUFFLED = 7  # An answer of fewer words is never flagged as shuffled.
# An answer adds something if its unsupported words weigh more than ADDED + SLACK * (1 - key recall), or in a
# copy of the reference more than half of ADDED.
ADDED, SLACK = 0.5, 4.0
LONGEST_REFERENCE = 30  # in words: right answers to a longer reference nearly always add something


def other_term(answer: Answer, row: Row) -> str:
    """Flag a number, a formula or a symbol that stands in the place of the reference's."""
    _, reference, text, prompt = answer.pair
    reason = terms.conflict(text, reference, prompt)
    if not reason or not _is_comparable(answer) or len(answer.reference.words.tokens) > ONE_CLAIM:
        return ""
    return reason if answer.recall >= CLOSE or answer.key_words.sum() <= FEW else ""


def own_review(answer: Answer, row: Row) -> str:
    """Pass on the feature set's own reason, unless that flags more right answers than wrong ones."""
    if row.review in (Flag.OPPOSITE_WORD, Flag.REORDERED):
        # These matter only if the reference has antonyms, as "last in, first out" does.
        return row.review if has_opposite(answer.reference.words, answer.reference.words) else ""
    return row.review if row.review != Flag.NEGATION_DIFFERS or _is_comparable(answer) else ""


def reversed_roles(answer: Answer, row: Row) -> str:
    return Flag.REVERSED_ROLES if are_reversed(answer.reference.words, answer.text.words) else ""


def contradiction(answer: Answer, row: Row) -> str:
    """Flag a contradiction that the entailment model finds between texts with similar words."""
    odds, is_close = _contradiction_odds(row), min(answer.recall, answer.precision) >= CLOSE
    is_found = (odds >= CONTRADICTION and is_close) or (
        odds >= LIKELY_CONTRADICTION and row.columns["recall"] >= 0.7
    )
    return Flag.MAY_CONTRADICT if is_found and _is_comparable(answer) else ""


def surely_contradicts(answer: Answer, row: Row) -> bool:
    """Say whether the entailment model is sure of a contradiction of a reference that makes one claim.

    It is not trusted on the same words in another order, since "borders" holds both ways and "defeats" not.
    """
    reference, text = answer.reference.words, answer.text.words
    is_sure = _contradiction_odds(row) >= SURE_CONTRADICTION and reference.content != text.content
    return is_sure and len(reference.tokens) <= ONE_CLAIM and bool(contradiction(answer, row))


def _contradiction_odds(row: Row) -> float:
    return ODDS_SCALE * np.arctanh(np.clip(row.columns.get("contradiction", 0.0), -0.999, 0.999))


def disorder(answer: Answer, row: Row) -> str:
    """Flag an answer that takes its words from the reference and the question, but hardly any bigrams."""
    lemmas, given = answer.text.words.lemmas, {*answer.reference.words.lemmas, *answer.prompt.words.lemmas}
    is_borrowed = sum(lemma in given for lemma in lemmas) >= BORROWED * len(lemmas)
    return Flag.SHUFFLED if len(lemmas) >= SHUFFLED and is_borrowed and answer.in_order < IN_ORDER else ""


def gibberish(answer: Answer, row: Row) -> str:
    """Flag an answer whose own words are mostly in no dictionary, unless it is like the reference."""
    given = {*answer.reference.words.lemmas, *answer.prompt.words.lemmas}
    words = [word for word in answer.text.words.tokens if word.word.isalpha()]
    unknown = sum(word.lemma not in given and not is_english(word.word) for word in words)
    return Flag.GIBBERISH if 2 * unknown > len(words) and row.columns["cosine"] < SYNONYM else ""


def unrelated(answer: Answer, row: Row) -> str:
    """Flag an answer in which no word has to do with the reference or the question."""
    if row.columns["cosine"] >= UNLIKE or not answer.reference.words.content:
        return ""
    own = _content(answer.text)
    nearest = max((own @ _content(text).T).max(initial=0) for text in (answer.reference, answer.prompt))
    return Flag.UNRELATED if nearest < UNRELATED_WORD else ""


def unsupported(answer: Answer, row: Row) -> str:
    return Flag.UNSUPPORTED if adds_to_reference(answer) else ""


def adds_to_reference(answer: Answer, well_graded: Sequence[Text] = ()) -> bool:
    """Say whether an answer holds the reference, and content that nothing known to be right supports.

    That is the form of a hedge, a list of everything and a retraction, all of which score high. The more of
    the reference an answer lacks, the more of its own words may stand for that part.
    """
    if not 0 < len(answer.reference.words.tokens) <= LONGEST_REFERENCE:
        return False
    right = {lemma for text in (answer.reference, *well_graded) for lemma in text.words.lemmas}
    known = (answer.reference, answer.prompt, *well_graded)
    support = np.max([similarity(text, answer.text).max(axis=0, initial=0) for text in known], axis=0)
    added: dict[str, float] = {}
    for word, weight, best in zip(answer.text.words.tokens, answer.text.words.weights, support, strict=True):
        if word.lemma not in right and _can_undo(word.lemma, answer):
            added[word.lemma] = 1.0
        elif word.is_content and best < SYNONYM and word.word not in PRONOUNS | MODALS:
            is_weighty = word.word in NEGATIONS or word.word[0].isdigit()  # whatever its vector says
            added[word.lemma] = 1.0 if is_weighty else weight * (not _is_misspelt(word.word, known))
    limit = ADDED * min(answer.reference.words.weights[answer.key_words].sum(), 1)
    is_copy = answer.in_order >= COPY and answer.recall >= CLOSE
    return sum(added.values()) > (limit / 2 if is_copy else limit + SLACK * (1 - answer.key_recall))


def _can_undo(lemma: str, answer: Answer) -> bool:
    """Say whether a word offers an alternative or is a key word's opposite, which the question may name."""
    key_words = compress(answer.reference.words.lemmas, answer.key_words)
    return lemma == "or" or any(are_opposites(lemma, each) for each in key_words)


def _is_misspelt(word: str, known: Sequence[Text]) -> bool:
    if not word.isalpha() or is_english(word):
        return False
    return bool(
        get_close_matches(word, {lemma for text in known for lemma in text.words.lemmas}, 1, MISSPELT)
    )


def _is_comparable(answer: Answer) -> bool:
    """Say whether the answer is brief or follows its reference. Other answers may speak of further things."""
    return len(answer.text.words.tokens) <= ONE_CLAIM or answer.in_order >= COPY


def _content(text: Text) -> np.ndarray:
    return text.static_vectors[[word.is_content for word in text.words.tokens]]


RULES = (other_term, own_review, contradiction, reversed_roles, disorder, gibberish, unrelated, unsupported)
