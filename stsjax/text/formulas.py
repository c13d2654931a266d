"""This module finds expressions and relations in a text, and compares them by evaluation at random points.

Two expressions that agree at a few random points are equal almost surely, so `2(x + 1)` has the values of
`2x + 2`. The parser below does the arithmetic itself, and no text is ever run as code.
"""

import re
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.text.chunks import any_chunk
from stsjax.text.numbers import SUPERSCRIPTS, exponent
from stsjax.text.stop_words import STOP_WORDS

MAX_TOKENS = 60  # A formula with more tokens is not evaluated, and is compared as text.
MAX_PRODUCT_LETTERS = 3  # A name of up to this many letters is read as their product, as in "mgh".
POINTS = 8
Values = Float[np.ndarray, " point"]


class Parsed(NamedTuple):
    """A parsed formula holds the values of its sides, and the relations between consecutive sides.

    An expression has one side and no relations.
    """

    sides: list[Values]
    relations: list[str]
    variables: frozenset[str]

    def mirrored(self) -> "Parsed":
        """Return the same statement written from right to left, as `3 < x` is for `x > 3`."""
        return Parsed(self.sides[::-1], [_MIRRORED[each] for each in self.relations[::-1]], self.variables)


class Formula(NamedTuple):
    start: int
    end: int
    tokens: tuple[str, ...]
    operands: frozenset[str]  # its numbers and names, in lower case

    def parsed(self, given: Mapping[str, Values] | None = None) -> Parsed | None:
        """Evaluate each side, with random values for the variables not in `given`. Return None on failure."""
        return _Parser(self.tokens, given or {}).parse()

    def form(self, *, ignore_case: bool = False) -> str:
        """Return a canonical string that is equal for equivalent formulas."""
        return _canonical_form(tuple(map(str.lower, self.tokens)) if ignore_case else self.tokens)


_PHRASES = {
    r"(?:greater|more|larger|bigger|higher) than or equal to|at least|no less than": ">=",
    r"(?:less|smaller|lower) than or equal to|at most|no (?:more|greater) than": "<=",
    r"(?:greater|more|larger|bigger|higher) than|exceeds|above": ">",
    r"(?:less|smaller|lower) than|below": "<",
    r"not equal(?: to)?": "!=",
    r"equal to|equals?": "=",
    "plus": "+",
    "minus": "-",
    "times|multiplied by": "*",
    "divided by": "/",
}
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "=<": "<=", "**": "^", "÷": "/"}
_SIGNS |= dict.fromkeys("×·⋅", "*") | dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "==": "==", "!=": "!="}

_LETTER = rf"[^\W\d{SUPERSCRIPTS}]"
_NAME = rf"{_LETTER}(?:{_LETTER}|\d)*"
_TOKEN = re.compile(
    rf"""
      (?P<phrase> \b(?:(?:is|does|must\ be|should\ be)\ )?(?:{"|".join(_PHRASES).replace(" ", "[ ]")})\b )
    | (?P<number> \d+(?:\.\d+)? | (?<![\w.])\.\d+ )
    | (?P<power> ⁻?[⁰¹²³⁴-⁹]{{1,3}} | (?<=\ )(?:squared|cubed)\b )
    | (?P<name> n(?=log) | log(?=n\b) | {_NAME} )
    | (?P<operator> <=|>=|=<|!=|<>|===?|\*\*|\+\+|--(?!\d)|&&|\|\||<<|>>|[-+*/]=|[<>=≤≥≠+\-−–*×·⋅/÷^] )
    | (?P<bracket> [()] )
    | (?P<other> \S )
    """,
    re.VERBOSE,
)
_FUNCTIONS: dict[str, np.ufunc] = {"log": np.log, "ln": np.log, "lg": np.log, "exp": np.exp, "sqrt": np.sqrt}
_FUNCTIONS |= {"sin": np.sin, "cos": np.cos, "tan": np.tan}
_CONSTANTS = {"pi": np.pi, "π": np.pi, "e": np.e}
# These stop words may be products of variables, as in v = u + at.
_PRODUCT_WORDS = frozenset({"at", "by", "am"})
# This is a quick pre-filter. Every formula has an operator, a bracket, a function or a word from `_PHRASES`.
# A hyphen inside a word does not count as an operator.
_may_hold_formula = any_chunk(
    re.compile(
        rf"""[<>=≤≥≠+−–*×·⋅/÷^&|({SUPERSCRIPTS}] | (?<![a-zA-Z]{{2}})- | -(?![a-zA-Z]{{2}})
        | ^(?=.*-).*(?:{"|".join(sorted(_FUNCTIONS))})
        | than|least|most|exceeds|above|below|equal|plus|minus|times|multiplied|divided|squared|cubed""",
        re.VERBOSE,
    ).search
)


class _Token(NamedTuple):
    kind: str
    text: str  # the normalised spelling, such as "<=" for "at most"
    start: int
    end: int

    @property
    def is_operand(self) -> bool:
        return self.kind in ("number", "name")

    @property
    def is_stop_word(self) -> bool:
        return len(self.text) > 1 and self.text.lower() in STOP_WORDS and self.text not in _PRODUCT_WORDS

    @property
    def is_math_operand(self) -> bool:
        """Return whether the token is a number, a single letter or a function name, and so not a word."""
        return self.kind == "number" or (
            self.kind == "name" and (len(self.text) == 1 or self.text in _FUNCTIONS)
        )


def find_formulas(text: str) -> list[Formula]:
    """Return the formulas in a text, in order.

    Words joined by a hyphen or a slash are not a formula, and nor is a fraction or a signed number.
    """
    found = []
    for run in _runs(list(_tokens(text))) if _may_hold_formula(text) else ():
        if _is_formula(run):
            found.append(_formula(run))
    return found


def as_formula(text: str) -> Formula | None:
    """Read a whole text as one formula, or return None. A space may mean a product, as in `1/2 m v^2`."""
    tokens = list(_tokens(text))
    if len(tokens) < 2 or any(token.kind == "other" or token.is_stop_word for token in tokens):
        return None
    apart = [two for two in pairwise(tokens) if two[0].end < two[1].start and all(t.is_operand for t in two)]
    if any(
        len(token.text) > MAX_PRODUCT_LETTERS and not token.is_math_operand for two in apart for token in two
    ):
        return None
    is_product = not apart and (tokens[0].kind, tokens[1].kind) == ("number", "name")
    has_numbers = any(token.kind == "number" for token in tokens) and not apart
    is_maths = _is_formula(tokens) or is_product or (has_numbers and _is_algebra(tokens))
    return _formula(tokens) if is_maths else None


def _is_algebra(tokens: list[_Token]) -> bool:
    return all(
        len(token.text) <= MAX_PRODUCT_LETTERS or token.is_math_operand
        for token in tokens
        if token.is_operand
    )


def _formula(run: list[_Token]) -> Formula:
    operands = frozenset(token.text.lower() for token in run if token.is_operand)
    return Formula(run[0].start, run[-1].end, tuple(token.text for token in run), operands)


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind, written = str(match.lastgroup), match[0]
        if kind == "power":
            yield _Token("operator", "^", *match.span())
            kind, written = "number", str({"squared": 2, "cubed": 3}.get(written) or exponent(written))
        elif kind == "phrase":
            written = next(sign for phrase, sign in _PHRASES.items() if _is_phrase(phrase, written))
        elif kind == "number":
            written = repr(float(written)).removesuffix(".0")
        yield _Token(kind, _SIGNS.get(written, written), *match.span())


def _is_phrase(phrase: str, written: str) -> bool:
    return bool(re.fullmatch(rf"(?:(?:is|does|must be|should be) )?(?:{phrase})", written))


def _runs(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """Yield the runs of tokens that may form one formula, without outer brackets or dangling phrases."""
    run: list[_Token] = []
    for token in tokens:
        if run and not _joins(run[-1], token):
            yield _trimmed(run)
            run = []
        if token.kind != "other":
            run.append(token)
    yield _trimmed(run)


def _joins(first: _Token, second: _Token) -> bool:
    if second.kind == "other":
        return False
    if "phrase" in (first.kind, second.kind):
        return first.is_math_operand or second.is_math_operand or (first.kind, second.text) == ("phrase", "-")
    if first.is_stop_word or second.is_stop_word:
        return False
    if "operator" in (first.kind, second.kind) or first.text == "(" or second.text == ")":
        return True
    # A call in code, such as while(i < n), is not a product.
    if second.text == "(" and first.kind == "name" and not first.is_math_operand:
        return False
    return first.end == second.start or (
        bool({first.text, second.text} & set(_FUNCTIONS)) and second.is_math_operand
    )


def _trimmed(run: list[_Token]) -> list[_Token]:
    texts = [token.text for token in run]
    if run and (run[0].kind == "phrase" or (texts[0] == "(" and texts.count("(") > texts.count(")"))):
        run = run[1:]
    if run and (run[-1].kind == "phrase" or (texts[-1] == ")" and texts.count(")") > texts.count("("))):
        run = run[:-1]
    inner = [token.text for token in run[1:-1]]
    depths = accumulate({"(": 1, ")": -1}.get(text, 0) for text in inner)
    if inner and (run[0].text, run[-1].text) == ("(", ")") and min(depths) >= 0:
        return run[1:-1]
    return run


def _is_formula(run: list[_Token]) -> bool:
    operands = [token for token in run if token.is_operand]
    if len(operands) < 2:
        return False
    if not any(token.kind == "name" for token in operands):
        return any(token.text in (*_MIRRORED, "+") for token in run)
    signs = {token.text for token in run if token.kind in ("operator", "phrase")}
    is_call = run[0].is_math_operand and run[0].kind == "name" and run[1].text == "("  # An example is O(n).
    is_maths = bool(signs) and all(token.is_math_operand for token in operands)
    return is_call or is_maths or bool(signs - {"-", "/", "--", "++"})


@lru_cache(maxsize=1 << 12)
def _canonical_form(tokens: tuple[str, ...]) -> str:
    """Return the values of a formula's sides and its relations as a string.

    A relation can be written in two directions, and the one whose string sorts first is used.
    """
    if (parsed := _Parser(tokens, {}).parse()) is None:
        return " ".join(tokens)
    is_assignment = len(tokens) == 3 and tokens[1] == "=" and all(map(str.isalpha, tokens[::2]))
    directions = [parsed] if is_assignment else [parsed, parsed.mirrored()]
    return min(
        " ".join([*(f"{value:.8e}" for side in each.sides for value in side), *each.relations])
        for each in directions
    )


@lru_cache(maxsize=1 << 10)
def _random_values(variable: str) -> Values:
    """Draw a variable's values, seeded by its name.

    They are positive, so roots and logarithms are defined.
    """
    return np.random.default_rng(zlib.crc32(ascii(variable).encode())).uniform(0.5, 2.5, POINTS)


class _Parser:
    """This recursive descent parser evaluates as it reads. Its methods consume tokens from `rest`."""

    def __init__(self, tokens: tuple[str, ...], given: Mapping[str, Values]) -> None:
        self.rest, self.given, self.variables = list(tokens[::-1]), given, set[str]()

    def parse(self) -> Parsed | None:
        if len(self.rest) > MAX_TOKENS:
            return None
        try:
            with np.errstate(all="ignore"):
                sides, relations = [self._sum()], []
                while relation := self._take(*_MIRRORED):
                    relations.append(relation)
                    sides.append(self._sum())
        except SyntaxError:
            return None
        if self.rest or not np.isfinite(sides).all(axis=0).any():
            return None
        return Parsed(sides, relations, frozenset(self.variables))

    def _take(self, *wanted: str) -> str:
        return self.rest.pop() if self.rest and self.rest[-1] in wanted else ""

    def _starts_operand(self) -> bool:
        return bool(self.rest) and (self.rest[-1] == "(" or self.rest[-1][0].isalnum())

    def _sum(self) -> Values:
        total, sign = np.zeros(POINTS), self._take("+", "-") or "+"
        while sign:
            total = total + self._product() * (-1 if sign == "-" else 1)
            sign = self._take("+", "-")
        return total

    def _product(self) -> Values:
        value = self._power()
        while (operator := self._take("*", "/")) or self._starts_operand():
            value = value / self._power() if operator == "/" else value * self._power()
        return value

    def _power(self) -> Values:
        """Read an operand. Its exponent belongs to its last factor, so that `mc^2` is m times c^2."""
        factors = self._factors()
        if self._take("^"):
            sign = -1 if self._take("-") else 1
            factors[-1] = factors[-1] ** (sign * self._power())
        return np.prod(factors, axis=0)

    def _factors(self) -> list[Values]:
        if not self._starts_operand():
            raise SyntaxError("An operand is missing.")
        token = self.rest.pop()
        if token == "(":
            inner = self._sum()
            if not self._take(")"):
                raise SyntaxError("A bracket is not closed.")
            return [inner]
        if token in _FUNCTIONS:
            return [_FUNCTIONS[token](np.prod(self._factors(), axis=0))]
        if token[0] in "0123456789":
            return [np.full(POINTS, float(token))]
        is_product = token.isalpha() and len(token) <= MAX_PRODUCT_LETTERS and token not in _CONSTANTS
        return [self._value(name) for name in (token if is_product else [token])]

    def _value(self, name: str) -> Values:
        if name in _CONSTANTS:
            return np.full(POINTS, _CONSTANTS[name])
        self.variables.add(name)
        return self.given.get(name, _random_values(name))
