"""Flag the pairs whose columns say little, or may overstate how alike the texts are."""

from stsjax.features import polarity
from stsjax.features.comparison import Comparison
from stsjax.features.pair import Pair
from stsjax.features.recipe import review_reason
from stsjax.features.words import MAX_WORDS, Words
from stsjax.flags import Flag

# A negation, an opposite or a number is flagged only if this share of both texts is matched. Other pairs
# score low anyway.
CLOSE = 0.65
COPIED = 0.8  # the share of their content words that an answer and its prompt have in common, in a copy


def review(pair: Pair, comparison: Comparison) -> str:
    """Return the first flag that applies to the pair, or "" if none does."""
    a, b = comparison.a.words, comparison.b.words
    if reason := review_reason(pair, a.tokens, b.tokens):
        return reason
    if max(len(a.tokens), len(b.tokens)) == MAX_WORDS:
        return Flag.TRUNCATED
    if pair.traits.ranked:
        return ""
    if _copies(a, b, comparison.prompt.words):
        return Flag.COPIES_QUESTION
    if polarity.reorders(a, b):
        return Flag.REORDERED
    if min(comparison.matched) < CLOSE:
        return ""
    if comparison.is_negated:
        return Flag.NEGATION_DIFFERS
    if comparison.is_opposed:
        return Flag.OPPOSITE_WORD
    return Flag.NUMBER_DIFFERS if pair.traits.has_prompt and all(comparison.unmatched_numbers()) else ""


def review_alone(pair: Pair, answer: Words, prompt: Words) -> str:
    """Return the flag of an answer that has no reference, or "" if none applies."""
    if not (said := answer.content):
        return Flag.NO_CONTENT_B if pair.text_b.strip() else Flag.EMPTY_B
    return Flag.COPIES_QUESTION if _repeats(said, prompt.content) else ""


def _copies(a: Words, b: Words, prompt: Words) -> bool:
    """Say whether an answer repeats most of the prompt, and adds little, with nothing from the reference."""
    reference, answer, asked = a.content, b.content, prompt.content
    return _repeats(answer, asked) and not (answer - asked) & reference and answer != reference


def _repeats(answer: set[str], asked: set[str]) -> bool:
    return len(answer & asked) >= COPIED * max(len(answer), len(asked))
