"""Rules for an answer that has its reference's words, and may say the opposite with them."""

from difflib import SequenceMatcher
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from stsjax.features.evidence.answer import Answer, likely_wrong, suspect
from stsjax.features.polarity import NEGATIONS, OPPOSITES
from stsjax.features.reader import unit
from stsjax.features.recipe import Sign
from stsjax.features.review import NEGATED, OPPOSED
from stsjax.features.words import Words
from stsjax.text.stop_words import PRONOUNS
from stsjax.text.tokens import Token, is_english
from stsjax.text.vectors import load_vectors

# Log odds from the entailment model.
SURE_CONTRADICTION = 4.0
LIKELY_CONTRADICTION = 3.0
CONTRADICTION = 2.0
NO_CONTRADICTION = -2.0

SAME_WORDS = 0.6  # the share of both texts that is matched, in texts that differ by little
SOME_WORDS = 0.5  # the share of the reference below which an answer scores low anyway
RECALLED = 0.7  # the share of either text from which an answer may score high
KEPT = 0.65  # the share of the reference's words that an edited copy has in their order
MOSTLY_KEPT = 0.8  # likewise, if it has lost words in more than one place
CLAIM = 3  # content words, from which a reference says something of something
EDITS = 2  # the most in a copy
NEAR_POLE = 0.35  # the cosine from which a word is like one of two opposites
LEANING = 0.1  # and by how much it must be less like the other
EDIT = 3  # the most words that one edit puts in the place of others
CLAUSE = 12  # words: in longer texts, the order of words says little of their roles
NEARLY_ALL = 0.85  # of the reference
# A word is compared with these by meaning, so it need not be one of them.
DENIALS = (
    "not",
    "never",
    "hardly",
    "rarely",
    "fail",
    "unable",
    "stop",
    "prevent",
    "deny",
    "false",
    "wrong",
    "myth",
)
LIKE_A_DENIAL = 0.45  # the cosine to the nearest of them

_ARTICLES = ("a", "an", "the")
# Prepositions that give a role. Those that give the same one have one name.
_ROLES = dict.fromkeys(("to", "into", "onto", "toward", "towards"), "to")
_ROLES |= {name: name for name in ("from", "than", "of", "by", "for", "in", "on", "with")}
_JOINERS = frozenset({"and", "or", "nor"})


class Edit(NamedTuple):
    old: list[Token]
    new: list[Token]
    is_after: bool  # the new words follow the whole reference


def contradiction(answer: Answer) -> Sign | None:
    """The entailment model finds one. It is believed most where the words agree, since that is its skill."""
    odds = answer.log_odds("contradiction")
    if odds is None or odds < CONTRADICTION:
        return None
    is_close = min(answer.recall, answer.precision) >= SAME_WORDS
    if odds >= SURE_CONTRADICTION and is_close and answer.makes_one_claim:
        return likely_wrong("contradicts the reference")
    is_likely = odds >= LIKELY_CONTRADICTION and answer.row.columns["recall"] >= RECALLED
    is_likely = is_likely or (odds >= SURE_CONTRADICTION and len(answer.reference.words.tokens) == 1)
    return (
        suspect("may contradict the reference") if (is_close or is_likely) and answer.is_comparable else None
    )


def reversed_roles(answer: Answer) -> Sign | None:
    """Two things change places, around one verb or after two prepositions."""
    if max(len(answer.reference.words.tokens), len(answer.text.words.tokens)) > 2 * CLAUSE:
        return None
    if len(answer.reference.words.content & answer.text.words.content) < 2:
        return None
    first, second = _active(answer.reference.words), _active(answer.text.words)
    places_a, places_b = _places(first), _places(second)
    shared = [lemma for lemma in places_a if lemma in places_b]
    roles = {lemma: (_role(first, places_a[lemma]), _role(second, places_b[lemma])) for lemma in shared}
    doubt = suspect("roles may be reversed")
    sure = likely_wrong("roles are reversed") if max(len(first), len(second)) <= CLAUSE else doubt
    found = None
    for x, y in combinations(shared, 2):
        if all(roles[x]) and roles[x] != roles[y] == roles[x][::-1]:
            return sure
        links = first[places_a[x] + 1 : places_a[y]], second[places_b[y] + 1 : places_b[x]]
        if all(map(_is_link, links)):
            if roles[x] == roles[y][::-1] and _lemmas(links[0]) == _lemmas(links[1]):
                return sure
            if (x, y) == _ends(places_a) == _ends(places_b)[::-1]:
                found = doubt
    return found


def own_review(answer: Answer) -> Sign | None:
    """The features' own reason for review. In long, free texts a negation or an opposite is mostly chance."""
    reason = answer.row.review
    if reason in (NEGATED, OPPOSED) and (_agrees(answer) or not answer.is_comparable):
        return None
    return suspect(reason) if reason else None


def opposite_word(answer: Answer) -> Sign | None:
    """A word of the reference gives way to one that lies across a known pair of opposites from it."""
    reference, text = answer.reference.words, answer.text.words
    if len(text.tokens) > CLAUSE or _agrees(answer):
        return None
    if answer.recall < SOME_WORDS and answer.precision < RECALLED:
        return None
    lost, gained = (
        own.static_vectors[[word.is_content and word.lemma not in other.lemmas for word in own.words.tokens]]
        for own, other in ((answer.reference, text), (answer.text, reference))
    )
    sides = [_sides(vectors) for vectors in (lost, gained)]
    return suspect(OPPOSED) if (sides[0] & sides[1][::-1]).any() else None


def implied_negation(answer: Answer) -> Sign | None:
    """It has all of the reference, and a word more that is like a denial. Entailment models miss these."""
    reference, text = answer.reference.words, answer.text.words
    if len(text.tokens) > len(reference.tokens) + EDITS * EDIT or answer.recall < NEARLY_ALL:
        return None
    given = {*reference.lemmas, *answer.prompt.words.lemmas}
    added = answer.text.static_vectors[[word.is_content and word.lemma not in given for word in text.tokens]]
    is_denied = _denies(added) and not _denies(answer.reference.static_vectors)
    return suspect("may deny the reference") if is_denied else None


def unsupported_copy(answer: Answer) -> Sign | None:
    """The answer is its reference with an edit or two, and no entailment model vouches for them.

    Opposites have similar vectors, so nothing else can tell "raise" for "lower" from "reduce" for "lower".
    """
    entailment = answer.log_odds("entailment")
    is_entailed = entailment is not None and entailment > 0
    is_changed = any(
        _takes_back(new) if is_after else not is_entailed and _changes_meaning(old, new, answer)
        for old, new, is_after in _edits(answer)
    )
    return suspect("the reference with a word changed") if is_changed else None


def _edits(answer: Answer) -> list[Edit]:
    """What turns the reference into the answer, if that is a near copy, and else nothing."""
    first, second = _active(answer.reference.words), _active(answer.text.words)
    given, least = set(answer.text.words.lemmas), max(min(KEPT * len(first), len(first) - 1), 1)
    if len(second) > len(first) + EDITS * EDIT or sum(word.lemma in given for word in first) < least:
        return []
    steps = SequenceMatcher(None, _lemmas(first), _lemmas(second), autojunk=False).get_opcodes()
    edits = [Edit(first[a:b], second[c:d], a == len(first)) for kind, a, b, c, d in steps if kind != "equal"]
    kept = len(first) - sum(len(edit.old) for edit in edits)
    if kept < least or kept < min(len(first), len(second) / 2):
        return []
    losses = sum(any(word.is_content for word in edit.old) and not _is_pronoun(edit.new) for edit in edits)
    edits = [edit for edit in edits if edit.new and not _is_pronoun(edit.new)]
    is_near = losses == len(edits) == 1 or not losses or kept >= MOSTLY_KEPT * len(first)
    are_small = len(edits) <= EDITS and all(len(edit.new) <= 2 * EDIT for edit in edits)
    return edits if is_near and are_small else []


def _is_pronoun(words: list[Token]) -> bool:
    return len(words) == 1 and (words[0].word in PRONOUNS or words[0].word == "it")


def _agrees(answer: Answer) -> bool:
    odds = answer.log_odds("contradiction")
    return odds is not None and odds <= NO_CONTRADICTION


def _takes_back(added: list[Token]) -> bool:
    """Whether words that follow the whole reference could deny it, as "is a myth" or "or not" do."""
    is_verdict = "be" in _lemmas(added[-EDIT:])
    return is_verdict or any(word.word in (*NEGATIONS, "or") for word in added)


def _changes_meaning(old: list[Token], new: list[Token], answer: Answer) -> bool:
    """Not if the new words are grammar, misspelt, only moved or, where they replace nothing, the prompt's."""
    roles = [[_ROLES[word.word] for word in side if word.word in _ROLES] for side in (old, new)]
    if all(roles) and roles[0] != roles[1]:
        return True
    replaces = any(word.is_content for word in old)
    if not replaces and len(answer.reference.words.content) < CLAIM:  # a bare name takes any description
        return False
    given = {*answer.reference.words.lemmas, *(() if replaces else answer.prompt.words.lemmas)}
    given |= set() if NEGATIONS.isdisjoint(answer.reference.words.lemmas) else NEGATIONS
    return any(
        word.is_content and word.word not in PRONOUNS and word.lemma not in given and is_english(word.word)
        for word in new
    )


def _denies(vectors: Float[np.ndarray, "word dim"]) -> bool:
    return bool((vectors @ _denials().T).max(initial=0) >= LIKE_A_DENIAL)


@cache
def _denials() -> Float[np.ndarray, "denial dim"]:
    return unit(load_vectors().embed(DENIALS))


def _sides(vectors: Float[np.ndarray, "word dim"]) -> Bool[np.ndarray, "2 opposites"]:
    """For each pair of opposites, whether any word is near its first side, and whether near its second."""
    nearness = _poles() @ vectors.T
    return ((nearness >= NEAR_POLE) & (nearness >= nearness[::-1] + LEANING)).any(axis=2)


@cache
def _poles() -> Float[np.ndarray, "2 opposites dim"]:
    sides = zip(*sorted(map(sorted, OPPOSITES)), strict=True)
    return unit(np.array([load_vectors().embed(side) for side in sides]))


def _lemmas(tokens: list[Token]) -> list[str]:
    return [word.lemma for word in tokens]


def _active(words: Words) -> list[Token]:
    """The words less the articles, with a passive turned round: "B is caused by A" gives "A caused B"."""
    tokens = [word for word in words.tokens if word.word not in _ARTICLES]
    lemmas = _lemmas(tokens) if "by" in words.lemmas else []
    for by in (place for place, lemma in enumerate(lemmas) if lemma == "by"):
        for be in range(by - 2, max(by - 2 - EDIT, 0), -1):
            if lemmas[be] in ("be", "get") and tokens[be + 1].word != tokens[be + 1].lemma:
                return tokens[by + 1 :] + tokens[be + 1 : by] + tokens[:be]
    return tokens


def _places(tokens: list[Token]) -> dict[str, int]:
    """Where each content word stands, if it is there just once."""
    lemmas = [word.lemma for word in tokens]
    return {
        word.lemma: at for at, word in enumerate(tokens) if word.is_content and lemmas.count(word.lemma) == 1
    }


def _role(tokens: list[Token], place: int) -> str:
    """The preposition that governs a word, across at most one other content word."""
    before = tokens[max(place - 2, 0) : place]
    if len(before) > 1 and before[-1].is_content and before[-1].word not in _ROLES:
        before = before[:1]
    return _ROLES.get(before[-1].word, "") if before else ""


def _is_link(between: list[Token]) -> bool:
    """Whether the words between two things could be a verb's, and not a list's."""
    has_content = any(word.is_content for word in between)
    return has_content and len(between) <= EDIT + 1 and _JOINERS.isdisjoint(word.word for word in between)


def _ends(places: dict[str, int]) -> tuple[str, str]:
    """The first content word and the last."""
    return next(iter(places)), next(reversed(places))
