"""This module splits a long answer into sentences and list items, each of which may make one point."""

import re

from stsjax.text.tokens import find_words

MAX_SENTENCE_WORDS = 36  # A sentence with more words is cut into overlapping pieces of half this length.
MAX_ITEM_WORDS = 3  # A list item has at most this many words.

# A full stop after a single letter, as in "e.g." or "J. Smith", does not end a sentence.
_SENTENCE_END = re.compile(
    r"(?<=[.!?;])(?<!\b[^\W\d]\.)\s+|(?<=[a-z]{2}[.!?;])(?=[A-Z])|(?<=[\u3002\uff01\uff1f\uff1b])|\n"
)
_BREAK = re.compile(r"\n|(?<=</li>)|(?<=</p>)|(?<=</div>)|(?=<br\b)", re.IGNORECASE)
_BULLET = re.compile(r"^[ \t]*(?:[-*]|\(?\w[.)])[ \t]+", re.MULTILINE)
_FIRST_NUMBER = re.compile(r"\s*\(?1[.)]\s")
_NUMBER = re.compile(r"(?:^|\s)\(?\d{1,2}[.)]\s")
_BETWEEN_ITEMS = re.compile(r",(?!\d)|:\s|\s(?:and|&)\s|\u3001")


def with_breaks_marked(text: str) -> str:
    """Insert a bullet at the end of each line or HTML block, so that the break survives removing markup."""
    return _BREAK.sub(" \N{BULLET} ", text)


def sentences(text: str) -> list[str]:
    """Split a text at sentence ends and line breaks, and remove any bullets or list numbers."""
    text = text.replace("\N{BULLET}", "\n")
    text = _NUMBER.sub("\n", text) if _FIRST_NUMBER.match(text) else _BULLET.sub("\n", text)
    return [each.strip() for each in _SENTENCE_END.split(text) if re.search(r"[^\s.!?;]", each)]


def pieces(sentence: str) -> list[str]:
    """Split a very long sentence into overlapping pieces. Any other sentence is returned as one piece."""
    words, size = sentence.split(), MAX_SENTENCE_WORDS // 2
    if len(words) <= MAX_SENTENCE_WORDS:
        return [sentence]
    return [" ".join(words[start : start + size]) for start in range(0, len(words) - size // 2, size // 2)]


def items(sentence: str) -> list[str]:
    """Return the short phrases that a sentence lists, as in "nitrogen, oxygen and a little argon"."""
    phrases = [each.strip(" .") for each in _BETWEEN_ITEMS.split(sentence)]
    return [each for each in phrases if 0 < len(find_words(each)[1]) <= MAX_ITEM_WORDS and len(phrases) > 1]
