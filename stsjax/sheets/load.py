"""The one way from a person's table to pairs: for the commands, for experiments and for Python."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from stsjax import tasks
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_name, as_pairs, check_lengths
from stsjax.errors import CellError, InputError
from stsjax.io.table import Table, check_calculated, joined
from stsjax.sheets import scale
from stsjax.sheets.earlier import with_kept_results, without_predictions
from stsjax.sheets.files import read_beside, read_table
from stsjax.sheets.frames import Frame
from stsjax.sheets.grader_columns import find_grader_columns, with_graders
from stsjax.sheets.key_files import answers_sheet, read_key_file
from stsjax.sheets.labelling import ReturnedLabels
from stsjax.sheets.layouts import choose_layout
from stsjax.sheets.names import slug
from stsjax.sheets.points import in_points
from stsjax.sheets.question_ids import question_ids
from stsjax.sheets.sheet import Request, Sheet
from stsjax.sheets.summary import Summary, point_out_missing_references, point_out_several_references
from stsjax.sheets.uploads import with_unread

Source = Any  # a path, a `Table`, or a Polars or pandas DataFrame


def load_pairs(
    source: Source,
    *,
    task: str | None = None,
    default_task: str | None = None,
    levels: Sequence[str] | None = None,
    fixed_levels: bool = False,
    numeric: Sequence[str] = (),
    need_texts: bool = True,
    label_range: Sequence[float] | None = None,
    columns: Mapping[str, str] | None = None,
    key: Source | None = None,
    key_sheet: str | None = None,
    labels: Sequence[Source] = (),
    missing: Sequence[str | float] = (),
    zeros_are_grades: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    read_labels: bool = True,
) -> "LoadedPairs":
    """Read a table of pairs, find its columns by their usual headers, and check every row.

    Args:
        source: A path, a `Table`, or a Polars or pandas DataFrame. So are `key` and each of `labels`.
        task: The task of every row. It wins over a column of tasks.
        default_task: The task if no column names one. It wins over what the headers imply.
        levels: The columns that name the tree's levels, outermost first. By default `domain`, if there is
            one. A key adds `question`.
        fixed_levels: Whether `levels` are a fitted model's. A key then adds none, and a table that has no
            domains is one new domain.
        numeric: The columns that hold features.
        need_texts: Whether the two texts must be there.
        label_range: The lowest and the highest label. A row with `max_points` may go up to those instead.
        columns: The header of a role's column, as in `{"label": "Final"}`, or "" for no column.
            Several graders' columns are listed as in `{"label": "G1,G2"}`.
        key: An answer key, with each question's references or key points, and maximum points.
        key_sheet: The sheet that holds the key: of `key`, or else of the `source`'s own workbook.
        labels: Tables of labels for some of the rows, or the grades that go with Moodle's responses.
        missing: Labels that mean ungraded, such as -1.
        zeros_are_grades: Whether an export's zeros are real grades, where they could also mean ungraded.
        sheet: The sheet to read, if a workbook has several.
        encoding: A text file's encoding, if it is not Unicode or cp1252.
        read_labels: If false, no label is looked for, and every pair is unlabelled.
    """
    if isinstance(key, str | os.PathLike | None):
        key_table = read_key_file(source, key, key_sheet, encoding=encoding, sheet=sheet)
    else:
        key_table = key if isinstance(key, Table) else Frame.of(key, "the key")
    own_sheet = answers_sheet(source, key, key_sheet, sheet)
    table = _table(source, "the table", lambda path: read_table(path, encoding=encoding, sheet=own_sheet))

    def beside(other: Source, name: str) -> Table:
        return _table(other, name, lambda path: read_beside(path, encoding=encoding, sheet=sheet))

    request = Request(
        task=task and task.strip().lower(),
        default_task=default_task,
        numeric=numeric,
        need_texts=need_texts,
        columns=columns or {},
        key=key_table,
        read_labels=read_labels,
        missing=list(map(str, missing)),
        zeros_are_grades=zeros_are_grades,
    )
    returned = [beside(each, "the table of labels") for each in labels] if read_labels else []
    loaded = LoadedPairs(table, request, levels, fixed_levels, label_range, returned)
    loaded.check_labels(loaded.label_range)
    return loaded


def read_pairs(
    source: Source,
    *,
    task: str | None = None,
    levels: Sequence[str] | None = None,
    numeric: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    key: Source | None = None,
    key_sheet: str | None = None,
    labels: Sequence[Source] = (),
    missing: Sequence[str | float] = (),
    zeros_are_grades: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """A file as the commands read it, in the form that a `Scorer` takes. `load_pairs` has the arguments.

    Columns with no role are left out, unless `levels` or `numeric` names them.
    """
    for name, value in {"task": task, "sheet": sheet, "key_sheet": key_sheet, "encoding": encoding}.items():
        if not isinstance(value, str | None):
            raise InputError(f"`{name}` must be a name, not {value!r:.60}.")
    if not isinstance(columns, Mapping | None):
        raise InputError(
            f"`columns` must map roles to headers, as in {{'label': 'Final'}}, not {columns!r:.60}."
        )
    return load_pairs(
        source,
        task=task,
        levels=None if levels is None else [str(level) for level in _listed(levels)],
        numeric=[str(name) for name in _listed(numeric)],
        columns=columns,
        key=key,
        key_sheet=key_sheet,
        labels=_listed(labels),
        missing=_listed(missing),
        zeros_are_grades=zeros_are_grades,
        sheet=sheet,
        encoding=encoding,
    ).pairs


class LoadedPairs:
    """A table's pairs, which can be gone through any number of times. `str` says what was read.

    Args:
        table: The whole table or, for one too long to hold, a function that reads its chunks from the top.
        request: What the user has said about it, apart from the arguments that follow.
        levels, fixed_levels, label_range, labels: As for `load_pairs`.

    Attributes:
        levels: The tree's levels, as settled.
        label_range: The range that was stated, or else that of the maximum points, or else None.
        summary: The counts of rows, labels and tasks.
        first: The first chunk as its layout read it, with the columns that were chosen.
    """

    def __init__(
        self,
        table: Table | Callable[[], Iterator[Table]],
        request: Request,
        levels: Sequence[str] | None = None,
        fixed_levels: bool = False,
        label_range: Sequence[float] | None = None,
        labels: Sequence[Table] = (),
    ) -> None:
        self._table = table
        if label_range is not None and not isinstance(label_range, LabelRange):
            label_range = LabelRange.given(label_range)
        request = replace(request, label_range=request.label_range or label_range)
        named = [level for level in levels or () if level != "task"]
        wanted = [level for level in named if level != "domain"] if fixed_levels else named
        if request.key is not None and not fixed_levels:
            wanted = named = [level for level in named if slug(level) != "question"]
        columns = dict(request.columns)
        if "student" not in named:  # a level of that name has it as its role
            request = replace(request, student=columns.pop("student", None), columns=columns)
        if "total" not in (*named, *request.numeric):
            request = replace(request, total=columns.pop("total", None), columns=columns)
        first = table if isinstance(table, Table) else next(table())
        self._graders = find_grader_columns(first, columns.get("label", "")) if request.read_labels else []
        if self._graders:
            request = replace(request, columns=columns | {"label": "", "grader": ""})
        self._layout = choose_layout(first, replace(request, levels=wanted, labels=labels))
        if self._layout.needs_whole and not isinstance(table, Table):
            self._table = first = joined(table())
        self._has_label_files = bool(self._layout.label_files)
        self.first = self._sheet_of(first)
        if levels is None and "domain" in self.first.pairs.columns:
            named = ["domain"]
        adds_question = self._layout.names_questions and not fixed_levels and "question" not in named
        self.levels = [*named, "question"] if adds_question else named
        self._own = [*self.levels, *request.numeric]
        self._labels = ReturnedLabels(self._layout.label_files, self._read, self._own)
        # Going through the whole table now shows a fault on its last line before the long work.
        self.summary = Summary(self.sheets(), self.levels)
        if not isinstance(first, Frame):
            point_out_several_references(self.summary)
            if request.need_texts:
                point_out_missing_references(self.summary)
        self.label_range = self._settle_range(label_range)

    @cached_property
    def sheet(self) -> Sheet:
        """The whole table with its pairs, for writing results back. It must have come in one chunk."""
        [whole] = self._checked_sheets()
        return whole

    @property
    def pairs(self) -> pl.DataFrame:
        """The pairs in the working form of `as_pairs`, with labels in each question's own points.

        They also have `max_points` (null for none), `question_id` and `grader` ("" for none), and from a key
        `references`. A level or a feature of the user's that has one of these names keeps its column.
        Uploads add `unread_reason`, and an earlier run's predictions `kept_prediction` and so on.
        """
        return self.sheet.pairs

    @property
    def tasks(self) -> list[str]:
        """The tasks that the rows have, in the order of their first rows."""
        return list(self.summary.tasks)

    @property
    def names_tasks(self) -> bool:
        """Whether the caller, the headers or a column tell the task, in place of the default."""
        return bool(self._layout.task or "task" in self.first.roles)

    @property
    def maxima_origin(self) -> str:
        """Where the maximum points stand, in words."""
        column = self.first.roles.get("max_points")
        if column or not self.first.pairs.get_column("max_points", default=pl.Series()).count():
            return f"the column {column!r}" if column else "the grades"
        return self._layout.maxima_origin

    @property
    def implied_step(self) -> float | None:
        """The step between two grades, if every one is a word such as `pass`, and all are on one scale."""
        words = sum(grade.form == "word" and grade.value is not None for grade in self.sheet.typed.values())
        if not self.label_range or len(self.summary.maxima) > 1 or not 0 < words == self.summary.labelled:
            return None
        return max(self.summary.maxima, default=self.label_range.high) - self.label_range.low

    def sheets(self) -> Iterator[Sheet]:
        """The chunks, each with its pairs as in `pairs`."""
        return iter([self.sheet]) if isinstance(self._table, Table) else self._checked_sheets()

    def check_labels(self, label_range: LabelRange | None, mend: str | None = None) -> None:
        """Refuse graded labels outside their question's range. `mend` is what to do if they are right."""
        if label_range is None or not label_range.bounded or not self.summary.labelled:
            return
        mend = mend or "give the scale in use with --range LOW HIGH (label_range in Python)"
        for sheet in self.sheets():
            scale.check_labels(sheet, label_range, self.maxima_origin if self.summary.maxima else mend)

    def misfit(self, label_range: LabelRange, mend: str) -> InputError:
        """The error for maximum points that do not go with a range."""
        key = self._layout.request.key if self._layout.maxima_origin == "the key" else None
        return InputError(
            f"The maximum points in {(key or self.first.table).source} do not fit the range "
            f"{label_range.low:g} to {label_range.high:g}. {mend}, or correct {self.maxima_origin}."
        )

    def describe(self, label_range: LabelRange | None) -> str:
        """One line on what was read, for labels that are taken to be on `label_range`."""
        summary = self.summary
        counts = [_counted(summary.rows, "row")]
        if self.first.wide:
            counts.append(_counted(summary.pairs, "answer"))
        returned = f" ({summary.returned:,} from --labels)" if self._has_label_files else ""
        counts += [f"{summary.labelled:,} labelled{returned}", _counted(summary.domains, "domain")]
        if questions := summary.questions().height:
            counts.append(_counted(questions, "question"))
        kind = f" as {self._layout.title}" if self._layout.title else ""
        return (
            f"Read {self.first.table.source}{kind}: {', '.join(counts)}; task {', '.join(self.tasks)}; "
            f"scale {self._describe_range(label_range)}; {self.first}."
        )

    def __str__(self) -> str:
        return self.describe(self.label_range)

    def _describe_range(self, label_range: LabelRange | None) -> str:
        if self.tasks and all(tasks.TASKS[name].ranked for name in self.tasks):
            return "0 or 1"
        if label_range is None:
            return "not given"
        if not self.summary.maxima:
            return f"{label_range.low:g} to {label_range.high:g}"
        maxima = " or ".join(f"{most:g}" for most in sorted(self.summary.maxima))
        return f"{label_range.low:g} to {maxima}, by {self.maxima_origin}"

    def _settle_range(self, stated: LabelRange | None) -> LabelRange | None:
        maxima = self.summary.maxima
        if stated is None:
            return scale.range_of(maxima)
        if stated.low != 0 and maxima - {stated.high}:  # points are stretched from zero
            raise self.misfit(stated, "Leave --range out (label_range in Python)")
        return stated

    def _sheet_of(self, table: Table) -> Sheet:
        sheet = self._layout.read(table)
        return with_graders(sheet, self._graders) if self._graders else without_predictions(sheet)

    def _read(self) -> Iterator[Sheet]:
        return iter([self.first]) if isinstance(self._table, Table) else map(self._sheet_of, self._table())

    def _checked_sheets(self) -> Iterator[Sheet]:
        sheets = self._labels.merged(self._read()) if self._has_label_files else self._read()
        return map(self._in_working_form, sheets)

    def _in_working_form(self, sheet: Sheet) -> Sheet:
        pairs, request = sheet.pairs, self._layout.request
        absent = {"max_points": pl.Float64} | dict.fromkeys(self.levels, pl.String)
        pairs = pairs.with_columns(
            pl.Series(name, dtype=dtype).clear(pairs.height)
            for name, dtype in absent.items()
            if name not in pairs.columns
        )
        used = {"text_a", "text_b", "prompt", "references", "key_points", *sheet.roles, *self.levels}
        check_calculated(*(column for column in pairs if column.name in used))
        try:
            pairs = as_pairs(pairs, task=self._layout.task, levels=self.levels, need_text=False)
            pairs = with_kept_results(with_unread(pairs), sheet.predicted)
            if request.need_texts:
                check_lengths(pairs)
        except CellError as error:
            if isinstance(sheet.table, Frame) and not sheet.wide and not sheet.origins:
                raise  # its row is the DataFrame's own
            raise InputError(f"{sheet.where(error.row, error.column)}: {error.fault}") from None
        if not isinstance(sheet.table, Frame):
            # A group that defaults to `text_a` becomes a name too, so that these pairs read back the same.
            pairs = pairs.with_columns(as_name(pairs["group"]))
        if "grader" not in self._own:
            pairs = pairs.with_columns(grader=as_name(pairs["grader"]) if "grader" in pairs else pl.lit(""))
        if "question_id" not in self._own:
            column = "question" if self._layout.names_questions else "question_id"
            ids = question_ids(pairs[column]) if column in pairs.columns else pl.lit("")
            pairs = pairs.with_columns(question_id=ids)
        return in_points(replace(sheet, pairs=pairs))


def _table(source: Source, name: str, read: Callable[[str], Table]) -> Table:
    if isinstance(source, str | os.PathLike):
        return read(os.fspath(source))
    return source if isinstance(source, Table) else Frame.of(source, name)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
