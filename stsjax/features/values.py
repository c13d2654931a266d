"""Judge by parsing an answer that is only a value: a number, a date, a formula or a symbol.

Each comparison says that the answer is right, that it is wrong, or that a person must settle it.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stsjax.features import terms
from stsjax.features.polarity import NEGATIONS, are_opposites
from stsjax.flags import Flag
from stsjax.text.dates import read_date
from stsjax.text.formulas import Formula, Parsed, as_formula
from stsjax.text.quantities import Quantity, as_quantity
from stsjax.text.symbols import Case, change_of_case
from stsjax.text.tokens import words_of
from stsjax.text.units import is_si

MAX_CHARACTERS = 200  # a longer text is no value
NEAR = 0.01  # decimals that differ by less than this share may differ by rounding along the way
SYMBOL = 2  # characters: a longer name has synonyms, as "BCE" is one of "BC"


class Verdict(Enum):
    RIGHT = auto()
    WRONG = auto()
    EQUIVALENT = auto()  # it says what the reference says, and the question may ask for another form
    REPEATED = auto()  # it is equivalent only because it repeats what the question gives
    UNSETTLED = auto()


class Finding(NamedTuple):
    verdict: Verdict
    reason: str


EQUAL = Finding(Verdict.RIGHT, Flag.EQUAL_VALUE)
OTHER_FORM = Finding(Verdict.EQUIVALENT, Flag.OTHER_FORM)
REPEATED = Finding(Verdict.REPEATED, Flag.REPEATED_VALUE)
OTHER_PRECISION = Finding(Verdict.UNSETTLED, Flag.OTHER_PRECISION)

_TRUTH = dict.fromkeys(("yes", "true", "y", "t"), True) | dict.fromkeys(("no", "false", "n", "f"), False)
# These words change what a value claims, even if they carry no content or the question has them.
_QUALIFIERS = NEGATIONS | {"or", "than", "but", "if", "either", "per", "least", "most", "about"}
_ASSIGNMENT = re.compile(r"(?:(?P<name>[^\W\d]\w*) ?= ?(?=[^=]*$))?(?P<value>.*)", re.DOTALL)
_RELATION = re.compile("[=<>≤≥≠]")
_BETWEEN_VALUES = re.compile(r"[,;]? (?:and|or) |; ?|, ")


@lru_cache(maxsize=1 << 12)
def compare(answer: str, reference: str, prompt: str) -> Finding | None:
    """Compare the values that two texts state. None means that they state no values of one kind.

    A value may stand in a sentence that is made of the question's words, as in "It ended in 1918".
    """
    if max(len(answer), len(reference)) > MAX_CHARACTERS:
        return None
    answer, reference = (" ".join(text.split()).removesuffix(".") for text in (answer, reference))
    if found := _yes_or_no(answer, reference) or _compare(answer, reference, prompt):
        return found
    given, wanted = _unframed(answer, prompt), _unframed(reference, prompt)
    found = _compare(given, wanted, prompt) if (given, wanted) != (answer, reference) else None
    if found is None or found.verdict is Verdict.WRONG:
        return found
    # The words around an equal value may be the point, as in "a loss of $200" or "B, the shark".
    own, needed = (
        _frame_words(text.replace(value, " ")) for text, value in ((answer, given), (reference, wanted))
    )
    asked = {word.lemma for word in words_of(prompt)[1]}
    is_choice = "or" in asked or wanted in prompt or any(are_opposites(a, b) for a in needed for b in asked)
    differs = bool(needed) and (not own <= needed or (is_choice and own != needed))
    return found if answer.endswith(given) and not differs else None


def _frame_words(frame: str) -> set[str]:
    return {word.lemma for word in words_of(frame)[1]} - {"a", "an", "the", "it", "be"}


def _compare(answer: str, reference: str, prompt: str) -> Finding | None:
    (name, given), (other_name, wanted) = map(_assignment, (answer, reference))
    if name and other_name and name != other_name:
        given, wanted = answer, reference
    # Two relations are compared whole, and an equation with an expression by its right side.
    formulas = (answer, reference) if all(map(_RELATION.search, (answer, reference))) else (given, wanted)
    return (
        _quantities(given, wanted, prompt)
        or _dates(given, wanted)
        or _lists(answer, reference)
        or _formulas(*formulas, prompt)
        or _symbols(answer, reference)
    )


def _assignment(text: str) -> tuple[str | None, str]:
    """Split "x = 5" into its name and its value. Any other text has no name."""
    found = _ASSIGNMENT.fullmatch(text)
    assert found
    return found["name"], found["value"]


def _unframed(text: str, prompt: str) -> str:
    """Return a sentence's one term if the sentence adds nothing else to the question, and else the text."""
    found = terms.terms_of(text).outermost()
    new = [term for term in found if text[term.start : term.end] not in prompt] or found
    if len(new) != 1:
        return text
    frame = f"{text[: new[0].start]} {text[new[0].end :]}"
    asked = {"answer", *(word.lemma for word in words_of(prompt)[1])}
    adds = (
        word.word in _QUALIFIERS or (word.is_content and word.lemma not in asked)
        for word in words_of(frame)[1]
    )
    return text if any(adds) or re.search(r"[^\w\s,:']", frame) else text[new[0].start : new[0].end]


def _yes_or_no(answer: str, reference: str) -> Finding | None:
    if len(reference) == 1 or reference == "NO":  # a letter is a choice, and NO is a gas
        return None
    given, wanted = (_TRUTH.get(text.lower()) for text in (answer, reference))
    if given is None or wanted is None:
        return None
    return EQUAL if given == wanted else Finding(Verdict.WRONG, Flag.YES_NO_DIFFERS)


def _quantities(answer: str, reference: str, prompt: str) -> Finding | None:
    given, wanted = as_quantity(answer), as_quantity(reference)
    if given is None or wanted is None:
        return None
    if given.equals(wanted, rounded=False):
        return _equal_quantities(given, wanted, answer, reference, prompt)
    if given.equals(wanted) or given.is_near(wanted, NEAR):
        return REPEATED if _is_asked(answer, prompt) else OTHER_PRECISION
    if bool(given.units) != bool(wanted.units):
        return Finding(Verdict.UNSETTLED, Flag.MISSING_UNIT)
    if given.may_equal(wanted) or wanted.may_equal(given):
        return Finding(Verdict.UNSETTLED, Flag.AMBIGUOUS_NUMBER)
    # A spelling such as "gm" or "kmph" may have a reading that is not known here.
    is_known = given.is_comparable(wanted) or is_si(answer[given.number.end :])
    return Finding(Verdict.WRONG if is_known else Verdict.UNSETTLED, terms.difference([given], [wanted]))


def _equal_quantities(given: Quantity, wanted: Quantity, answer: str, reference: str, prompt: str) -> Finding:
    """Judge an equal amount. A question that gives that amount or names its unit asks for a form."""
    if not given.plainly_equals(wanted):
        return Finding(Verdict.EQUIVALENT, Flag.AMBIGUOUS_UNIT)
    same_number = given.number.value == wanted.number.value
    if same_number and 0 < wanted.number.place < given.number.place <= 1:  # "3.1" for "3.10"
        return OTHER_PRECISION
    if same_number and _digits(answer) == _digits(reference):
        return EQUAL
    if _is_asked(answer, prompt):
        return REPEATED
    is_given = any(each.equals(wanted) for each in terms.terms_of(prompt).quantities)
    has_notation = bool(re.match(r"0\d|[\d.]+ ?(?:[x\u00d7*] ?10|e-?\d)", reference))  # 0110, or 2.5 x 10^4
    return (
        OTHER_FORM if is_given or has_notation or (not same_number and wanted.is_named_in(prompt)) else EQUAL
    )


def _digits(text: str) -> list[str]:
    return re.findall(r"\d+(?:\.\d+)?", text)


def _is_asked(answer: str, prompt: str) -> bool:
    """Say whether an answer is written in the question's own numbers, as "12/4" is for "12 divided by 4"."""
    return bool(_digits(answer)) and set(_digits(answer)) <= set(_digits(prompt))


def _dates(answer: str, reference: str) -> Finding | None:
    pairs = [(given, wanted) for given in read_date(answer) for wanted in read_date(reference)]
    if not pairs:
        return None
    if any(given == wanted for given, wanted in pairs):
        is_plain = all(given == wanted for given, wanted in pairs)
        return EQUAL if is_plain else Finding(Verdict.EQUIVALENT, Flag.AMBIGUOUS_DATE)
    # An answer may omit "pm" or the century, so a difference in those alone proves nothing.
    if all(
        any(_differ(name, given[name], wanted[name]) for name in given.keys() & wanted)
        for given, wanted in pairs
    ):
        return Finding(Verdict.WRONG, Flag.DATE_DIFFERS)
    return Finding(Verdict.UNSETTLED, Flag.DATE_MAY_DIFFER)


def _differ(field: str, first: int, second: int) -> bool:
    return (first - second) % {"hour": 12, "year": 100}.get(field, 60) != 0


def _lists(answer: str, reference: str) -> Finding | None:
    """Compare lists of numbers. Their order may matter, and a part of a list may earn a part of the marks."""
    given, wanted = (
        [as_quantity(_assignment(item)[1]) for item in _BETWEEN_VALUES.split(text)]
        for text in (answer, reference)
    )
    if None in (*given, *wanted) or len(given) == len(wanted) == 1:
        return None
    matches = np.array([[a.equals(b, rounded=False) for b in wanted if b] for a in given if a])
    if len(given) == len(wanted) and matches.any(axis=0).all() and matches.any(axis=1).all():
        return OTHER_FORM
    return Finding(Verdict.UNSETTLED, Flag.OTHER_VALUES)


def _formulas(answer: str, reference: str, prompt: str) -> Finding | None:
    given, wanted = as_formula(answer), as_formula(reference)
    if given is None or wanted is None:
        return None
    own, model = given.parsed(), wanted.parsed()
    if own is None or model is None:
        return None
    asked = terms.terms_of(prompt).formulas
    is_equal = given.form() == wanted.form()
    if is_equal and _operands(given) == _operands(wanted) and not _is_turned_round(own, model):
        return EQUAL
    if is_equal or (len(own.variables) > 1 and _is_rearranged(given, wanted)):
        if any(_operands(each) == _operands(given) for each in asked):
            return REPEATED
        # A question that gives a formula may ask to expand it, to simplify it or to solve it.
        is_proved = is_equal and own.variables and not asked and not _is_turned_round(own, model)
        return EQUAL if is_proved else OTHER_FORM
    # "1/2x" has two readings, and antiderivatives may differ by their constant C.
    is_open = "C" in own.variables or any(
        re.search(r"/ ?\w+? ?[^\W\d]", text) for text in (answer, reference)
    )
    is_wrong = own.variables and own.variables == model.variables and not is_open and _disagree(own, model)
    return (
        Finding(Verdict.WRONG, Flag.FORMULA_DIFFERS)
        if is_wrong
        else Finding(Verdict.UNSETTLED, Flag.FORMULA_MAY_DIFFER)
    )


def _operands(formula: Formula) -> list[str]:
    """Return the sorted characters of a formula's names, numbers and brackets, which reordering keeps."""
    return sorted(re.findall(r"[\w.(]", "".join(formula.tokens)))


def _is_turned_round(own: Parsed, model: Parsed) -> bool:
    """Say whether two equal equations have their sides swapped, which an assignment in code must not."""
    return own.relations == ["="] and not _agree(own.sides[0], model.sides[0])


def _is_rearranged(given: Formula, wanted: Formula) -> bool:
    """Say whether one equation is solved for a variable, and that solution satisfies the other."""
    for solved, other in ((given, wanted), (wanted, given)):
        parsed = solved.parsed()
        if parsed and parsed.relations == ["="] and solved.tokens[1] == "=":
            tested = other.parsed({solved.tokens[0]: parsed.sides[1]})
            if (
                tested
                and tested.relations == ["="]
                and tested.variables == parsed.variables
                and _agree(*tested.sides)
            ):
                return True
    return False


def _disagree(own: Parsed, model: Parsed) -> bool:
    """Say whether two unequal formulas are surely not one statement. Relations must have a side in common."""
    if len(own.sides) != len(model.sides):
        return False
    for each in (own, own.mirrored()):
        differs = ~np.isclose(each.sides, model.sides, rtol=NEAR, equal_nan=True).all(axis=1)
        # One change is an error. Two may cancel, as in `i <= n - 1` for `i < n`. "= 0" survives a factor.
        shares_zero = differs.any() and not np.array(model.sides)[~differs].any(axis=1).all()
        if differs.sum() + (each.relations != model.relations) == 1 and not shares_zero:
            return True
    return False


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=1e-8, atol=1e-10, equal_nan=True)


def _symbols(answer: str, reference: str) -> Finding | None:
    """Compare the shortest symbols, such as the letter of a choice, an element or an operator."""
    if not all(0 < len(text) <= SYMBOL and not text[0].isdigit() for text in (answer, reference)):
        return None
    if not terms.terms_of(reference).symbols or answer.isalpha() != reference.isalpha():
        return None
    if not (answer + reference).isascii() or answer == reference[::-1] != reference:  # π, or the side CA
        return None
    if answer == reference:
        return EQUAL
    if answer.lower() != reference.lower():
        return Finding(Verdict.WRONG, Flag.SYMBOL_DIFFERS)
    case = change_of_case(reference, answer)
    verdict = {Case.ANOTHER: Verdict.WRONG, Case.UNCLEAR: Verdict.EQUIVALENT}.get(case)
    return Finding(verdict, Flag.CASE_DIFFERS) if verdict else EQUAL
