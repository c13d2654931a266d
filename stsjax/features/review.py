"""Why a person should look at a pair: its columns say little, or may overstate how alike the texts are."""

from stsjax.features import polarity
from stsjax.features.comparison import Comparison
from stsjax.features.recipe import Pair, review_reason
from stsjax.features.words import MAX_WORDS, Words

# A negation, an opposite or a number is flagged only if this share of both texts is matched. Other pairs
# score low anyway.
CLOSE = 0.65
COPIED = 0.8  # the share of their content words that an answer and its prompt have in common, in a copy

COPIES = "copies the question"
REORDERED = "same words in another order"
NEGATED = "negation differs"
OPPOSED = "a word is swapped for its opposite"


def review(pair: Pair, comparison: Comparison) -> str:
    """The first reason that applies to the pair, or "" if none does."""
    a, b = comparison.a.words, comparison.b.words
    if reason := review_reason(pair, a.tokens, b.tokens):
        return reason
    if max(len(a.tokens), len(b.tokens)) == MAX_WORDS:
        return f"only the {MAX_WORDS:,} rarest words are matched"
    if pair.traits.ranked:
        return ""
    if _copies(a, b, comparison.prompt.words):
        return COPIES
    if polarity.reorders(a, b):
        return REORDERED
    if min(comparison.matched) < CLOSE:
        return ""
    if comparison.is_negated:
        return NEGATED
    if comparison.is_opposed:
        return OPPOSED
    return "a number differs" if pair.traits.has_prompt and all(comparison.unmatched_numbers()) else ""


def review_alone(pair: Pair, answer: Words, prompt: Words) -> str:
    """As `review`, for an answer that has no reference."""
    if not (said := answer.content):
        return "text_b has no content words" if pair.text_b.strip() else "text_b is empty"
    return COPIES if _repeats(said, prompt.content) else ""


def _copies(a: Words, b: Words, prompt: Words) -> bool:
    """Whether an answer repeats most of the prompt, and adds little, with nothing from the reference."""
    reference, answer, asked = a.content, b.content, prompt.content
    return _repeats(answer, asked) and not (answer - asked) & reference and answer != reference


def _repeats(answer: set[str], asked: set[str]) -> bool:
    return len(answer & asked) >= COPIED * max(len(answer), len(asked))
