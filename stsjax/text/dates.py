"""A text that is nothing but a date or a time of day."""

import re
import warnings
from datetime import datetime

from dateutil.parser import parse

MAX_CHARACTERS = 40
FIELDS = ("year", "month", "day", "hour", "minute")
# A field is given if it does not follow the default. Both years are leap years, and both months have 31 days.
_DEFAULTS = datetime(2000, 1, 1, 0, 0), datetime(2004, 3, 2, 1, 1)
# Digits alone make a date only in three groups, since "3/4" is a fraction and "2, 7" a list.
_FORM = re.compile(r"[A-Za-z]{3}|\d ?[AaPp]\.?[Mm]|\d:\d\d|\d([-/.])\d\d?\1\d")

Date = dict[str, int]


def read_date(text: str) -> list[Date]:
    """Return the fields that the text gives, once with the month first and once with the day first."""
    if len(text) > MAX_CHARACTERS or not (_FORM.search(text) and re.search(r"\d", text)):
        return []
    readings = []
    for day_first in (False, True):
        try:
            with warnings.catch_warnings(action="error"):  # such as that of an unknown time zone
                one, other = (parse(text, default=default, dayfirst=day_first) for default in _DEFAULTS)
        except (ValueError, ArithmeticError, Warning):
            return []
        readings.append(
            {name: getattr(one, name) for name in FIELDS if getattr(one, name) == getattr(other, name)}
        )
    return readings if readings[0] else []
