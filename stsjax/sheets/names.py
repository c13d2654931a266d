"""The headers that people give their columns, in the form that `slug` returns."""

import re
from functools import lru_cache

from stsjax.io.cells import tidy
from stsjax.tasks import ASR, SAS, STS


@lru_cache(maxsize=4096)
def slug(header: str) -> str:
    """Normalise a header's case, spacing and punctuation. Two numbers stay apart: `Q 1-2` is `q1.2`."""
    return re.sub(r"(?<=\d)([\W_]+)(?=\d)|[\W_]+", lambda gap: "." if gap[1] else "", tidy(header))


def slugs(names: str) -> frozenset[str]:
    """Return the slugs of a comma-separated list of headers."""
    return frozenset(slug(name) for name in names.split(","))


FIRST, SECOND = slugs(STS.text_a.usual), slugs(STS.text_b.usual)
REFERENCE, RESPONSE = slugs(SAS.text_a.usual), slugs(SAS.text_b.usual)
QUERY, CANDIDATE = slugs(ASR.text_a.usual), slugs(ASR.text_b.usual)
GRADE = slugs("grade, score, points, pts, mark, marks, rating")
LABEL = GRADE | slugs("gold, gold score, gold label, similarity, similarity score, relevance, relevant")
PROMPT = slugs("prompt, question text")
QUESTION_ID = slugs("question id, qid, question number, question no, item, item id, Q#, Q no")
MAXIMUM = slugs("max points, maximum points, max score, max grade, max marks, max, maximum, out of")
GRADER = slugs("rater, marker, annotator, graded by, marked by, rated by, grader id, rater id, annotator id")
STUDENT = slugs(
    "student, pupil, learner, user, name, surname, username, login, email, mail, student id, user id, "
    "id number, first name, last name, full name, student name, student number, email address"
)
BESIDE_STUDENT = slugs("id, no, number, first, last, family, given, full, address, e, s, sis, what, is, your")
RIGHT_ENTRY = slugs("label, right, right entry, correct, correct id, relevant, gold, match, target")
ENTRY_ID = slugs("candidate id, entry id, faq id, doc id, document id, passage id, answer id")

KNOWN = frozenset().union(
    *(FIRST, SECOND, REFERENCE, RESPONSE, QUERY, CANDIDATE, LABEL, PROMPT, QUESTION_ID, MAXIMUM, ENTRY_ID),
    slugs("text_a, text_b, label, task, domain, group, id, text, question, answer, student, name"),
)
