"""Key points: the parts of a full answer, whose points add up. Pairs hold them in the column `key_points`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

COLUMN = "key_points"
DTYPE = pl.List(pl.Struct({"text": pl.String, "points": pl.Float64}))


class KeyPoint(NamedTuple):
    text: str
    points: float | None = None  # None means an equal share of the points that the others leave.


def as_column(rows: Iterable[Sequence[KeyPoint]]) -> pl.Series:
    return pl.Series(COLUMN, [[point._asdict() for point in row] for row in rows], DTYPE)


def of_pairs(pairs: pl.DataFrame) -> list[list[KeyPoint]]:
    """Return each row's key points. Most rows have none."""
    if pairs.schema.get(COLUMN) != DTYPE:
        return [[] for _ in range(pairs.height)]
    return [[KeyPoint(**point) for point in row or ()] for row in pairs[COLUMN].to_list()]


def joined(key_points: Sequence[KeyPoint]) -> str:
    """Join key points into one answer, which serves as the reference if the key gives no other."""
    texts = (point.text.strip() for point in key_points)
    return " ".join(f"{text}." if text[-1].isalnum() else text for text in texts)


def total(key_points: Sequence[KeyPoint]) -> float | None:
    """Return the sum of the key points' points, or None if there are none or any is unstated."""
    stated = [point.points for point in key_points if point.points is not None]
    return round(sum(stated), 9) if stated and len(stated) == len(key_points) else None


def shares(key_points: Sequence[KeyPoint], max_points: float | None) -> list[float]:
    """Return each key point's share of full marks. The shares sum to over 1 if, say, any three of five do.

    Those that state no points divide what the others leave of the maximum. With no maximum, or nothing left,
    each is worth the mean of the others. Points that fall short of the maximum are stretched to it.
    """
    stated = [point.points for point in key_points if point.points is not None]
    left, unstated = (max_points or 0.0) - sum(stated), len(key_points) - len(stated)
    usual = sum(stated) / len(stated) if stated else 1.0
    part = left / unstated if unstated and left > 0 else usual
    points = [part if point.points is None else point.points for point in key_points]
    full = min(sum(points), max_points or sum(points))
    return [each / full for each in points]
