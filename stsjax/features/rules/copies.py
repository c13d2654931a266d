"""Detect an answer that equals its reference, or that copies its code with a small change."""

import re
import unicodedata
from difflib import SequenceMatcher
from itertools import pairwise

from stsjax.features import terms
from stsjax.text.symbols import Case

NEAR = 0.55  # difflib's ratio of tokens from which a text is a near copy
MAX_TOKENS = 300  # difflib's time is quadratic, and a longer text is no short answer

_TOKEN = re.compile(r"\w+|[<>=!&|+*/-]=|\S")
# Prose has none of these. An exclamation mark is a symbol after a lone letter or a digit, as in `n!`.
_SYMBOL = re.compile(r"""[^\w\s.,:;'"\u2018-\u201f()?!-]|(?<![^\W\d]{2})!|\w\(|\w\.[a-z]{2}|[(\[ ]-\w| \.$""")


def is_same_text(answer: str, reference: str) -> bool:
    """Say whether two texts differ only in spacing, a final full stop, or a case that means nothing."""
    given, wanted = _tokens(answer), _tokens(reference)
    if not wanted or (any(_indents(reference)) and _indents(answer) != _indents(reference)):
        return False
    if given == wanted or [each.casefold() for each in given] != [each.casefold() for each in wanted]:
        return given == wanted
    units = [
        [text[each.number.end : each.end] for each in terms.terms_of(text).quantities]
        for text in (answer, reference)
    ]
    changes = set(terms.changes_of_case(answer, reference).values()) - {Case.NOTHING}
    return not (changes or units[0] != units[1] or _SYMBOL.search(reference))


def is_near_copy_of_code(answer: str, reference: str) -> bool:
    """Say whether an answer is nearly its reference, where either has symbols that an encoder hardly sees."""
    given, wanted = (_tokens(text.casefold()) for text in (answer, reference))
    if max(len(given), len(wanted)) > MAX_TOKENS or not any(map(_SYMBOL.search, (answer, reference))):
        return False
    return SequenceMatcher(None, given, wanted, autojunk=False).ratio() >= NEAR


def _tokens(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _TOKEN.findall(re.sub(r"(?<=[^\s.])\.$", "", text.strip()))


def _indents(text: str) -> list[int]:
    """Return whether each line after the first is indented more (1), less (-1) or as much (0)."""
    depths = [len(line) - len(line.lstrip()) for line in text.strip().splitlines() if line.strip()]
    return [(after > before) - (after < before) for before, after in pairwise(depths)]
