"""This module writes values and highlights into a workbook's cells. Text is never stored as a formula."""

import math
import re
from copy import copy
from datetime import date, datetime, time, timedelta
from typing import Any

from openpyxl.styles import PatternFill

from stsjax.errors import InputError
from stsjax.io.cells import spell
from stsjax.io.table import Highlight
from stsjax.io.worksheet import MAX_EXACT

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767

# This matches the characters that XML cannot hold, and an underscore that looks like the start of an _xHHHH_
# escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_FILLS = {
    "filled": PatternFill("solid", fgColor="FFDDEBF7"),  # light blue
    "flagged": PatternFill("solid", fgColor="FFFFD966"),  # amber
}


def storable(value: Any, row: int, column: int) -> Any:
    """Convert a value for openpyxl, keeping its type if xlsx supports that and otherwise making it text."""
    if row > MAX_ROWS or column > MAX_COLUMNS:
        raise _does_not_fit(row, column)
    match value:
        case int() if abs(value) < MAX_EXACT:
            return value
        case float() if math.isfinite(value):
            return value
        case datetime() | time():
            return value.replace(tzinfo=None)
        case date() | timedelta():
            return value
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", spell(value))
    if len(text) > MAX_CHARACTERS:
        raise _does_not_fit(row, column)
    return text or None


def put(cell: Any, value: Any, highlight: Highlight | None = None) -> Any:
    """Set a cell to a value from `storable`. A highlight also changes the font, for colour-blind readers."""
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"
    if highlight:
        font = copy(cell.font)
        font.italic, font.bold = True, highlight == "flagged"
        cell.font, cell.fill = font, _FILLS[highlight]
    return cell


def _does_not_fit(row: int, column: int) -> InputError:
    return InputError(
        f"Row {row:,}, column {column} of the output does not fit xlsx, which holds {MAX_ROWS:,} rows, "
        f"{MAX_COLUMNS:,} columns and {MAX_CHARACTERS:,} characters a cell. Write CSV instead."
    )
