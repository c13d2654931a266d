"""This module converts between cell text and values, and escapes text that looks like a formula."""

import json
import math
import re
import unicodedata
from datetime import timedelta
from typing import Any, NamedTuple

MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none"})
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# In 1,234 and 1.234 the mark is a decimal separator in some countries, and a thousands separator in others.
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_FORMULA = re.compile(r"""'*[\s"]*[=+\-@].""", re.DOTALL)


class Shown(NamedTuple):
    """This holds a cell's stored value and its displayed text when they differ, such as 0.21 and `21%`."""

    value: Any
    text: str


def stored(value: Any) -> Any:
    return value.value if isinstance(value, Shown) else value


def is_blank(text: str | None) -> bool:
    return not text or text.isspace()


def tidy(text: str) -> str:
    """Return the text stripped, case-folded and in Unicode normal form NFKC."""
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip().casefold()


def parse_number(text: str) -> float | None:
    """Parse text from `tidy` as a finite number, or return None.

    A single comma or point is a decimal mark.
    """
    text = {"true": "1", "false": "0"}.get(text, text)
    if not NUMBER.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return None
        text = text.replace(grouped[1], "")
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def has_decimal_comma(text: str) -> bool:
    """Return whether text from `tidy` is a number whose comma can only be a decimal mark."""
    return "," in text and bool(NUMBER.fullmatch(text)) and not AMBIGUOUS.fullmatch(text)


def spell(value: Any, decimal_comma: bool = False) -> str:
    """Format a value of any type as the text of a cell."""
    match value:
        case None:
            return ""
        case Shown():
            return value.text
        case bool():
            return str(value).upper()
        case float():
            text = "" if math.isnan(value) else repr(value).removesuffix(".0")
            return text.replace(".", ",") if decimal_comma else text
        case timedelta() if value >= timedelta(0):
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
        case _:
            return str(value)


def disarm(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _needs_apostrophe(text) else text


def restore(text: str) -> str:
    """Remove the apostrophe that `disarm` added, if any."""
    return text[1:] if text.startswith("'") and _needs_apostrophe(text) else text


def _needs_apostrophe(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not NUMBER.fullmatch(text.lstrip("'").strip())
