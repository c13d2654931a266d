"""Reading a file or a DataFrame as a sheet. The commands, the experiments and Python all come here."""

import os
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Annotated, Any, TypeGuard

import polars as pl

from stsjax.arguments import Name, checked, listed
from stsjax.data.label_range import LabelRange
from stsjax.io.table import Table
from stsjax.sheets.chunk import Request
from stsjax.sheets.files import read_beside, rereadable
from stsjax.sheets.frames import Frame
from stsjax.sheets.key_files import answers_sheet, read_key_file
from stsjax.sheets.sheet import Sheet

Source = Any  # This is a path, a `Table`, or a Polars or pandas DataFrame.
Headers = Annotated[Mapping[str, str], "a mapping from roles to headers, as in {'label': 'Final'}"]


def read_sheet(
    source: Source,
    *,
    task: str | None = None,
    default_task: str | None = None,
    levels: Sequence[str] | None = None,
    fixed_levels: bool = False,
    numeric: Sequence[str] = (),
    carried: Sequence[str] = (),
    feature_sets: Sequence[str] = (),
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
    chunk_rows: int | None = None,
) -> Sheet:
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
        carried: Further columns to keep, each of numbers or of names.
        feature_sets: The names of the feature sets, which are suggested if one of `numeric` is no column.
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
        chunk_rows: If given, a file is not held in memory, and is read this many rows at a time.
    """
    for name, value in {"task": task, "sheet": sheet, "key_sheet": key_sheet, "encoding": encoding}.items():
        checked(name, value, Name | None)

    def beside(other: Source, name: str) -> Table:
        if not is_path(other):
            return as_table(other, name)
        # `stsjax mark` starts its file of labels with a header alone.
        return read_beside(other, encoding=encoding, sheet=sheet, needs_rows=False)

    if key is None or is_path(key):
        key_table = read_key_file(source, key, key_sheet, encoding=encoding, sheet=sheet)
    else:
        key_table = as_table(key, "the key")
    with ExitStack() as stack:
        if is_path(source):
            own_sheet = answers_sheet(source, key, key_sheet, sheet)
            chunks = stack.enter_context(rereadable(source, chunk_rows, encoding=encoding, sheet=own_sheet))
            table = chunks if chunk_rows else next(chunks())
        else:
            table = as_table(source, "the table")
        request = Request(
            task=task and task.strip().lower(),
            default_task=default_task,
            numeric=[str(name) for name in listed(numeric)],
            carried=carried,
            feature_sets=feature_sets,
            need_texts=need_texts,
            columns=checked("columns", {} if columns is None else columns, Headers),
            key=key_table,
            read_labels=read_labels,
            missing=[str(value) for value in listed(missing)],
            zeros_are_grades=zeros_are_grades,
            label_range=None if label_range is None else LabelRange.given(label_range),
            labels=[beside(each, "the table of labels") for each in listed(labels) if read_labels],
        )
        named = None if levels is None else [str(level) for level in listed(levels)]
        files = [os.fspath(each) for each in (source, key, *listed(labels)) if is_path(each)]
        found = Sheet(table, request, named, fixed_levels, files)
        if chunk_rows:  # A copy of standard input must last as long as the sheet.
            weakref.finalize(found, stack.pop_all().close)
    return found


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
    """Read a file as the commands do, into a table that a `Scorer` takes. `read_sheet` has the arguments.

    Columns with no role are left out, unless `levels` or `numeric` names them.
    """
    found = read_sheet(
        source,
        task=task,
        levels=levels,
        numeric=numeric,
        columns=columns,
        key=key,
        key_sheet=key_sheet,
        labels=labels,
        missing=missing,
        zeros_are_grades=zeros_are_grades,
        sheet=sheet,
        encoding=encoding,
    )
    found.check_labels(found.label_range)
    return found.pairs.table


def is_path(source: Source) -> TypeGuard[str]:
    return isinstance(source, str | os.PathLike)


def as_table(source: Source, name: str) -> Table:
    """Return a table that has been read already as it is, and a DataFrame as a table of this name."""
    return source if isinstance(source, Table) else Frame.of(source, name)
