"""`evaluate --by`: the group that each pair belongs to, and the table of the groups' errors."""

from typing import Any

import polars as pl

from stsjax.evaluation.fairness import CONFIDENCE, MIN_LABELS, MIN_PEOPLE
from stsjax.io.cells import tidy
from stsjax.sheets.columns import Chooser
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import writers

BLANK = "(blank)"
MAX_SMALL = 10  # groups that are too small to tell are listed, unless there are more than this


def members(sheet: Sheet, header: str) -> pl.DataFrame:
    """By pair, its `group` and its `person`. Where no column names the people, each row is one."""
    table, spellings = sheet.table, dict[str, str]()
    cells = table.texts(Chooser(table, {}).find(header))
    groups = [spellings.setdefault(tidy(cell), " ".join(cell.split()) or BLANK) for cell in cells]
    first_rows = dict[str, int]()
    people = [
        first_rows.setdefault(tidy(name), row) if name else row
        for name, row in zip(writers(sheet), sheet.rows, strict=True)
    ]
    return pl.DataFrame({"group": [groups[row] for row in sheet.rows], "person": people})


def lines(groups: dict[str, dict[str, Any]], header: str) -> list[str]:
    small = [name for name, own in groups.items() if own["too_small"]]
    shown = {name: own for name, own in groups.items() if len(small) <= MAX_SMALL or not own["too_small"]}
    rows = [("", "Labels", "RMSE", "Bias", "")]
    for name, own in shown.items():
        rmse, bias = _estimate(own, "rmse", ".3f"), _estimate(own, "bias", "+.3f")
        rows.append((repr(name), f"{own['n']:,}", rmse, bias, _remark(own)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    found = [f"By {header!r}, with {CONFIDENCE:.0%} intervals. Bias is the prediction less the label."]
    if shown:
        found += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if small:
        found.append(
            f"Too small to tell: {len(small):,} of {len(groups):,} groups. "
            f"It takes {MIN_LABELS} labels, from {MIN_PEOPLE} people or more."
        )
    return found


def _estimate(own: dict[str, Any], key: str, spec: str) -> str:
    bounds = own[f"{key}_interval"]
    return format(own[key], spec) + (f" ({bounds[0]:{spec}} to {bounds[1]:{spec}})" if bounds else "")


def _remark(own: dict[str, Any]) -> str:
    if own["too_small"]:
        return "too small to tell"
    lower, upper = own["bias_interval"]
    return "predicted too high" if lower > 0 else "predicted too low" if upper < 0 else ""
