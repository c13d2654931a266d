"""A text as tokens with lemmas, by rule and dictionary."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple

from stsjax.text.stop_words import STOP_WORDS


class Token(NamedTuple):
    text: str  # as written
    word: str  # in lower case
    lemma: str  # in lower case
    is_content: bool  # neither a stop word nor punctuation
    head: int = -1  # the index of the governing token; -1 for a root, or with no parse
    relation: str = ""  # the Universal Dependencies label of the arc from the head


Sentence = tuple[Token, ...]  # a whole short text, even one with several full stops

_TOKEN = re.compile(
    r"""
      [a-z]+(?=n't\b) | n't\b                  # do|n't
    | (?<=[\w.\ ])'(?:s|re|ve|d|ll|m)\b        # it|'s
    | (?:[a-z]\.){2,}                          # U.S.
    | \d+(?:[.,:]\d+)+                         # 1,000.5
    | -[lr][rsc]b-                             # a bracket in Penn Treebank notation
    | [^\W_]+
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")


def tokenize(text: str) -> Sentence:
    """Split a text into words, numbers, clitics and single marks."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return tuple(map(token, _TOKEN.findall(text)))


@lru_cache(maxsize=1 << 16)
def token(text: str) -> Token:
    """The token for one word, out of context."""
    word = text.lower()
    word = _BRACKETS.get(word, word)
    is_content = word not in STOP_WORDS and any(map(str.isalnum, word))
    return Token(text, word, _lemma(word), is_content)


def analyse(texts: Iterable[str], parser: str | None = None) -> dict[str, Sentence]:
    """The tokens of each distinct text."""
    return {text: tokenize(text) for text in dict.fromkeys(texts)}


def analyser_checksums(parser: str | None = None) -> dict[str, str]:
    """What decides the result of `analyse`, apart from this package's code."""
    return {"lemmas": f"simplemma {version('simplemma')}"}


def _lemma(word: str) -> str:
    if not word[0].isalpha() and word[0] != "'":
        return _THOUSANDS.sub("", word)
    return _lemmatizer()(word, "en").lower()


@lru_cache(maxsize=1)
def _lemmatizer() -> Callable[[str, str], str]:
    from simplemma import Lemmatizer

    return Lemmatizer(cache_max_size=0).lemmatize
