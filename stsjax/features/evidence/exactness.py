"""Rules for what can be compared exactly: the whole text, a yes or a no, and terms."""

import re
import unicodedata
from functools import lru_cache

from stsjax.features import terms
from stsjax.features.evidence.answer import COPY, Answer, likely_right, likely_wrong, right, suspect, wrong
from stsjax.features.polarity import NEGATIONS
from stsjax.features.recipe import Sign
from stsjax.text.quantities import Quantity
from stsjax.text.symbols import Case
from stsjax.text.tokens import token, words_of

SAME = right("same as the reference")
EQUAL = right("equal to the reference")
SAME_SENTENCE = 0.75  # the share of the reference's words with which only a term can be what differs
FRAME = 4  # words of the prompt around a term that the prompt has too; more would be a copy of the prompt
FEW_WORDS = 2  # content words that a reference adds to its terms and its prompt, if the terms are its point

_POLES = dict.fromkeys(("yes", "true", "yeah", "yep", "correct", "y", "t"), True)
_POLES |= dict.fromkeys(("no", "false", "nope", "incorrect", "n", "f"), False)
_POLAR_REFERENCES = ("yes", "no", "true", "false")
# Words that change what a term claims, even if they carry no content or the prompt has them.
_QUALIFIERS = NEGATIONS | {"or", "than", "but", "if", "either", "per", "least", "most"}
_PUNCTUATION = re.compile(r"""[.,;:!?]+(?=\s|$)|["“”]|(?<=[^\W\d]{2})-(?=[^\W\d]{2})""")
_ASSIGNMENT = re.compile(r"^\s*[^\W\d]\w* ?= ?(?=[^=]*$)")


def same_text(answer: Answer) -> Sign | None:
    """The reference itself, but for spaces, punctuation and a case that means nothing."""
    reference, text = answer.pair.text_a, answer.pair.text_b
    if not reference.strip() or _bare(reference) != _bare(text) or terms.conflict(text, reference):
        return None
    return _unless_case_matters(answer, EQUAL if answer.is_respelled else SAME)


def yes_or_no(answer: Answer) -> Sign | None:
    """Against a reference that is only "yes", "no", "true" or "false", the answer's first word decides."""
    if len(answer.reference.words.tokens) != 1:
        return None
    reference, words = ([word.word for word in text.words.tokens] for text in (answer.reference, answer.text))
    if reference[0] not in _POLAR_REFERENCES or words[0] not in _POLES:
        return None
    if terms.terms_of(answer.pair.text_a).symbols and reference == ["no"] == words:  # NO is a gas too
        return None
    runs_on = re.match(r"\W*\w+ (\w+)", answer.pair.text_b)
    if runs_on and token(runs_on[1]).is_content and words[0] not in ("yes", "true", "false"):  # "no idea"
        return (
            None if runs_on[1].lower() not in ("he", "she", "they", "we", "you") else _pole(reference, words)
        )
    return _pole(reference, words)


def differing_term(answer: Answer) -> Sign | None:
    """A term in the place of the reference's. It costs the marks if nothing else could earn them."""
    _, reference, text, prompt = answer.pair
    if not (reason := terms.conflict(text, reference, prompt)):
        return None
    if reason == terms.SYMBOL_DIFFERS and _singulars(reference) <= _singulars(text):  # "Xs" and "X"
        return None
    if len(_own_words(reference, prompt)) <= FEW_WORDS and answer.makes_one_claim:
        return wrong(reason)
    if answer.recall < SAME_SENTENCE - _share_of_terms(reference):
        return None
    return likely_wrong(reason) if answer.makes_one_claim and answer.in_order >= COPY else suspect(reason)


def same_term(answer: Answer) -> Sign | None:
    """Where the reference adds just one term to the prompt, so may the answer: "15 cm", or "Group A"."""
    _, reference, text, prompt = answer.pair
    if not any(terms.terms_of(reference)):
        return None
    if bool(_ASSIGNMENT.match(reference)) != bool(_ASSIGNMENT.match(text)):  # "x = 5" and "5"
        reference, text = _ASSIGNMENT.sub("", reference), _ASSIGNMENT.sub("", text)
    if _own_words(reference, prompt) or len(wanted := _new_terms(reference, prompt)) != 1:
        return None
    given = _new_terms(text, prompt)
    [(name, term)] = wanted.items()
    if name not in given:
        return _unclear_term(term, list(given.values()))
    if any(type(other) is type(term) for other in given.values() if other is not given[name]):
        return suspect("gives more than one answer")
    is_asked = name in _spellings(prompt)
    if len(given) > 1 or _own_words(text, prompt) or (is_asked and len(answer.text.words.tokens) > FRAME):
        return None
    is_bare = _bare(reference) == _bare(name)
    return _unless_case_matters(answer, EQUAL if is_bare else likely_right(EQUAL.reason))


def missing_word(answer: Answer) -> Sign | None:
    """A reference that is one word of grammar, as the keyword "for" is, has no synonyms."""
    wanted = answer.reference.words.tokens
    if len(wanted) != 1 or not wanted[0].word.isalpha() or wanted[0].is_content:
        return None
    return None if wanted[0].lemma in answer.text.words.lemmas else likely_wrong("lacks the reference's word")


def unclear_case(answer: Answer) -> Sign | None:
    """A symbol in another case, where symbols are the reference's point."""
    _, reference, text, prompt = answer.pair
    if not terms.terms_of(reference).symbols or len(_own_words(reference, prompt)) > FEW_WORDS:
        return None
    asked = {symbol.name for symbol in terms.terms_of(prompt).symbols}
    is_alone = len(answer.reference.words.tokens) == 1
    changes = terms.changes_of_case(text, reference)
    unclear = [name for name, case in changes.items() if case is Case.UNCLEAR]
    if any(is_alone or name not in asked for name in unclear):
        return suspect(terms.CASE_DIFFERS)
    return None


def _unless_case_matters(answer: Answer, sign: Sign) -> Sign:
    """If it may, the answer still reads as right, and the model's prediction gives way to that."""
    given, wanted = (
        {each.form for each in terms.terms_of(text).formulas}
        for text in (answer.pair.text_b, answer.pair.text_a)
    )
    doubt = suspect(terms.CASE_DIFFERS) if given and wanted and given != wanted else unclear_case(answer)
    return doubt._replace(highest=1 - doubt.lowest) if doubt else sign


def _pole(reference: list[str], words: list[str]) -> Sign:
    said = {_POLES[word] for word in words if word in _POLAR_REFERENCES} | {_POLES[words[0]]}
    if len(said) > 1 and ("or" in words or len(words) <= FRAME):
        return suspect("gives more than one answer")
    return EQUAL if _POLES[words[0]] == _POLES[reference[0]] else wrong("contradicts the reference")


def _unclear_term(wanted: terms.Term, given: list[terms.Term]) -> Sign | None:
    """The reference's number, with a unit that only one text has or with a mark that has two meanings."""
    quantities = [each for each in given if isinstance(each, Quantity)]
    if isinstance(wanted, Quantity) and (near := [each for each in quantities if each.may_equal(wanted)]):
        has_other_unit = bool(near[0].units) != bool(wanted.units)
        return suspect("only one text gives a unit" if has_other_unit else "a number can be read in two ways")
    return None


@lru_cache(maxsize=1 << 10)
def _bare(text: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub("([⁰¹²³⁴-⁹]+)", r"^\1", text)).replace("\u2019", "'")
    # Spaces go, but for those between digits.
    return re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", _PUNCTUATION.sub(" ", text)).casefold() or text.strip()


def _singulars(text: str) -> set[str]:
    return {symbol.name.removesuffix("s") for symbol in terms.terms_of(text).symbols}


def _spellings(text: str) -> dict[str, terms.Term]:
    return {text[term.start : term.end].lower(): term for term in terms.terms_of(text).outermost()}


def _new_terms(text: str, prompt: str) -> dict[str, terms.Term]:
    """A text's terms by their spelling, less the prompt's, unless it has no others."""
    own, asked = _spellings(text), _spellings(prompt)
    return {name: term for name, term in own.items() if name not in asked} or own


@lru_cache(maxsize=1 << 10)
def _own_words(text: str, prompt: str) -> set[str]:
    """The lemmas of what a text says beyond its terms and the prompt."""
    for term in terms.terms_of(text).outermost():
        text = text[: term.start] + " " * (term.end - term.start) + text[term.end :]
    words, asked = words_of(text)[1], {"answer", *(word.lemma for word in words_of(prompt)[1])}
    return {
        word.lemma
        for word in words
        if word.word in _QUALIFIERS or (word.is_content and word.lemma not in asked)
    }


def _share_of_terms(text: str) -> float:
    return sum(term.end - term.start for term in terms.terms_of(text).outermost()) / len(text)
