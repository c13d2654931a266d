"""This module defines `Dataset`, which holds pairs as the numbers that a model needs, with no text."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int, UInt64

from stsjax.data.row_flags import RowFlags
from stsjax.flags import ABOUT_WORDS, UNGRADABLE, UNREADABLE, UNSETTLED_VALUE, WRONG_VALUE, Flag
from stsjax.tasks import TASKS, Task

# Two columns of `Dataset.groups`, which are empty unless the task has a prompt.
QUESTION = "(question)"  # a digest of the question's text
QUESTION_ID = "(question id)"  # the table's own name for the question, if it has one
ROUNDING = 1e-4  # An encoder's numbers for one text may differ by this much between batches.
LOW = 0.25  # A verdict bears a rule out if it is within this share of the range from the rule's end.
NO_EVIDENCE: dict[str, str | float] = {"reason": "", "lowest": 0.0, "highest": 0.0}


@dataclass(frozen=True, eq=False)
class Dataset:
    groups: pl.DataFrame  # where each row belongs: `task`, the named levels, QUESTION and QUESTION_ID
    columns: pl.DataFrame  # the features; NaN in those that need a reference, where a row has none
    label: Float[np.ndarray, " pair"]  # on the user's scale; NaN where there is none
    embedding: Float[np.ndarray, "pair dim"] | None = None
    # Only rows that a scorer learns from have these two digests.
    key: UInt64[np.ndarray, " pair"] | None = None  # names a row, so that an update can replace its label
    unit: UInt64[np.ndarray, " pair"] | None = None  # shared by repeats of one pair
    # If the following fields are omitted, they are filled with neutral values such as NaN and "".
    max_points: Float[np.ndarray, " pair"] = field(default_factory=lambda: np.empty(0))  # full marks
    grader: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))  # who gave the label
    # The share of full marks that an answer's key points are expected to earn it, or NaN if it has none.
    coverage: Float[np.ndarray, " pair"] = field(default_factory=lambda: np.empty(0))
    evidence: pl.DataFrame = field(default_factory=pl.DataFrame)  # each row's `Sign`: its flag and verdicts
    # A digest of a learned row's text. It is 0 where none is known, as in older model files.
    text: UInt64[np.ndarray, " pair"] = field(default_factory=lambda: np.empty(0, np.uint64))
    # This is 1 where a label was asked for at random, 0 where its row was picked, and NaN where nobody has
    # said.
    check: Float[np.ndarray, " pair"] = field(default_factory=lambda: np.empty(0))
    # The judge's verdict on the unit scale, or NaN where it gave none. It is None for a model with no judge.
    judged: Float[np.ndarray, " pair"] | None = None
    covariates: pl.DataFrame | None = None  # numbers and categories, for a user's model
    row: Int[np.ndarray, " pair"] | None = None  # a learned row's number in its table, if that is known

    def __post_init__(self) -> None:
        if not len(self.text):
            object.__setattr__(self, "text", np.zeros(len(self), np.uint64))
        for name in ("coverage", "max_points", "check"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self), np.nan))
        if not len(self.grader):
            object.__setattr__(self, "grader", pl.repeat("", len(self), eager=True))
        if not len(self.evidence):
            none = {name: pl.repeat(value, len(self), eager=True) for name, value in NO_EVIDENCE.items()}
            object.__setattr__(self, "evidence", pl.DataFrame(none))

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> "Dataset":
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        parts: list[Any] = [None if part is None else part[index] for part in _field_values(self)]
        return Dataset(*parts)

    def __add__(self, other: "Dataset") -> "Dataset":
        """Concatenate two datasets. A field that either one lacks is dropped."""
        return Dataset(*map(_concatenated, _field_values(self), _field_values(other)))

    @property
    def verdicts(self) -> Float[np.ndarray, "pair 2"]:
        """How strongly each row's rule speaks for the lowest label and for the highest, from 0 to 1."""
        return self.evidence.select("lowest", "highest").to_numpy(writable=True)

    @property
    def is_unread(self) -> Bool[np.ndarray, " pair"]:
        """Which rows are answers that cannot be read, such as uploads. They get no prediction."""
        return self._has_reason(*UNGRADABLE)

    @property
    def is_blank(self) -> Bool[np.ndarray, " pair"]:
        """Which rows are answers with no text to read, because they are blank or unread."""
        return (self.evidence["reason"] == Flag.BLANK.value).to_numpy() | self.is_unread

    @property
    def has_verdict(self) -> Bool[np.ndarray, " pair"]:
        return np.zeros(len(self), bool) if self.judged is None else ~np.isnan(self.judged)

    @property
    def is_judged_alone(self) -> Bool[np.ndarray, " pair"]:
        """Which rows the judge has read and the features cannot, such as those in another language."""
        return self.has_verdict & self._has_reason(*UNREADABLE)

    @property
    def is_left_to_judge(self) -> Bool[np.ndarray, " pair"]:
        """Which verdicts the features cannot dispute: those on texts that they cannot read, or on values."""
        return self.has_verdict & self._has_reason(*UNREADABLE, *UNSETTLED_VALUE)

    @property
    def text_flags(self) -> RowFlags:
        """The features' flags, less those that a verdict settles.

        A high verdict settles no doubt about an answer in words, since those may have instructed the judge.
        """
        flags = RowFlags.of(self.evidence["reason"])
        if self.judged is None:
            return flags
        is_wrong = self._has_reason(*WRONG_VALUE, *ABOUT_WORDS) & (self.judged < LOW)
        is_right = self._has_reason(Flag.SAME_TEXT, Flag.EQUAL_VALUE) & (self.judged > 1 - LOW)
        return flags.cleared(self.is_left_to_judge | is_wrong | is_right)

    def _has_reason(self, *flags: Flag) -> Bool[np.ndarray, " pair"]:
        return self.evidence["reason"].is_in([flag.value for flag in flags]).to_numpy()

    @property
    def levels(self) -> list[str]:
        return [name for name in self.groups.columns if name not in ("task", QUESTION, QUESTION_ID)]

    @property
    def unreferenced(self) -> Bool[np.ndarray, " pair"]:
        """Which rows are answers to a question that has neither a reference nor key points."""
        return np.isnan(self.columns.to_numpy()).any(axis=1)

    @property
    def tasks(self) -> list[Task]:
        """The tasks of the rows, in the order of their names."""
        return [TASKS[name] for name in self.groups["task"].unique().sort()]

    @cached_property
    def questions(self) -> np.ndarray:
        """A key that the rows of one question share or, where there are no questions, those of one domain."""
        key = pl.concat_str(pl.exclude(QUESTION_ID), separator="\n").str.to_lowercase()
        return self.groups.select(key).to_series().to_numpy()

    def names(self) -> dict[str, list[str]]:
        """Return each row's task, its name in each level and, if any, its question's id or digest."""
        question = pl.when(pl.col(QUESTION_ID) != "").then(QUESTION_ID).otherwise(QUESTION)
        found = self.groups.select("task", *self.levels).to_dict(as_series=False)
        if any(questions := self.groups.select(question).to_series().to_list()):
            found.setdefault("question", questions)
        return found

    def by_task(self) -> Iterator[tuple[Task, np.ndarray]]:
        """Yield each task with the indices of its rows, in the order of the tasks' first rows."""
        for name in self.groups["task"].unique(maintain_order=True):
            yield TASKS[name], self.rows_of(TASKS[name])

    def by_question(self, wanted: Bool[np.ndarray, " pair"]) -> list[np.ndarray]:
        """Return the `wanted` rows of each question that has any, in the order of their first rows."""
        rows = (
            pl.DataFrame({"question": pl.Series(self.questions, dtype=pl.String)})
            .with_row_index()
            .filter(wanted)
        )
        return [
            each.to_numpy().astype(int)
            for each in rows.group_by("question", maintain_order=True).agg("index")["index"]
        ]

    def rows_of(self, *tasks: Task) -> np.ndarray:
        return self.groups["task"].is_in([task.name for task in tasks]).arg_true().to_numpy()

    def graded(self) -> "Dataset":
        """Return the rows whose labels are on the label range, which excludes those for ranking."""
        return self[self.rows_of(*(task for task in self.tasks if not task.ranked))]

    def cleared(self) -> "Dataset":
        """Return a dataset with the same levels and columns, and no rows."""
        return self[np.arange(0)]

    def unlabelled(self) -> "Dataset":
        return replace(self, label=np.full(len(self), np.nan))

    def updated(self, more: "Dataset", *, has_text: bool = True) -> "Dataset":
        """Return these rows and those of `more`, less the old rows that a new one labels again.

        A new row replaces an old one only if both its key and its text match, since next term's ids may
        repeat this term's. One grader's label never replaces another's.
        """
        if self.judged is None and more.judged is not None:
            return replace(self, judged=np.full(len(self), np.nan)).updated(more, has_text=has_text)
        if self.row is not None and more.row is not None:  # The new table is numbered on from the old ones.
            more = replace(more, row=more.row + self.row.max(initial=-1) + 1)
        both, count = self + more, len(self)
        rows = pl.DataFrame({"key": both.key, "grader": both.grader.str.to_lowercase()}).with_row_index()
        first, second = pl.col("grader"), pl.col("grader_right")
        linked = (
            rows[:count].join(rows[count:], "key").filter((first == second) | (first == "") | (second == ""))
        )
        old, new = linked.select("index", "index_right").to_numpy().T
        if has_text:
            old = old[both[old].has_same_text(both[new])]
        return both[np.delete(np.arange(len(both)), old)]

    def has_same_text(self, other: "Dataset") -> Bool[np.ndarray, " pair"]:
        """Compare two datasets row by row. Rows that lack a text digest are compared by their numbers."""
        if self.embedding is None or other.embedding is None:
            numbers = self.columns.to_numpy(), other.columns.to_numpy()
        else:
            numbers = self.embedding, other.embedding
        is_close = np.asarray(np.isclose(*numbers, rtol=0, atol=ROUNDING, equal_nan=True).all(axis=1))
        if self.unit is not None:
            is_close |= self.unit == other.unit
        return np.where((self.text != 0) & (other.text != 0), self.text == other.text, is_close)


def _field_values(dataset: Dataset) -> list[Any]:
    return [getattr(dataset, each.name) for each in fields(dataset)]


def _concatenated(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return None
    return np.concatenate([first, second]) if isinstance(first, np.ndarray) else pl.concat([first, second])
