"""Flag the pairs that a feature set cannot read. To an English model, any two Thai sentences look alike."""

from collections.abc import Iterable

from tokenizers import Tokenizer

from stsjax.errors import notify
from stsjax.features.recipe import Pair
from stsjax.text.encoders.checkpoint import MULTILINGUAL_ENCODER
from stsjax.text.language import has_english_vocabulary, is_foreign, is_plain_english, unknown_characters

OTHER_LANGUAGE = "not in English"
UNKNOWN_CHARACTERS = "the texts differ in characters that cannot be read"
UNREAD = (OTHER_LANGUAGE, UNKNOWN_CHARACTERS)


def has_other_language(pair: Pair) -> bool:
    """Texts that are each too short to tell may show their language together."""
    texts = [pair.text_a, pair.text_b, pair.prompt if pair.traits.has_prompt else ""]
    if any(map(is_foreign, texts[:2])):
        return True
    return not any(map(is_plain_english, texts[:2])) and is_foreign(" ".join(sorted(texts)))


def unread(pair: Pair, tokenizer: Tokenizer | None = None) -> str:
    """One of `UNREAD`, or "". The `tokenizer` is a model's. None stands for English word vectors."""
    if (tokenizer is None or has_english_vocabulary(tokenizer)) and has_other_language(pair):
        return OTHER_LANGUAGE
    a, b = (unknown_characters(text, tokenizer) for text in (pair.text_a, pair.text_b))
    return UNKNOWN_CHARACTERS if a - b and b - a else ""


def notify_of_other_languages(reasons: Iterable[str]) -> None:
    if OTHER_LANGUAGE in reasons:
        notify(
            f"These features read only English, so the rows flagged {OTHER_LANGUAGE!r} have scores that say "
            f"little. For 50 other languages use `--features encoder --encoder {MULTILINGUAL_ENCODER}` "
            "(`features` and `encoder` in Python)."
        )
