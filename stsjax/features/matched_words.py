"""Find which of a reference's words an answer has, for the page that explains a grade."""

from collections.abc import Sequence

from stsjax import tasks
from stsjax.features.pair import Pair
from stsjax.features.preparation import prepared
from stsjax.features.rules.answer import Answer

MATCHED = 0.45  # the cosine from which a word is shown as found


def explain_words(texts: Sequence[tuple[str, str, str]]) -> list[tuple[list[str], list[str]]]:
    """For each reference, answer and question, list the reference's words that are matched, and those missed.

    A match with another word names that word, as in "evaporates (evaporation)". The question's words are left
    out, unless the reference has no others.
    """
    answers = Answer.read([prepared(Pair(tasks.SAS.name, *each)) for each in texts])
    return list(map(_matched_and_missed, answers))


def _matched_and_missed(answer: Answer) -> tuple[list[str], list[str]]:
    matched: dict[str, str] = {}
    missed: dict[str, str] = {}
    for word, is_key, row in zip(
        answer.reference.words.tokens, answer.key_words, answer.similarity, strict=True
    ):
        if not (is_key and word.is_content):
            continue
        if row.max(initial=0) < MATCHED:
            missed.setdefault(word.lemma, word.text)
        else:
            found = answer.text.words.tokens[row.argmax()]
            matched.setdefault(
                word.lemma, word.text if found.lemma == word.lemma else f"{word.text} ({found.text})"
            )
    return list(matched.values()), list(missed.values())
