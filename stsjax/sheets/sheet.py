"""A table as pairs, by itself or joined to an answer key, and the way back to the table's shape."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from stsjax.errors import InputError, check_choice, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets import keys, names
from stsjax.sheets.columns import Chooser, Columns, choose_levels, describe, read_maxima, to_pairs
from stsjax.sheets.keys import Key, Question, question_slug, read_key
from stsjax.sheets.names import slug

_ROLES = ("question", "text_b", "label", "id", "domain")
_TOTALS = ("total", "totals", "sum", "average", "mean")
_BRACKETED_MAXIMUM = re.compile(r"[(\[] *(max\w*\W*|out of|/)? *\d[\d.,]* *(pts|points|marks)? *[)\]]$")


class Slot(NamedTuple):
    """A column of answers, the column of their grades, and each row's question."""

    answer: str
    grade: str | None
    questions: Sequence[str]


@dataclass(frozen=True, eq=False)
class Sheet:
    """The answers of a table as pairs, row by row and left to right. `str` describes the columns chosen."""

    table: Table
    # With a key: row, question, prompt, text_a, references, text_b, label, max_points, id and the levels.
    pairs: pl.DataFrame
    slots: Sequence[Slot]
    wide: bool
    roles: Mapping[str, str]  # the table's column for a role, where one column has it
    description: str
    origins: Mapping[int, str] = field(default_factory=dict)  # by pair: where its label stands, if elsewhere

    def __str__(self) -> str:
        return self.description

    def where(self, pair: int, role: str = "label") -> str:
        """The place of one of a pair's cells, in the words that start an error message."""
        row, index = divmod(pair, len(self.slots))
        slot = self.slots[index]
        if role == "label":
            return self.origins.get(pair) or self.table.where(row, slot.grade or slot.answer)
        return self.table.where(row, self.roles.get(role, slot.answer))

    def with_results(self, results: pl.DataFrame, grades: Iterable[float | None] | None = None) -> Table:
        """The table with each pair's results, and with `grades` in its empty grade cells.

        In a wide sheet, the added columns start with their question's header: `Q1 prediction`.
        """
        table, step = self.table, len(self.slots)
        grades = None if grades is None else list(grades)
        added = []
        for index, slot in enumerate(self.slots):
            prefix = f"{slot.answer} " if self.wide else ""
            if grades is not None:
                table = table.with_labels(slot.grade or f"{prefix}grade", grades[index::step])
            added += [column.gather_every(step, index).alias(prefix + column.name) for column in results]
        return table.with_results(pl.DataFrame(added))


def as_sheet(table: Table, columns: Columns) -> Sheet:
    """A table that holds whole pairs, one a row."""
    slot = Slot(columns.roles.get("text_b", table.cells.columns[0]), columns.roles.get("label"), ())
    return Sheet(table, to_pairs(table, columns), [slot], False, columns.roles, str(columns))


def join_key(
    table: Table, key: Table, *, overrides: Mapping[str, str] | None = None, levels: Sequence[str] = ()
) -> Sheet:
    """Pair each answer with its question in the key, in a long sheet or a wide one.

    A long sheet has a column that names each row's question. A wide one has a column for each question.
    The sheet's `domain` tells questions of one name apart, as `levels` do.
    """
    overrides = overrides or {}
    for role in overrides:
        check_choice("role in --column:", role, dict.fromkeys([*_ROLES, *keys.ROLES, *levels]))
    levels = [level for level in levels if level != "question"]  # the pairs have it in any case
    chooser = Chooser(table, {role: name for role, name in overrides.items() if role not in keys.ROLES})
    if chooser.choose("domain", {"domain"}) and "domain" not in levels:
        levels = ["domain", *levels]
    answers = read_key(key, table, overrides, levels)
    slots = [] if "question" in overrides else _wide_slots(table, answers)
    if wide := bool(slots):
        _refuse_totals(table)
        layout = ", ".join(f"{s.answer!r}" + (f" graded in {s.grade!r}" if s.grade else "") for s in slots)
        layout = f"answers in {layout}"
    else:
        slots = [_long_slot(chooser, answers)]
        if "max_points" not in {*answers.roles, *overrides}:
            chooser.choose("max_points", {"maxpoints"}, names.MAXIMUM)
        layout = describe(chooser.roles)
    chooser.choose("id", {"id"})
    carried = {role: column for role, column in chooser.roles.items() if role == "id"}
    carried |= choose_levels(chooser, levels)
    if wide:
        in_slots = [column for slot in slots for column in (slot.answer, slot.grade)]
        _point_out_unused_grades(table, [*in_slots, *carried.values()])
    pairs = pl.concat(_pair(table, slot, answers, carried, chooser.roles.get("question")) for slot in slots)
    if "max_points" in chooser.roles:
        pairs = pairs.with_columns(max_points=read_maxima(table, chooser.roles["max_points"]))
    description = f"{layout}; in the key, {describe(answers.roles)}"
    return Sheet(
        table, pairs.sort("row", maintain_order=True), slots, wide, chooser.roles | carried, description
    )


def _long_slot(chooser: Chooser, key: Key) -> Slot:
    chooser.choose("question", names.QUESTION_ID, {"question"}, names.PROMPT)
    chooser.choose("text_b", {"textb"}, names.RESPONSE, {"answer"})
    chooser.choose("label", {"label"}, names.LABEL)
    advice = (
        f", or head each column of answers with its question in the key, such as {key.questions[0].name!r}"
    )
    questions = chooser.table.texts(chooser.require("question", "the question", advice))
    return Slot(chooser.require("text_b", "the student's answer"), chooser.roles.get("label"), questions)


def _wide_slots(table: Table, key: Key) -> list[Slot]:
    """The columns headed by a question of the key, as `Q1` or `Answer 1`, with `Q1 points` for the grade."""
    known = {spelling: question.name for question in key.questions for spelling in question.slugs()}
    columns = table.cells.columns
    headers = {column: tidy(table.header(column)) for column in columns}
    answers = _by_question(table.source, headers, known, {"", "answer", *names.RESPONSE})
    if not answers:
        return []
    bare = {column: _BRACKETED_MAXIMUM.sub("", header) for column, header in headers.items()}
    grades = _plain_grades(bare, answers) | _by_question(table.source, bare, known, names.GRADE | {"label"})
    if absent := [name for name in dict.fromkeys(known.values()) if name not in answers]:
        notify(f"{table.source} has no column for these questions of {key.source}: {', '.join(absent)}.")
    numbered = (c for c in columns if re.fullmatch(r"(q|question|answer|response)[\d.]+[a-z]?", slug(c)))
    if unknown := [column for column in numbered if column not in answers.values()]:
        notify(f"These columns are not graded, since {key.source} lacks them: {', '.join(unknown)}.")
    return [Slot(column, grades.get(name), [name] * table.cells.height) for name, column in answers.items()]


def _plain_grades(headers: Mapping[str, str], answers: Mapping[str, str]) -> dict[str, str]:
    """For each question, the first column between its answer and the next that is called just "Points".

    After the last of several answers it may be a total, so it counts only if another question has one too.
    """
    columns = list(headers)
    found: dict[str, str] = {}
    spans = pairwise([*map(columns.index, answers.values()), len(columns)])
    for name, (start, end) in zip(answers, spans, strict=True):
        plain = [column for column in columns[start + 1 : end] if slug(headers[column]) in names.GRADE]
        if plain and (end < len(columns) or found or len(answers) == 1):
            found[name] = plain[0]
    return found


def _point_out_unused_grades(table: Table, used: Collection[str | None]) -> None:
    unused = [
        repr(column)
        for column in table.cells.columns
        if column not in used and names.GRADE.intersection(re.findall(r"[a-z]+", tidy(column)))
    ]
    if unused:
        notify(
            f"These columns of {table.source} are not read as grades: {', '.join(unused)}. "
            "If one holds a question's grades, head it as in 'Q1 points'."
        )


def _by_question(
    source: str, headers: Mapping[str, str], known: Mapping[str, str], words: Collection[str]
) -> dict[str, str]:
    """For each question, the column whose header is the question with one of `words` before or after it."""
    found: dict[str, str] = {}
    for column in headers:
        header = slug(headers[column])
        rests = [header.removeprefix(word) for word in words if header.startswith(word)]
        rests += [header.removesuffix(word) for word in words if header.endswith(word)]
        matches = [rest for rest in map(question_slug, rests) if rest in known]
        if matches and found.setdefault(name := known[max(matches, key=len)], column) != column:
            raise InputError(
                f"{source}: both {found[name]!r} and {column!r} are question {name!r}. Rename one."
            )
    return found


def _refuse_totals(table: Table) -> None:
    """A last row of averages would be learned from, as a student who got points for blank answers."""
    column = table.cells.columns[0]
    if slug(text := table.texts(column)[-1]) in _TOTALS:
        raise InputError(f"{table.where(-1, column)}: {text!r} is not a student. Delete that row.")


def _pair(
    table: Table, slot: Slot, key: Key, carried: Mapping[str, str], question_column: str | None
) -> pl.DataFrame:
    extras = {
        role: [text.strip() or None for text in table.texts(column)] for role, column in carried.items()
    }
    lookup: dict[tuple[tuple[str, ...], str], list[Question]] = {}
    for question in key.questions:
        for spelling in question.slugs():
            lookup.setdefault((question.place, spelling), []).append(question)
    asked = []
    for row, name in enumerate(slot.questions):
        place = tuple(tidy(extras[level][row] or "") for level in key.levels)
        found = lookup.get((place, question_slug(name)), [])
        if len(found) != 1:
            raise InputError(
                f"{table.where(row, question_column or slot.answer)}: {key.source} has "
                f"{'more than one' if found else 'no'} question {' / '.join([*place, name])!r}. "
                "Give the question the same id in both files."
            )
        asked += found
    columns: dict[str, Any] = {
        "row": range(table.cells.height),
        "question": [question.name for question in asked],
        "prompt": pl.Series([question.prompt for question in asked], dtype=pl.String),
        "text_a": [question.references[0] for question in asked],
        "references": [question.references for question in asked],
        "text_b": table.texts(slot.answer),
        "label": table.numbers(slot.grade)
        if slot.grade
        else pl.Series([None] * len(asked), dtype=pl.Float64),
        "max_points": pl.Series([question.max_points for question in asked], dtype=pl.Float64),
    }
    pairs = pl.DataFrame(
        columns | {role: pl.Series(texts, dtype=pl.String) for role, texts in extras.items()}
    )
    if slot.grade and (over := pairs.filter(pl.col("label") > pl.col("max_points"))).height:
        row, label, most = over.select("row", "label", "max_points").row(0)
        raise InputError(
            f"{table.where(row, slot.grade)}: {label:g} is above the question's maximum of {most:g}. "
            f"Correct the grade, or the maximum in {key.source}."
        )
    return pairs
