"""Find who wrote each answer, and build the table of the students' totals."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from stsjax.errors import InputError, check_choice, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.attempts import combined, in_order
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.columns import Chooser
from stsjax.sheets.names import slug

_LISTED = 10  # the greatest number of students that a notice lists


@dataclass(frozen=True, eq=False)
class Students:
    """A sheet's attempts at its quiz, numbered from 0. Most students have one.

    Attributes:
        columns: The table's columns that identify a student.
        rows: Each attempt's first row in the table.
        of_pair: Each pair's attempt.
        weights: The weight of each pair's grade in the total. That is 1, unless several graders' pairs are
            one answer, or the quiz tool shows rounded points.
        marked: Each attempt's points that the quiz tool gave outside the pairs.
        attempts: Each student's attempts, from the first to the latest if the `rule` needs that.
        rule: Which attempt counts: "highest", "latest", "first" or "average".
    """

    chunk: Chunk
    columns: Sequence[str]
    rows: Sequence[int]
    of_pair: np.ndarray
    weights: np.ndarray
    marked: np.ndarray
    attempts: Sequence[Sequence[int]]
    rule: str | None

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        """The student's name for each attempt, joined from all the identifying columns."""
        texts = [self.chunk.table.texts(column) for column in self.columns]
        return [" ".join(filter(None, (column[row].strip() for column in texts))) for row in self.rows]

    def table(self, totals: pl.DataFrame) -> Table:
        """Return the table for a gradebook, with the points that the quiz tool gave added to each column.

        Args:
            totals: Each attempt's `total` and other sums over its pairs, which are null if a grade is.
        """
        chunk, tally, names = self.chunk, self.chunk.tally, self.names
        totals = totals.select((pl.all() + pl.Series(self.marked)).fill_nan(None))
        if len(self.attempts) < self.count:
            totals = pl.concat(combined(totals[list(own)], self.rule) for own in self.attempts)
        elif repeats := self.count - len(set(names)):
            notify(
                f"{chunk.table.source}: {repeats} rows repeat an earlier student. Each has its own total. "
                "If they are further attempts, say which counts with --attempts."
            )
        totals = totals.select(pl.all().round(tally.decimals))
        if tally.highest is not None:
            if outside := (~totals["total"].is_between(0, tally.highest)).sum():
                notify(
                    f"The gradebook takes totals from 0 to {tally.highest:g}, so those outside that range "
                    f"({outside}) are moved to its nearer end."
                )
            totals = totals.select(pl.all().clip(0, tally.highest))
        point_out_open_totals([names[self.attempts[at][0]] for at in totals["total"].is_null().arg_true()])
        # A gradebook would import any other column as an assignment.
        if header := chunk.layout.total_header():
            totals = totals.select(pl.col("total").alias(header))
        people = chunk.table.take([self.rows[own[0]] for own in self.attempts])
        return chunk.layout.gradebook(people, self.columns).with_results(totals)


def point_out_open_totals(students: Sequence[str]) -> None:
    """Name the students whose totals are empty."""
    if students:
        more = f" and {len(students) - _LISTED} more" if students[_LISTED:] else ""
        notify(
            "These students have an answer that must be graded by hand, so their totals are left empty: "
            f"{'; '.join(students[:_LISTED])}{more}. Type those grades into the output, and grade that file."
        )


def find_students(chunk: Chunk, rule: str | None = None) -> Students:
    """Group the pairs into attempts: one for each row of a wide sheet, and otherwise one for each student.

    Any error that would prevent writing the totals is raised here, before the slow work starts.
    """
    if rule is not None:
        check_choice("rule for attempts", rule, ("highest", "latest", "first", "average"))
    table, columns, tally = chunk.table, student_columns(chunk), chunk.tally
    if not columns:
        raise InputError(
            f'{table.source} has no column that names the students. Name it with --column student="HEADER".'
        )
    if tally.fault:
        raise InputError(tally.fault)
    chunk.layout.total_header()
    rows = [row for row in range(table.cells.height) if row not in chunk.skipped]
    people: Sequence[object] = range(table.cells.height)
    if not (chunk.wide and chunk.layout.row_is_attempt):
        people = cells = _identities(table, columns)
        if nameless := [row for row in rows if not any(cells[row])]:
            raise InputError(f"{table.where(nameless[0], columns[0])}: no student. Name one on every row.")
    first_rows: dict[object, int] = {}
    for row in rows:
        first_rows.setdefault(people[row], row)
    numbers = {person: number for number, person in enumerate(first_rows)}
    of_pair = np.array([numbers[people[row]] for row in chunk.rows], dtype=int)
    marked = np.bincount([numbers[people[row]] for row in rows], [tally.marked.get(row, 0.0) for row in rows])
    weights, starts = _weights(chunk, of_pair, columns[0]) * tally.worth, list(first_rows.values())
    attempts = _attempts(chunk, columns, starts, rule)
    students = Students(chunk, columns, starts, of_pair, weights, marked, attempts, rule)
    if rule is None:
        _refuse_different_attempts(students)
    return students


def _identities(table: Table, columns: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*(map(tidy, table.texts(column)) for column in columns), strict=True))


def _attempts(chunk: Chunk, columns: Sequence[str], rows: list[int], rule: str | None) -> list[list[int]]:
    """Group the attempts by student. Without accounts or a rule, equal names count as different students."""
    table, layout, found = chunk.table, chunk.layout, defaultdict(list)
    identities = _identities(table, layout.accounts or columns)
    for attempt, row in enumerate(rows):
        found[identities[row] if any(identities[row]) else attempt].append(attempt)
    if not (layout.accounts or rule):
        return [[attempt] for attempt in range(len(rows))]
    if rule not in ("first", "latest"):
        return list(found.values())
    return [
        [rows.index(row) for row in in_order(table, [rows[each] for each in own], layout.time_column)]
        if own[1:]
        else own
        for own in found.values()
    ]


def _refuse_different_attempts(students: Students) -> None:
    chunk = students.chunk

    def work(attempt: int) -> object:
        answers = chunk.pairs.filter(students.of_pair == attempt).select("question", "text_b", "label")
        return students.marked[attempt], answers.rows()

    for first, *others in students.attempts:
        if different := [other for other in others if work(other) != work(first)]:
            raise InputError(
                f"{chunk.table.where(students.rows[different[0]], students.columns[0])}: this student has "
                f"another attempt in {chunk.table.place} {chunk.table.lines[students.rows[first]]}. Say "
                "which counts, with --attempts highest, latest, first or average."
            )


def student_columns(chunk: Chunk) -> list[str]:
    """Return the columns that identify a student: the one named, or else those with usual headers."""
    table, named = chunk.table, chunk.layout.request.student
    if named is not None:
        return [Chooser(table, {}).find(named)] if named else []
    if chunk.layout.people:
        return list(chunk.layout.people)
    taken = {column for slot in chunk.slots for column in (slot.answer, slot.grade)}
    taken |= {column for role, column in chunk.roles.items() if role in ("grader", "text_a", "prompt")}
    free = [column for column in table.cells.columns if column not in taken]
    found = [column for column in free if names_student(table.header(column))]
    # Where a row is one answer, `id` is the answer's own, unless rows share it.
    ids = [
        column
        for column in free
        if slug(table.header(column)) == "id"
        and (chunk.wide or (not found and table.cells[column].is_duplicated().any()))
    ]
    return [column for column in free if column in (*found, *ids)]


def writers(chunk: Chunk) -> list[str]:
    """Return the name of each pair's student, or "" if the sheet names none."""
    columns = [chunk.table.texts(column) for column in student_columns(chunk)]
    return [" ".join(word for column in columns for word in column[row].split()) for row in chunk.rows]


def members(chunk: Chunk, header: str) -> pl.DataFrame:
    """Return each pair's `group` under a header, and its `person`.

    If no column names people, each row is one.
    """
    table, spellings, first_rows = chunk.table, dict[str, str](), dict[str, int]()
    cells = table.texts(Chooser(table, {}).find(header))
    groups = [spellings.setdefault(tidy(cell), " ".join(cell.split()) or "(blank)") for cell in cells]
    people = [
        first_rows.setdefault(tidy(name), row) if name else row
        for name, row in zip(writers(chunk), chunk.rows, strict=True)
    ]
    return pl.DataFrame({"group": [groups[row] for row in chunk.rows], "person": people})


def names_student(header: str) -> bool:
    """Say whether a header asks who the student is, as `Student ID`, `First name` and `Your e-mail` do."""
    words = {slug(word) for word in re.findall(r"[^\W_]+", tidy(header))}
    return slug(header) in names.STUDENT or (
        bool(words & names.STUDENT) and words <= names.STUDENT | names.BESIDE_STUDENT
    )


def _weights(chunk: Chunk, of_pair: np.ndarray, column: str) -> np.ndarray:
    """Return each pair's weight in its total, which is 1 / n for an answer that n graders have labelled."""
    if chunk.wide and chunk.layout.row_is_attempt:
        return np.ones(len(of_pair))
    request = chunk.layout.request
    question = dict.fromkeys([*request.levels, "domain", "question", "question_id", "prompt", "text_a"])
    answer = ["(attempt)", *(name for name in question if name in chunk.pairs.columns)]
    pairs = chunk.pairs.with_columns(pl.Series("(attempt)", of_pair))
    differs = pairs.select(pl.col("text_b") != pl.col("text_b").first().over(answer)).to_series()
    if differs.any():
        raise InputError(
            f"{chunk.table.where(chunk.rows[differs.arg_true()[0]], column)}: this student has another "
            "answer to that question above. Delete one, or name a column that tells them apart with "
            '--column student="HEADER".'
        )
    return pairs.select(1 / pl.len().over(answer)).to_series().to_numpy()
