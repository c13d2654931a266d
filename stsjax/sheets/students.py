"""Who wrote each answer, and the table of the students' totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from stsjax.errors import InputError, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.columns import Chooser
from stsjax.sheets.names import slug
from stsjax.sheets.sheet import Sheet

_DECIMALS = 10  # of a sum, which drops the noise of floating point


@dataclass(frozen=True, eq=False)
class Students:
    """A sheet's attempts at its quiz, numbered from 0. Most students have one.

    Attributes:
        columns: Those of the sheet's table that say who a student is.
        rows: By attempt, its first row in the table.
        of_pair: By pair, its attempt.
        weights: By pair, its share in the total. It is 1, unless several graders' pairs are one answer.
        marked: By attempt, the points that the quiz tool gave for answers that are in no pair.
    """

    sheet: Sheet
    columns: Sequence[str]
    rows: Sequence[int]
    of_pair: np.ndarray
    weights: np.ndarray
    marked: np.ndarray

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        """By attempt, all that the sheet says of who made it."""
        return [" ".join(filter(None, person)) for person in self._people()]

    def table(self, totals: pl.DataFrame) -> Table:
        """The table for a gradebook, with the points that the quiz tool gave added to each column.

        Args:
            totals: By attempt, `total` and any other sums over its pairs.
        """
        sheet = self.sheet
        totals = totals.select((pl.all() + pl.Series(self.marked)).round(_DECIMALS))
        kept = self._best(totals["total"].to_list())
        people = sheet.table.take([self.rows[attempt] for attempt in kept])
        return sheet.layout.gradebook(people, self.columns).with_results(totals[kept])

    def _people(self) -> list[tuple[str, ...]]:
        texts = [self.sheet.table.texts(column) for column in self.columns]
        return [tuple(column[row].strip() for column in texts) for row in self.rows]

    def _best(self, totals: Sequence[float]) -> list[int]:
        """The attempts that count. Only a quiz tool's accounts tell a second attempt from a namesake."""
        layout, table = self.sheet.layout, self.sheet.table
        if not (account := layout.account):
            if repeats := self.count - len(set(self._people())):
                notify(f"{table.source}: {repeats} rows repeat an earlier student. Each has its own total.")
            return list(range(self.count))
        accounts = table.texts(account)
        best: dict[str | int, int] = {}
        for attempt, row in enumerate(self.rows):
            person = tidy(accounts[row]) or attempt
            if totals[attempt] >= totals[best.setdefault(person, attempt)]:
                best[person] = attempt
        if len(best) < self.count:
            notify(f"{table.source} has several attempts of some students. The highest total counts.")
        return list(best.values())


def find_students(sheet: Sheet) -> Students:
    """In a wide sheet each row is an attempt. In any other, all the rows of one student are."""
    table, columns = sheet.table, student_columns(sheet)
    if not columns:
        raise InputError(
            f'{table.source} has no column that names the students. Name it with --column student="HEADER".'
        )
    rows = [row for row in range(table.cells.height) if row not in sheet.skipped]
    people: Sequence[object] = range(table.cells.height)
    if not (sheet.wide and sheet.layout.row_is_attempt):
        people = cells = list(zip(*(map(tidy, table.texts(column)) for column in columns), strict=True))
        if nameless := [row for row in rows if not any(cells[row])]:
            raise InputError(f"{table.where(nameless[0], columns[0])}: no student. Name one on every row.")
    first_rows: dict[object, int] = {}
    for row in rows:
        first_rows.setdefault(people[row], row)
    numbers = {person: number for number, person in enumerate(first_rows)}
    of_pair = np.array([numbers[people[row]] for row in sheet.rows], dtype=int)
    marked = np.bincount([numbers[people[row]] for row in rows], [sheet.marked.get(row, 0.0) for row in rows])
    weights = _weights(sheet, of_pair, columns[0])
    return Students(sheet, columns, list(first_rows.values()), of_pair, weights, marked)


def student_columns(sheet: Sheet) -> list[str]:
    """The columns that say who a student is: the one that the user named, or those with the usual headers."""
    table, named = sheet.table, sheet.layout.request.student
    if named is not None:
        return [Chooser(table, {}).find(named)] if named else []
    if sheet.layout.people:
        return list(sheet.layout.people)
    taken = {column for slot in sheet.slots for column in (slot.answer, slot.grade)}
    taken |= {column for role, column in sheet.roles.items() if role in ("grader", "text_a", "prompt")}
    free = [column for column in table.cells.columns if column not in taken]
    found = [column for column in free if names_student(table.header(column))]
    # Where a row is one answer, `id` is the answer's own, unless rows share it.
    ids = [
        column
        for column in free
        if slug(table.header(column)) == "id"
        and (sheet.wide or (not found and table.cells[column].is_duplicated().any()))
    ]
    return [column for column in free if column in (*found, *ids)]


def writers(sheet: Sheet) -> list[str]:
    """By pair, all that the sheet says of who wrote it, which may be nothing."""
    columns = [sheet.table.texts(column) for column in student_columns(sheet)]
    return [" ".join(word for column in columns for word in column[row].split()) for row in sheet.rows]


def names_student(header: str) -> bool:
    """Whether a header asks who the student is, as `Student ID`, `First name` and `Your e-mail` do."""
    words = {slug(word) for word in re.findall(r"[^\W_]+", tidy(header))}
    return slug(header) in names.STUDENT or (
        bool(words & names.STUDENT) and words <= names.STUDENT | names.BESIDE_STUDENT
    )


def _weights(sheet: Sheet, of_pair: np.ndarray, column: str) -> np.ndarray:
    """Pairs of one attempt at one question must be one answer, which several graders have labelled."""
    if sheet.wide and sheet.layout.row_is_attempt:
        return np.ones(len(of_pair))
    request = sheet.layout.request
    question = dict.fromkeys([*request.levels, "domain", "question", "question_id", "prompt", "text_a"])
    answer = ["(attempt)", *(name for name in question if name in sheet.pairs.columns)]
    pairs = sheet.pairs.with_columns(pl.Series("(attempt)", of_pair))
    differs = pairs.select(pl.col("text_b") != pl.col("text_b").first().over(answer)).to_series()
    if differs.any():
        raise InputError(
            f"{sheet.table.where(sheet.rows[differs.arg_true()[0]], column)}: this student has another "
            "answer to that question above. Delete one, or name a column that tells them apart with "
            '--column student="HEADER".'
        )
    return pairs.select(1 / pl.len().over(answer)).to_series().to_numpy()
