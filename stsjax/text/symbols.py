"""This module finds symbols such as `CO2`, `Bb`, `C++` and `==`, and judges whether their case matters."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from stsjax.text.chunks import CACHE_SIZE, any_chunk
from stsjax.text.stop_words import STOP_WORDS


class Symbol(NamedTuple):
    start: int
    end: int
    name: str


class Case(Enum):
    """This enum says what it means when a symbol is written in a different case."""

    NOTHING = auto()  # The meaning is the same, as in "dna" for "DNA".
    UNCLEAR = auto()  # The meaning may differ, as in "nacl" for "NaCl", or "g" for "G".
    ANOTHER = auto()  # It is another symbol, as in "Co" for "CO", or "bb" for "Bb".


MIN_ACRONYM_LENGTH = 3  # A symbol of at least this many capitals is an acronym.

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
_ALL_CAPITALS = re.compile(r"[A-Z]{2} [A-Z]+ [A-Z]{2}")
_ARTICLE = re.compile(r"[aA] (?!(?:and|or|is|has|only)\b)[^\W\d_]{2}|[iI] [^\W\d_]{2}")


def find_tokens(text: str) -> list[Symbol]:
    """Return every candidate symbol: each word with any suffix such as a charge, and each lone operator."""
    return _as_symbols(_CANDIDATE.finditer(text), text)


def find_symbols(text: str) -> list[Symbol]:
    """Return the tokens that are not ordinary words. Case is no evidence in a text that is all capitals."""
    if not _may_hold_symbol(text):
        return []
    is_all_capitals = text.isupper() and bool(_ALL_CAPITALS.search(text))
    found = _as_symbols((match for match in _CANDIDATE.finditer(text) if _is_symbol(match[0])), text)
    return [each for each in found if not (is_all_capitals and each.name.isalpha())]


def change_of_case(symbol: str, written: str) -> Case:
    if _GENOTYPE.fullmatch(symbol.lower()) and not (symbol.isupper() and set(symbol) <= set("IXW")):
        return Case.NOTHING if sorted(symbol) == sorted(written) else Case.ANOTHER
    if _ELEMENTS.fullmatch(symbol) and _ELEMENTS.fullmatch(written) and len(symbol) < MIN_ACRONYM_LENGTH:
        return Case.ANOTHER
    is_acronym = symbol.removesuffix("s").isupper() and symbol.isalpha() and len(symbol) >= MIN_ACRONYM_LENGTH
    return Case.NOTHING if is_acronym else Case.UNCLEAR


def _as_symbols(matches: Iterable[re.Match[str]], text: str) -> list[Symbol]:
    found = (match for match in matches if not _is_article(match, text))
    return [Symbol(*match.span(), unicodedata.normalize("NFKC", match[0])) for match in found]


@lru_cache(CACHE_SIZE)
def _is_symbol(written: str) -> bool:
    name = unicodedata.normalize("NFKC", written)
    if name[0].isdigit():
        return False
    if not name.isalpha():
        return True
    if len(name) < MIN_ACRONYM_LENGTH:
        is_word = name.lower() in _SHORT_WORDS and len(name) > 1 and not name.isupper()
        # In a script without case, short words are not symbols.
        return not is_word and name.lower() != name.upper()
    return name[1:] != name[1:].lower() or bool(_GENOTYPE.fullmatch(name.lower()))


@any_chunk
def _may_hold_symbol(chunk: str) -> bool:
    return any(map(_is_symbol, _CANDIDATE.findall(chunk)))


def _is_article(match: re.Match[str], text: str) -> bool:
    """Return whether a letter is the word "a" or "I". A capital A is a symbol unless it starts a sentence."""
    if len(match[0]) > 1 or not _ARTICLE.match(text, match.start()):
        return False
    return match[0] != "A" or not text[max(match.start() - 2, 0) : match.start()].strip(" .?!:\n")
