"""Flag the pairs that a feature set cannot read. To an English model, any two Thai sentences look alike."""

from collections.abc import Iterable

from tokenizers import Tokenizer

from stsjax.errors import notify
from stsjax.features.pair import Pair
from stsjax.flags import Flag, describe
from stsjax.text.encoders.checkpoint import MULTILINGUAL_ENCODER
from stsjax.text.language import has_english_vocabulary, is_foreign, is_plain_english, unknown_characters


def has_other_language(pair: Pair) -> bool:
    """Say whether a pair is not in English. Texts that are too short to tell are also judged together."""
    texts = [pair.text_a, pair.text_b, pair.prompt if pair.traits.has_prompt else ""]
    if any(map(is_foreign, texts[:2])):
        return True
    return not any(map(is_plain_english, texts[:2])) and is_foreign(" ".join(sorted(texts)))


def unread(pair: Pair, tokenizer: Tokenizer | None = None) -> str:
    """Return the `UNREADABLE` flag that applies to the pair, or "" if none does.

    The `tokenizer` is a model's. None stands for English word vectors.
    """
    if (tokenizer is None or has_english_vocabulary(tokenizer)) and has_other_language(pair):
        return Flag.OTHER_LANGUAGE
    a, b = (unknown_characters(text, tokenizer) for text in (pair.text_a, pair.text_b))
    return Flag.UNKNOWN_CHARACTERS if a - b and b - a else ""


def notify_of_other_languages(reasons: Iterable[str]) -> None:
    if Flag.OTHER_LANGUAGE in reasons:
        notify(
            f"These features read only English, so the rows flagged {describe(Flag.OTHER_LANGUAGE)!r} have "
            "scores that say little. For 50 other languages use "
            f"`--features encoder --encoder {MULTILINGUAL_ENCODER}` (`features` and `encoder` in Python)."
        )
