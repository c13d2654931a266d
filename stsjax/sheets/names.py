"""The headers that people give their columns, in the form that `slug` returns."""

import re

from stsjax.io.cells import tidy


def slug(header: str) -> str:
    """A header without case, spacing or punctuation. Two numbers stay apart: `Q 1-2` is `q1.2`."""
    return re.sub(r"(?<=\d)([\W_]+)(?=\d)|[\W_]+", lambda gap: "." if gap[1] else "", tidy(header))


def _names(names: str) -> frozenset[str]:
    return frozenset(slug(name) for name in names.split(","))


FIRST = _names("text 1, sentence 1, sentence a, sent 1, s1, question 1")
SECOND = _names("text 2, sentence 2, sentence b, sent 2, s2, question 2")
REFERENCE = _names(
    "reference, reference answer, model answer, correct answer, expected answer, desired answer, "
    "sample answer, ideal answer, solution, answer key"
)
RESPONSE = _names("student answer, student's answer, student response, response")
QUERY = _names("query, query text")
CANDIDATE = _names("candidate, candidate text, passage, document, entry")
GRADE = _names("grade, score, points, pts, mark, marks, rating")
LABEL = GRADE | _names("gold, gold score, gold label, similarity, similarity score, relevance, relevant")
PROMPT = _names("prompt, question text")
QUESTION_ID = _names("question id, qid, question number, question no, item, item id")
MAXIMUM = _names("max points, maximum points, max score, max grade, max marks, max, maximum, out of")
RIGHT_ENTRY = _names("label, right, right entry, correct, correct id, relevant, gold, match, target")
ENTRY_ID = _names("candidate id, entry id, faq id, doc id, document id, passage id, answer id")

KNOWN = frozenset().union(
    *(FIRST, SECOND, REFERENCE, RESPONSE, QUERY, CANDIDATE, LABEL, PROMPT, QUESTION_ID, MAXIMUM, ENTRY_ID),
    _names("text_a, text_b, label, task, domain, group, id, text, question, answer, student, name"),
)
