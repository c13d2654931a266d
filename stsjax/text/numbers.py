"""This module finds the numbers in a text, in digits or in English words, and computes their values."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from stsjax.text.chunks import any_chunk


class Number(NamedTuple):
    start: int
    end: int
    value: Fraction
    # `place` is the place value of the last digit. It is 0 for a number that cannot have been rounded, such
    # as a fraction or a number in words.
    place: Fraction
    # `otherwise` is the value under the other convention for decimal marks. "1,500" is read as 1500 and
    # "1.500" as 1.5, but some countries read them the other way round.
    otherwise: Fraction | None = None
    is_vague: bool = False  # True for words that are often not a quantity: "one of them", "a third reason"


_BELOW_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth"
_CARDINALS = {name: value for value, name in enumerate(_BELOW_TWENTY.split())}
_CARDINALS |= {name: 10 * value for value, name in enumerate(_TENS.split(), 2)}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_DENOMINATORS = {name: value for value, name in enumerate(_ORDINALS.split(), 3)}
_DENOMINATORS |= {"half": 2, "halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 1000}

MINUS = "-\N{MINUS SIGN}\N{EN DASH}"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_VULGAR = "¼-¾⅐-⅞"
_GROUP_SEPARATORS = (
    " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
)


def _any_of(names: list[str]) -> str:
    return rf"(?:{'|'.join(names)})\b"


_DIGIT, _TEEN, _TEN = (
    _any_of(names) for names in (_BELOW_TWENTY.split()[:10], _BELOW_TWENTY.split(), _TENS.split())
)
_SCALE = _any_of(list(_SCALES))
_DENOMINATOR = rf"(?:{'|'.join(_DENOMINATORS)})s?\b"
_TO_99 = rf"(?:{_TEN}(?:[ -]{_DIGIT}(?![ -]{_DENOMINATOR}))?|{_TEEN})"
_WHOLE = rf"(?:{_TO_99}|a(?=\ {_SCALE}))(?:\ {_SCALE}(?:(?:\ and)?\ {_TO_99})?){{0,8}}"
_FRACTION_WORDS = rf"(?:{_TO_99}|an?)[ -]{_DENOMINATOR}"
# The number of digits is limited, so that no text can cause a huge computation.
_EXPONENT = rf"\ ?(?:\^|\*\*)\ ?\(?[{MINUS}+]?\d{{1,3}}(?!\.?\d)\)?|[⁻⁺]?[⁰¹²³⁴-⁹]{{1,3}}"
_DECIMAL = r"\d{1,30}(?:\.\d{1,30})?"
_NUMBER = re.compile(
    rf"""
    (?P<sign> (?<![\w)\]%{MINUS}+]) (?<![\d)]\ ) [{MINUS}+] | (?<![\d)]\ ) \b(?:minus|negative)\ )?
    (?<!\w) (?<!\d[.,:/]) (?:
        (?P<whole>\d{{1,9}}\ ?)? (?P<vulgar>[{_VULGAR}])
      | (?P<mixed>\d{{1,9}}\ (?=\d\d?/))? (?P<above>{_DECIMAL})
        (?:\ ?[/⁄]\ ?|\ out\ of\ |\ in\ (?=\d{{1,3}}\b))
        (?P<below>(?=0{{0,29}}[1-9]|0{{1,30}}\.0{{0,29}}[1-9]){_DECIMAL})
      | (?P<digits>
            [1-9]\d{{0,2}} (?P<gap>[,.{_GROUP_SEPARATORS}]) \d{{3}} (?:(?P=gap)\d{{3}}){{0,8}}
            (?:(?!(?P=gap))[.,]\d{{1,30}})? (?!\d)
          | \d{{1,30}}(?:[.,]\d{{1,30}})? | (?<!\.)\.\d{{1,30}}
        )
        (?: e(?P<e>[{MINUS}+]?\d{{1,3}})
          | \ ?[x×*·]\ ?10(?P<ten>{_EXPONENT})
          | (?P<power>{_EXPONENT})
          | \ (?P<scale>{_SCALE})
        )?
      | (?P<share>{_FRACTION_WORDS}|half\b(?:\ an?\b)?)
      | (?P<count>{_WHOLE}|(?=point\ {_DIGIT}\ ?\W*$))
        (?: \ and\ (?P<rest>{_FRACTION_WORDS}) | \ ?point(?P<decimals>(?:\ {_DIGIT}){{1,12}})
          | \ (?:out\ of|in|over)\ (?P<among>(?!zero){_WHOLE})
        )?
    ) (?![\d{SUPERSCRIPTS}]|[.,:/]\d)
    """,
    re.VERBOSE,
)
_VAGUE = re.compile(rf"one|half(?: an?)?|an? {_DENOMINATOR}")
_FOLDED = re.compile(r"[A-Z]|(?![0-9])\d")
_may_hold_number = any_chunk(
    re.compile(rf"[\d{_VULGAR}]|\b(?:{_TEEN}|{_TEN}|{_SCALE}|{_DENOMINATOR})", re.IGNORECASE).search
)


def find_numbers(text: str) -> Iterator[Number]:
    """Yield the numbers in a text, in order.

    Dates, times and versions (1/2/2020, 3:30, 1.2.3) are skipped.
    """
    for match in _NUMBER.finditer(_folded(text)) if _may_hold_number(text) else ():
        if match.end() == match.start():
            continue
        value, place, otherwise = (
            _in_digits(match) if match["digits"] else (_exact_value(match), Fraction(0), None)
        )
        sign = -1 if match["sign"] not in (None, "+") else 1
        is_vague = bool(_VAGUE.fullmatch(match[0]))
        yield Number(*match.span(), sign * value, place, otherwise and sign * otherwise, is_vague)


def exponent(text: str) -> int:
    """Return the integer exponent in a string such as "^-2", "**(3)" or "⁻²"."""
    text = unicodedata.normalize("NFKC", text)
    return int(re.sub(r"\D", "", text)) * (-1 if set(text) & set(MINUS) else 1)


def _folded(text: str) -> str:
    """Convert A to Z to lower case, and the digits of every script to ASCII. Offsets are unchanged."""
    return _FOLDED.sub(lambda found: str(int(found[0])) if found[0].isdigit() else found[0].lower(), text)


def _in_digits(match: re.Match[str]) -> tuple[Fraction, Fraction, Fraction | None]:
    """Return the `value`, `place` and `otherwise` fields for a number that is written in digits."""
    digits, gap = match["digits"], match["gap"]
    is_ambiguous = gap in (",", ".") and len(re.findall(r"\D", digits)) == 1
    as_decimal = digits.replace(",", ".")
    as_grouped = digits.replace(gap, "").replace(",", ".") if gap else as_decimal
    usual, other = (as_decimal, as_grouped) if is_ambiguous and gap == "." else (as_grouped, as_decimal)
    value = Fraction(usual)
    if match["power"]:
        power = exponent(match["power"])
        return (value**power if value else value), Fraction(0), None
    factor = Fraction(10) ** exponent(match["e"] or match["ten"] or "0")
    factor *= _SCALES[match["scale"]] if match["scale"] else 1
    place = factor / 10 ** len(usual.partition(".")[2])
    return value * factor, place, Fraction(other) * factor if is_ambiguous else None


def _exact_value(match: re.Match[str]) -> Fraction:
    """Return the value of a fraction, or of a number that is written in words."""
    if match["vulgar"]:
        return int(match["whole"] or 0) + Fraction(unicodedata.numeric(match["vulgar"])).limit_denominator(10)
    if match["above"]:
        return int(match["mixed"] or 0) + Fraction(match["above"]) / Fraction(match["below"])
    if match["share"]:
        return _fraction_in_words(match["share"])
    value = Fraction(_integer_in_words(match["count"]))
    if match["rest"]:
        return value + _fraction_in_words(match["rest"])
    if match["decimals"]:
        return value + Fraction(
            "." + "".join(str(_CARDINALS[name]) for name in _split_words(match["decimals"]))
        )
    return value / _integer_in_words(match["among"]) if match["among"] else value


def _fraction_in_words(words: str) -> Fraction:
    names = [name for name in _split_words(words) if name not in ("a", "an")]
    return Fraction(
        sum(_CARDINALS[name] for name in names[:-1]) or 1, _DENOMINATORS[names[-1].removesuffix("s")]
    )


def _integer_in_words(words: str) -> int:
    """Return the value of a whole number in words, such as "two hundred and five thousand".

    A scale word such as "thousand" multiplies all the smaller parts that precede it.
    """
    parts: list[int] = []
    for name in _split_words(words):
        if name in _SCALES:
            smaller = sum(part for part in parts if part < _SCALES[name]) or 1
            parts = [part for part in parts if part >= _SCALES[name]] + [smaller * _SCALES[name]]
        elif name in _CARDINALS:
            parts.append(_CARDINALS[name])
    return sum(parts)


def _split_words(words: str) -> list[str]:
    return words.replace("-", " ").split()
