"""Find and compare terms, which must match exactly: quantities, formulas and symbols."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from stsjax.flags import Flag
from stsjax.text.formulas import Formula, find_formulas
from stsjax.text.quantities import Quantity, find_quantities
from stsjax.text.symbols import Case, Symbol, change_of_case, find_symbols, find_tokens

Term = Quantity | Formula | Symbol

MAX_TERMS = 50  # of each kind in a text, since each is compared with each
SHORT_TEXT = 7  # words
LONE_SYMBOL = 3  # characters: a whole answer this short is a symbol, whatever its case


_LIST = re.compile(r"-?(?<!\d)\d+(?:, ?-?\d+)+")


class Terms(NamedTuple):
    quantities: list[Quantity]
    formulas: list[Formula]
    symbols: list[Symbol]  # those that are not part of a quantity or a formula

    def outermost(self) -> list[Term]:
        """Return the terms in order of position, without the quantities that are part of a formula."""
        free = [each for each in self.quantities if not _within(each, self.formulas)]
        terms: list[Term] = [*free, *self.formulas, *self.symbols]
        return sorted(terms, key=lambda term: term.start)


@lru_cache(maxsize=1 << 12)
def terms_of(text: str) -> Terms:
    quantities = find_quantities(text)[:MAX_TERMS]
    formulas = [each for each in find_formulas(text)[:MAX_TERMS] if not _within(each, quantities)]
    symbols = [each for each in find_symbols(text)[:MAX_TERMS] if not _within(each, [*quantities, *formulas])]
    return Terms(quantities, formulas, symbols)


def respell(answer: str, reference: str) -> str:
    """Rewrite each quantity and formula of the answer that equals one of the reference in its spelling."""
    if lists := {each.replace(" ", ""): each for each in _LIST.findall(reference)}:  # "(3,4)" and "(3, 4)"
        answer = _LIST.sub(lambda found: lists.get(found[0].replace(" ", ""), found[0]), answer)
    wanted = terms_of(reference)
    if wanted.quantities:
        answer = _respelled(
            answer, terms_of(answer).quantities, reference, wanted.quantities, Quantity.equals
        )
    if wanted.formulas:
        answer = _respelled(answer, terms_of(answer).formulas, reference, wanted.formulas, _same_form)
    return answer


@lru_cache(maxsize=1 << 12)
def conflict(answer: str, reference: str, prompt: str = "") -> str:
    """Return the flag for a term of the reference that the answer replaces with another, or else ""."""
    wanted = terms_of(reference)
    if not any(wanted):
        return ""
    given = terms_of(answer)
    if not given.symbols and not given.quantities and len(answer.strip(" .")) <= LONE_SYMBOL:
        given = given._replace(symbols=find_tokens(answer))
    return (
        _quantity_conflict(answer, reference, prompt)
        or _formula_conflict(given.formulas, wanted.formulas)
        or (Flag.CASE_DIFFERS if Case.ANOTHER in changes_of_case(answer, reference).values() else "")
        or _symbol_conflict(given.symbols, wanted.symbols, answer, reference)
    )


def changes_of_case(answer: str, reference: str) -> dict[str, Case]:
    """Map each symbol that the answer has only in another letter case to the meaning of that change."""
    symbols = terms_of(reference).symbols
    written = dict.fromkeys(token.name for token in find_tokens(answer)) if symbols else {}
    own = {symbol.name for symbol in symbols}
    others = {name.lower(): name for name in written if name not in own}
    return {
        name: change_of_case(name, others[name.lower()])
        for name in own - set(written)
        if name.lower() in others
    }


def _respelled(
    text: str, terms: Sequence[Term], source: str, models: Sequence[Term], equal: Callable[..., bool]
) -> str:
    for term in reversed(terms):
        written = text[term.start : term.end]
        spellings = [source[model.start : model.end] for model in models if equal(term, model)]
        if spellings and written.lower() not in map(str.lower, spellings):
            text = text[: term.start] + spellings[0] + text[term.end :]
    return text


def _same_form(first: Formula, second: Formula) -> bool:
    return first.form() == second.form()


def _claimed(text: str, prompt: str) -> list[Quantity]:
    """Return a text's quantities, except vague ones and the prompt's, unless a short text has no others."""
    quantities, asked = terms_of(text).quantities, terms_of(prompt).quantities
    firm = [each for each in quantities if each.units or not each.number.is_vague]
    own = [each for each in firm if not any(each.equals(other, rounded=False) for other in asked)]
    return own or (quantities if len(text.split()) <= SHORT_TEXT else [])


def _quantity_conflict(answer: str, reference: str, prompt: str) -> str:
    def agree(own: Quantity, model: Quantity) -> bool:
        return own.equals(model) or own.may_equal(model)

    given, wanted = terms_of(answer).quantities, terms_of(reference).quantities
    if not (given and wanted):
        return ""
    lost = [model for model in _claimed(reference, prompt) if not any(agree(own, model) for own in given)]
    gained = [own for own in _claimed(answer, prompt) if not any(agree(own, model) for model in wanted)]
    return difference(gained, lost) if lost and gained else ""


def difference(gained: Sequence[Quantity], lost: Sequence[Quantity]) -> str:
    """Name the way in which an answer's quantities differ from those of the reference that it lacks."""
    values = {own.number.value for own in gained}
    if any(model.number.value in values for model in lost):
        return Flag.UNIT_DIFFERS
    return Flag.SIGN_DIFFERS if any(-model.number.value in values for model in lost) else Flag.NUMBER_DIFFERS


def _formula_conflict(given: list[Formula], wanted: list[Formula]) -> str:
    """Flag two different formulas that share an operand. Letter case is ignored."""
    forms_given, forms_wanted = ({each.form(ignore_case=True) for each in side} for side in (given, wanted))
    lost = {
        name for each in wanted if each.form(ignore_case=True) not in forms_given for name in each.operands
    }
    gained = {
        name for each in given if each.form(ignore_case=True) not in forms_wanted for name in each.operands
    }
    has_names = any(name[0].isalpha() for name in lost)
    return Flag.FORMULA_DIFFERS if any(name[0].isalpha() or not has_names for name in lost & gained) else ""


def _symbol_conflict(given: list[Symbol], wanted: list[Symbol], answer: str, reference: str) -> str:
    """Flag an operator that is replaced by another operator, or a name that is replaced by another name."""

    def unmatched(symbols: list[Symbol], other: str) -> set[bool]:
        names = {token.name.lower() for token in find_tokens(other)} if symbols else set()
        return {each.name[0].isalpha() for each in symbols if each.name.lower() not in names}

    return Flag.SYMBOL_DIFFERS if unmatched(wanted, answer) & unmatched(given, reference) else ""


def _within(term: Term, others: Iterable[Term]) -> bool:
    return any(other.start <= term.start and term.end <= other.end for other in others)
