"""The columns that `stsjax grade` adds to a table, and how they are recognised when it is read again."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from stsjax.io.cells import parse_number, spell, tidy
from stsjax.io.table import Table
from stsjax.sheets.typed_grades import parse

GIVEN, MODEL = "given", "model"  # the values of the column `source`
OUR_PREFIX = "stsjax "  # starts the results' headers, where a column of the user's own has one of them
_OTHER_SOURCE = "source (stsjax)"  # the header beside a column `source` of the user's own
_SAME_GRADE = 0.004  # in points: less than a hundredth, but more than the rounding error of a percentage


class Result(NamedTuple):
    """The cells that `stsjax grade` added for one answer."""

    prediction: float | None
    lower: float | None
    upper: float | None
    review: str
    risk: float | None
    accepted: bool | None
    source: str


def is_result(table: Table, column: str) -> bool:
    """Say whether an earlier run added this column."""
    name = next((each for each in (*Result._fields, _OTHER_SOURCE) if f" {column}".endswith(f" {each}")), "")
    prefix = column.removesuffix(name)
    is_ours = name != "source" or source_column(table, prefix) == column
    return bool(name) and is_ours and f"{prefix}prediction" in table.cells.columns


def own_results(columns: Collection[str]) -> set[str]:
    """Return the user's own columns that have a result's name.

    With `prediction` and another, all are ours.
    """
    named = set(columns) & {*Result._fields, "rank"}
    return set() if "prediction" in named and len(named) > 1 else named


def source_column(table: Table, prefix: str) -> str:
    """Return the header of the column that says whether each grade was given or predicted."""
    usual, other = f"{prefix}source", prefix + _OTHER_SOURCE
    said = set(map(tidy, table.texts(usual))) - {""} if usual in table.cells.columns else set()
    return other if other in table.cells.columns or (said and not said & {GIVEN, MODEL}) else usual


def read_results(table: Table, prefix: str, grades: str | None) -> dict[int, Result]:
    """Return the results by row, or none if `stsjax grade` did not write the table.

    Args:
        table: Any table.
        prefix: What the headers of the results start with. In a wide sheet it names the question.
        grades: The column of the grades that the results go with.
    """
    columns = table.cells.columns
    if grades is None or f"{prefix}prediction" not in columns:
        return {}

    def texts(column: str) -> list[str]:
        return list(map(spell, table.values(column))) if column in columns else [""] * table.cells.height

    prediction, lower, upper, risk, accepted = (
        [parse_number(tidy(text)) for text in texts(prefix + name)]
        for name in ("prediction", "lower", "upper", "risk", "accepted")
    )
    answered = [None if each is None else bool(each) for each in accepted]
    review, source = texts(f"{prefix}review"), source_column(table, prefix)
    rows = map(Result, prediction, lower, upper, review, risk, answered, map(tidy, texts(source)))
    results = {row: each for row, each in enumerate(rows) if each.prediction is not None or each.review}
    return results if source in columns else _with_inferred_sources(results, texts(grades))


def _with_inferred_sources(results: Mapping[int, Result], grades: list[str]) -> dict[int, Result]:
    """Infer the `source` of each grade in an output that lacks that column.

    Only a predicted grade has an interval, a review or a risk.

    An output of `stsjax score` has the same columns. Its bounds are not rounded, and it fills in no grade.
    """

    def is_filled_in(row: int) -> bool:
        typed = parse(grades[row])
        value = typed.value if typed else parse_number(tidy(grades[row]))
        return bool(typed and typed.is_share) or is_same_grade(value, results[row].prediction)

    is_rounded = all(
        bound is not None and bound in (round(bound, 2), each.prediction)
        for each in results.values()
        for bound in (each.lower, each.upper)
    )
    if not is_rounded or 2 * sum(map(is_filled_in, results)) <= len(results):
        return {}
    return {
        row: each._replace(
            source=MODEL if each.lower != each.upper or each.review or each.risk is not None else GIVEN
        )
        for row, each in results.items()
    }


def is_same_grade(grade: float | None, prediction: float | None) -> bool:
    return (
        grade is not None and prediction is not None and math.isclose(grade, prediction, abs_tol=_SAME_GRADE)
    )
