"""This module splits a text into tokens, and finds their lemmas by rule and dictionary."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib.metadata import version
from itertools import chain
from typing import NamedTuple

from stsjax.text import stanza_parser
from stsjax.text.stop_words import STOP_WORDS


class Token(NamedTuple):
    text: str  # as written
    word: str  # in lower case
    lemma: str  # in lower case
    is_content: bool  # neither a stop word nor punctuation
    head: int = -1  # the index of the governing token; -1 for a root, or with no parse


Sentence = tuple[Token, ...]  # A `Sentence` holds a whole short text, even if that has several sentences.

# These scripts, from Thai to Chinese, have no spaces between words.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# These accents and vowel signs are part of a word.
_COMBINING_MARKS = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"


def _pattern(before_not: str, before_clitic: str, rest: str) -> re.Pattern[str]:
    """Compile the rules that `tokenize` and `find_words` share, followed by the alternatives in `rest`."""
    return re.compile(
        rf"""
          {before_not}(?=n't\b) | n't\b                # do|n't
        | (?<={before_clitic})'(?:s|re|ve|d|ll|m)\b    # it|'s
        | (?:[a-z]\.){{2,}}                            # U.S.
        | \d+(?:[.,:]\d+)+                             # 1,000.5
        | {rest}
        """,
        re.VERBOSE | re.IGNORECASE,
    )


# The aligner needs punctuation tokens, and must also read pre-tokenised corpora, as in "it 's" and "-LRB-".
_TOKEN = _pattern("[a-z]+", r"[\w.\ ]", rest=r"-[lr][rsc]b- | [^\W_]+ | \S")
_WORD = _pattern("[a-z]{1,6}", r"\w", rest=rf"[{_UNSPACED}] | (?:[^\W_{_UNSPACED}]|[{_COMBINING_MARKS}])+")
_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_FUSED_NOT = re.compile(r"\b(?:(ca)(?:nnot| ?n't)|wo ?n't)\b", re.IGNORECASE)
_CLITICS = {"'ll": "will", "'re": "be", "'m": "be", "'ve": "have", "n't": "not"}
_MAX_WORD_LENGTH = 40  # A word with more characters is its own lemma.
_INVISIBLE = str.maketrans("", "", "\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}")


def tokenize(text: str) -> Sentence:
    """Split a text into words, numbers, clitics and punctuation marks."""
    text = _FUSED_NOT.sub(lambda fused: "can not" if fused[1] else "will not", _visible(text))
    return tuple(map(token, _TOKEN.findall(text)))


def find_words(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Return the normalised text, and the start and end offsets of each word in it.

    Unlike `tokenize`, this skips punctuation, unless the text has nothing else. In a script without spaces,
    each character is a word.
    """
    text = " ".join(_normalize(text).split())
    found = list(_WORD.finditer(text)) or list(re.finditer(r"\S", text))
    return text, [match.span() for match in found]


def words_of(text: str) -> tuple[str, Sentence]:
    """Return the normalised text and the words that `find_words` finds in it, as tokens.

    No word contains a space, so the tokens are cached for each whitespace-separated chunk.
    """
    chunks = _normalize(text).split()
    words = tuple(chain.from_iterable(map(_words_in, chunks)))
    return " ".join(chunks), words or tuple(map(token, "".join(chunks)))


@lru_cache(maxsize=1 << 16)
def _words_in(chunk: str) -> Sentence:
    return tuple(map(token, _WORD.findall(chunk)))


@lru_cache(maxsize=1 << 16)
def token(text: str) -> Token:
    """Return the token for one word, without regard to its context."""
    word = text.lower()
    word = _BRACKETS.get(word, word)
    if text == "US":  # This is the country, not the pronoun.
        return Token(text, word, "u.s.", is_content=True)
    is_content = word not in STOP_WORDS and any(map(str.isalnum, word))
    return Token(text, word, _lemma(word), is_content)


def analyse(texts: Iterable[str], parser: str | None = None) -> dict[str, Sentence]:
    """Return the tokens of each distinct text. With a `parser`, they come from Stanza and have heads."""
    distinct = dict.fromkeys(texts)
    if parser is None:
        return {text: tokenize(text) for text in distinct}
    normal = {text: _visible(text) for text in distinct}
    parses = stanza_parser.parse(normal.values(), parser)
    return {text: parsed(parses[normal[text]]) for text in normal}


def parsed(words: Iterable[stanza_parser.Word]) -> Sentence:
    """Convert a parser's words to tokens, keeping its lemmas and dependency heads."""
    return tuple(token(text)._replace(lemma=lemma.lower(), head=head) for text, lemma, head in words)


def analyser_checksums(parser: str | None = None) -> dict[str, str]:
    """Return the version or checksum of the external resources on which `analyse` depends."""
    if parser is None:
        return {"lemmas": _lemmatizer_version()}
    return {"parser": stanza_parser.models_checksum(parser)}


@lru_cache(maxsize=1 << 16)
def is_english(word: str) -> bool:
    """Return whether the word is a clitic, a stop word, or in the English lemma dictionary."""
    from simplemma import is_known

    return word in _CLITICS or word in STOP_WORDS or is_known(word, "en")


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _visible(text: str) -> str:
    return _normalize(text).translate(_INVISIBLE)


def _lemma(word: str) -> str:
    if word[0].isalpha() and word not in _CLITICS and len(word) <= _MAX_WORD_LENGTH:
        return _lemmatizer()(word, "en").lower()
    return _CLITICS.get(word) or _THOUSANDS.sub("", word)


@lru_cache(maxsize=1)
def _lemmatizer_version() -> str:
    return f"simplemma {version('simplemma')}"


@lru_cache(maxsize=1)
def _lemmatizer() -> Callable[[str, str], str]:
    from simplemma import Lemmatizer

    return Lemmatizer(cache_max_size=0).lemmatize
