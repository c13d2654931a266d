"""The parts of a longer answer that may each make one point: its sentences, and the items of its lists."""

import re

from stsjax.text.tokens import find_words

LONGEST_SENTENCE = 36  # in words; a longer one is cut into pieces of half this length, which overlap
LONGEST_ITEM = 3  # in words

# A full stop after a lone letter, as in "e.g." or "J. Smith", ends no sentence.
_END = re.compile(
    r"(?<=[.!?;])(?<!\b[^\W\d]\.)\s+|(?<=[a-z]{2}[.!?;])(?=[A-Z])|(?<=[\u3002\uff01\uff1f\uff1b])|\n"
)
_BREAK = re.compile(r"\n|(?<=</li>)|(?<=</p>)|(?<=</div>)|(?=<br\b)", re.IGNORECASE)
_BULLET = re.compile(r"^[ \t]*(?:[-*]|\(?\w[.)])[ \t]+", re.MULTILINE)
_FIRST_NUMBER = re.compile(r"\s*\(?1[.)]\s")
_NUMBER = re.compile(r"(?:^|\s)\(?\d{1,2}[.)]\s")
_BETWEEN_ITEMS = re.compile(r",(?!\d)|:\s|\s(?:and|&)\s|\u3001")


def with_breaks_marked(text: str) -> str:
    """With a bullet at the end of each line or HTML block, which outlasts the removal of markup."""
    return _BREAK.sub(" \N{BULLET} ", text)


def sentences(text: str) -> list[str]:
    """Without their bullets or numbers. A line break ends one too."""
    text = text.replace("\N{BULLET}", "\n")
    text = _NUMBER.sub("\n", text) if _FIRST_NUMBER.match(text) else _BULLET.sub("\n", text)
    return [each.strip() for each in _END.split(text) if re.search(r"[^\s.!?;]", each)]


def pieces(sentence: str) -> list[str]:
    """The sentence itself, unless it runs on for too long."""
    words, size = sentence.split(), LONGEST_SENTENCE // 2
    if len(words) <= LONGEST_SENTENCE:
        return [sentence]
    return [" ".join(words[start : start + size]) for start in range(0, len(words) - size // 2, size // 2)]


def items(sentence: str) -> list[str]:
    """The short phrases that a sentence lists, as in "nitrogen, oxygen and a little argon"."""
    phrases = [each.strip(" .") for each in _BETWEEN_ITEMS.split(sentence)]
    return [each for each in phrases if 0 < len(find_words(each)[1]) <= LONGEST_ITEM and len(phrases) > 1]
