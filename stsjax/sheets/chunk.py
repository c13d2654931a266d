"""A chunk of a table as pairs, and the interface of the layouts that convert between the two."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax import tasks
from stsjax.data.label_range import LabelRange
from stsjax.errors import CellError, InputError
from stsjax.io.table import Table
from stsjax.sheets.frames import Frame
from stsjax.sheets.results import OUR_PREFIX, Result, own_results
from stsjax.sheets.typed_grades import Grade


@dataclass(frozen=True)
class Request:
    """What the user has said about a table. `read_sheet` describes each field."""

    task: str | None = None
    default_task: str | None = None
    levels: Sequence[str] = ()
    numeric: Sequence[str] = ()
    carried: Sequence[str] = ()
    feature_sets: Sequence[str] = ()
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

    task: str | None = None  # the task of every row, if the layout, the request or the headers determine it
    names_questions = False  # whether its pairs have a column `question`, which is the innermost level
    row_is_attempt = True  # in a wide sheet: whether a row holds all of one attempt's answers
    title: str | None = None  # the layout's name in the summary of what was read, or None to omit it
    maxima_origin = "the key"  # the source of the maximum points, if no single column has them
    needs_whole = False  # whether it must read all the rows as one chunk
    people: Sequence[str] = ()  # the columns that say who a student is, if the layout knows them
    accounts: Sequence[str] = ()  # the columns by which a quiz tool knows its students
    time_column: str | None = None  # the column that puts a student's attempts in order

    def __init__(self, first: Table, request: Request) -> None:
        self.request = request
        self.label_files = list(request.labels)  # the label files that the layout does not read itself

    @classmethod
    @abstractmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        """Say whether a table that starts with this chunk is in this layout."""

    @abstractmethod
    def read(self, table: Table) -> "Chunk":
        """Read the pairs of one chunk, with the column names that `as_pairs` expects."""

    @property
    def missing(self) -> Sequence[str]:
        """The values that mean ungraded in a file of labels for this table."""
        return self.request.missing

    def total_header(self) -> str | None:
        """Return the gradebook's header for the totals, if the user named one or the gradebook needs one."""
        return self.request.total or None

    def gradebook(self, students: Table, columns: Sequence[str]) -> Table:
        """Return the gradebook's columns that identify students, given a table with one row for each."""
        return students.select(columns)


class Slot(NamedTuple):
    """A column of answers, the column of their grades, and each row's question."""

    answer: str
    grade: str | None
    questions: Sequence[str]


class Tally(NamedTuple):
    """The adjustments that a quiz tool's export needs when the pairs' grades are summed to totals."""

    marked: Mapping[
        int, float
        # The points of each row that belong to no pair. They are NaN if some are still ungraded.
    ] = {}
    worth: np.ndarray | float = 1.0  # the weight of each pair's points in the total
    decimals: int = 10  # Totals are rounded to this. The default only removes floating-point noise.
    highest: float | None = None  # the highest total, if the gradebook accepts only totals from zero to that
    fault: str | None = None  # why no totals can be given
    columns: Sequence[
        pl.Series
        # Extra columns for the output, so that it gives the same totals when it is read again.
    ] = ()


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some or all rows of a table as pairs, with the cells that each came from.

    The pairs run row by row, and left to right. `str` describes the columns that were chosen.
    """

    layout: SheetLayout
    table: Table
    # With a key, the columns are row, question, prompt, text_a, references, text_b, label, max_points, id and
    # the levels.
    pairs: pl.DataFrame
    slots: Sequence[Slot]
    roles: Mapping[str, str]  # the table's column for a role, where one column has it
    description: str
    wide: bool = False  # whether each question has columns of its own
    origins: Mapping[int, str] = field(default_factory=dict)  # by pair: its label's place in another file
    typed: Mapping[int, Grade] = field(default_factory=dict)  # by pair: a label that is no plain number
    label_columns: Sequence[str] = ()  # each pair's column of labels, if each grader has a column
    # Each pair's position is row * len(slots) + slot. This is None if each row has one pair in each slot.
    positions: np.ndarray | None = None
    tally: Tally = field(default_factory=Tally)
    skipped: frozenset[int] = frozenset()  # rows that are no attempt, such as one of averages
    about_row: Sequence[str] | None = None  # in a wide sheet, the columns that are of no question, if known
    vacant: frozenset[int] = frozenset()  # pairs whose cell holds a quiz tool's sign for ungraded
    predicted: Mapping[int, Result] = field(default_factory=dict)  # by pair: an earlier run's unchanged grade

    @cached_property
    def rows(self) -> list[int]:
        """Each pair's row in the table."""
        return (self._positions // len(self.slots)).tolist()

    @cached_property
    def slot_numbers(self) -> list[int]:
        """Each pair's index in `slots`."""
        return (self._positions % len(self.slots)).tolist()

    @cached_property
    def question_numbers(self) -> list[int]:
        """A number for each pair that identifies its question. It is -1 for a pair with no question."""
        names = {*self.layout.request.levels, "domain", "question", "question_id", "prompt", "text_a"}
        question = pl.struct(name for name in self.pairs.columns if name in names)
        first = pl.int_range(pl.len()).alias("(pair)")
        number = pl.when(pl.col("task").is_in(tasks.having("has_prompt"))).then(
            pl.min("(pair)").over(question)
        )
        return self.pairs.with_columns(first).select(number.fill_null(-1)).to_series().to_list()

    def prefix(self, slot: Slot) -> str:
        """Return the prefix for the headers of a slot's results, which keeps them from the user's columns."""
        if self.wide:
            return f"{slot.answer} "
        columns = self.table.cells.columns
        return (
            OUR_PREFIX
            if f"{OUR_PREFIX}prediction" in columns or own_results(columns) - {"source", "rank"}
            else ""
        )

    def is_vacant(self, pair: int) -> bool:
        """Say whether a pair's cell only marks it as ungraded, so that a grade may overwrite it."""
        return pair in self.vacant or (pair in self.typed and self.typed[pair].value is None)

    @property
    def _positions(self) -> np.ndarray:
        return np.arange(self.pairs.height) if self.positions is None else self.positions

    def __str__(self) -> str:
        return self.description

    def where(self, pair: int, role: str = "label") -> str:
        """Describe the location of one of a pair's cells, for the start of an error message."""
        row, slot = self.rows[pair], self.slots[self.slot_numbers[pair]]
        if role == "label":
            column = self.label_columns[pair] if self.label_columns else slot.grade or slot.answer
            return self.origins.get(pair) or self.table.where(row, column)
        return self.table.where(row, self.roles.get(role, slot.answer))

    @contextmanager
    def locating_errors(self, first: int = 0) -> Iterator[None]:
        """Turn a `CellError` about one of these pairs into an error that names the cell's place.

        The error counts its rows from the pair `first`.
        """
        try:
            yield
        except CellError as error:
            if isinstance(self.table, Frame) and not self.wide and not self.origins and not first:
                raise  # Its row is the DataFrame's own.
            raise InputError(f"{self.where(first + error.row, error.column)}: {error.fault}") from None
