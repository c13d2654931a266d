"""A wide sheet with a key: a row for each student, and columns for each question, as `Q1` and `Q1 points`."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import pairwise

from stsjax.errors import InputError, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.chunk import Chunk, Request, Slot
from stsjax.sheets.keys import LONGEST_ID, Key, question_slug
from stsjax.sheets.layouts.keyed import Keyed, key_for
from stsjax.sheets.names import slug
from stsjax.sheets.numbered_headers import Role, check_holds_answers, numbered_headers, split_maximum

_NUMBERED_QUESTION = re.compile(r"(q|question|answer|response)[\d.]+[a-z]?")
_TOTALS = ("total", "totals", "sum", "average", "mean")


class Wide(Keyed):
    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        self._answers = _answer_columns(first, self.key)
        for column in self._answers.values():
            check_holds_answers(first, column)
        self._grades = _grade_columns(first, self.key, self._answers) if request.read_labels else {}
        _point_out_unmatched_questions(first, self.key, self._answers)
        self._carried = self.choose_carried()
        if request.read_labels:
            used = [*self._answers.values(), *map(self._grades.get, self._answers), *self._carried.values()]
            point_out_unused_grades(first, used)

    @classmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        if request.key is None or "question" in request.columns:
            return False
        return bool(_answer_columns(first, key_for(first, request)))

    def read(self, table: Table) -> Chunk:
        refuse_totals(table)
        slots = [
            Slot(column, self._grades.get(name), [name] * table.cells.height)
            for name, column in self._answers.items()
        ]
        listed = ", ".join(f"{s.answer!r}" + (f" graded in {s.grade!r}" if s.grade else "") for s in slots)
        pairs, typed = self.join(table, slots, self._carried)
        roles, description = self.chooser.roles | self._carried, self.describe(f"answers in {listed}")
        return Chunk(self, table, pairs, slots, roles, description, wide=True, typed=typed)


def _spellings(key: Key) -> dict[str, str]:
    """Map each slug that a header may have to the name of its question."""
    return {spelling: question.name for question in key.questions for spelling in question.slugs()}


def _answer_columns(table: Table, key: Key) -> dict[str, str]:
    """Map each question to its column of answers, which has a header such as `Q1` or `Answer 1`."""
    headers = {column: tidy(table.header(column)) for column in table.cells.columns}
    headers |= {
        each.column: each.number
        for each in numbered_headers(table)
        if each.role == "question" and each.max_points
    }
    headers = {
        column: header
        for column, header in headers.items()
        if column not in _numbered(table, key, "mark").values()
    }
    found = _by_question(table.source, headers, _spellings(key), {"", "answer", *names.RESPONSE})
    found = _numbered(table, key, "answer") | found
    # A header may read `2. Why do we have seasons?` where the key has only the 2.
    for column, header in headers.items():
        is_text = len(header.split()) > LONGEST_ID + 1 and column not in found.values()
        if is_text and len(meant := key.find(header)) == 1:
            found.setdefault(meant[0].name, column)
    return dict(sorted(found.items(), key=lambda each: table.cells.columns.index(each[1])))


def _grade_columns(table: Table, key: Key, answers: Mapping[str, str]) -> dict[str, str]:
    """Map each question to its column of grades, which has a header such as `Q1 points` or `Points (5)`."""
    bare = {column: split_maximum(table.header(column))[0] for column in table.cells.columns}
    named = _by_question(table.source, bare, _spellings(key), names.GRADE | {"label"})
    wordy = {name: c for name, c in _numbered(table, key, "mark").items() if c not in answers.values()}
    return _plain_grades(bare, answers) | wordy | named


def _numbered(table: Table, key: Key, role: Role) -> dict[str, str]:
    """Map each question to the one column with its number and this role, such as `Q1 - User Response`."""
    known, found = _spellings(key), defaultdict(list)
    for header in numbered_headers(table):
        if header.role == role and (name := known.get(question_slug(header.number))):
            found[name].append(header.column)
    return {name: columns[0] for name, columns in found.items() if len(columns) == 1}


def _point_out_unmatched_questions(table: Table, key: Key, answers: Mapping[str, str]) -> None:
    if absent := [name for name in dict.fromkeys(_spellings(key).values()) if name not in answers]:
        notify(f"{table.source} has no column for these questions of {key.source}: {', '.join(absent)}.")
    numbered = [column for column in table.cells.columns if _NUMBERED_QUESTION.fullmatch(slug(column))]
    used = {*answers.values(), *_numbered(table, key, "mark").values()}
    if unknown := [column for column in numbered if column not in used]:
        notify(f"These columns are not graded, since {key.source} lacks them: {', '.join(unknown)}.")


def _plain_grades(headers: Mapping[str, str], answers: Mapping[str, str]) -> dict[str, str]:
    """Map each question to the first column between its answer and the next that is headed just "Points".

    After the last of several answers it may be a total, so it counts only if another question has one too.
    """
    columns = list(headers)
    found: dict[str, str] = {}
    spans = pairwise([*map(columns.index, answers.values()), len(columns)])
    for name, (start, end) in zip(answers, spans, strict=True):
        plain = [column for column in columns[start + 1 : end] if slug(headers[column]) in names.GRADE]
        if plain and (end < len(columns) or found or len(answers) == 1):
            found[name] = plain[0]
    return found


def point_out_unused_grades(table: Table, used: Collection[str | None]) -> None:
    unused = [
        repr(column)
        for column in table.cells.columns
        if column not in used and names.GRADE.intersection(re.findall(r"[a-z]+", tidy(column)))
    ]
    if unused:
        notify(
            f"These columns of {table.source} are not read as grades: {', '.join(unused)}. "
            "If one holds a question's grades, head it as in 'Q1 points'."
        )


def _by_question(
    source: str, headers: Mapping[str, str], known: Mapping[str, str], words: Collection[str]
) -> dict[str, str]:
    """Map each question to the column whose header is its name with one of `words` before or after it."""
    found: dict[str, str] = {}
    for column in headers:
        header = slug(headers[column])
        rests = [header.removeprefix(word) for word in words if header.startswith(word)]
        rests += [header.removesuffix(word) for word in words if header.endswith(word)]
        matches = [rest for rest in map(question_slug, rests) if rest in known]
        if matches and found.setdefault(name := known[max(matches, key=len)], column) != column:
            raise InputError(
                f"{source}: both {found[name]!r} and {column!r} are question {name!r}. Rename one."
            )
    return found


def refuse_totals(table: Table) -> None:
    """Refuse a last row of totals or averages, which would be read as a student with blank answers."""
    column = table.cells.columns[0]
    if table.cells.height and slug(text := table.texts(column)[-1]) in _TOTALS:
        raise InputError(f"{table.where(-1, column)}: {text!r} is not a student. Delete that row.")
