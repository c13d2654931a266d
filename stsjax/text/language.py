"""This module detects texts that are not in English, and models whose vocabulary is English."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from tokenizers import Tokenizer

from stsjax.text.stop_words import STOP_WORDS
from stsjax.text.tokens import find_words, is_english, words_of

# A text is foreign if at least this fraction of its words is in a non-Latin script.
MIN_NON_LATIN_FRACTION = 0.3
MAX_GREEK_SYMBOL_LENGTH = 3  # A Greek word of up to this many letters is treated as a mathematical symbol.
MIN_WORDS = 3  # The language identifier is not used on a text with fewer words.
MIN_SENTENCE_WORDS = 5  # This many dictionary words make a text English even if it has no stop word.
# A text in Latin script is English if at least this fraction of its words are English stop words.
MIN_STOP_WORD_FRACTION = 0.3
SAMPLE_CHARACTERS = 1000
# These thresholds apply to the language identifier's probabilities. The first is low because the identifier
# often divides its probability among related languages. The strict one replaces it if every word that is not
# a name is also an English word.
MIN_FOREIGN_PROBABILITY, STRICT_FOREIGN_PROBABILITY, MAX_ENGLISH_PROBABILITY = 0.25, 0.9, 0.02
# Latin ("la") is used in English for species and muscles, and "zxx" is the code for no language.
NOT_FOREIGN = ("en", "la", "zxx")

SAMPLED_PIECES, MIN_PIECE_LENGTH = 2000, 4
# A vocabulary is English if more than this fraction of its longer word pieces are English words.
MIN_ENGLISH_PIECE_FRACTION = 0.4

_LATIN = re.compile(r"[a-zµ\u00c0-\u02ff\u1e00-\u1eff]", re.IGNORECASE)
_GREEK = re.compile(r"[\u0370-\u03ff]+")


@lru_cache(maxsize=1 << 12)
def is_foreign(text: str) -> bool:
    """Return whether a text is clearly not English. Names, code, misspellings and gibberish do not count."""
    if is_plain_english(text):
        return False
    text, spans = find_words(text[:SAMPLE_CHARACTERS])
    words = [text[start:end] for start, end in spans if text[start].isalpha()]
    if words and sum(map(_is_in_other_script, words)) >= MIN_NON_LATIN_FRACTION * len(words):
        return True
    words = [word for word in words if len(word) > 1]
    if len(words) < MIN_WORDS or sum(
        word.lower() in STOP_WORDS for word in words
    ) >= MIN_STOP_WORD_FRACTION * len(words):
        return False
    # The accents belong to loanwords, such as "résumé".
    if all(is_english(_unaccented(word.lower())) for word in words):
        text = _unaccented(text)
    ranked = _identifier().rank(text)
    language, probability = ranked[0]
    if language in NOT_FOREIGN or dict(ranked)["en"] > MAX_ENGLISH_PROBABILITY:
        return False
    # Capitalised words may be names.
    common = (word.lower() for word in words if word.islower() or text.isupper())
    return probability >= (
        STRICT_FOREIGN_PROBABILITY if all(map(is_english, common)) else MIN_FOREIGN_PROBABILITY
    )


@lru_cache(maxsize=1 << 12)
def is_plain_english(text: str) -> bool:
    """Return whether a text is an ASCII sentence whose words, apart from names, are all in the dictionary.

    Most English texts pass this quick test, and so do not need the language identifier.
    """
    if not text.isascii():
        return False
    words = [word for word in words_of(text)[1] if word.text.isalpha() and len(word.text) > 1]
    common = [word.word for word in words if word.text.islower()]
    if len(common) < MIN_WORDS:
        common = [word.word for word in words]
    is_sentence = len(common) >= MIN_SENTENCE_WORDS or (
        len(common) >= MIN_WORDS and not STOP_WORDS.isdisjoint(common)
    )
    return is_sentence and all(map(is_english, common))


@lru_cache(maxsize=4)
def has_english_vocabulary(tokenizer: Tokenizer) -> bool:
    """Return whether a tokeniser's vocabulary is largely English.

    A vocabulary holds the most frequent word pieces of the training texts, so it shows their language.
    """
    size = tokenizer.get_vocab_size()
    pieces = (tokenizer.decode([number]).strip() for number in range(0, size, max(1, size // SAMPLED_PIECES)))
    words = [piece.lower() for piece in pieces if len(piece) >= MIN_PIECE_LENGTH and piece.isalpha()]
    return sum(map(is_english, words)) > MIN_ENGLISH_PIECE_FRACTION * len(words)


def unknown_characters(text: str, tokenizer: Tokenizer | None) -> set[str]:
    """Return the pictographs in a text, and any characters that the tokeniser maps to its unknown token."""
    if text.isascii():
        return set()
    found = {character for character in text if unicodedata.category(character) == "So"}
    if tokenizer is not None and (unknown := _unknown_id(tokenizer)) is not None:
        pieces = tokenizer.encode(text, add_special_tokens=False)
        for number, (start, end) in zip(pieces.ids, pieces.offsets, strict=True):
            if number == unknown:
                found.update(text[start:end])
    return found


def _unaccented(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each))


def _is_in_other_script(word: str) -> bool:
    return not _LATIN.search(word) and not (_GREEK.match(word) and len(word) <= MAX_GREEK_SYMBOL_LENGTH)


@lru_cache(maxsize=4)
def _unknown_id(tokenizer: Tokenizer) -> int | None:
    """Return the id of the tokeniser's unknown token, or None if it encodes rare characters as bytes."""
    pieces = tokenizer.encode("\N{LINEAR B SYLLABLE B008 A}", add_special_tokens=False)
    return next(
        (number for number in pieces.ids if "unk" in str(tokenizer.id_to_token(number)).lower()), None
    )


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
