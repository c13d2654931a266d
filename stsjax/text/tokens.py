"""A text as tokens with lemmas, by rule and dictionary."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple

from stsjax.text import stanza_parser
from stsjax.text.stop_words import STOP_WORDS


class Token(NamedTuple):
    text: str  # as written
    word: str  # in lower case
    lemma: str  # in lower case
    is_content: bool  # neither a stop word nor punctuation
    head: int = -1  # the index of the governing token; -1 for a root, or with no parse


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
_FUSED_NOT = re.compile(r"\b(?:(ca)(?:nnot| ?n't)|wo ?n't)\b", re.IGNORECASE)
_CLITICS = {"'ll": "will", "'re": "be", "'m": "be", "'ve": "have", "n't": "not"}
_LONGEST_WORD = 40
_TYPOGRAPHY = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}", "'", "\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}")


def tokenize(text: str) -> Sentence:
    """Split a text into words, numbers, clitics and single marks."""
    text = _FUSED_NOT.sub(lambda fused: "can not" if fused[1] else "will not", _normalize(text))
    return tuple(map(token, _TOKEN.findall(text)))


@lru_cache(maxsize=1 << 16)
def token(text: str) -> Token:
    """The token for one word, out of context."""
    word = text.lower()
    word = _BRACKETS.get(word, word)
    if text == "US":  # the country, not the pronoun
        return Token(text, word, "u.s.", is_content=True)
    is_content = word not in STOP_WORDS and any(map(str.isalnum, word))
    return Token(text, word, _lemma(word), is_content)


def analyse(texts: Iterable[str], parser: str | None = None) -> dict[str, Sentence]:
    """The tokens of each distinct text: the built-in ones, or with a `parser` Stanza's, which have heads."""
    distinct = dict.fromkeys(texts)
    if parser is None:
        return {text: tokenize(text) for text in distinct}
    normal = {text: _normalize(text) for text in distinct}
    parses = stanza_parser.parse(normal.values(), parser)
    return {text: parsed(parses[normal[text]]) for text in normal}


def parsed(words: Iterable[stanza_parser.Word]) -> Sentence:
    """Tokens with a parser's lemmas and heads."""
    return tuple(token(text)._replace(lemma=lemma.lower(), head=head) for text, lemma, head in words)


def analyser_checksums(parser: str | None = None) -> dict[str, str]:
    """What decides the result of `analyse`, apart from this package's code."""
    if parser is None:
        return {"lemmas": f"simplemma {version('simplemma')}"}
    return {"parser": stanza_parser.models_checksum(parser)}


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


def _lemma(word: str) -> str:
    if word[0].isalpha() and word not in _CLITICS and len(word) <= _LONGEST_WORD:
        return _lemmatizer()(word, "en").lower()
    return _CLITICS.get(word) or _THOUSANDS.sub("", word)


@lru_cache(maxsize=1)
def _lemmatizer() -> Callable[[str, str], str]:
    from simplemma import Lemmatizer

    return Lemmatizer(cache_max_size=0).lemmatize
