"""Convert typed grades to points, inferring the scale from the grades if it is not stated."""

from dataclasses import replace

import polars as pl

from stsjax import tasks
from stsjax.errors import InputError
from stsjax.sheets.chunk import Chunk
from stsjax.sheets.typed_grades import FULL_MARKS

_STATE_SCALE = "state the scale with --range LOW HIGH (label_range in Python)"


def in_points(chunk: Chunk) -> Chunk:
    """Convert every label of a checked chunk to its question's points.

    `3/5` says that its question is out of 5. `80%` and `pass` are shares of the question's scale.
    """
    if not any(grade.out_of is not None or grade.is_share for grade in chunk.typed.values()):
        return chunk
    stated, pairs = chunk.layout.request.label_range, chunk.pairs
    graded = (~pairs["task"].is_in(tasks.having("ranked"))).to_list()
    if not stated and not pairs["max_points"].count() and any(graded):
        pairs = pairs.with_columns(max_points=pl.Series(_implied_maxima(chunk, graded), dtype=pl.Float64))
    low, labels = stated.low if stated else 0.0, pairs["label"].to_list()
    highs = pairs["max_points"].fill_null(stated.high if stated else 1.0).to_list()
    for pair, grade in chunk.typed.items():
        if graded[pair] and grade.out_of not in (None, highs[pair]):
            raise InputError(
                f"{chunk.where(pair)}: {grade.text!r} is out of {grade.out_of:g}, but the question is out of "
                f"{highs[pair]:g}. Make them agree. Write a part of a point as in 0.5."
            )
        if graded[pair] and grade.is_share and grade.value is not None:
            labels[pair] = round(low + grade.value * (highs[pair] - low), 10)
    _check_shares(chunk, [(low, high) for high in highs])
    return replace(chunk, pairs=pairs.with_columns(label=pl.Series(labels, dtype=pl.Float64)))


def _implied_maxima(chunk: Chunk, graded: list[bool]) -> list[float | None]:
    """Return each pair's maximum, as its question's grades imply it, or else as all the others do."""
    questions = chunk.question_numbers
    implied: dict[int, tuple[float, int]] = {}  # by question: the maximum, and the pair that tells it
    for pair, grade in sorted(chunk.typed.items(), key=lambda each: (each[1].out_of is None, each[0])):
        if grade.out_of is not None and grade.out_of <= 0:
            raise InputError(f"{chunk.where(pair)}: the maximum points must be a number above zero.")
        if graded[pair] and (most := grade.out_of or FULL_MARKS.get(grade.form)):
            implied.setdefault(questions[pair], (most, pair))
    maxima: list[float | None] = []
    usual = next(iter(implied.values()), None) if len({most for most, _ in implied.values()}) == 1 else None
    for pair, label in enumerate(chunk.pairs["label"]):
        if not graded[pair] or not implied:
            maxima.append(None)
            continue
        if not (found := implied.get(questions[pair], usual)):
            raise InputError(
                f"{chunk.where(pair)}: the questions have different maximum points, and no grade tells this "
                "one's. Type one as in 3/5, or add a column 'Max points'."
            )
        most, by = found
        if chunk.typed[by].is_share and label is not None and not _is_share(chunk, pair):
            raise _mixed_error(chunk, pair, by, f"Type them alike, or {_STATE_SCALE}")
        maxima.append(most)
    return maxima


def _check_shares(chunk: Chunk, ends: list[tuple[float, float]]) -> None:
    """Refuse a question that mixes words or percentages with numbers in an ambiguous way."""
    questions = chunk.question_numbers
    shares = {(questions[pair], grade.form): pair for pair, grade in chunk.typed.items() if grade.is_share}
    for pair, label in enumerate(chunk.pairs["label"]):
        if label is None or _is_share(chunk, pair):
            continue
        # If the question has partial credit, "pass" need not mean full marks.
        if (word := shares.get((questions[pair], "word"))) is not None and label not in ends[pair]:
            raise _mixed_error(chunk, pair, word, "Write the points that each word stands for")
        percent = shares.get((questions[pair], "percent"))
        if percent is not None and pair not in chunk.typed and 0 < label < 1 < ends[pair][1]:
            raise _mixed_error(
                chunk, pair, percent, f"Write {100 * label:g}%, or {label:g}/{ends[pair][1]:g}"
            )


def _is_share(chunk: Chunk, pair: int) -> bool:
    return pair in chunk.typed and chunk.typed[pair].is_share


def _mixed_error(chunk: Chunk, pair: int, other: int, mend: str) -> InputError:
    return InputError(
        f"{chunk.where(pair)}: it is open how {chunk.pairs['label'][pair]:g} compares with the "
        f"{chunk.typed[other].text.strip()!r} in {chunk.where(other)}. {mend}."
    )
