"""This module applies Excel number formats to numbers and dates, which openpyxl does not do."""

import re
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

from stsjax.io.cells import spell

_LITERAL = r'"[^"]*"|\\.|[_*].|\[[^\]]*\]'
_NUMBER_PARTS = re.compile(
    rf"{_LITERAL}|general|(?:[#0?]+ +)?[#0?]+/(?:[#?]+|\d+)|[#0?,]*\.?[#0?]+\.?(?:e[+-]0+)?|.", re.IGNORECASE
)
_DATE_PARTS = re.compile(rf"{_LITERAL}|am/pm|y+|m+|d+|h+|s+|.", re.IGNORECASE)
# Excel displays these formats according to the user's locale.
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)  # This precision is enough for any float.


def shown(value: Any, code: str) -> str:
    """Format a value with the Excel number format `code`, as Excel does in an English locale.

    If the format hides the value or is not supported, the value is formatted by `spell` instead.
    """
    if isinstance(value, date | time) and code not in _LOCAL_DATES:
        return _format_datetime(value, _sections(code)[0]) or spell(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or re.search(r"\[[<=>]", code):
        return spell(value)
    positive, *others = _sections(code)
    if value < 0 and others:
        return _format_number(-value, others[0]) or spell(value)
    text = _format_number(abs(value), positive)
    return ("-" if value < 0 else "") + text if text else spell(value)


def _sections(code: str) -> list[str]:
    """Split a format code into its sections, which apply to positive numbers, negative numbers and so on."""
    return re.findall(rf"(?:^|;)((?:{_LITERAL}|[^;])*)", code)


def _literal(part: str) -> str:
    """Return the text of a literal part of a format.

    Padding and colours give "", and `[$€-407]` gives "€".
    """
    if part.startswith("[$"):
        return part[2:-1].partition("-")[0]
    return "" if part[0] in "_*[" else part.strip('"').removeprefix("\\")


def _format_number(value: float, section: str) -> str:
    parts = _NUMBER_PARTS.findall(section)
    digits = [part for part in parts if re.fullmatch(r"general|[.,]*[#0?].*", part, re.IGNORECASE)]
    if len(digits) != 1 or "," in parts:
        return ""
    exact = Decimal(repr(value)) * 100 ** parts.count("%")
    return "".join(
        _format_digits(exact, part) if part in digits else _literal(part) for part in parts
    ).strip()


def _format_digits(value: Decimal, pattern: str) -> str:
    if pattern.lower() == "general":
        return spell(float(value))
    if "/" in pattern:
        return _format_fraction(Fraction(value), pattern)
    mantissa, _, exponent = pattern.upper().partition("E")
    if exponent:
        power = value.adjusted() if value else 0
        return f"{_format_digits(value.scaleb(-power), mantissa)}E{power:+0{len(exponent)}d}"
    before, _, after = pattern.partition(".")
    rounded = value.quantize(Decimal(1).scaleb(-len(after)), context=_EXACT)
    whole, _, decimals = format(rounded, ",f" if "," in before else "f").partition(".")
    decimals = decimals.rstrip("0").ljust(after.count("0"), "0")
    return whole.zfill(before.count("0")) + (f".{decimals}" if decimals else "")


def _format_fraction(value: Fraction, pattern: str) -> str:
    above, _, below = pattern.partition("/")
    denominator = int(below) if below.isdecimal() and int(below) else None
    denominator = denominator or value.limit_denominator(10 ** len(below) - 1).denominator
    numerator = round(value * denominator)
    if " " not in above:
        return f"{numerator}/{denominator}"
    whole, rest = divmod(numerator, denominator)
    return f"{whole or ''} {rest}/{denominator}".strip() if rest else str(whole)


def _format_datetime(value: date | time, section: str) -> str:
    at = datetime.combine(date.min, value) if isinstance(value, time) else value
    at = at if isinstance(at, datetime) else datetime.combine(at, time())
    parts = _DATE_PARTS.findall(section)
    hour = (at.hour % 12 or 12) if "am/pm" in section.lower() else at.hour
    numbers = {"m": at.month, "d": at.day, "h": hour, "s": at.second}
    words = {"mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "yy": "%y", "yyyy": "%Y", "am/pm": "%p"}
    kinds = [part[0].lower() if part[0].lower() in "ymdhs" else "" for part in parts]
    texts = []
    for index, (part, kind) in enumerate(zip(parts, kinds, strict=True)):
        # After hours or before seconds, `m` means minutes.
        before, after = "".join(kinds[:index]), "".join(kinds[index + 1 :])
        if part.lower() in words:
            texts.append(at.strftime(words[part.lower()]))
        elif kind == "m" and (before.endswith("h") or after.startswith("s")):
            texts.append(f"{at.minute:0{len(part)}}")
        elif kind in numbers:
            texts.append(f"{numbers[kind]:0{len(part)}}")
        elif kind or part == "0":
            return ""
        else:
            texts.append(_literal(part))
    return "".join(texts).strip() if any(kinds) else ""
