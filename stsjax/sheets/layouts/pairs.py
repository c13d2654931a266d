"""A table that holds whole pairs, one a row."""

import re
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from stsjax import tasks
from stsjax.data.pairs import as_name
from stsjax.errors import InputError, check_choice
from stsjax.io.table import Table
from stsjax.sheets import key_points, names, references
from stsjax.sheets.chunk import Chunk, Request, SheetLayout, Slot
from stsjax.sheets.columns import Chooser, choose_grader, choose_levels, describe, read_maxima
from stsjax.sheets.frames import Frame
from stsjax.sheets.names import slug, slugs
from stsjax.sheets.question_ids import holds_ids, is_text, may_hold_names
from stsjax.sheets.typed_grades import read_grades
from stsjax.tasks import Task, Text

_ROLES = ("text_a", "text_b", "label", "max_points", "prompt", "task", "domain", "group", "id", "rubric")


class PairRows(SheetLayout):
    """The layout with one pair in each row, whose columns are found by their usual headers.

    The request's `task` wins over a column of tasks, which wins over its `default_task`, which wins over
    what the headers imply. In a DataFrame, a column that has a role's exact name always has that role.
    """

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        own = [*request.levels, *request.numeric]
        for role in request.columns:
            check_choice("role in --column:", role, dict.fromkeys([*_ROLES, "grader", *own]))
        exact = {role: role for role in _ROLES if isinstance(first, Frame) and role in first.cells.columns}
        unread = {} if request.read_labels else {"label": ""}
        chooser = Chooser(first, {**exact, **request.columns, **unread})
        for name in request.numeric:
            chooser.roles[name] = chooser.find(chooser.overrides.get(name, name))
        self.task = _choose_task(chooser, request, exact)
        task = tasks.TASKS[self.task] if self.task else tasks.DEFAULT
        self._key_points = key_points.find_columns(first) if task.has_prompt else {}
        self._references: list[str] = []
        if request.need_texts:
            self._references = _choose_texts(chooser, task, known=bool(self.task))
        else:
            chooser.choose("text_a")
            chooser.choose("text_b")
        level_columns = {chooser.overrides.get(level, level) for level in (*request.levels, *request.carried)}
        chooser.choose("label", {"label"}, names.LABEL - set(map(slug, level_columns)))
        if not task.ranked:
            chooser.choose("max_points", {"maxpoints"}, names.MAXIMUM if task.has_prompt else ())
        chooser.choose("prompt", *_prompt_headers(chooser, task, exact))
        chooser.choose("rubric", {"rubric"} if task.has_prompt or self.task is None else ())
        chooser.choose("domain", {"domain"})
        # Outside ranking, "Group" is more often a class of students than a list of candidates.
        grouped = task.ranked or (self.task is None and "group" in first.cells.columns)
        chooser.choose("group", {"group"} if grouped else ())
        chooser.choose("id", {"id"})
        if request.read_labels:
            choose_grader(chooser, [*own, *request.carried])
        # Levels and numeric columns keep the names by which the user asked for them.
        self.roles = chooser.roles | choose_levels(chooser, request.levels)
        self._question_id = _question_id_column(chooser, self.roles)

    @classmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        return request.key is None

    def read(self, table: Table) -> Chunk:
        """Read a chunk's pairs. Columns with no role are dropped from a file, and kept from a DataFrame."""
        labels, typed = read_grades(table, self.roles.get("label"), self.request.missing)
        columns = {role: labels if role == "label" else self._column(table, role) for role in self.roles}
        if self._question_id and "question_id" not in columns:
            columns["question_id"] = table.cells[self._question_id]
        columns.setdefault("label", labels)
        if isinstance(table, Frame):
            unused = [name for name in (*_ROLES, "grader", "question_id") if name not in columns]
            pairs = _without_stray_references(table.cells.drop(unused, strict=False).with_columns(**columns))
        else:
            pairs = pl.DataFrame(columns)
        if self._references[1:]:
            pairs = references.with_alternatives(pairs, table, self._references)
        if self._key_points:
            pairs = references.with_key_points(pairs, table, self._key_points)
        column = self.roles.get("text_a", next(iter(self._key_points), None))
        if self.task in tasks.having("has_prompt") and column and not _is_exact(table, "text_a", column):
            references.check_blank(pairs, table, column, self.request.levels)
        answer = self.roles.get("text_b", next(iter(table.cells.columns), ""))
        listed = {"text_a": " + ".join(self._references)} if self._references else {}
        description = describe(self.roles | listed) + ("" if "label" in self.roles else ", no label column")
        slots = [Slot(answer, self.roles.get("label"), ())]
        return Chunk(self, table, pairs, slots, self.roles, description, typed=typed)

    def _column(self, table: Table, role: str) -> pl.Series:
        column = self.roles[role]
        if role == "max_points" and role not in self.request.numeric:
            return read_maxima(table, column, self._ranked(table))
        if _is_exact(table, role, column):
            return table.cells[column]
        if role in self.request.numeric:
            return _feature(table, column)
        cells = table.cells[column]
        texts = cells if cells.dtype == pl.String else pl.Series(table.texts(column), dtype=pl.String)
        return (
            texts.fill_null("") if role in ("text_a", "text_b") else texts.str.strip_chars().replace("", None)
        )

    def _ranked(self, table: Table) -> pl.Series | bool:
        if "task" not in self.roles:
            return False
        return as_name(table.cells[self.roles["task"]]).str.to_lowercase().is_in(tasks.having("ranked"))


def _is_exact(table: Table, role: str, column: str) -> bool:
    """Say whether this is a DataFrame's column with its role's exact name, which needs no parsing."""
    return isinstance(table, Frame) and column == role


def _choose_task(chooser: Chooser, request: Request, exact: Collection[str]) -> str | None:
    """Return the task of every row, or None if the column of tasks or the default decides."""
    found = chooser.matching({"task"})
    holds_tasks = "task" in exact or any(_holds_tasks(chooser.table, column) for column in found)
    column = chooser.choose("task", {"task"} if holds_tasks else ())
    task = request.task or (None if column else request.default_task)
    if task:
        check_choice("task", task, tasks.of_pairs())
        return task
    # If no texts are needed and some columns have exact names, the other headers do not imply a task.
    if column or (not request.need_texts and {"text_a", "text_b", "label"}.intersection(exact)):
        return None
    return _implied_task(chooser)


def _holds_tasks(table: Table, column: str) -> bool:
    """Say whether any cell of a column names a task. A misspelt task in such a column is refused later."""
    cells = table.cells[column]
    if not is_text(cells):
        return False
    return as_name(cells.unique()).str.to_lowercase().is_in(tasks.of_pairs()).any()


def _implied_task(chooser: Chooser) -> str | None:
    if chooser.matching({"texta"}) and chooser.matching({"textb"}):
        return None
    if key_points.find_columns(chooser.table) or references.find_references(Chooser(chooser.table, {})):
        return tasks.having("has_prompt")[0]
    # Later tasks have more specific headers, so they are tried first. The default task is tried last.
    others = [tasks.TASKS[name] for name in reversed(tasks.of_pairs()) if name != tasks.DEFAULT.name]
    for task in others:
        if chooser.matching(slugs(task.text_a.usual) | slugs(task.text_b.usual)):
            return task.name
    for task in others:
        if task.implied_by and all(chooser.matching({slug(header)}) for header in task.implied_by):
            return task.name
    return tasks.DEFAULT.name if chooser.matching(slugs(tasks.DEFAULT.text_a.usual)) else None


def _choose_texts(chooser: Chooser, task: Task, known: bool) -> list[str]:
    """Choose the two texts, and return the columns of references if the task has them."""

    def headers(text: Text) -> list[frozenset[str]]:
        return [slugs(tier) for tier in (text.usual, *text.others)]

    advice = "" if known else ", or give the --task"
    python_advice = "" if known else ", or give the `task`"
    if task.has_prompt:
        advice = ", or give a key with --key"
    chooser.choose("text_b", {"textb"}, *headers(task.text_b))
    found = references.find_references(chooser) if task.has_prompt else []
    # Columns are alternative references only if they share a stem, unlike `Solution` and `Model answer`.
    stems = {slug(chooser.table.header(column)).rstrip("0123456789") for column in found} - {""}
    if len(stems) == 1 and ("text_a" in chooser.overrides or not chooser.matching({"texta"})):
        chooser.roles["text_a"] = found[0]
    else:
        chooser.choose("text_a", {"texta"}, *headers(task.text_a), {slug(column) for column in found})
        found = references.find_references(
            replace(chooser, overrides={"text_a": chooser.roles.get("text_a", "")})
        )
    if "text_a" in chooser.roles or not (task.has_prompt and references.may_be_absent(chooser)):
        first = chooser.require("text_a", task.text_a.meaning, advice, python_advice)
        chooser.roles = {"text_a": first} | chooser.roles
    chooser.require("text_b", task.text_b.meaning, advice, python_advice)
    guessed = [chooser.roles.get(role, "") for role in ("text_a", "text_b") if role not in chooser.overrides]
    if task.has_prompt and (numbered := [c for c in guessed if re.fullmatch(r"question\d", slug(c))]):
        raise InputError(
            f"{chooser.table.source} seems to have a column for each question, such as {numbered[0]!r}, and "
            "one question is no reference for another. Give a key with --key, or name the reference and "
            'the answer with --column text_a="HEADER" --column text_b="HEADER".'
        )
    return found if task.has_prompt else []


def _prompt_headers(chooser: Chooser, task: Task, exact: Collection[str]) -> list[Collection[str]]:
    """Return the tiers of headers for the prompt. `question` is one, unless a DataFrame has ids in it."""
    if not task.has_prompt:
        return [{"prompt"}]
    questions = (chooser.table.cells[column] for column in chooser.matching({"question"}))
    if "text_a" in exact and "text_b" in exact and any(map(holds_ids, questions)):
        return [{"prompt"}, names.PROMPT]
    return [{"prompt"}, names.PROMPT, {"question"}]


def _question_id_column(chooser: Chooser, roles: dict[str, str]) -> str | None:
    """Find the column that may name each row's question. Only the cells that look like ids are kept later."""
    cells = chooser.table.cells
    if "question_id" in cells.columns:
        found = ["question_id"]
    else:
        found = [column for role, column in roles.items() if slug(role) == "question"]
        found += [*chooser.matching(names.QUESTION_ID), *chooser.matching({"question"})]
    texts = roles.get("text_a"), roles.get("text_b")
    return next((column for column in found if may_hold_names(cells[column]) and column not in texts), None)


def _feature(table: Table, column: str) -> pl.Series:
    numbers = table.numbers(column)
    if len(empty := numbers.is_null().arg_true()):
        where = table.where(empty[0], column)
        raise InputError(f"{where}: a feature needs a number in every row. Fill the cell in.")
    return numbers


def _without_stray_references(pairs: pl.DataFrame) -> pl.DataFrame:
    """Drop a DataFrame's column `references`, unless it has a key's form: lists that contain `text_a`."""
    if pairs.schema.get("references") == pl.List(pl.String) and pairs.schema.get("text_a") == pl.String:
        listed = pl.col("references").list.contains(pl.col("text_a")).fill_null(False)
        if pairs.select(listed.all()).item():
            return pairs
    return pairs.drop("references", strict=False)
