"""From grades as they were typed to points, on a scale that the grades themselves may have to tell."""

from dataclasses import replace

import polars as pl

from stsjax import tasks
from stsjax.errors import InputError
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.typed_grades import FULL_MARKS

_STATE_SCALE = "state the scale with --range LOW HIGH (label_range in Python)"


def in_points(sheet: Sheet) -> Sheet:
    """The sheet, whose pairs are in working form, with every label in its question's points.

    `3/5` says that its question is out of 5. `80%` and `pass` are shares of the question's scale.
    """
    if not any(grade.out_of is not None or grade.is_share for grade in sheet.typed.values()):
        return sheet
    stated, pairs = sheet.layout.request.label_range, sheet.pairs
    graded = (~pairs["task"].is_in(tasks.having("ranked"))).to_list()
    if not stated and not pairs["max_points"].count() and any(graded):
        pairs = pairs.with_columns(max_points=pl.Series(_implied_maxima(sheet, graded), dtype=pl.Float64))
    low, labels = stated.low if stated else 0.0, pairs["label"].to_list()
    highs = pairs["max_points"].fill_null(stated.high if stated else 1.0).to_list()
    for pair, grade in sheet.typed.items():
        if graded[pair] and grade.out_of not in (None, highs[pair]):
            raise InputError(
                f"{sheet.where(pair)}: {grade.text!r} is out of {grade.out_of:g}, but the question is out of "
                f"{highs[pair]:g}. Make them agree. Write a part of a point as in 0.5."
            )
        if graded[pair] and grade.is_share and grade.value is not None:
            labels[pair] = round(low + grade.value * (highs[pair] - low), 10)
    _check_shares(sheet, [(low, high) for high in highs])
    return replace(sheet, pairs=pairs.with_columns(label=pl.Series(labels, dtype=pl.Float64)))


def _implied_maxima(sheet: Sheet, graded: list[bool]) -> list[float | None]:
    """By pair: the maximum that its question's grades imply, or else the one that all the others do."""
    questions = sheet.question_numbers
    implied: dict[int, tuple[float, int]] = {}  # by question: the maximum, and the pair that tells it
    for pair, grade in sorted(sheet.typed.items(), key=lambda each: (each[1].out_of is None, each[0])):
        if grade.out_of is not None and grade.out_of <= 0:
            raise InputError(f"{sheet.where(pair)}: the maximum points must be a number above zero.")
        if graded[pair] and (most := grade.out_of or FULL_MARKS.get(grade.form)):
            implied.setdefault(questions[pair], (most, pair))
    maxima: list[float | None] = []
    usual = next(iter(implied.values()), None) if len({most for most, _ in implied.values()}) == 1 else None
    for pair, label in enumerate(sheet.pairs["label"]):
        if not graded[pair] or not implied:
            maxima.append(None)
            continue
        if not (found := implied.get(questions[pair], usual)):
            raise InputError(
                f"{sheet.where(pair)}: the questions have different maximum points, and no grade tells this "
                "one's. Type one as in 3/5, or add a column 'Max points'."
            )
        most, by = found
        if sheet.typed[by].is_share and label is not None and not _is_share(sheet, pair):
            raise _mixed(sheet, pair, by, f"Type them alike, or {_STATE_SCALE}")
        maxima.append(most)
    return maxima


def _check_shares(sheet: Sheet, ends: list[tuple[float, float]]) -> None:
    """Refuse a question's grades where a word or a percentage leaves open what a number beside it means."""
    questions = sheet.question_numbers
    shares = {(questions[pair], grade.form): pair for pair, grade in sheet.typed.items() if grade.is_share}
    for pair, label in enumerate(sheet.pairs["label"]):
        if label is None or _is_share(sheet, pair):
            continue
        # With grades between the ends, a pass need not be full marks.
        if (word := shares.get((questions[pair], "word"))) is not None and label not in ends[pair]:
            raise _mixed(sheet, pair, word, "Write the points that each word stands for")
        percent = shares.get((questions[pair], "percent"))
        if percent is not None and pair not in sheet.typed and 0 < label < 1 < ends[pair][1]:
            raise _mixed(sheet, pair, percent, f"Write {100 * label:g}%, or {label:g}/{ends[pair][1]:g}")


def _is_share(sheet: Sheet, pair: int) -> bool:
    return pair in sheet.typed and sheet.typed[pair].is_share


def _mixed(sheet: Sheet, pair: int, other: int, mend: str) -> InputError:
    return InputError(
        f"{sheet.where(pair)}: it is open how {sheet.pairs['label'][pair]:g} compares with the "
        f"{sheet.typed[other].text.strip()!r} in {sheet.where(other)}. {mend}."
    )
