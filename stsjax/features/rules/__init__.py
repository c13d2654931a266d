"""The rules for answers, which decide what they can prove and otherwise only flag.

A rule moves a grade if a parser has proved the answer right or wrong, or if at least nine in ten of the
answers that it fires on lost their marks on real courses. docs/rules.md has the measured shares, from which
the probabilities below are taken.
"""

import json
from collections.abc import Sequence

from stsjax.features import light
from stsjax.features.language import UNREAD, has_other_language
from stsjax.features.preparation import cleaned, prepared
from stsjax.features.recipe import FeatureSet, Pair, Row, Sign
from stsjax.features.review import COPIES
from stsjax.features.rules import doubts
from stsjax.features.rules.answer import Answer
from stsjax.features.rules.copies import is_near_copy_of_code, is_same_text
from stsjax.features.rules.refusal import is_refusal
from stsjax.features.values import Verdict, compare
from stsjax.store import Store

VERSION = 13  # of the rules, for the cache
COLUMNS = ("cosine", "contradiction")  # all that they read of a feature set

BLANK = Sign("text_b is empty", lowest=1.0)
SAME = Sign("same as the reference", highest=1.0)
REFUSAL = Sign("gives no answer", lowest=0.98)
CONTRADICTION = Sign("contradicts the reference", lowest=0.96)
OTHER_VALUE = 0.8  # the probability of the lowest grade for a value that is not the reference's
NEAR_COPY = Sign("differs slightly from the reference's code or symbols")


def unreadable(reason: str) -> Sign:
    """Give each end of the range enough probability that a 90% interval spans it."""
    return Sign(reason, 0.06, 0.06)


def find_signs(pairs: Sequence[Pair], rows: Sequence[Row]) -> list[Sign]:
    """Return a sign for each answer, given its features. Only those that the cache lacks are worked out."""
    contents = [
        json.dumps([pair, row.review, [row.columns.get(name) for name in COLUMNS]])
        for pair, row in zip(pairs, rows, strict=True)
    ]
    store = Store("signs", {"version": str(VERSION), **light.Light().checksums(FeatureSet("light"))})
    records = store.read(contents)
    if missing := {content: at for at, content in enumerate(contents) if content not in records}:
        answers = Answer.read([prepared(pairs[at]) for at in missing.values()])
        fresh = {
            content: json.dumps(_sign(cleaned(pairs[at]), answer, rows[at])).encode()
            for (content, at), answer in zip(missing.items(), answers, strict=True)
        }
        store.write(fresh)
        records |= fresh
    return [Sign(*json.loads(records[content])) for content in contents]


def _sign(written: Pair, answer: Answer, row: Row) -> Sign:
    """Apply the rules in order. The parsers read the pair as it was `written`, apart from its markup."""
    _, reference, text, prompt = written
    if not answer.text.words.tokens:
        return BLANK
    if is_same_text(text, reference) and (text in reference or not _is_quoted(text, prompt)):
        return SAME
    if _is_quoted(text, prompt) and answer.text.words.lemmas == answer.reference.words.lemmas:
        return Sign(COPIES)  # The question asks to correct its punctuation or its capitals.
    if finding := compare(text, reference, prompt):
        lowest = OTHER_VALUE if finding.verdict is Verdict.WRONG else 0.0
        return Sign(finding.reason, lowest, float(finding.verdict is Verdict.RIGHT))
    if row.review in UNREAD:
        return unreadable(row.review)
    if is_near_copy_of_code(text, reference):
        return NEAR_COPY
    if has_other_language(answer.pair):
        return Sign(doubts.other_term(answer, row) or doubts.own_review(answer, row))
    if is_refusal(answer):
        return REFUSAL
    if doubts.surely_contradicts(answer, row):
        return CONTRADICTION
    return Sign(next(filter(None, (rule(answer, row) for rule in doubts.RULES)), ""))


def _is_quoted(text: str, prompt: str) -> bool:
    return len(text.split()) > 2 and text.strip() in prompt
