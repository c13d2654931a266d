"""The numbers in a text, by value: in digits or in English words, with their signs."""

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
    place: Fraction  # the value of its last digit, if it may have been rounded; 0 for a fraction or words
    # "1,500" is most likely 1500, and "1.500" one and a half, but each is the other in some countries.
    otherwise: Fraction | None = None
    is_vague: bool = False  # words that often count nothing: "one of them", "a third reason"


_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth"
_COUNTS = {name: value for value, name in enumerate(_SMALL.split())}
_COUNTS |= {name: 10 * value for value, name in enumerate(_TENS.split(), 2)}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_PARTS = {name: value for value, name in enumerate(_ORDINALS.split(), 3)}
_PARTS |= {"half": 2, "halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 1000}

MINUS = "-\N{MINUS SIGN}\N{EN DASH}"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_VULGAR = "¼-¾⅐-⅞"
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _any_of(names: list[str]) -> str:
    return rf"(?:{'|'.join(names)})\b"


_DIGIT, _TEEN, _TEN = (_any_of(names) for names in (_SMALL.split()[:10], _SMALL.split(), _TENS.split()))
_SCALE = _any_of(list(_SCALES))
_PART = rf"(?:{'|'.join(_PARTS)})s?\b"
_TO_99 = rf"(?:{_TEN}(?:[ -]{_DIGIT}(?![ -]{_PART}))?|{_TEEN})"
_WHOLE = rf"(?:{_TO_99}|a(?=\ {_SCALE}))(?:\ {_SCALE}(?:(?:\ and)?\ {_TO_99})?){{0,8}}"
_SHARE = rf"(?:{_TO_99}|an?)[ -]{_PART}"
# The lengths are bounded, so that no text can ask for a huge number.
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
            [1-9]\d{{0,2}} (?P<gap>[,.{_GAPS}]) \d{{3}} (?:(?P=gap)\d{{3}}){{0,8}}
            (?:(?!(?P=gap))[.,]\d{{1,30}})? (?!\d)
          | \d{{1,30}}(?:[.,]\d{{1,30}})? | (?<!\.)\.\d{{1,30}}
        )
        (?: e(?P<e>[{MINUS}+]?\d{{1,3}})
          | \ ?[x×*·]\ ?10(?P<ten>{_EXPONENT})
          | (?P<power>{_EXPONENT})
          | \ (?P<scale>{_SCALE})
        )?
      | (?P<share>{_SHARE}|half\b(?:\ an?\b)?)
      | (?P<count>{_WHOLE}|(?=point\ {_DIGIT}\ ?\W*$))
        (?: \ and\ (?P<rest>{_SHARE}) | \ ?point(?P<decimals>(?:\ {_DIGIT}){{1,12}})
          | \ (?:out\ of|in|over)\ (?P<among>(?!zero){_WHOLE})
        )?
    ) (?![\d{SUPERSCRIPTS}]|[.,:/]\d)
    """,
    re.VERBOSE,
)
_VAGUE = re.compile(rf"one|half(?: an?)?|an? {_PART}")
_FOLDED = re.compile(r"[A-Z]|(?![0-9])\d")
_may_hold_number = any_chunk(
    re.compile(rf"[\d{_VULGAR}]|\b(?:{_TEEN}|{_TEN}|{_SCALE}|{_PART})", re.IGNORECASE).search
)


def find_numbers(text: str) -> Iterator[Number]:
    """In order. Dates, times and versions, such as 1/2/2020, 3:30 and 1.2.3, are none."""
    for match in _NUMBER.finditer(_folded(text)) if _may_hold_number(text) else ():
        if match.end() == match.start():
            continue
        value, place, otherwise = _in_digits(match) if match["digits"] else (_exact(match), Fraction(0), None)
        sign = -1 if match["sign"] not in (None, "+") else 1
        is_vague = bool(_VAGUE.fullmatch(match[0]))
        yield Number(*match.span(), sign * value, place, otherwise and sign * otherwise, is_vague)


def exponent(text: str) -> int:
    """The whole number in "^-2", "**(3)" or "⁻²"."""
    text = unicodedata.normalize("NFKC", text)
    return int(re.sub(r"\D", "", text)) * (-1 if set(text) & set(MINUS) else 1)


def _folded(text: str) -> str:
    """Put A to Z in lower case and every script's digits in ASCII. Each character keeps its place."""
    return _FOLDED.sub(lambda found: str(int(found[0])) if found[0].isdigit() else found[0].lower(), text)


def _in_digits(match: re.Match[str]) -> tuple[Fraction, Fraction, Fraction | None]:
    """The value, the value of the last digit, and the value with the other meaning of a lone mark."""
    digits, gap = match["digits"], match["gap"]
    is_open = gap in (",", ".") and len(re.findall(r"\D", digits)) == 1
    as_decimal = digits.replace(",", ".")
    as_grouped = digits.replace(gap, "").replace(",", ".") if gap else as_decimal
    usual, other = (as_decimal, as_grouped) if is_open and gap == "." else (as_grouped, as_decimal)
    value = Fraction(usual)
    if match["power"]:
        power = exponent(match["power"])
        return (value**power if value else value), Fraction(0), None
    factor = Fraction(10) ** exponent(match["e"] or match["ten"] or "0")
    factor *= _SCALES[match["scale"]] if match["scale"] else 1
    place = factor / 10 ** len(usual.partition(".")[2])
    return value * factor, place, Fraction(other) * factor if is_open else None


def _exact(match: re.Match[str]) -> Fraction:
    """The value of a fraction, or of words."""
    if match["vulgar"]:
        return int(match["whole"] or 0) + Fraction(unicodedata.numeric(match["vulgar"])).limit_denominator(10)
    if match["above"]:
        return int(match["mixed"] or 0) + Fraction(match["above"]) / Fraction(match["below"])
    if match["share"]:
        return _share(match["share"])
    value = Fraction(_whole(match["count"]))
    if match["rest"]:
        return value + _share(match["rest"])
    if match["decimals"]:
        return value + Fraction("." + "".join(str(_COUNTS[name]) for name in _names(match["decimals"])))
    return value / _whole(match["among"]) if match["among"] else value


def _share(words: str) -> Fraction:
    names = [name for name in _names(words) if name not in ("a", "an")]
    return Fraction(sum(_COUNTS[name] for name in names[:-1]) or 1, _PARTS[names[-1].removesuffix("s")])


def _whole(words: str) -> int:
    """A scale multiplies all that stands before it and is smaller: "two hundred and five thousand"."""
    parts: list[int] = []
    for name in _names(words):
        if name in _SCALES:
            smaller = sum(part for part in parts if part < _SCALES[name]) or 1
            parts = [part for part in parts if part >= _SCALES[name]] + [smaller * _SCALES[name]]
        elif name in _COUNTS:
            parts.append(_COUNTS[name])
    return sum(parts)


def _names(words: str) -> list[str]:
    return words.replace("-", " ").split()
