"""Which of a table's columns is which, and the pairs that they make."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from stsjax.data.pairs import TASKS
from stsjax.errors import InputError, check_choice
from stsjax.io.cells import is_blank, tidy
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.names import slug

_ROLES = ("text_a", "text_b", "label", "max_points", "prompt", "task", "domain", "group", "id")


@dataclass
class Chooser:
    """Gives the columns of a table their roles, each column at most one."""

    table: Table
    overrides: Mapping[str, str]  # by role: the header that the user named, or "" for no column
    roles: dict[str, str] = field(default_factory=dict)

    def matching(self, slugs: Collection[str]) -> list[str]:
        return [column for column in self.table.cells.columns if slug(self.table.header(column)) in slugs]

    def find(self, header: str) -> str:
        """The column that the user means by a header, which may be in another case or spacing."""
        columns = self.table.cells.columns
        found = [header] if header in columns else [c for c in columns if slug(c) == slug(header)]
        if len(found) != 1:
            check_choice(f"column of {self.table.source}:", header, found or columns)
        return found[0]

    def choose(self, role: str, *tiers: Collection[str]) -> str | None:
        """Take the column that the user named, or else the one in the first tier of names that has any."""
        if role in self.overrides:
            if self.overrides[role]:
                self.roles[role] = self.find(self.overrides[role])
            return self.roles.get(role)
        taken = {*self.roles.values(), *self.overrides.values()}
        named = {slug(header) for header in self.overrides.values()}
        for tier in tiers:
            found = [c for c in self.matching(tier) if c not in taken and slug(c) not in named]
            if len(found) > 1:
                raise InputError(
                    f"{self.table.source}: {role} could be {' or '.join(map(repr, found))}. "
                    f'Choose one, as in --column {role}="{found[0]}".'
                )
            if found:
                self.roles[role] = found[0]
                break
        return self.roles.get(role)

    def require(self, role: str, meaning: str, advice: str = "") -> str:
        if role not in self.roles:
            found = ", ".join(repr(column[:40]) for column in self.table.cells.columns[:20])
            raise InputError(
                f"{self.table.source} has no column for {meaning}. Its header is: {found}. Name the column "
                f'with --column {role}="HEADER"{advice}. If that row is data, add a header above it.'
            )
        return self.roles[role]


def describe(roles: Mapping[str, str]) -> str:
    return ", ".join(f"{role} = {column!r}" for role, column in roles.items())


@dataclass(frozen=True)
class Columns:
    """The table's column for each column of the pairs. `str` describes the choice."""

    roles: Mapping[str, str]  # levels and numeric columns go by the names that they were asked for
    numeric: tuple[str, ...]
    task: str | None  # the one given, or else the one that the headers imply

    def __str__(self) -> str:
        return describe(self.roles) + ("" if "label" in self.roles else ", no label column")


def choose_columns(
    table: Table,
    *,
    task: str | None = None,
    default_task: str | None = None,
    overrides: Mapping[str, str] | None = None,
    levels: Sequence[str] = (),
    numeric: Sequence[str] = (),
    need_texts: bool = True,
) -> Columns:
    """Find the columns of the pairs by their usual names. `overrides` maps a role to a header.

    `task` wins over a column of tasks, which wins over `default_task`, which wins over what headers imply.
    """
    chooser = Chooser(table, overrides or {})
    for role in chooser.overrides:
        check_choice("role in --column:", role, dict.fromkeys([*_ROLES, *levels, *numeric]))
    for name in numeric:
        chooser.roles[name] = chooser.find(chooser.overrides.get(name, name))
    holds_tasks = any(_holds_tasks(table, column) for column in chooser.matching({"task"}))
    mixed = chooser.choose("task", {"task"} if holds_tasks else ())
    task = task or (None if mixed else default_task or _implied_task(chooser))
    if task:
        check_choice("task", task, TASKS)
    if need_texts:
        _choose_texts(chooser, task)
    chooser.choose("label", {"label"}, names.LABEL)
    if task != "asr":
        chooser.choose("max_points", {"maxpoints"}, names.MAXIMUM if task == "sas" else ())
    chooser.choose("prompt", *({"prompt"}, names.PROMPT, {"question"}) if task == "sas" else [{"prompt"}])
    chooser.choose("domain", {"domain"})
    # Outside ranking, "Group" is more often a class of students than a list of candidates.
    ranked = task == "asr" or (task is None and "group" in table.cells.columns)
    chooser.choose("group", {"group"} if ranked else ())
    chooser.choose("id", {"id"})
    return Columns(chooser.roles | choose_levels(chooser, levels), tuple(numeric), task)


def choose_levels(chooser: Chooser, levels: Sequence[str]) -> dict[str, str]:
    found = {level: chooser.find(chooser.overrides.get(level, level)) for level in levels}
    for level, column in found.items():
        if level in ("text_a", "text_b", "label", "task") and chooser.roles.get(level) != column:
            raise InputError(f"{level!r} has a meaning of its own. Write --levels {level.title()} instead.")
    return found


def _holds_tasks(table: Table, column: str) -> bool:
    """Whether a column names tasks at all. If it does, a misspelt one is an error for later."""
    return any(tidy(text) in TASKS for text in table.texts(column))


def _implied_task(chooser: Chooser) -> str | None:
    if chooser.matching({"texta"}) and chooser.matching({"textb"}):
        return None
    if chooser.matching(names.QUERY | names.CANDIDATE):
        return "asr"
    if chooser.matching(names.REFERENCE | names.RESPONSE):
        return "sas"
    if chooser.matching({"question"}) and chooser.matching({"sentence"}):
        return "asr"
    return "sts" if chooser.matching(names.FIRST) else None


def _choose_texts(chooser: Chooser, task: str | None) -> None:
    first: list[Collection[str]]
    second: list[Collection[str]]
    if task == "sas":
        # Beside a column that is plainly the student's, "Answer" is the reference.
        first, second = [names.REFERENCE, names.FIRST, {"answer"}], [names.RESPONSE, names.SECOND, {"answer"}]
        meanings, advice = ("the reference answer", "the student's answer"), ", or give a key with --key"
    elif task == "asr":
        first = [names.QUERY, {"question"}, names.FIRST]
        second = [names.CANDIDATE, {"answer", "sentence", "response", "text"}, names.SECOND]
        meanings, advice = ("the question", "the candidate"), ""
    else:
        first = [names.FIRST, names.REFERENCE | names.QUERY]
        second = [names.SECOND, names.RESPONSE | names.CANDIDATE]
        meanings, advice = ("the first text", "the second text"), "" if task else ", or give the --task"
    chooser.choose("text_b", {"textb"}, *second)
    chooser.choose("text_a", {"texta"}, *first)
    chooser.roles = {"text_a": chooser.require("text_a", meanings[0], advice)} | chooser.roles
    chooser.require("text_b", meanings[1], advice)


def read_maxima(table: Table, column: str, task_column: str | None = None) -> pl.Series:
    """Each row's maximum points. Rows for ranking have none."""
    maxima = table.numbers(column).to_list()
    for row, task in enumerate(table.texts(task_column) if task_column else [""] * len(maxima)):
        if tidy(task) == "asr":
            maxima[row] = None
        elif (maxima[row] or 0) <= 0:
            raise InputError(
                f"{table.where(row, column)}: the maximum points must be a number above zero. "
                "Give them on every row, or ignore the column with --column max_points=."
            )
    return pl.Series(maxima, dtype=pl.Float64)


def to_pairs(table: Table, columns: Columns) -> pl.DataFrame:
    """One pair for each row of the table, in its order. Columns with no role stay behind in the table."""
    pairs = {"label": pl.Series([None] * table.cells.height, dtype=pl.Float64)}
    for role, column in columns.roles.items():
        if role == "label" or role in columns.numeric:
            pairs[role] = table.numbers(column)
        elif role == "max_points":
            pairs[role] = read_maxima(table, column, columns.roles.get("task"))
        elif role in ("text_a", "text_b"):
            pairs[role] = pl.Series(table.texts(column), dtype=pl.String)
        else:
            pairs[role] = pl.Series([text.strip() or None for text in table.texts(column)], dtype=pl.String)
    for role in columns.numeric:
        if (empty := pairs[role].is_null()).any():
            where = table.where(empty.arg_true()[0], columns.roles[role])
            raise InputError(f"{where}: a feature needs a number in every row. Fill the cell in.")
    if columns.task == "sas" and "text_a" in pairs:
        for row, text in enumerate(pairs["text_a"]):
            if is_blank(text):
                raise InputError(
                    f"{table.where(row, columns.roles['text_a'])}: no reference answer. Give it on every "
                    "row, in cells that are not merged, and delete any row of totals."
                )
    return pl.DataFrame({role: pairs[role] for role in [*columns.roles, "label"]})
