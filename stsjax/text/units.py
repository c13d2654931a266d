"""This module reads the unit that follows a number, and converts it to base units.

Unit names are looked up in pint, one word at a time. pint never gets an expression, because it would evaluate
it.
"""

import re
from functools import cache, lru_cache
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

from stsjax.text.numbers import MINUS, exponent
from stsjax.text.stop_words import STOP_WORDS
from stsjax.text.tokens import is_english


class Unit(NamedTuple):
    """A number x of this unit is x * factor + offset in base units."""

    factor: float
    offset: float
    dimension: frozenset[tuple[str, float]]  # the base units, with their powers


DIMENSIONLESS = Unit(1.0, 0.0, frozenset())
MAX_FACTORS = 4  # A unit has at most this many factors. For example, kg m / s^2 has three.
MAX_READINGS = 64
# A name with more letters is a word: its case does not matter, and it is not a product of units.
MAX_SYMBOL_LENGTH = 6
# A unit whose conversion factor is above this, or below its inverse, is ignored.
MAX_CONVERSION_FACTOR = 1e100

_NAME = r"[^\W\d_⁰¹²³⁴-⁹]{1,20}"
_FACTOR = re.compile(
    rf"""
    (?P<joint> \ ?/\ ? | \ per\ (?!cent\b) | \ an?\ (?=hour|second|minute) | [·*⋅] | [ -]? )
    (?P<before>(?:square|sq\.?|cubic)\ )?
    (?P<name> (?:[°º]\ ?|deg(?:rees?)?\ )(?i:c|f|k|celsius|centigrade|fahrenheit|kelvin)\b | per\ cent\b
      | light[ -]years?\b | [%°º℃℉$€£] | {_NAME} )
    (?: (?P<after> \^\(?[{MINUS}]?[1-4]\)? | ⁻?[¹²³⁴] | [{MINUS}]?[1-3] | \ squared\b | \ cubed\b ) (?!\d)
      | (?!\w) )
    """,
    re.VERBOSE,
)
_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b")
_POWERS = {"square": 2, "sq": 2, "squared": 2, "cubic": 3, "cubed": 3}
_DEFINITIONS: tuple[str, ...] = (
    "dollar = [dollar]",
    "cent = dollar / 100",
    "euro = [euro]",
    "sterling = [sterling]",
)
_DEFINITIONS += ("byte_per_second = byte / second = Bps",)
_TEMPERATURES = {"c": "degree_Celsius", "f": "degree_Fahrenheit", "k": "kelvin"}
# These are the everyday meanings of names that pint reads differently, or does not know.
_MEANINGS = {
    **dict.fromkeys(
        ("°", "º", "deg", "degree", "degrees"), ("degree", "degree_Celsius", "degree_Fahrenheit")
    ),
    **dict.fromkeys(("℃", "c", "centigrade"), ("degree_Celsius",)),
    **dict.fromkeys(("%", "per cent"), ("percent",)),
    **dict.fromkeys(("pound", "pounds"), ("pound", "sterling")),
    **dict.fromkeys(("Cal", "Calorie", "Calories"), ("kilocalorie", "calorie")),
    **dict.fromkeys(("ton", "tons"), ("ton", "tonne")),
    "C": ("coulomb", "degree_Celsius"),
    "F": ("farad", "degree_Fahrenheit"),
    "℉": ("degree_Fahrenheit",),
    "$": ("dollar",),
    "€": ("euro",),
    "£": ("sterling",),
}
_UNIT_OVERRIDES = {"barn": "bit"}  # pint reads "b" as a barn, but people mean a bit.
# These constants and rare units are ignored, because their names are usually variables or ordinary words.
_NOT_UNITS = frozenset(
    {"speed_of_light", "elementary_charge", "boltzmann_constant", "planck_constant", "molar_gas_constant"}
    | {"point", "count", "particle", "pixel", "dot", "turn", "hand", "link", "chain", "rod", "pica"}
)
# These symbols are case-sensitive, take prefixes, and can be written side by side to form a product.
_SI = ("m", "g", "s", "A", "K", "mol", "L", "l", "Hz", "N", "Pa", "J", "W", "V", "C", "F", "T", "Ω", "eV")
_SI_SYMBOL = re.compile(f"[pnµμmcdkMGT]?(?:{'|'.join(_SI)})|h")
_BINARY = {"kilo": "kibi", "mega": "mebi", "giga": "gibi", "tera": "tebi"}
_PREFIXES = frozenset(
    {"", "pico", "nano", "micro", "milli", "centi", "deci", "hecto", *_BINARY, *_BINARY.values()}
)


def read_unit(text: str, start: int) -> tuple[int, tuple[Unit, ...]]:
    """Return the end offset and all readings of the unit at `start`, or `(start, ())` if there is none."""
    if _ORDINAL.match(text, start):
        return start, ()
    factors: list[list[Unit]] = []
    end, sign = start, 1
    while len(factors) < MAX_FACTORS and (match := _FACTOR.match(text, end)):
        divides = match["joint"].strip() in ("/", "per", "a", "an")
        is_last_word = not text[match.end() : match.end() + 2].strip(" .,;")
        if match["name"] in STOP_WORDS and not (match["name"] == "in" and is_last_word):
            break
        if not (readings := _readings(match["name"])) or (divides and not factors):
            break
        sign = -1 if divides else sign
        factors.append([_with_power(reading, sign, _power(match)) for reading in readings])
        end = match.end()
    units = map(_product, islice(product(*factors), MAX_READINGS)) if factors else ()
    found = tuple(unit for unit in units if 1 / MAX_CONVERSION_FACTOR < unit.factor < MAX_CONVERSION_FACTOR)
    return (end, found) if found else (start, ())


@lru_cache(maxsize=1 << 12)
def units_named(name: str) -> tuple[Unit, ...]:
    """Return every single unit that a name can mean, starting with those nearest to its spelling.

    An SI symbol is case-sensitive, so `mW` is not `MW`. Any other name may have been typed in the wrong case,
    as in `Mhz` and `KN`.
    """
    if scale := re.fullmatch(r"(?:[°º] ?|deg\w* )([cfkCFK])\w*", name):
        return (_unit(_TEMPERATURES[scale[1].lower()]),)
    if name in _MEANINGS:
        return tuple(map(_unit, _MEANINGS[name]))
    name = re.sub("[ -]", "_", name)
    found = [pair for spelling in _spellings(name) for pair in _parsed(spelling)]
    # A kilobyte is 1,000 bytes, or 1,024.
    found += [(_BINARY[prefix], unit) for prefix, unit in found if unit == "byte" and prefix in _BINARY]
    return tuple(dict.fromkeys(_unit(prefix + unit) for prefix, unit in found))


@lru_cache(maxsize=1 << 12)
def _readings(name: str) -> list[tuple[Unit, ...]]:
    """Return each reading of a name as its factors: `ms` is a millisecond, or a metre times a second."""
    singles: list[tuple[Unit, ...]] = [(unit,) for unit in units_named(name)]
    if len(name) > MAX_SYMBOL_LENGTH or (not singles and is_english(name.lower())):
        return singles
    products = (symbols for symbols in _splits(name) if 1 < len(symbols) == len(set(symbols)))
    return singles + [tuple(units_named(symbol)[0] for symbol in symbols) for symbols in products]


def _splits(name: str) -> list[tuple[str, ...]]:
    """Return every way to split a name into SI symbols.

    A single lower-case letter may stand for a capital.
    """
    found: list[tuple[str, ...]] = [] if name else [()]
    for end in range(len(name), 0, -1):
        head = name[:end]
        symbol = head if end > 1 or _SI_SYMBOL.fullmatch(head) else head.upper()
        if _SI_SYMBOL.fullmatch(symbol) and units_named(symbol):
            found += [(symbol, *rest) for rest in _splits(name[end:])]
    return found


def _spellings(name: str) -> list[str]:
    """Return the name as it is written, and then in the other cases that it may stand for."""
    if _SI_SYMBOL.fullmatch(name):
        return [name]
    if len(name) > MAX_SYMBOL_LENGTH or (is_english(name.lower()) and len(name) > 3):
        return list(dict.fromkeys([name, name.lower()]))
    return list(dict.fromkeys(map("".join, product(*((letter, letter.swapcase()) for letter in name)))))


def _parsed(name: str) -> list[tuple[str, str]]:
    """Return every (prefix, unit) pair that the name can mean."""
    found = []
    for prefix, unit, _ in _registry().parse_unit_name(name, case_sensitive=True):
        unit = _UNIT_OVERRIDES.get(unit, unit)
        if prefix not in _PREFIXES or unit in _NOT_UNITS or (prefix and not _takes_prefix(unit, prefix)):
            continue
        found.append((prefix, unit))
    return found


def _takes_prefix(unit: str, prefix: str) -> bool:
    """Return whether a unit can take a prefix.

    Common non-metric units and units with an offset take none. Bits and bytes take only kilo and larger.
    """
    if unit in ("inch", "foot", "year", "day", "hour", "minute", "mile", "yard") or _unit(unit).offset:
        return False
    return "bit" not in dict(_unit(unit).dimension) or prefix in (*_BINARY, *_BINARY.values())


@cache
def _unit(name: str) -> Unit:
    zero, one = (_registry().Quantity(amount, name).to_root_units() for amount in (0.0, 1.0))
    return Unit(one.magnitude - zero.magnitude, zero.magnitude, frozenset(one.unit_items()))


def _with_power(reading: tuple[Unit, ...], sign: int, power: int) -> Unit:
    """Multiply a reading's factors. `power` applies to the last one, as in `ms^-2`, and `sign` to all."""
    *first, last = reading
    return _product((*(_raised(unit, sign) for unit in first), _raised(last, sign * power)))


def is_si(text: str) -> bool:
    """Return whether every name in a text is an SI symbol in the correct case."""
    return all(map(_SI_SYMBOL.fullmatch, re.findall(_NAME, text)))


def _power(match: re.Match[str]) -> int:
    written = (match["before"] or match["after"] or "1").strip(" .")
    return _POWERS.get(written) or exponent(written)


def _raised(unit: Unit, power: int) -> Unit:
    if power == 1:
        return unit
    return Unit(unit.factor**power, 0.0, frozenset((base, own * power) for base, own in unit.dimension))


def _product(units: tuple[Unit, ...]) -> Unit:
    if len(units) == 1:
        return units[0]
    powers: dict[str, float] = {}
    for base, power in (item for unit in units for item in unit.dimension):
        powers[base] = powers.get(base, 0) + power
    return Unit(
        prod(unit.factor for unit in units), 0.0, frozenset(item for item in powers.items() if item[1])
    )


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry
