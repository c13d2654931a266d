"""Moodle's two quiz reports: Responses is the file to grade, and Grades comes with it as a file of labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stsjax.errors import InputError, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets.layouts.exports.export import Export, account_among
from stsjax.sheets.layouts.exports.moodle_columns import TIMES, find_leading, mark_headers, response_items
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.numbered_headers import split_maximum
from stsjax.sheets.sheet import Request
from stsjax.sheets.typed_grades import Grades, is_plain, parse, read_grades

_NONE = "-"


class Moodle(Export):
    title = "a Moodle export"
    blank = _NONE
    zeros_may_be_ungraded = False

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        if not self.items:
            raise InputError(
                f"{first.source} is Moodle's report of grades, which has no answers. Download the report "
                f"Responses too, give that as the file, and add --labels {first.source}."
            )
        leading = find_leading(first)
        assert leading
        self._leading, self.people, self.account = (
            leading,
            leading.people,
            account_among(first, leading.people),
        )
        reports = [file for file in request.labels if find_leading(file) and mark_headers(file)]
        self.label_files = [file for file in request.labels if file not in reports[:1]]
        self._grades, has_marks = next(iter(reports), None), any(item.mark for item in self.items)
        if self._grades:
            self.items = _with_maxima(self.items, self._grades, first.source)
        elif not has_marks and leading.total and len(self.items) == 1:
            self.items = [
                replace(self.items[0], mark=leading.total, max_points=split_maximum(leading.total)[1])
            ]
        elif not has_marks:
            notify(
                f"{first.source} has neither marks nor each question's maximum points. Moodle keeps them in "
                "the report Grades: download it, and add it with --labels."
            )

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        return find_leading(first) is not None

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        return response_items(table)

    def attempts(self, table: Table) -> list[int]:
        begun, finished = self._begun_and_finished(table)
        if unfinished := len(begun) - len(finished):
            notify(f"{table.source}: rows with no finished attempt are left out ({unfinished}).")
        return finished

    def marks(self, table: Table, item: Item) -> Grades:
        if not self._grades:
            return _read_marks(table, item.mark, self.missing)
        partners = self._grades.take(_partner_rows(table, self._begun_and_finished(table)[1], self._grades))
        return _read_marks(partners, mark_headers(partners)[item.number].column, self.missing)

    def _begun_and_finished(self, table: Table) -> tuple[list[int], list[int]]:
        """A row of averages has no responses, and an attempt that was never submitted has no finish."""
        state, finish = (self._leading.attempt.get(role) for role in ("state", "finish"))
        own = _cells(table, [*filter(None, [state]), *(item.answer for item in self.items)])
        begun = [row for row, texts in enumerate(own) if any(texts) or not state]
        finishes = table.texts(finish) if finish else [""] * len(own)
        return begun, [row for row in begun if finishes[row].strip() != _NONE]


def _read_marks(table: Table, column: str | None, missing: Sequence[str]) -> Grades:
    """In place of a mark stands a dash, or `Requires grading` in the report's language."""
    texts = table.texts(column) if column else []
    phrases = Counter(
        t for t in texts if len(t.strip()) > 2 and not re.search(r"\d", t) and not (parse(t) or is_plain(t))
    )
    return read_grades(table, column, [*missing, _NONE, *(text for text, _ in phrases.most_common(1))])


def _with_maxima(items: Sequence[Item], grades: Table, source: str) -> list[Item]:
    marks = mark_headers(grades)
    if set(marks) != {item.number for item in items}:
        raise InputError(
            f"{grades.source} has marks for the questions {', '.join(marks)}, and {source} has responses to "
            f"{', '.join(item.number for item in items)}. Download both reports of one quiz."
        )
    if own := [item.mark for item in items if item.mark]:
        raise InputError(
            f"{source} has marks of its own, in {own[0]!r}. Delete them, or leave {grades.source} out."
        )
    return [replace(item, max_points=marks[item.number].max_points) for item in items]


def _partner_rows(responses: Table, finished: Sequence[int], grades: Table) -> list[int]:
    """By row of the responses, the row of the grades that has the same student and the same times.

    A spreadsheet may have respelled the dates of one file, so any one of the times is enough.
    """
    our_leading, their_leading = find_leading(responses), find_leading(grades)
    assert our_leading and their_leading
    (our_people, our_times, _), (their_people, their_times, _) = our_leading, their_leading
    people = [column for column in our_people if column in their_people]
    times = [role for role in TIMES if role in our_times and role in their_times]
    rows_of = defaultdict(list)
    for row, person in enumerate(_cells(grades, people)):
        rows_of[person].append(row)
    ours, theirs = (
        _cells(responses, [our_times[t] for t in times]),
        _cells(grades, [their_times[t] for t in times]),
    )
    persons, partners = _cells(responses, people), {}
    for row in finished:
        agreement = {
            other: sum(a == b for a, b in zip(ours[row], theirs[other], strict=True))
            for other in rows_of[persons[row]]
        }
        best = [
            other
            for other, same in agreement.items()
            if same == max(agreement.values()) and (same or not times)
        ]
        if len(best) != 1:
            raise InputError(
                f"{responses.where(row, our_people[0])}: {grades.source} has "
                f"{'several rows' if best else 'no row'} for this student and start time. "
                "Download both reports of one quiz, for the same attempts."
            )
        partners[row] = best[0]
    unused = next(iter(partners.values()), 0)
    return [partners.get(row, unused) for row in range(responses.cells.height)]


def _cells(table: Table, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """By row, these columns' cells as a spreadsheet leaves them, which may have dropped an id's zeros."""
    texts = [[tidy(text).lstrip("0") for text in table.texts(column)] for column in columns]
    return [tuple(column[row] for column in texts) for row in range(table.cells.height)]
