"""Headers that hold a question's number, as `Q1 - Expected Response` and `Q. 2 /5.00` do."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from stsjax.errors import InputError
from stsjax.io.cells import parse_number, tidy
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.names import slugs
from stsjax.sheets.results import Result

Role = Literal["question", "answer", "reference", "mark", "maximum"]

_MAXIMUM = re.compile(
    r"[(\[] *(?:max\w*\W*|out of|/)? *(\d[\d.,]*) *(?:pts|points|marks)? *[)\]]$|(?:/|\bout of) *(\d[\d.,]*)$"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*(?:[a-z](?![^\W_]))?")
_MOST_WORDS = 5  # A header with more words beside its number is a question's text.
_ANSWER = slugs("answer, answers, response, responses, reply")
_REFERENCE = slugs("reference, solution, key")
_RIGHT = slugs("right, correct, expected, model, sample, ideal, desired, suggested, accepted, target")
_MOST = slugs("max, maximum, possible, available")
_QUESTION = slugs("q, question, item, prompt, text, no")
_FILLER = slugs(
    "user, student, learner, candidate, s, given, typed, submitted, written, your, to, for, of, the"
)
_NEITHER = slugs("feedback, comment, comments, time, id, point")


class NumberedHeader(NamedTuple):
    column: str
    number: str
    words: tuple[str, ...]
    max_points: float | None
    # Whether the header ends as in `Q. 1 /5.00`, which heads marks. `Q1 (5 points)` heads answers.
    is_out_of: bool

    @property
    def role(self) -> Role | None:
        """The column's role, judged by its English words. `Q1` alone counts as the question."""
        words = set(self.words)
        if words & _NEITHER:
            return None
        if words & _MOST:
            return "maximum"
        if words & {*names.GRADE, "label"} or (self.is_out_of and words <= _QUESTION):
            return "mark"
        if words & _REFERENCE or (words & _RIGHT and words & _ANSWER):
            return "reference"
        if not words <= _ANSWER | _QUESTION | _FILLER:
            return None
        return "answer" if words & _ANSWER else "question"


def split_maximum(header: str) -> tuple[str, float | None]:
    """Split a header into its tidied text and the maximum points at its end, if there are any."""
    found = _MAXIMUM.search(text := tidy(header))
    return (text[: found.start()].strip(), parse_number(found[1] or found[2])) if found else (text, None)


def numbered_headers(table: Table) -> list[NumberedHeader]:
    """Return the headers that have one number and a few words, except those of an earlier run's results."""
    found = []
    for column in table.cells.columns:
        text, most = split_maximum(table.header(column))
        numbers, words = _NUMBER.findall(text), tuple(re.findall(r"[^\W_]+", _NUMBER.sub(" ", text)))
        if len(numbers) == 1 and len(words) <= _MOST_WORDS and not text.endswith(Result._fields):
            number = re.sub(r"^0+(?=\d)", "", numbers[0])
            is_out_of = bool(re.search(r"/ *[\d.,]+\W*$", column))
            found.append(NumberedHeader(column, number, words, most, is_out_of))
    return found


def by_role(table: Table, headers: Sequence[NumberedHeader]) -> dict[str, dict[Role, NumberedHeader]]:
    """Group headers by question number and role. Beside a `Response`, a plain `Answer` is the reference."""
    responded = {each.number for each in headers if each.role == "answer" and each.words != ("answer",)}
    questions: dict[str, dict[Role, NumberedHeader]] = {}
    for header in headers:
        role = "reference" if header.words == ("answer",) and header.number in responded else header.role
        if role and (first := questions.setdefault(header.number, {}).setdefault(role, header)) != header:
            raise InputError(
                f"{table.source}: the {role} of question {header.number} could be {first.column!r} or "
                f"{header.column!r}. Rename or delete one."
            )
    return questions


def check_holds_answers(table: Table, column: str) -> None:
    """Refuse a column such as `Question 1` that repeats the question, beside one that seems to answer it."""
    headers = numbered_headers(table)
    numbers = {header.number for header in headers if header.column == column and header.role == "question"}
    if not numbers or table.cells[column].drop_nulls().n_unique() > 1:
        return
    for other in headers:
        if (
            other.number in numbers
            and not other.role
            and table.cells[other.column].drop_nulls().n_unique() > 1
        ):
            raise InputError(
                f"{table.source}: the column {column!r} has one text on every row, so it seems to hold the "
                f"question. If {other.column!r} holds the answers, head it 'Response {other.number}'."
            )
