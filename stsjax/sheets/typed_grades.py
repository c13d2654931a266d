"""Grades as people type them: `3/5`, `80%`, `4 pts`, `pass`, and a value that means ungraded."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import Literal, NamedTuple

import polars as pl

from stsjax.errors import InputError
from stsjax.io import cells
from stsjax.io.table import Table

Form = Literal["fraction", "unit", "percent", "word", "missing"]

PERCENT_DECIMALS = 2
FULL_MARKS = {"percent": 100.0, "word": 1.0}  # where nothing else gives a scale
_NUMBER = r"[+-]?(?:\d+(?:[.,]\d+)?|[.,]\d+)"
_UNIT = r" *(?:pts?|points?|marks?)\.?"
_FRACTION = re.compile(
    rf"(?P<given>{_NUMBER}|[-_?\N{{EN DASH}}]*) *(?:[/\N{{FRACTION SLASH}}]|(?:out )?of) *"
    rf"(?P<most>{_NUMBER})(?:{_UNIT})?"
)
_PERCENT = re.compile(rf"(?P<given>{_NUMBER}) *%")
_WITH_UNIT = re.compile(rf"(?P<given>{_NUMBER}){_UNIT}")
# Each pair has the word for no marks and the word for full marks.
_OPPOSITES = [
    ("fail", "pass"),
    ("failed", "passed"),
    ("no", "yes"),
    ("n", "y"),
    ("incorrect", "correct"),
    ("wrong", "right"),
    ("incomplete", "complete"),
    ("unsatisfactory", "satisfactory"),
    ("\N{BALLOT X}", "\N{CHECK MARK}"),
    ("\N{HEAVY BALLOT X}", "\N{HEAVY CHECK MARK}"),
    ("\N{CROSS MARK}", "\N{WHITE HEAVY CHECK MARK}"),
]
_WORDS = {word: opposites for opposites in _OPPOSITES for word in opposites}


class Grade(NamedTuple):
    """A cell of grades that holds something other than a plain number."""

    text: str
    form: Form
    value: float | None = None  # points, or a share of full marks if `is_share`; None for ungraded
    out_of: float | None = None

    @property
    def is_share(self) -> bool:
        return self.form in ("percent", "word")

    def another(self, points: float, low: float, high: float, decimal_comma: bool) -> str | cells.Shown:
        """Write `points`, on a scale from `low` to `high`, in the same format as this grade."""
        share, text = (points - low) / (high - low), self.text.strip()
        if self.form == "word":
            word = _WORDS[cells.tidy(text)][share >= 1 / 2]
            return word.upper() if text.isupper() else word.title() if text.istitle() else word
        numbers = re.findall(_NUMBER, text)
        comma = "," in text or (decimal_comma and not any("." in number for number in numbers))
        if self.form == "percent":
            percent = round(100 * share, PERCENT_DECIMALS)
            return cells.Shown(round(percent / 100, 12), _replace_numbers(text, [percent], comma))
        if self.value is None:
            text = "0" + text.lstrip("-_?\N{EN DASH}")
        return _replace_numbers(text, [points, high], comma)


class Grades(NamedTuple):
    """A column of grades. Among the `labels`, a share of full marks is not yet in points."""

    labels: pl.Series
    typed: dict[int, Grade]  # by row, where the cell is no plain number


def read_grades(table: Table, column: str | None, missing: Collection[str] = ()) -> Grades:
    """Read a column of grades, which are all null if it is None. A cell with one of `missing` is ungraded."""
    if column is None:
        return Grades(pl.Series(dtype=pl.Float64).clear(table.cells.height), {})
    if table.cells[column].dtype == pl.String:  # Moodle writes a negative mark as '-1.25
        table = replace(
            table, cells=table.cells.with_columns(table.cells[column].str.replace(r"^'-(\d)", "-$1"))
        )
    if not missing and _is_plain(table.cells[column]):
        return Grades(table.numbers(column), {})
    absent = set(map(_comparable, missing))
    texts, values = table.texts(column), table.values(column)
    kinds = {
        text: Grade(text, "missing") if _comparable(text) in absent else parse(text) for text in {*texts}
    }
    typed = {}
    for row, (text, value) in enumerate(zip(texts, values, strict=True)):
        if grade := kinds[text]:
            # A cell shown as 33% may store a third.
            exact = grade.form == "percent" and isinstance(value, int | float)
            typed[row] = grade._replace(value=float(value)) if exact else grade
        elif not isinstance(value, int | float) and not is_plain(text):
            raise InputError(
                f"{table.where(row, column)}: {text[:60]!r} is not a number{_advice(text, value)}"
            )
    labels = table.without(column, typed).numbers(column)
    return Grades(
        labels.scatter(list(typed), [each.value for each in typed.values()]) if typed else labels, typed
    )


def parse(text: str) -> Grade | None:
    """Parse a typed grade. Return None for a plain number, and for a text that is not a grade."""
    tidied = " ".join(cells.tidy(text).replace("\N{VARIATION SELECTOR-16}", "").split())
    if tidied in _WORDS:
        return Grade(
            text.replace("\N{VARIATION SELECTOR-16}", ""), "word", float(_WORDS[tidied].index(tidied))
        )
    if re.search(r"[\u00bc-\u00be\u2150-\u215e]", text):  # Normalising would turn `3½` into 31/2.
        return None
    if match := _FRACTION.fullmatch(tidied):
        return Grade(
            tidied, "fraction", cells.parse_number(match["given"]), cells.parse_number(match["most"])
        )
    if match := _WITH_UNIT.fullmatch(tidied):
        return Grade(tidied, "unit", cells.parse_number(match["given"]))
    if (match := _PERCENT.fullmatch(tidied)) and (percent := cells.parse_number(match["given"])) is not None:
        return Grade(tidied, "percent", percent / 100)
    return None


def is_plain(text: str) -> bool:
    """Say whether a text is a plain number or a missing value."""
    tidied = cells.tidy(text)
    return not tidied or tidied in cells.MISSING or cells.parse_number(tidied) is not None


def _is_plain(column: pl.Series) -> bool:
    """Say quickly whether a column holds only plain numbers. Unusual spellings of a number give False."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String).str.contains(r"^\s*(-?\d+([.,]\d+)?)?\s*$").all()
    return True


def _comparable(text: str) -> str | float:
    number = cells.parse_number(tidied := cells.tidy(text))
    return tidied if number is None else number


def _advice(text: str, value: object) -> str:
    """Return the end of the error message for a cell that is not a grade."""
    if isinstance(value, date) or re.fullmatch(r"\d+-[^\W\d]{3}|[^\W\d]{3}-\d+|\d+([-/.]\d+){2}", text):
        return ", but a date: a spreadsheet makes one of a grade such as 3/5. Type the points alone."
    if re.fullmatch(r"[A-Fa-f][+-]?", text.strip()):
        return ", and what a letter is worth differs from course to course. Write its points."
    return (
        ". Write a grade such as 3.5, 3/5, 80% or pass, or leave the cell empty. "
        "If this value means ungraded, name it with --missing (missing in Python)."
    )


def _replace_numbers(text: str, numbers: list[float], comma: bool) -> str:
    """Replace the text's numbers with `numbers`, in order, and keep any padding with trailing zeros."""
    new = iter(numbers)

    def spelled(old: re.Match[str]) -> str:
        number, decimals = next(new), re.sub(r"^[^.,]*[.,]?", "", old[0])
        is_padded = decimals.endswith("0") and round(number, len(decimals)) == number
        plain = f"{number:.{len(decimals)}f}" if is_padded else cells.spell(float(number))
        return plain.replace(".", ",") if comma else plain

    return re.sub(_NUMBER, spelled, text)
