"""The base class of the layouts that pair each answer with its question in an answer key."""

from collections.abc import Mapping, Sequence

import polars as pl

from stsjax.errors import InputError, check_choice
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets import keys
from stsjax.sheets.chunk import Request, SheetLayout, Slot
from stsjax.sheets.columns import Chooser, choose_grader, choose_levels, describe
from stsjax.sheets.keys import Key, question_columns, read_key
from stsjax.sheets.typed_grades import Grade, Grades, read_grades
from stsjax.tasks import SAS

_ROLES = ("question", "text_b", "label", "grader", "id", "domain")


class Keyed(SheetLayout):
    """A layout whose questions are in a key. A `domain` or a level distinguishes questions of one name."""

    task = SAS.name
    names_questions = True

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        self.key = key_for(first, request)
        self.chooser, self.levels = _chooser(first, request)

    def choose_carried(self) -> dict[str, str]:
        """Choose the columns that are copied to every pair of a row: the id, the grader and the levels."""
        chooser = self.chooser
        found = {
            "id": chooser.choose("id", {"id"}),
            "grader": choose_grader(chooser, [*self.levels, *self.request.carried])
            if self.request.read_labels
            else None,
        }
        named = {role: column for role, column in found.items() if column}
        return named | choose_levels(chooser, self.levels)

    def join(
        self, table: Table, slots: Sequence[Slot], carried: Mapping[str, str]
    ) -> tuple[pl.DataFrame, dict[int, Grade]]:
        """Return the pairs of these slots, row by row and left to right, and their typed grades."""
        question_column = self.chooser.roles.get("question")
        parts, typed = [], dict[int, Grade]()
        for index, slot in enumerate(slots):
            grades = read_grades(table, slot.grade, self.request.missing)
            parts.append(_pair(table, slot, grades, self.key, carried, question_column))
            typed |= {row * len(slots) + index: grade for row, grade in grades.typed.items()}
        return pl.concat(parts, how="diagonal").sort("row", maintain_order=True), typed

    def describe(self, own_columns: str) -> str:
        if grader := self.chooser.roles.get("grader"):
            own_columns += f", grader = {grader!r}"
        return f"{own_columns}; in the key, {describe(self.key.roles)}"


def key_for(first: Table, request: Request) -> Key:
    """Read the request's key, and distinguish its questions by the levels of the table `first`."""
    assert request.key is not None
    if request.task not in (None, Keyed.task) or request.numeric:
        raise InputError(
            "--key is for grading from the texts alone. Leave out --task and --features "
            "(task and features in Python)."
        )
    for role in request.columns:
        check_choice("role in --column:", role, dict.fromkeys([*_ROLES, *keys.ROLES, *request.levels]))
    return read_key(request.key, first, request.columns, _chooser(first, request)[1])


def _chooser(first: Table, request: Request) -> tuple[Chooser, list[str]]:
    """Return a chooser of the table's own columns, and the levels above the question."""
    own = {role: header for role, header in request.columns.items() if role not in keys.ROLES}
    chooser = Chooser(first, own if request.read_labels else own | {"label": ""})
    levels = [level for level in request.levels if level != "question"]
    if chooser.choose("domain", {"domain"}) and "domain" not in levels:
        levels.insert(0, "domain")
    return chooser, levels


def _pair(
    table: Table,
    slot: Slot,
    grades: Grades,
    key: Key,
    carried: Mapping[str, str],
    question_column: str | None,
) -> pl.DataFrame:
    """Return the pairs of one column of answers, with the `carried` columns of their rows."""
    extras = {
        role: [text.strip() or None for text in table.texts(column)] for role, column in carried.items()
    }
    asked = []
    for row, name in enumerate(slot.questions):
        place = tuple(tidy(extras[level][row] or "") for level in key.levels)
        found = key.find(name, place)
        if len(found) != 1:
            raise InputError(
                f"{table.where(row, question_column or slot.answer)}: {key.source} has "
                f"{'more than one' if found else 'no'} question {' / '.join([*place, name])!r}. "
                "Give the question the same id in both files."
            )
        asked += found
    pairs = pl.DataFrame(
        {
            "row": pl.int_range(len(asked), eager=True),
            "text_b": pl.Series(table.texts(slot.answer), dtype=pl.String),
            "label": grades.labels,
        }
        | {role: pl.Series(texts, dtype=pl.String) for role, texts in extras.items()}
    )
    pairs = question_columns(asked).with_columns(pairs)
    plain = ~pl.col("row").is_in(list(grades.typed))
    if slot.grade and (over := pairs.filter(plain, pl.col("label") > pl.col("max_points"))).height:
        row, label, most = over.select("row", "label", "max_points").row(0)
        raise InputError(
            f"{table.where(row, slot.grade)}: {label:g} is above the question's maximum of {most:g}. "
            f"Correct the grade, or the maximum in {key.source}."
        )
    return pairs
