"""This module parses a text that consists only of a date or a time of day."""

import re
import warnings
from datetime import datetime

from dateutil.parser import parse

MAX_CHARACTERS = 40
FIELDS = ("year", "month", "day", "hour", "minute")
# The text is parsed with both of these defaults, and it states a field if the two results agree on it. Both
# years are leap years and both months have 31 days, so that any valid day is accepted.
_DEFAULTS = datetime(2000, 1, 1, 0, 0), datetime(2004, 3, 2, 1, 1)
# Digits alone count as a date only in three groups, because "3/4" is a fraction and "2, 7" is a list.
_DATE_LIKE = re.compile(r"[A-Za-z]{3}|\d ?[AaPp]\.?[Mm]|\d:\d\d|\d([-/.])\d\d?\1\d")

Date = dict[str, int]


def read_date(text: str) -> list[Date]:
    """Return the date fields that the text states, read month first and then day first.

    The result is empty if the text is not a date or a time.
    """
    if len(text) > MAX_CHARACTERS or not (_DATE_LIKE.search(text) and re.search(r"\d", text)):
        return []
    readings = []
    for day_first in (False, True):
        try:
            # dateutil only warns of an unknown time zone, for example.
            with warnings.catch_warnings(action="error"):
                one, other = (parse(text, default=default, dayfirst=day_first) for default in _DEFAULTS)
        except (ValueError, ArithmeticError, Warning):
            return []
        readings.append(
            {name: getattr(one, name) for name in FIELDS if getattr(one, name) == getattr(other, name)}
        )
    return readings if readings[0] else []
