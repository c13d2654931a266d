"""Clear evidence that an answer is right or wrong, which no weight of the model can outvote.

Few labelled answers are gibberish or contradict their reference, so a weight for that would stay small. A
rule gives the lowest grade, or full marks, a probability of its own instead. docs/evidence.md has the rules.
"""

import json
from collections.abc import Callable, Iterator, Sequence

from stsjax.features import light
from stsjax.features.evidence import exactness, nonsense, opposition
from stsjax.features.evidence.answer import Answer, unreadable
from stsjax.features.language import UNREAD, has_other_language
from stsjax.features.preparation import cleaned, prepared
from stsjax.features.recipe import FeatureSet, Pair, Row, Sign
from stsjax.store import Store

VERSION = 8  # of the rules, for the cache
COLUMNS = ("cosine", "contradiction", "entailment")  # all that they read of a feature set
BLANK = Sign("text_b is empty", lowest=1.0)
# The first to find a sign decides.
RULES = (
    exactness.same_text,
    exactness.yes_or_no,
    exactness.differing_term,
    exactness.same_term,
    exactness.missing_word,
    exactness.unclear_case,
)
ENGLISH_RULES = (
    nonsense.refusal,
    nonsense.gibberish,
    opposition.reversed_roles,
    nonsense.shuffled,
    nonsense.keywords,
    opposition.contradiction,
    nonsense.unrelated,
    opposition.opposite_word,
    opposition.implied_negation,
    opposition.unsupported_copy,
)


def find_signs(pairs: Sequence[Pair], rows: Sequence[Row]) -> list[Sign]:
    """A sign for each answer, given its features. Only those that the cache lacks are worked out."""
    contents = [
        json.dumps([pair, row.review, [row.columns.get(name) for name in COLUMNS]])
        for pair, row in zip(pairs, rows, strict=True)
    ]
    store = Store("signs", {"version": str(VERSION), **light.Light().checksums(FeatureSet("light"))})
    records = store.read(contents)
    if missing := {content: at for at, content in enumerate(contents) if content not in records}:
        signs = _signs([pairs[at] for at in missing.values()], [rows[at] for at in missing.values()])
        fresh = {content: json.dumps(sign).encode() for content, sign in zip(missing, signs, strict=True)}
        store.write(fresh)
        records |= fresh
    return [Sign(*json.loads(records[content])) for content in contents]


def _signs(pairs: Sequence[Pair], rows: Sequence[Row]) -> Iterator[Sign]:
    ready = [prepared(pair) for pair in pairs]
    texts = light.reader(FeatureSet("light")).read_pairs(ready)
    for pair, row, read, (reference, text, prompt) in zip(pairs, rows, ready, texts, strict=True):
        yield _sign(Answer(read, read != cleaned(pair), reference, text, prompt, row))


def _sign(answer: Answer) -> Sign:
    if not answer.text.words.tokens:
        return BLANK
    if sign := _first(RULES, answer):
        return sign
    if answer.row.review in UNREAD:
        return unreadable(answer.row.review)
    sign, own = _first(ENGLISH_RULES, answer), opposition.own_review(answer)
    if sign and has_other_language(answer.pair):
        sign = None
    # Of equals, the features' own reason is the more telling.
    return max(filter(None, (own, sign)), key=lambda each: each.lowest, default=Sign())


def _first(rules: Sequence[Callable[[Answer], Sign | None]], answer: Answer) -> Sign | None:
    return next(filter(None, (rule(answer) for rule in rules)), None)
