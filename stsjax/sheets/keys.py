"""Answer keys: each question's text, references and maximum points."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stsjax.errors import InputError
from stsjax.io.cells import is_blank, tidy
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.columns import Chooser
from stsjax.sheets.names import slug

ROLES = ("key_question", "prompt", "text_a", "max_points")


def question_slug(name: str) -> str:
    """What `Question 1`, `Q01` and `1` have in common."""
    return re.sub(r"^(question|q)?0*(?=\d)", "", slug(name)) or tidy(name)


@dataclass
class Question:
    name: str
    place: tuple[str, ...]  # its values of the levels that the key has
    row: int  # its first in the key
    prompt: str | None = None
    max_points: float | None = None
    references: list[str] = field(default_factory=list)

    def slugs(self) -> set[str]:
        """The ways in which a sheet may name it: by id, by text, or by both."""
        spellings = [self.name, self.prompt, f"{self.name} {self.prompt}"] if self.prompt else [self.name]
        return {question_slug(spelling) for spelling in spellings}


@dataclass(frozen=True)
class Key:
    source: str
    questions: list[Question]
    levels: list[str]  # those that tell questions of one name apart
    roles: Mapping[str, str]


def read_key(table: Table, sheet: Table, overrides: Mapping[str, str], levels: Sequence[str]) -> Key:
    """Gather a key's questions. Further references stand in numbered columns, or on further rows.

    A question's rows must agree in any other column that `sheet` has too, since that may be a level.
    """
    chooser = Chooser(table, {role: overrides[role] for role in ROLES if role in overrides})
    chooser.choose("key_question", names.QUESTION_ID, {"id", "number", "no"}, {"question"}, names.PROMPT)
    name_column = chooser.require("key_question", "the question")
    chooser.choose("prompt", names.PROMPT, {"question", "text"})
    chooser.choose("max_points", names.MAXIMUM, names.GRADE)
    references = _reference_columns(chooser)
    shared = {level: found[0] for level in levels if (found := chooser.matching({slug(level)}))}
    shared = {level: column for level, column in shared.items() if column not in chooser.roles.values()}
    used = {*chooser.roles.values(), *references, *shared.values()}
    in_sheet = {slug(sheet.header(column)) for column in sheet.cells.columns} - {""}
    unnamed_levels = [column for column in chooser.matching(in_sheet) if column not in used]

    texts = {column: table.texts(column) for column in table.cells.columns}
    details: dict[str, list] = {}
    if "prompt" in chooser.roles:
        details["prompt"] = [text.strip() or None for text in texts[chooser.roles["prompt"]]]
    if "max_points" in chooser.roles:
        details["max_points"] = table.numbers(chooser.roles["max_points"]).to_list()
    questions: dict[tuple[tuple[str, ...], str], Question] = {}
    seen: dict[tuple[int, str], str] = {}  # by a question's first row and by column
    for row, name in enumerate(map(str.strip, texts[name_column])):
        if not name:
            raise InputError(f"{table.where(row, name_column)}: no question. Name it on every row.")
        place = tuple(tidy(texts[column][row]) for column in shared.values())
        question = questions.setdefault((place, question_slug(name)), Question(name, place, row))
        for column in unnamed_levels:
            value = tidy(texts[column][row])
            if value and seen.setdefault((question.row, column), value) != value:
                raise InputError(
                    f"{table.where(row, column)}: question {name!r} has another value above, and "
                    f"{sheet.source} has this column too. If these are different questions, add "
                    f'--levels "{",".join([*levels, column])}" (levels in Python). '
                    "If not, make the values agree."
                )
        for text in (texts[column][row] for column in references):
            if not is_blank(text) and text not in question.references:
                question.references.append(text)
        for role, values in details.items():
            if values[row] is not None and getattr(question, role) not in (None, values[row]):
                raise InputError(
                    f"{table.where(row, chooser.roles[role])}: question {name!r} has another value above. "
                    "Make them agree, or tell the questions apart by their ids or with --levels "
                    "(levels in Python)."
                )
            if values[row] is not None:
                setattr(question, role, values[row])

    for question in questions.values():
        row = question.row
        if not question.references:
            raise InputError(f"{table.where(row, references[0])}: no reference answer. Fill the cell in.")
        if "max_points" in details and not (question.max_points or 0) > 0:
            where = table.where(row, chooser.roles["max_points"])
            raise InputError(f"{where}: the maximum points must be a number above zero.")
        if "prompt" not in details and len(question.name.split()) > 2:
            question.prompt = question.name
    roles = chooser.roles | {"text_a": " + ".join(references)}
    return Key(table.source, list(questions.values()), list(shared), roles)


def _reference_columns(chooser: Chooser) -> list[str]:
    """The columns that share a reference's name, apart from a number: `Reference`, `Reference 2`."""
    table = chooser.table
    stems = {column: slug(table.header(column)).rstrip("0123456789") for column in table.cells.columns}
    wanted = names.REFERENCE | {"texta", "answer", "alternative", "alternativeanswer"}
    if chooser.overrides.get("text_a"):
        named = chooser.find(chooser.overrides["text_a"])
        return [named, *(c for c, stem in stems.items() if stem == stems[named] != "" and c != named)]
    found = [column for column, stem in stems.items() if stem in wanted]
    return found or [chooser.require("text_a", "the reference answer")]
