"""Symbols and codes, such as `CO2`, `Bb`, `C++` and `==`, and what a change of their case means."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from stsjax.text.chunks import REMEMBERED, any_chunk
from stsjax.text.stop_words import STOP_WORDS


class Symbol(NamedTuple):
    start: int
    end: int
    name: str


class Case(Enum):
    """What it means that a symbol was written in another case."""

    NOTHING = auto()  # "dna"
    UNCLEAR = auto()  # "nacl", or "g" for "G"
    ANOTHER = auto()  # "Co" for "CO", or "bb" for "Bb"


ACRONYM = 3  # capitals in a row, from which they are read as a word

_CANDIDATE = re.compile(
    r"""
      (?<![\w'’.]) [^\W_]+ (?: [+#]{1,2}(?![\w+(]) | (?:(?<=[A-Z\d])|(?<=[A-Z][a-z]))[-−](?![^\s.,;]) )?
      (?![\w'’]|\.\w)
    | (?<![^\s(`'"]) (?: [<>=!&|+*/%^~:-]{2,3} | [<>=+*/%^&|~!] ) (?![^\s.,;)`'"])
    """,
    re.VERBOSE,
)
_SHORT_WORDS = STOP_WORDS | {
    "no",
    "up",
    "go",
    "he",
    "we",
    "me",
    "my",
    "us",
    "ok",
    "ox",
    "oh",
    "um",
    "mr",
    "dr",
}
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")
_ELEMENTS = re.compile(r"[A-Z]\d*[A-Za-z]\d*")
_SHOUTED = re.compile(r"[A-Z]{2} [A-Z]+ [A-Z]{2}")
_ARTICLE = re.compile(r"[aA] (?!(?:and|or|is|has|only)\b)[^\W\d_]{2}|[iI] [^\W\d_]{2}")


def find_tokens(text: str) -> list[Symbol]:
    """All that could be a symbol: each word, with any charge or the like, and each lone operator."""
    return _as_symbols(_CANDIDATE.finditer(text), text)


def find_symbols(text: str) -> list[Symbol]:
    """The tokens that are no plain words. Capitals show nothing in a text that is all in capitals."""
    if not _may_hold_symbol(text):
        return []
    is_shouted = text.isupper() and bool(_SHOUTED.search(text))
    found = _as_symbols((match for match in _CANDIDATE.finditer(text) if _is_symbol(match[0])), text)
    return [each for each in found if not (is_shouted and each.name.isalpha())]


def change_of_case(symbol: str, written: str) -> Case:
    if _GENOTYPE.fullmatch(symbol.lower()) and not (symbol.isupper() and set(symbol) <= set("IXW")):
        return Case.NOTHING if sorted(symbol) == sorted(written) else Case.ANOTHER
    if _ELEMENTS.fullmatch(symbol) and _ELEMENTS.fullmatch(written) and len(symbol) < ACRONYM:
        return Case.ANOTHER
    is_acronym = symbol.removesuffix("s").isupper() and symbol.isalpha() and len(symbol) >= ACRONYM
    return Case.NOTHING if is_acronym else Case.UNCLEAR


def _as_symbols(matches: Iterable[re.Match[str]], text: str) -> list[Symbol]:
    found = (match for match in matches if not _is_article(match, text))
    return [Symbol(*match.span(), unicodedata.normalize("NFKC", match[0])) for match in found]


@lru_cache(REMEMBERED)
def _is_symbol(written: str) -> bool:
    name = unicodedata.normalize("NFKC", written)
    if name[0].isdigit():
        return False
    if not name.isalpha():
        return True
    if len(name) < ACRONYM:
        is_word = name.lower() in _SHORT_WORDS and len(name) > 1 and not name.isupper()
        return not is_word and name.lower() != name.upper()  # some scripts have no case, and short words
    return name[1:] != name[1:].lower() or bool(_GENOTYPE.fullmatch(name.lower()))


@any_chunk
def _may_hold_symbol(chunk: str) -> bool:
    return any(map(_is_symbol, _CANDIDATE.findall(chunk)))


def _is_article(match: re.Match[str], text: str) -> bool:
    """Whether a letter is the word "a" or "I". A capital A is a name, unless it starts a sentence."""
    if len(match[0]) > 1 or not _ARTICLE.match(text, match.start()):
        return False
    return match[0] != "A" or not text[max(match.start() - 2, 0) : match.start()].strip(" .?!:\n")
