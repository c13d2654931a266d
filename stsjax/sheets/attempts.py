"""Choose which of a student's several attempts at a quiz counts."""

import re
from collections.abc import Sequence

import polars as pl
from dateutil import parser

from stsjax.errors import InputError
from stsjax.io.cells import parse_number, spell, tidy
from stsjax.io.table import Table
from stsjax.sheets.columns import Chooser


def in_order(table: Table, rows: Sequence[int], time_column: str | None) -> list[int]:
    """Sort one student's rows from the first attempt to the latest, by their numbers or else their times."""
    for column in filter(None, [*Chooser(table, {}).matching({"attempt"}), time_column]):
        values = table.values(column)
        texts = [spell(values[row]) for row in rows]
        # 3/4/26 is a date in March or in April. That matters only if it changes the order.
        orders = {_order(texts, day_first) for day_first in (False, True)}
        if len(orders) == 1 and (order := orders.pop()):
            return [rows[index] for index in order]
    raise InputError(
        f"{table.source}, {table.place}s {' and '.join(str(table.lines[row]) for row in rows)}: it is open "
        "which of these attempts came first. Number them in a column 'Attempt'."
    )


def combined(totals: pl.DataFrame, rule: str | None) -> pl.DataFrame:
    """Reduce one student's totals, from the first attempt to the latest, to the row that counts."""
    if rule in ("highest", "average"):
        # Each bound gets its own maximum, since another attempt may turn out to be the highest.
        each = pl.all().max() if rule == "highest" else pl.all().mean().round(4)
        return totals.select(pl.when(~pl.all().has_nulls()).then(each))
    return totals.tail(1) if rule == "latest" else totals.head(1)


def _order(texts: Sequence[str], day_first: bool) -> tuple[int, ...] | None:
    keys = [_timestamp(text, day_first) for text in texts]
    if len(known := {key for key in keys if key is not None}) < len(keys):
        return None
    return tuple(keys.index(key) for key in sorted(known))


def _timestamp(text: str, day_first: bool) -> float | None:
    if (number := parse_number(tidy(text))) is not None:
        return number
    try:
        moment = parser.parse(text, dayfirst=day_first and not re.match(r"\s*\d{4}", text), ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return moment.timestamp()
