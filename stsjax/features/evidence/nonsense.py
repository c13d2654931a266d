"""Rules for an answer that says nothing: a refusal, gibberish, or words with no grammar."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from itertools import pairwise

import numpy as np
from jaxtyping import Float

from stsjax.features import light
from stsjax.features.comparison import SYNONYM
from stsjax.features.evidence.answer import Answer, likely_wrong, suspect, wrong
from stsjax.features.polarity import NEGATIONS
from stsjax.features.reader import Text, unit
from stsjax.features.recipe import Sign
from stsjax.features.words import Words
from stsjax.text.stop_words import MODALS, PRONOUNS, STOP_WORDS
from stsjax.text.tokens import is_english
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
LIKE_A_REFUSAL = 0.5  # the cosine to the nearest of them
RELATED = 0.3  # the cosine from which two words have something to do with each other
ALIKE = 0.2  # likewise, two texts
KNOWN = 0.5  # the share of a text's words that the dictionary has, if it is English
LIST_WORDS = 7  # a sentence of this length has a word of grammar
SHORT_LIST = 3  # words
LIST_IN_PROSE = 10
MISSPELT = 0.75  # the share of their letters that a word and its misspelling have in common
SHUFFLED_WORDS = 4
BORROWED = 0.9  # the share of a shuffle's words that the reference or the prompt has
IN_ORDER = 0.4  # the least share of those texts' neighbours that a faithful rewording keeps side by side

_JOINERS = frozenset({"and", "or"})
_ARTICLES = frozenset({"a", "an", "the"})
_GRAMMAR = (STOP_WORDS | PRONOUNS | MODALS | NEGATIONS) - _JOINERS
_ASKING = frozenset({"why", "what", "how", "which", "who", "where"})
_CODE = re.compile(r"[(){}\[\]=<>*+]")


def refusal(answer: Answer) -> Sign | None:
    """What the answer adds to the prompt is like "I do not know", and the reference is not."""
    topical = {*answer.prompt.words.lemmas, *answer.reference.words.lemmas} - _GRAMMAR
    lemmas = answer.text.words.lemmas
    # In "I forget why the sky is blue", the question starts at "why".
    end = next((at for at, lemma in enumerate(lemmas) if at > 1 and lemma in _ASKING), len(lemmas))
    own = [at < end and lemma not in topical for at, lemma in enumerate(lemmas)]
    if not _refuses(answer.text, own) or _refuses(answer.reference):
        return None
    may_answer = (
        _new_recall(answer) >= KNOWN or len(lemmas) - end > len(answer.prompt.words.lemmas) + SHORT_LIST
    )
    return suspect("says that it is unsure") if may_answer else wrong("gives no answer")


def gibberish(answer: Answer) -> Sign | None:
    """Most of its own words are in no dictionary, though the question's are. None misspells one of those."""
    if (
        answer.row.columns["cosine"] >= SYNONYM
        or _known([word.word for word in answer.text.words.tokens]) > KNOWN
    ):
        return None
    asked = [*answer.prompt.words.tokens, *answer.reference.words.tokens]
    given, words = {word.lemma for word in asked}, answer.text.words.tokens
    own = [word.word for word in words if word.lemma not in given and not word.word[0].isdigit()]
    unknown = [word for word in own if not is_english(word)]
    if len(unknown) <= KNOWN * len(own):
        return None
    if _known([word.word for word in asked]) <= KNOWN:
        return None
    is_misspelt = any(get_close_matches(word, given, 1, MISSPELT) for word in unknown[:LIST_WORDS])
    if is_misspelt or _new_recall(answer) >= KNOWN:
        return None
    may_be_a_name = (
        len(unknown) == 1 or any(word.text.istitle() for word in words[1:]) or answer.pair.is_unreferenced
    )
    return suspect("may be gibberish") if may_be_a_name else wrong("gibberish")


def unrelated(answer: Answer) -> Sign | None:
    """No word has to do with the reference or the prompt, and the feature set sees no likeness either."""
    if answer.row.columns["cosine"] >= ALIKE or not any(
        word.is_content for word in answer.reference.words.tokens
    ):
        return None
    return suspect("unrelated to the question") if _nearest_word(answer) < RELATED else None


def shuffled(answer: Answer) -> Sign | None:
    """The words of the reference and the prompt, with hardly any two still side by side."""
    reference, prompt, words = answer.reference.words, answer.prompt.words, answer.text.words
    given = {*reference.lemmas, *prompt.lemmas}
    if len(words.lemmas) < SHUFFLED_WORDS or _share(lemma in given for lemma in words.lemmas) < BORROWED:
        return None
    spelled = [word.word for word in words.tokens]
    is_sorted = len(spelled) > SHUFFLED_WORDS + 1 and sorted(spelled) in (spelled, spelled[::-1])
    in_order = _share(each in reference.bigrams or each in prompt.bigrams for each in pairwise(words.lemmas))
    if _is_list(reference) or (in_order >= IN_ORDER and not is_sorted):
        return None
    reason = "the reference's words in another order"
    if is_sorted or (_stray_articles(words) > _stray_articles(reference) and in_order < IN_ORDER / 2):
        return likely_wrong(reason)
    is_same_bag = _share(lemma in reference.lemmas for lemma in words.lemmas) >= BORROWED
    is_scattered = len(spelled) >= 2 * SHUFFLED_WORDS and in_order < IN_ORDER / 2
    return suspect(reason) if is_scattered or (is_same_bag and answer.recall >= KNOWN) else None


def keywords(answer: Answer) -> Sign | None:
    """English words with no grammar between them, where the reference is no such list."""
    words, reference = answer.text.words, answer.reference.words
    run = _longest_run(words)
    is_all = run == sum(word.word not in _JOINERS for word in words.tokens)
    if run < (SHORT_LIST if is_all else LIST_IN_PROSE) or _CODE.search(words.text):
        return None
    if _known([word.word for word in words.tokens]) <= KNOWN or answer.in_order >= KNOWN:
        return None
    if _is_list(reference) and run <= 2 * _longest_run(reference):
        return None
    reason = "a list of keywords"
    if run >= LIST_WORDS:
        is_prose = re.search(r"[.;] ", words.text) or not is_all
        may_be_wanted = "," in reference.text or answer.pair.is_unreferenced
        return suspect(reason) if is_prose or may_be_wanted else likely_wrong(reason)
    return suspect(reason) if answer.precision >= BORROWED or words.text.count(",") >= SHORT_LIST else None


def _refuses(text: Text, counted: list[bool] | bool = True) -> bool:
    """Whether the counted words are like one refusal, both with their grammar and without."""
    return bool(np.vecdot(_refusals(), _gist(text, counted)).min(axis=1).max() >= LIKE_A_REFUSAL)


def _gist(text: Text, counted: list[bool] | bool = True) -> Float[np.ndarray, "2 dim"]:
    """The direction of all the words, and that of those which are not grammar."""
    words = text.words
    kept = np.sqrt(words.weights) * counted
    subject = kept * [word.word not in _GRAMMAR for word in words.tokens]
    return unit(np.array([kept, subject], np.float32) @ text.static_vectors)


@cache
def _refusals() -> Float[np.ndarray, "refusal 2 dim"]:
    wordllama = load_vectors()
    return np.array([_gist(light.read(text, wordllama, wordllama)) for text in REFUSALS])


def _new_recall(answer: Answer) -> float:
    """`Answer.recall`, of the words that the reference adds to the prompt."""
    words = answer.reference.words
    weights = words.weights * [lemma not in answer.prompt.words.lemmas for lemma in words.lemmas]
    found = answer.similarity.max(axis=1, initial=0) >= SYNONYM
    return float(weights @ found / weights.sum()) if weights.any() else 0.0


def _nearest_word(answer: Answer) -> float:
    """The greatest cosine of a content word of the answer with one of the reference or the prompt."""

    def content(text: Text) -> Float[np.ndarray, "word dim"]:
        return text.static_vectors[[word.is_content for word in text.words.tokens]]

    asked = np.vstack([content(answer.reference), content(answer.prompt)])
    return float((content(answer.text) @ asked.T).max(initial=0))


def _known(words: list[str]) -> float:
    return _share(map(is_english, words))


def _share(conditions: Iterable[bool]) -> float:
    found = list(conditions)
    return sum(found) / max(len(found), 1)


def _longest_run(words: Words) -> int:
    """The most words in a row with no grammar between them. "and" is skipped, since lists have it too."""
    marks = "".join(
        " " if word.word in _GRAMMAR else "w" for word in words.tokens if word.word not in _JOINERS
    )
    return max(map(len, marks.split()), default=0)


def _stray_articles(words: Words) -> int:
    """How many articles stand before no noun, as in "the of"."""
    spelled = [word.word for word in words.tokens]
    ends = {"", "of", "and", "or", "is", "are", "to", "in", "by", "that", "it"} | _ARTICLES
    return sum(word in _ARTICLES and after in ends for word, after in pairwise([*spelled, ""]))


def _is_list(words: Words) -> bool:
    has_joints = "," in words.text or not _JOINERS.isdisjoint(words.lemmas)
    return has_joints and _share(word.word in _GRAMMAR for word in words.tokens) < 1 / LIST_WORDS
