"""The rules for answers, which decide what they can prove and otherwise only flag.

A rule moves a grade if a parser has proved the answer right or wrong, or if at least nine in ten of the
answers that it fires on lost their marks on real courses. docs/reference/rules.md has the measured shares,
from which the probabilities in `Prior` are taken.
"""

import json
from collections.abc import Sequence

from stsjax import progress
from stsjax.features import light
from stsjax.features.language import has_other_language
from stsjax.features.pair import Pair
from stsjax.features.preparation import cleaned, prepared
from stsjax.features.recipe import FeatureSet, Row, Sign
from stsjax.features.rules import doubts
from stsjax.features.rules.answer import Answer
from stsjax.features.rules.copies import is_near_copy_of_code, is_same_text
from stsjax.features.rules.refusal import is_refusal
from stsjax.features.values import Verdict, compare
from stsjax.flags import UNREADABLE, Flag
from stsjax.store import Store

VERSION = 15  # Raise this when a rule changes, to invalidate the cache.
COLUMNS = ("cosine", "contradiction")  # the columns of a feature set that the rules read

BLANK = Sign(Flag.EMPTY_B, lowest=1.0)
SAME = Sign(Flag.SAME_TEXT, highest=1.0)
REFUSAL = Sign(Flag.REFUSAL, lowest=1.0)
CONTRADICTION = Sign(Flag.CONTRADICTS, lowest=1.0)
NEAR_COPY = Sign(Flag.NEAR_COPY)


def unreadable(reason: str) -> Sign:
    """Return the sign of a pair that cannot be read, whose label may be at either end of the range."""
    return Sign(reason, lowest=1.0, highest=1.0)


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
        fresh = {}
        with progress.bar("Applying rules", len(missing), unit=" answers") as bar:
            for (content, at), answer in zip(missing.items(), answers, strict=True):
                fresh[content] = json.dumps(_sign(cleaned(pairs[at]), answer, rows[at])).encode()
                bar.update()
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
        return Sign(Flag.COPIES_QUESTION)  # The question asks to correct its punctuation or its capitals.
    if finding := compare(text, reference, prompt):
        lowest = float(finding.verdict is Verdict.WRONG)
        return Sign(finding.reason, lowest, float(finding.verdict is Verdict.RIGHT))
    if row.review in UNREADABLE:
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
