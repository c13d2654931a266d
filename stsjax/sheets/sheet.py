"""A table as pairs, and the layout that leads from one to the other and back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.io.table import Table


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


class SheetLayout(ABC):
    """One way to arrange pairs in a table.

    An instance is made from a table's first chunk, which decides which column is which, and reads them all.
    """

    task: str | None = None  # of every row, if the layout, the request or the headers tell it
    names_questions = False  # whether its pairs have a column `question`, which is the innermost level
    row_is_attempt = True  # in a wide sheet: whether a row holds all of one attempt's answers
    account: str | None = None  # the column by which a quiz tool knows its students

    def __init__(self, first: Table, request: Request) -> None:
        self.request = request

    @classmethod
    @abstractmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        """Whether a table that starts with this chunk is in this layout."""

    @abstractmethod
    def read(self, table: Table) -> "Sheet":
        """The pairs of one chunk, under the names that `as_pairs` expects."""

    def write(self, sheet: "Sheet", results: pl.DataFrame, grades: Sequence[float | None] | None) -> Table:
        """The sheet's table with each pair's results, and with `grades` in its empty grade cells.

        In a wide sheet, the added columns start with their question's header: `Q1 prediction`.
        """
        table, step = sheet.table, len(sheet.slots)
        added = []
        for index, slot in enumerate(sheet.slots):
            prefix = f"{slot.answer} " if sheet.wide else ""
            if grades is not None:
                table = table.with_labels(slot.grade or f"{prefix}grade", grades[index::step])
            added += [column.gather_every(step, index).alias(prefix + column.name) for column in results]
        return table.with_results(pl.DataFrame(added))

    def gradebook(self, students: Table, columns: Sequence[str]) -> Table:
        """What stands before the totals, from a row of each student's and the `columns` that name them."""
        return students.select(columns)


class Slot(NamedTuple):
    """A column of answers, the column of their grades, and each row's question."""

    answer: str
    grade: str | None
    questions: Sequence[str]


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
    # By pair: its row * the number of slots + its slot. None where each row has one pair in each slot.
    positions: np.ndarray | None = None
    marked: Mapping[int, float] = field(default_factory=dict)  # by row: its points for answers in no pair
    skipped: frozenset[int] = frozenset()  # rows that are no attempt, such as one of averages

    @cached_property
    def rows(self) -> list[int]:
        """By pair, its row of the table."""
        return (self._positions // len(self.slots)).tolist()

    @cached_property
    def slot_numbers(self) -> list[int]:
        """By pair, its index in `slots`."""
        return (self._positions % len(self.slots)).tolist()

    @property
    def _positions(self) -> np.ndarray:
        return np.arange(self.pairs.height) if self.positions is None else self.positions

    def __str__(self) -> str:
        return self.description

    def where(self, pair: int, role: str = "label") -> str:
        """The place of one of a pair's cells, in the words that start an error message."""
        row, slot = self.rows[pair], self.slots[self.slot_numbers[pair]]
        if role == "label":
            return self.origins.get(pair) or self.table.where(row, slot.grade or slot.answer)
        return self.table.where(row, self.roles.get(role, slot.answer))

    def with_results(self, results: pl.DataFrame, grades: Iterable[float | None] | None = None) -> Table:
        """The table to write back, with each pair's results and with `grades` in its empty grade cells."""
        return self.layout.write(self, results, None if grades is None else list(grades))
