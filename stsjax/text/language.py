"""Whether a text is in another language than English, and whether a model's vocabulary is English."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from tokenizers import Tokenizer

from stsjax.text.stop_words import STOP_WORDS
from stsjax.text.tokens import find_words, is_english, words_of

OTHER_SCRIPT = 0.3  # the share of a text's words that are not in Latin letters, if it is foreign
GREEK_SYMBOL = 3  # letters: a run of Greek that is no longer is taken for a formula
FEWEST_WORDS = 3  # from which the identifier is asked
SENTENCE = 5  # words: so many English ones are no chance, even with no stop word
ENGLISH_GRAMMAR = 0.3  # a text with this share of English stop words is English, whatever else it has
SAMPLE_CHARACTERS = 1000
# The identifier's probabilities. Of its 140 languages, it often spreads them over several that are akin.
LIKELY, SURE, NOT_ENGLISH = 0.25, 0.9, 0.02
NOT_FOREIGN = ("en", "la", "zxx")  # Latin names species and muscles, and zxx is no language at all

SAMPLED_PIECES, SHORTEST_PIECE = 2000, 4
ENGLISH_VOCABULARY = 0.4  # the share of a vocabulary's longer pieces that are English words

_LATIN = re.compile(r"[a-zµ\u00c0-\u02ff\u1e00-\u1eff]", re.IGNORECASE)
_GREEK = re.compile(r"[\u0370-\u03ff]+")


@lru_cache(maxsize=1 << 12)
def is_foreign(text: str) -> bool:
    """Whether a text is plainly in another language. Names, code, misspellings and gibberish are not."""
    if is_plain_english(text):
        return False
    text, spans = find_words(text[:SAMPLE_CHARACTERS])
    words = [text[start:end] for start, end in spans if text[start].isalpha()]
    if words and sum(map(_is_in_other_script, words)) >= OTHER_SCRIPT * len(words):
        return True
    words = [word for word in words if len(word) > 1]
    if len(words) < FEWEST_WORDS or sum(
        word.lower() in STOP_WORDS for word in words
    ) >= ENGLISH_GRAMMAR * len(words):
        return False
    if all(is_english(_unaccented(word.lower())) for word in words):  # loans, such as "résumé"
        text = _unaccented(text)
    ranked = _identifier().rank(text)
    language, probability = ranked[0]
    if language in NOT_FOREIGN or dict(ranked)["en"] > NOT_ENGLISH:
        return False
    common = (word.lower() for word in words if word.islower() or text.isupper())  # the rest may be names
    return probability >= (SURE if all(map(is_english, common)) else LIKELY)


@lru_cache(maxsize=1 << 12)
def is_plain_english(text: str) -> bool:
    """A quick test that most English passes: names aside, it has a few words, all in the dictionary."""
    if not text.isascii():
        return False
    words = [word for word in words_of(text)[1] if word.text.isalpha() and len(word.text) > 1]
    common = [word.word for word in words if word.text.islower()]
    if len(common) < FEWEST_WORDS:
        common = [word.word for word in words]
    is_sentence = len(common) >= SENTENCE or (
        len(common) >= FEWEST_WORDS and not STOP_WORDS.isdisjoint(common)
    )
    return is_sentence and all(map(is_english, common))


@lru_cache(maxsize=4)
def has_english_vocabulary(tokenizer: Tokenizer) -> bool:
    """A model's word pieces are the commonest of its training texts, so they tell what it has read."""
    size = tokenizer.get_vocab_size()
    pieces = (tokenizer.decode([number]).strip() for number in range(0, size, max(1, size // SAMPLED_PIECES)))
    words = [piece.lower() for piece in pieces if len(piece) >= SHORTEST_PIECE and piece.isalpha()]
    return sum(map(is_english, words)) > ENGLISH_VOCABULARY * len(words)


def unknown_characters(text: str, tokenizer: Tokenizer | None) -> set[str]:
    """The pictographs, which no word holds, and whatever else a tokeniser has no piece for."""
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
    return not _LATIN.search(word) and not (_GREEK.match(word) and len(word) <= GREEK_SYMBOL)


@lru_cache(maxsize=4)
def _unknown_id(tokenizer: Tokenizer) -> int | None:
    """What the tokeniser makes of a character that no vocabulary has, unless it spells that out in bytes."""
    pieces = tokenizer.encode("\N{LINEAR B SYLLABLE B008 A}", add_special_tokens=False)
    return next(
        (number for number in pieces.ids if "unk" in str(tokenizer.id_to_token(number)).lower()), None
    )


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
