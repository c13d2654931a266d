"""A table as pairs, and the layout that leads from one to the other and back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax import tasks
from stsjax.data.label_range import LabelRange
from stsjax.io.table import Table
from stsjax.sheets import write_back
from stsjax.sheets.earlier import OUR_PREFIX, Result, own_results
from stsjax.sheets.typed_grades import Grade


@dataclass(frozen=True)
class Request:
    """What the user has said about a table. `load_pairs` describes each field."""

    task: str | None = None
    default_task: str | None = None
    levels: Sequence[str] = ()
    numeric: Sequence[str] = ()
    need_texts: bool = True
    columns: Mapping[str, str] = field(default_factory=dict)
    key: Table | None = None
    read_labels: bool = True
    student: str | None = None  # the header that `columns` gave for this role
    total: str | None = None  # the header that `columns` gave for the gradebook's column of totals
    missing: Sequence[str] = ()
    zeros_are_grades: bool = False
    label_range: LabelRange | None = None
    labels: Sequence[Table] = ()


class SheetLayout(ABC):
    """One way to arrange pairs in a table.

    An instance is made from a table's first chunk, which decides which column is which, and reads them all.
    """

    task: str | None = None  # of every row, if the layout, the request or the headers tell it
    names_questions = False  # whether its pairs have a column `question`, which is the innermost level
    row_is_attempt = True  # in a wide sheet: whether a row holds all of one attempt's answers
    title: str | None = None  # its name in the line that says what was read, if that is worth saying
    maxima_origin = "the key"  # where the maximum points stand, if no one column has them
    needs_whole = False  # whether it must read all the rows as one chunk
    people: Sequence[str] = ()  # the columns that say who a student is, if the layout knows them
    accounts: Sequence[str] = ()  # the columns by which a quiz tool knows its students
    time_column: str | None = None  # the column that puts a student's attempts in order

    def __init__(self, first: Table, request: Request) -> None:
        self.request = request
        self.label_files = list(request.labels)  # those that the layout does not read itself

    @classmethod
    @abstractmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        """Whether a table that starts with this chunk is in this layout."""

    @abstractmethod
    def read(self, table: Table) -> "Sheet":
        """The pairs of one chunk, under the names that `as_pairs` expects."""

    @property
    def missing(self) -> Sequence[str]:
        """The values that mean ungraded in a file of labels for this table."""
        return self.request.missing

    def total_header(self) -> str | None:
        """The gradebook's own header for the totals, if the user has named it or it takes no other."""
        return self.request.total or None

    def gradebook(self, students: Table, columns: Sequence[str]) -> Table:
        """What stands before the totals, from a row of each student's and the `columns` that name them."""
        return students.select(columns)


class Slot(NamedTuple):
    """A column of answers, the column of their grades, and each row's question."""

    answer: str
    grade: str | None
    questions: Sequence[str]


class Tally(NamedTuple):
    """What a quiz tool's export adds to the pairs' grades on their way to the totals."""

    marked: Mapping[
        int, float
    ] = {}  # by row: its points outside the pairs, NaN if some are still to be given
    worth: np.ndarray | float = 1.0  # by pair: what one of its points counts
    decimals: int = 10  # of a total; the default only drops the noise of floating point
    highest: float | None = None  # if the gradebook refuses a total that is above this or below zero
    fault: str | None = None  # why no totals can be given
    columns: Sequence[
        pl.Series
    ] = ()  # for the output, so that it gives the same totals when it is read again


@dataclass(frozen=True, eq=False)
class Sheet:
    """The answers of a table as pairs, row by row and left to right. `str` describes the columns chosen."""

    layout: SheetLayout
    table: Table
    # With a key: row, question, prompt, text_a, references, text_b, label, max_points, id and the levels.
    pairs: pl.DataFrame
    slots: Sequence[Slot]
    roles: Mapping[str, str]  # the table's column for a role, where one column has it
    description: str
    wide: bool = False  # whether each question has columns of its own
    origins: Mapping[int, str] = field(default_factory=dict)  # by pair: where its label stands, if elsewhere
    typed: Mapping[int, Grade] = field(default_factory=dict)  # by pair: a label that is no plain number
    label_columns: Sequence[str] = ()  # by pair, where each grader has a column
    # By pair: its row * the number of slots + its slot. None where each row has one pair in each slot.
    positions: np.ndarray | None = None
    tally: Tally = field(default_factory=Tally)
    skipped: frozenset[int] = frozenset()  # rows that are no attempt, such as one of averages
    about_row: Sequence[str] | None = None  # in a wide sheet, the columns that are of no question, if known
    vacant: frozenset[int] = frozenset()  # pairs whose cell holds a quiz tool's sign for ungraded
    predicted: Mapping[int, Result] = field(default_factory=dict)  # by pair: an earlier run's unchanged grade

    @cached_property
    def rows(self) -> list[int]:
        """By pair, its row of the table."""
        return (self._positions // len(self.slots)).tolist()

    @cached_property
    def slot_numbers(self) -> list[int]:
        """By pair, its index in `slots`."""
        return (self._positions % len(self.slots)).tolist()

    @cached_property
    def question_numbers(self) -> list[int]:
        """By pair, a number that the answers to one question share. Pairs with no question all share one."""
        names = {*self.layout.request.levels, "domain", "question", "question_id", "prompt", "text_a"}
        question = pl.struct(name for name in self.pairs.columns if name in names)
        first = pl.int_range(pl.len()).alias("(pair)")
        number = pl.when(pl.col("task").is_in(tasks.having("has_prompt"))).then(
            pl.min("(pair)").over(question)
        )
        return self.pairs.with_columns(first).select(number.fill_null(-1)).to_series().to_list()

    def prefix(self, slot: Slot) -> str:
        """What the headers of a slot's results start with. They never take a column of the user's own."""
        if self.wide:
            return f"{slot.answer} "
        columns = self.table.cells.columns
        return (
            OUR_PREFIX
            if f"{OUR_PREFIX}prediction" in columns or own_results(columns) - {"source", "rank"}
            else ""
        )

    def is_vacant(self, pair: int) -> bool:
        """Whether a pair's cell says that it has no grade, so that one may be written over that."""
        return pair in self.vacant or (pair in self.typed and self.typed[pair].value is None)

    @property
    def _positions(self) -> np.ndarray:
        return np.arange(self.pairs.height) if self.positions is None else self.positions

    def __str__(self) -> str:
        return self.description

    def where(self, pair: int, role: str = "label") -> str:
        """The place of one of a pair's cells, in the words that start an error message."""
        row, slot = self.rows[pair], self.slots[self.slot_numbers[pair]]
        if role == "label":
            column = self.label_columns[pair] if self.label_columns else slot.grade or slot.answer
            return self.origins.get(pair) or self.table.where(row, column)
        return self.table.where(row, self.roles.get(role, slot.answer))

    def with_results(self, results: pl.DataFrame, grades: Iterable[float | None] | None = None) -> Table:
        """The table to write back, with each pair's results and with `grades` in its empty grade cells."""
        return write_back.with_results(self, results, grades)
