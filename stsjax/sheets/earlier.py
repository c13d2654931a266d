"""An output of `stsjax grade` that is read again. A prediction that nobody has changed is no label."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.io.cells import parse_number, spell, tidy
from stsjax.io.table import Table
from stsjax.sheets.typed_grades import FULL_MARKS, Grade, parse

if TYPE_CHECKING:
    from stsjax.sheets.sheet import Sheet

GIVEN, MODEL = "given", "model"  # the values of the column `source`
KEPT = "kept_"  # starts the name of a column of pairs that holds an earlier result
OUR_PREFIX = "stsjax "  # starts the results' headers, where a column of the user's own has one of them
_OTHER_SOURCE = "source (stsjax)"  # the header beside a column `source` of the user's own
_SAME_GRADE = 0.004  # points: less than a hundredth, and more than writing a grade as a percentage loses
_TYPES = (pl.Float64, pl.Float64, pl.Float64, pl.String, pl.Float64, pl.Boolean)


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
    """Whether an earlier run added this column."""
    name = next((each for each in (*Result._fields, _OTHER_SOURCE) if f" {column}".endswith(f" {each}")), "")
    prefix = column.removesuffix(name)
    is_ours = name != "source" or source_column(table, prefix) == column
    return bool(name) and is_ours and f"{prefix}prediction" in table.cells.columns


def own_results(columns: Collection[str]) -> set[str]:
    """Return the user's own columns that have a result's name. Ours are `prediction` and one more."""
    named = set(columns) & {*Result._fields, "rank"}
    return set() if "prediction" in named and len(named) > 1 else named


def source_column(table: Table, prefix: str) -> str:
    """The column that says, or is to say, whose each grade is."""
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
    """Release 0.2.0 wrote no `source`, but only a predicted grade got an interval, a review or a risk.

    An output of `stsjax score` has the same columns. Its bounds are not rounded, and it fills in no grade.
    """

    def is_filled_in(row: int) -> bool:
        typed = parse(grades[row])
        value = typed.value if typed else parse_number(tidy(grades[row]))
        return bool(typed and typed.is_share) or _is_same(value, results[row].prediction)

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


def is_predicted(sheet: "Sheet", pair: int, value: float, typed: Grade | None, result: Result | None) -> bool:
    """Whether a grade for this pair, as it was typed, is still the one that the model filled in."""
    if result is None or result.source != MODEL:
        return False
    if typed and typed.is_share:
        stated = sheet.layout.request.label_range
        low, high = stated[:2] if stated else (0.0, FULL_MARKS[typed.form])
        most = sheet.pairs["max_points"][pair] if "max_points" in sheet.pairs.columns else None
        value = low + value * ((most or high) - low)
    if _is_same(value, result.prediction):
        return True
    # A prediction outside its own interval was typed over. One inside it cannot be told from an original.
    bounds = [each for each in (result.lower, result.upper) if each is not None]
    if (
        bounds
        and result.prediction is not None
        and not min(bounds) - 0.01 <= result.prediction <= max(bounds) + 0.01
    ):
        raise InputError(
            f"{sheet.where(pair)}: the prediction was changed, but only this cell holds a grade. "
            "Type your grade into this cell, and restore the prediction or delete it."
        )
    return False


def without_predictions(sheet: "Sheet") -> "Sheet":
    """Move the grades that the model filled in from the sheet's labels to its `predicted` pairs."""
    table = sheet.table
    prefixes = [sheet.prefix(slot) for slot in sheet.slots]
    results = [
        read_results(table, each, slot.grade) for each, slot in zip(prefixes, sheet.slots, strict=True)
    ]
    if not any(results) or not sheet.pairs["label"].count():
        return sheet
    labels, predicted = sheet.pairs["label"].to_list(), {}
    for pair, (row, slot) in enumerate(zip(sheet.rows, sheet.slot_numbers, strict=True)):
        result = results[slot].get(row)
        if labels[pair] is not None and is_predicted(
            sheet, pair, labels[pair], sheet.typed.get(pair), result
        ):
            labels[pair], predicted[pair] = None, results[slot][row]
    if not any(source_column(table, prefix) in table.cells.columns for prefix in prefixes):
        notify(
            f"{table.source} has predictions but no column `source`. A grade that equals its prediction and "
            "has an interval, a review or a risk is taken for the model's, and any other for yours. "
            "If all are yours, delete the predictions."
        )
    return replace(
        sheet,
        pairs=sheet.pairs.with_columns(label=pl.Series(labels, dtype=pl.Float64)),
        typed={p: each._replace(value=None) if p in predicted else each for p, each in sheet.typed.items()},
        vacant=sheet.vacant.union(predicted),
        predicted=predicted,
    )


def with_kept_results(pairs: pl.DataFrame, predicted: Mapping[int, Result]) -> pl.DataFrame:
    """Add the earlier results of the pairs that still have no label, as `kept_prediction` and so on."""
    if not predicted:
        return pairs
    rows = [predicted.get(pair) if label is None else None for pair, label in enumerate(pairs["label"])]
    kept = (
        pl.Series(KEPT + name, [row and getattr(row, name) for row in rows], dtype)
        for name, dtype in zip(Result._fields, _TYPES, strict=False)
    )
    return pairs.with_columns(column for column in kept if column.count())


def _is_same(grade: float | None, prediction: float | None) -> bool:
    return (
        grade is not None and prediction is not None and math.isclose(grade, prediction, abs_tol=_SAME_GRADE)
    )
