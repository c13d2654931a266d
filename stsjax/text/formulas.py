"""Relations and expressions in a text, in a form that their other spellings share.

`3 < x`, `x>3` and "x is greater than 3" have one form, and so have `2x + 1` and `1 + x*2`. Nothing is
evaluated or simplified, since "2(x + 1)" is no answer to a question that asks to expand it.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from stsjax.text.chunks import any_chunk
from stsjax.text.numbers import SUPERSCRIPTS, exponent
from stsjax.text.stop_words import STOP_WORDS


class Formula(NamedTuple):
    start: int
    end: int
    form: str
    operands: frozenset[str]  # its numbers and names, in lower case


MAX_TOKENS = 60  # a longer formula is compared as it is written
PRODUCT_LETTERS = 3  # a name up to this long is a product of its letters, as in "mgh"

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
_FUNCTIONS = frozenset({"log", "ln", "lg", "sin", "cos", "tan", "exp", "sqrt"})
_PRODUCTS = frozenset({"at", "by", "am"})  # as in v = u + at
# Every formula has an operator, a bracket, a function or a word of a phrase. A hyphen within a word is none.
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
    text: str  # in its usual spelling
    start: int
    end: int

    @property
    def is_operand(self) -> bool:
        return self.kind in ("number", "name")

    @property
    def is_stop_word(self) -> bool:
        return len(self.text) > 1 and self.text.lower() in STOP_WORDS and self.text not in _PRODUCTS

    @property
    def is_short(self) -> bool:
        """Whether it is an operand that prose would not have."""
        return self.kind == "number" or (
            self.kind == "name" and (len(self.text) == 1 or self.text in _FUNCTIONS)
        )


def find_formulas(text: str) -> list[Formula]:
    """In order. A hyphen or a slash between words makes none, and nor does a fraction or a signed number."""
    found = []
    for run in _runs(list(_tokens(text))) if _may_hold_formula(text) else ():
        if _is_formula(run):
            operands = frozenset(token.text.lower() for token in run if token.is_operand)
            found.append(Formula(run[0].start, run[-1].end, _form([token.text for token in run]), operands))
    return found


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind, written = str(match.lastgroup), match[0]
        if kind == "power":
            yield _Token("operator", "^", *match.span())
            kind, written = "number", str({"squared": 2, "cubed": 3}.get(written) or exponent(written))
        elif kind == "phrase":
            written = next(sign for phrase, sign in _PHRASES.items() if _is_phrase(phrase, written))
        elif kind == "number" and len(written) <= MAX_TOKENS:
            written = str(Fraction(written))
        yield _Token(kind, _SIGNS.get(written, written), *match.span())


def _is_phrase(phrase: str, written: str) -> bool:
    return bool(re.fullmatch(rf"(?:(?:is|does|must be|should be) )?(?:{phrase})", written))


def _runs(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """The stretches of tokens that hold together, less the brackets and the words that lead out of them."""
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
        return first.is_short or second.is_short or (first.kind, second.text) == ("phrase", "-")
    if first.is_stop_word or second.is_stop_word:
        return False
    if "operator" in (first.kind, second.kind) or first.text == "(" or second.text == ")":
        return True
    if second.text == "(" and first.kind == "name" and not first.is_short:  # while(i < n)
        return False
    return first.end == second.start or (bool({first.text, second.text} & _FUNCTIONS) and second.is_short)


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
    is_call = run[0].is_short and run[0].kind == "name" and run[1].text == "("  # O(n)
    is_maths = bool(signs) and all(token.is_short for token in operands)
    return is_call or is_maths or bool(signs - {"-", "/", "--", "++"})


def _form(tokens: list[str]) -> str:
    """Sums and products are sorted, and a relation is written in the first of its two directions."""
    if len(tokens) > MAX_TOKENS:
        return " ".join(tokens)
    rest = tokens[::-1]
    try:
        parts = [_sum(rest)]
        while rest and rest[-1] in _MIRRORED:
            parts += [rest.pop(), _sum(rest)]
    except ValueError:
        return " ".join(tokens)
    if rest:
        return " ".join(tokens)
    is_assignment = len(tokens) == len("x=y") and tokens[1] == "=" and all(map(_is_letter, tokens[::2]))
    mirrored = [_MIRRORED.get(part, part) for part in reversed(parts)]
    return " ".join(parts if is_assignment else min(parts, mirrored, key=lambda each: str(each).lower()))


def _is_letter(token: str) -> bool:
    return len(token) == 1 and token.isalpha()


# A parser by recursive descent. Each function takes its tokens from the end of `rest`.


def _sum(rest: list[str]) -> str:
    terms: list[str] = []
    while not terms or (rest and rest[-1] in ("+", "-")):
        sign = rest.pop() if rest and rest[-1] in ("+", "-") else "+"
        terms.append(sign + _product(rest))
    return "".join(sorted(terms, key=str.lower))


def _product(rest: list[str]) -> str:
    factors = _powers(rest)
    while rest and (rest[-1] in ("*", "/", "(") or rest[-1][0].isalnum()):
        divides = rest.pop() == "/" if rest[-1] in ("*", "/") else False
        factors += [f"1/{factor}" if divides else factor for factor in _powers(rest)]
    return "*".join(sorted(factors, key=str.lower))


def _powers(rest: list[str]) -> list[str]:
    """The factors of one operand, with its exponent on the last: "mc^2" is m and c^2."""
    factors = _operand(rest)
    if rest and rest[-1] == "^":
        rest.pop()
        sign = rest.pop() if rest and rest[-1] == "-" else ""
        factors[-1] += f"^[{sign}{'*'.join(_powers(rest))}]"
    return factors


def _operand(rest: list[str]) -> list[str]:
    token = rest.pop() if rest else ""
    if token == "(":
        inner = _sum(rest)
        if not rest or rest.pop() != ")":
            raise ValueError("A bracket is not closed.")
        return [inner[1:] if inner[1:].isalnum() and inner[0] == "+" else f"({inner})"]
    if not token[:1].isalnum():
        raise ValueError("An operand is missing.")
    if token in _FUNCTIONS:
        return [f"{token}[{'*'.join(_operand(rest))}]"]
    return list(token) if token.isalpha() and len(token) <= PRODUCT_LETTERS else [token]
