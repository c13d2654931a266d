"""Answer keys: each question's text, references, key points and maximum points."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from stsjax.data import key_points
from stsjax.data.key_points import KeyPoint
from stsjax.errors import InputError, notify
from stsjax.io.cells import is_blank, tidy
from stsjax.io.table import Table
from stsjax.sheets import key_points as point_columns
from stsjax.sheets import names
from stsjax.sheets.columns import Chooser
from stsjax.sheets.names import slug

ROLES = ("key_question", "prompt", "text_a", "max_points", "rubric")
LONGEST_ID = 2  # in words: a longer name is the question's text

Place = tuple[str, ...]  # a question's values of the levels that the key has

_ANSWERS = names.slugs("text_a, answer, alternative, alternative answer, accepted answer, right answer, key")
# This matches a number in front of a text, as in `Q3 Why?` or `2b) Why?`. A bare number, as in `2 plus 2?`,
# is part of the text.
_NUMBERED = re.compile(
    r"(?:(?:question|q)\W*(?P<named>\d+(?:\.\d+)*[a-z]?)\b[\s.:)\N{EN DASH}-]*"
    r"|(?P<bare>\d+(?:\.\d+)*[a-z]?)[.:)]\s)"
    r"\s*(?P<text>.*[^\W\d].*)",
    re.DOTALL | re.IGNORECASE,
)


def question_slug(name: str) -> str:
    """Normalise a question's name, so that `Question 1`, `Q01`, `1.0` and `1` are equal."""
    bare = re.sub(r"^(question|q)?0*(?=\d)", "", slug(name))
    return re.sub(r"^(\d+)\.0+$", r"\1", bare) or tidy(name)


@dataclass
class Question:
    name: str
    place: Place
    row: int  # the question's first row in the key
    prompt: str | None = None
    max_points: float | None = None
    references: list[str] = field(default_factory=list)  # alternatives; there may be none
    key_points: list[KeyPoint] = field(default_factory=list)
    rubric: str | None = None

    def slugs(self) -> set[str]:
        """Return the slugs by which a sheet may name the question: its id, its text, or both."""
        spellings = [self.name, self.prompt, f"{self.name} {self.prompt}"] if self.prompt else [self.name]
        return {question_slug(spelling) for spelling in [*spellings, *_number_and_text(self.name)]}


@dataclass(frozen=True)
class Key:
    source: str
    questions: list[Question]
    levels: list[str]  # the levels that distinguish questions of the same name
    roles: Mapping[str, str]

    def find(self, name: str, place: Place = ()) -> list[Question]:
        """Return the questions that match a name, which is an id, a text, or a number and then a text.

        Punctuation counts only where it tells questions apart. A text that the key has wins over a number.
        """
        for spelling in [name, *reversed(_number_and_text(name))]:
            if found := self._by_slug.get((place, question_slug(spelling)), []):
                same = [each for each in found if _words(spelling) in map(_words, [each.name, each.prompt])]
                return same or found
        return []

    @cached_property
    def _by_slug(self) -> dict[tuple[Place, str], list[Question]]:
        lookup: dict[tuple[Place, str], list[Question]] = {}
        for question in self.questions:
            for spelling in question.slugs():
                lookup.setdefault((question.place, spelling), []).append(question)
        return lookup


def question_columns(asked: Sequence[Question]) -> pl.DataFrame:
    """Return the key's columns for each pair. With no reference and no key points, `text_a` is ""."""
    references = [each.references or [key_points.joined(each.key_points)] for each in asked]
    columns = [
        pl.Series("question", [each.name for each in asked], pl.String),
        pl.Series("prompt", [each.prompt for each in asked], pl.String),
        pl.Series("text_a", [first for first, *_ in references], pl.String),
        pl.Series("references", references, pl.List(pl.String)),
        pl.Series("max_points", [each.max_points for each in asked], pl.Float64),
    ]
    if any(each.key_points for each in asked):
        columns.append(key_points.as_column(each.key_points for each in asked))
    if any(each.rubric for each in asked):
        columns.append(pl.Series("rubric", [each.rubric for each in asked], pl.String))
    return pl.DataFrame(columns)


def read_key(table: Table, sheet: Table, overrides: Mapping[str, str], levels: Sequence[str]) -> Key:
    """Gather a key's questions. Further references and key points stand in further columns or rows.

    A question's rows must agree in any other column that `sheet` has too, since that may be a level.
    """
    points = point_columns.with_plain_points(table, point_columns.find_columns(table))
    chooser = _choose_roles(table, overrides, point_columns.headers(points))
    references = reference_columns(chooser, names.REFERENCE | _ANSWERS)
    shared = {level: found[0] for level in levels if (found := chooser.matching({slug(level)}))}
    shared = {level: column for level, column in shared.items() if column not in chooser.roles.values()}
    used = {*chooser.roles.values(), *references, *point_columns.headers(points), *shared.values()}
    unused = [column for column in table.cells.columns if column not in used and table.cells[column].count()]
    if unused and not references and not points and "text_a" not in overrides:
        chooser.require("text_a", "the reference answer", ", or say that it has none with --column text_a=")
    if unheaded := [column for column in unused if is_blank(table.header(column))]:
        notify(
            f"In {table.source}, {unheaded[0]} has no header and is not read. "
            "If it holds accepted answers, head it as in 'Reference 2'."
        )

    asked = _question_of_each_row(table, chooser.roles["key_question"], shared.values())
    in_sheet = {slug(sheet.header(column)) for column in sheet.cells.columns} - {""}
    for column in chooser.matching(in_sheet):
        if column in unused:
            _check_is_no_level(table, column, asked, sheet, levels)
    if prompts := chooser.roles.get("prompt"):
        _fill_in(table, prompts, asked, "prompt", [text.strip() or None for text in table.texts(prompts)])
    if rubrics := chooser.roles.get("rubric"):  # A rubric may go on over a question's rows.
        for question, text in zip(asked, map(str.strip, table.texts(rubrics)), strict=True):
            if text not in (question.rubric or ""):
                question.rubric = "\n".join(filter(None, [question.rubric, text]))
    if maxima := chooser.roles.get("max_points"):
        _fill_in(table, maxima, asked, "max_points", table.numbers(maxima).to_list())
    for question, *texts in zip(asked, *map(table.texts, references), strict=True):
        question.references[:] = dict.fromkeys([*question.references, *(t for t in texts if not is_blank(t))])
    for question, own in zip(asked, point_columns.read_key_points(table, points), strict=True):
        question.key_points[:] = dict.fromkeys([*question.key_points, *own])

    questions = list({question.row: question for question in asked}.values())
    _settle_maxima(table, maxima, questions)
    for question in questions:
        if "prompt" not in chooser.roles and len(question.name.split()) > LONGEST_ID:
            question.prompt = question.name
    listed = {"text_a": " + ".join(references), "key points": " + ".join(points)}
    roles = chooser.roles | {role: columns for role, columns in listed.items() if columns}
    return Key(table.source, questions, list(shared), roles)


def _choose_roles(table: Table, overrides: Mapping[str, str], taken: Collection[str]) -> Chooser:
    own = {role: overrides[role] for role in ROLES if role in overrides}
    if signs := [column for column in table.cells.columns if table.header(column).strip() == "#"]:
        own.setdefault("key_question", signs[0])  # The header "#" has an empty slug, so it must be named.
    chooser = Chooser(table, own)
    chooser.choose("key_question", names.QUESTION_ID, {"id", "number", "no"}, {"question"}, names.PROMPT)
    chooser.require("key_question", "the question")
    chooser.choose("prompt", names.PROMPT, {"question", "text"})
    chooser.choose("max_points", names.MAXIMUM, names.GRADE - {slug(table.header(each)) for each in taken})
    chooser.choose("rubric", {"rubric"})
    return chooser


def reference_columns(chooser: Chooser, usual: Collection[str]) -> list[str]:
    """Return the columns of references: those with a `usual` name, and unheaded ones that follow them."""
    table = chooser.table
    stems = {column: slug(table.header(column)).rstrip("0123456789") for column in table.cells.columns}
    if "text_a" not in chooser.overrides:
        found = [c for c, stem in stems.items() if stem in usual or stem.removesuffix("s") in usual]
    elif chooser.overrides["text_a"]:
        named = chooser.find(chooser.overrides["text_a"])
        found = [named, *(c for c, stem in stems.items() if stem == stems[named] != "" and c != named)]
    else:
        return []
    for before, column in zip(stems, list(stems)[1:], strict=False):
        if before in found and column not in found and is_blank(table.header(column)):
            found.append(column)
    return found


def _question_of_each_row(table: Table, column: str, level_columns: Collection[str]) -> list[Question]:
    questions: dict[tuple[Place, str], Question] = {}
    asked = []
    for row, (name, *levels) in enumerate(zip(*map(table.texts, [column, *level_columns]), strict=True)):
        if is_blank(name):
            raise InputError(f"{table.where(row, column)}: no question. Name it on every row.")
        # A long name keeps its punctuation, which may be all that distinguishes two questions.
        identity = _words(name) if len(name.split()) > LONGEST_ID else question_slug(name)
        place = tuple(map(tidy, levels))
        asked.append(questions.setdefault((place, identity), Question(name.strip(), place, row)))
    return asked


def _check_is_no_level(
    table: Table, column: str, asked: Sequence[Question], sheet: Table, levels: Sequence[str]
) -> None:
    seen: dict[int, str] = {}  # by a question's first row
    for row, (question, value) in enumerate(zip(asked, map(tidy, table.texts(column)), strict=True)):
        if value and seen.setdefault(question.row, value) != value:
            raise InputError(
                f"{table.where(row, column)}: question {question.name!r} has another value above, and "
                f"{sheet.source} has this column too. If these are different questions, add "
                f'--levels "{",".join([*levels, column])}" (levels in Python). If not, make the values agree.'
            )


def _fill_in(table: Table, column: str, asked: Sequence[Question], name: str, values: Sequence) -> None:
    """Give each question the attribute `name`, which any of its rows may state."""
    for row, (question, value) in enumerate(zip(asked, values, strict=True)):
        if value is not None and getattr(question, name) not in (None, value):
            raise InputError(
                f"{table.where(row, column)}: question {question.name!r} has another value above. Make "
                "them agree, or tell the questions apart by their ids or with --levels (levels in Python)."
            )
        if value is not None:
            setattr(question, name, value)


def _settle_maxima(table: Table, column: str | None, questions: Sequence[Question]) -> None:
    """Default each maximum to the sum of the key points. Either every question has a maximum, or none has."""
    totals = [key_points.total(question.key_points) for question in questions]
    if column is None and None in totals:
        return
    for question, total in zip(questions, totals, strict=True):
        if question.max_points is None:
            question.max_points = total
        where = table.where(question.row, column or "")
        if question.max_points is None or question.max_points <= 0:
            raise InputError(f"{where}: the maximum points must be a number above zero.")
        if total is not None and total < question.max_points:
            notify(
                f"{where}: the key points add up to only {total:g} of {question.max_points:g}, "
                "so each counts for that much more."
            )


def _number_and_text(name: str) -> list[str]:
    """Split a name such as `2. What is a queue?` into its number and text, or return an empty list."""
    match = _NUMBERED.fullmatch(name.strip())
    return [match["named"] or match["bare"], match["text"]] if match else []


def _words(text: str | None) -> str:
    return " ".join(tidy(text or "").split()).rstrip("?.: ")
