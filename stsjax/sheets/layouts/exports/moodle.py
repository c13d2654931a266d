"""Moodle's two quiz reports: Responses is the file to grade, and Grades comes with it as a file of labels."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets.chunk import Chunk, Request
from stsjax.sheets.layouts.exports import reconcile
from stsjax.sheets.layouts.exports.export import Export
from stsjax.sheets.layouts.exports.moodle_columns import TIMES, find_leading, mark_headers, response_items
from stsjax.sheets.layouts.exports.questions import Answer, Item
from stsjax.sheets.layouts.exports.reconcile import DECIMALS, OwnTotals
from stsjax.sheets.numbered_headers import split_maximum
from stsjax.sheets.results import MODEL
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
        # The site chooses the identity fields, so only all of them together tell two students apart.
        self._leading, self.people, self.accounts = leading, leading.people, leading.people
        self.time_column = leading.attempt.get("start")
        reports = [
            file
            for file in request.labels
            if find_leading(file) and mark_headers(file) and not response_items(file)
        ]
        self.label_files = [file for file in request.labels if file not in reports[:1]]
        self._grades, has_marks = next(iter(reports), None), any(item.mark for item in self.items)
        # An earlier output has the grades of stsjax and of the instructor beside the report's marks.
        self.items = [
            replace(item, grade=f"{item.answer} grade")
            if {f"{item.answer} grade", f"{item.answer} prediction"} <= set(first.cells.columns)
            else item
            for item in self.items
        ]
        self._mark_headers = mark_headers(self._grades or first)
        if self._grades:
            self.items = _with_maxima(self.items, self._grades, first.source)
            finished = self._begun_and_finished(first)[1]
            self._grades = self._grades.take(_partner_rows(first, finished, self._grades))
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
        """Read an item's marks. `Requires grading`, in any language, is ungraded, and a dash is 0."""
        report = self._grades or table
        column = self._mark_headers[item.number].column if self._grades else item.mark
        texts = [text.strip() for text in report.texts(column)] if column else []
        phrases = Counter(
            t for t in texts if len(t) > 2 and not (re.search(r"\d", t) or parse(t) or is_plain(t))
        )
        labels, typed = read_grades(report, column, [*self.missing, _NONE, *dict(phrases.most_common(1))])
        # A blank response gets 0 later, like any blank answer. A skipped cloze question still has a response,
        # so its dash becomes 0 here.
        responses = self._texts(table, item.answer)
        skipped = [row for row, text in enumerate(texts) if text == _NONE and responses[row].strip()]
        if not skipped or _NONE in self.missing:
            return Grades(labels, typed)
        return Grades(labels.scatter(skipped, 0.0), {row: typed[row] for row in typed.keys() - skipped})

    def answers(self, table: Table, item: Item) -> list[Answer]:
        """Return an item's answers. A mark given in Moodle since an earlier run wins over its prediction."""
        found = super().answers(table, item)
        for answer in found:
            result = answer.result
            if result and result.source == MODEL and answer.mark is not None:
                answer.override = None if answer.override == result.prediction else answer.override
        if rows := [
            each.row for each in found if each.mark is not None and each.override not in (None, each.mark)
        ]:
            notify(
                f"{table.where(rows[0], item.grade or item.answer)}: this differs from Moodle's mark, as "
                f"{len(rows)} in that column do. The grade counts, so make your corrections there."
            )
        return found

    def own_totals(self, table: Table) -> OwnTotals | None:
        report = self._grades or table
        if not ((leading := find_leading(report)) and leading.total):
            return None
        maxima = [split_maximum(leading.total)[1]] * table.cells.height
        return OwnTotals(report, leading.total, maxima, min(self._decimals, _decimals(leading.total)))

    def worth(self, item: Item) -> float:
        return self._worth.get(item.number, 1.0)

    def read(self, table: Table) -> Chunk:
        chunk, total = super().read(table), self._leading.total
        tally = chunk.tally
        if total and self.request.columns.get(reconcile.ROLE) != "":
            tally = tally._replace(highest=split_maximum(total)[1])
        if total and any(not math.isclose(worth, 1) for worth in self._worth.values()):
            tally = tally._replace(decimals=max(_decimals(total), DECIMALS))
        if self._grades:
            is_finished = pl.Series([row not in chunk.skipped for row in range(table.cells.height)])
            marks = [
                self.marks(table, item)
                .labels.set(~is_finished, None)
                .alias(self._mark_headers[item.number].column)
                for item in self.items
            ]
            tally = tally._replace(columns=[*marks, *tally.columns])
        return replace(chunk, tally=tally)

    @cached_property
    def _decimals(self) -> int:
        """The number of decimals to which the report rounds the questions' marks."""
        return max(
            (_decimals(each.column) for each in self._mark_headers.values() if each.is_out_of),
            default=DECIMALS,
        )

    @cached_property
    def _worth(self) -> dict[str, float]:
        """The ratio of each question's exact maximum, such as 10 / 6, to the rounded 1.67 that is shown."""
        shown = {item.number: item.max_points for item in self.items if item.max_points}
        if not self._leading.total:
            return {}
        exact = reconcile.unrounded(
            list(shown.values()), split_maximum(self._leading.total)[1] or 0, self._decimals
        )
        return {number: most / shown[number] for number, most in zip(shown, exact, strict=True)}

    def _begun_and_finished(self, table: Table) -> tuple[list[int], list[int]]:
        """Return the rows of all attempts, and of the submitted ones. A row of averages is no attempt."""
        state, finish = (self._leading.attempt.get(role) for role in ("state", "finish"))
        own = _cells(table, [*filter(None, [state]), *(item.answer for item in self.items)])
        begun = [row for row, texts in enumerate(own) if any(texts) or not state]
        finishes = table.texts(finish) if finish else [""] * len(own)
        return begun, [row for row in begun if finishes[row].strip() != _NONE]


def _decimals(header: str) -> int:
    """Count the decimals of the maximum at the end of a header."""
    return len(found[1]) if (found := re.search(r"/ *\d+[.,](\d+)\W*$", header)) else 0


def _with_maxima(items: Sequence[Item], grades: Table, source: str) -> list[Item]:
    marks = mark_headers(grades)
    if set(marks) != {item.number for item in items}:
        raise InputError(
            f"{grades.source} has marks for the questions {', '.join(marks)}, and {source} has responses to "
            f"{', '.join(item.number for item in items)}. Download both reports of one quiz."
        )
    if (own := [item.mark for item in items if item.mark]) and not any(item.grade for item in items):
        raise InputError(
            f"{source} has marks of its own, in {own[0]!r}. Delete them, or leave {grades.source} out."
        )
    return [replace(item, mark=None, max_points=marks[item.number].max_points) for item in items]


def _partner_rows(responses: Table, finished: Sequence[int], grades: Table) -> list[int]:
    """Match each row of the responses to the row of the grades with the same student and the same times.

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
    ours = _cells(responses, [our_times[t] for t in times])
    theirs = _cells(grades, [their_times[t] for t in times])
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
    """Return each row's cells in these columns, without the leading zeros that a spreadsheet may drop."""
    texts = [[tidy(text).lstrip("0") for text in table.texts(column)] for column in columns]
    return [tuple(column[row] for column in texts) for row in range(table.cells.height)]
