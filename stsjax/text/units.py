"""The unit that follows a number, and what it is worth in base units.

pint knows the names. It is given one word at a time and never an expression, which it would evaluate.
"""

import re
from functools import cache, lru_cache
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

from stsjax.text.numbers import MINUS, exponent
from stsjax.text.stop_words import STOP_WORDS


class Unit(NamedTuple):
    """A number x of this unit is x * factor + offset in base units."""

    factor: float
    offset: float
    dimension: frozenset[tuple[str, float]]  # the base units, with their powers


NONE = Unit(1.0, 0.0, frozenset())
MAX_FACTORS = 4  # names in one unit, as in kg m / s^2
MAX_READINGS = 8

_NAME = r"[^\W\d_⁰¹²³⁴-⁹]{1,20}"
_FACTOR = re.compile(
    rf"""
    (?P<joint> \ ?/\ ? | \ per\ (?!cent\b) | \ an?\ (?=hour|second|minute) | [·*⋅] | [ -]? )
    (?P<before>(?:square|sq\.?|cubic)\ )?
    (?P<name> (?:[°º]\ ?|deg(?:rees?)?\ )(?i:c|f|k|celsius|centigrade|fahrenheit|kelvin)\b | per\ cent\b
      | light[ -]years?\b | [%°º℃℉$€£] | {_NAME} )
    (?P<after> \^\(?[{MINUS}]?\d\)? | ⁻?[¹²³⁴] | [{MINUS}]?[1-3] | \ squared | \ cubed )? (?!\w)
    """,
    re.VERBOSE,
)
_POWERS = {"square": 2, "sq": 2, "squared": 2, "cubic": 3, "cubed": 3}
_DEFINITIONS = ("dollar = [dollar]", "cent = dollar / 100", "euro = [euro]", "sterling = [sterling]")
_TEMPERATURES = {"c": "degree_Celsius", "f": "degree_Fahrenheit", "k": "kelvin"}
# What people mean by a name that pint reads otherwise, or not at all.
_MEANINGS = {
    **dict.fromkeys(
        ("°", "º", "deg", "degree", "degrees"), ("degree", "degree_Celsius", "degree_Fahrenheit")
    ),
    **dict.fromkeys(("℃", "c", "centigrade"), ("degree_Celsius",)),
    **dict.fromkeys(("%", "per cent"), ("percent",)),
    **dict.fromkeys(("pound", "pounds"), ("pound", "sterling")),
    "C": ("coulomb", "degree_Celsius"),
    "F": ("farad", "degree_Fahrenheit"),
    "℉": ("degree_Fahrenheit",),
    "$": ("dollar",),
    "€": ("euro",),
    "£": ("sterling",),
}
_OWN_NAMES = {"barn": "bit"}  # b
# Constants and rare units, whose names are more often variables or plain words.
_NOT_UNITS = frozenset(
    {"speed_of_light", "elementary_charge", "boltzmann_constant", "planck_constant", "molar_gas_constant"}
    | {"point", "count", "particle", "pixel", "dot", "turn", "hand", "link", "chain", "rod", "pica"}
)
_BINARY = {"kilo": "kibi", "mega": "mebi", "giga": "gibi", "tera": "tebi"}
_PREFIXES = frozenset(
    {"", "pico", "nano", "micro", "milli", "centi", "deci", "hecto", *_BINARY, *_BINARY.values()}
)


def read_unit(text: str, start: int) -> tuple[int, tuple[Unit, ...]]:
    """Where the unit at `start` ends, and all that it can mean. With no unit there, `start` and nothing."""
    factors: list[list[Unit]] = []
    end, sign = start, 1
    while len(factors) < MAX_FACTORS and (match := _FACTOR.match(text, end)):
        divides = match["joint"].strip() in ("/", "per", "a", "an")
        is_last_word = not text[match.end() : match.end() + 2].strip(" .,;")
        if match["name"] in STOP_WORDS and not (match["name"] == "in" and is_last_word):
            break
        if not (meanings := units_named(match["name"])) or (divides and not factors):
            break
        sign = -1 if divides else sign
        factors.append([_raised(unit, sign * _power(match)) for unit in meanings])
        end = match.end()
    return end, tuple(map(_product, islice(product(*factors), MAX_READINGS))) if factors else ()


@lru_cache(maxsize=1 << 12)
def units_named(name: str) -> tuple[Unit, ...]:
    """What a name can mean as it is written or, failing that, in another case: "Kg", "hz", "CM"."""
    if scale := re.fullmatch(r"(?:[°º] ?|deg\w* )(\w)\w*", name):
        return (_unit(_TEMPERATURES[scale[1].lower()]),)
    if name in _MEANINGS:
        return tuple(map(_unit, _MEANINGS[name]))
    name = re.sub("[ -]", "_", name)
    found = _parsed(name, True) or _parsed(name.lower(), True) or _parsed(name.lower(), False)
    found = [pair for pair in found if not pair[0]] or found  # "mins" are minutes, and not milli-inches
    # A kilobyte is 1,000 bytes, or 1,024.
    found += [(_BINARY[prefix], unit) for prefix, unit in found if unit == "byte" and prefix in _BINARY]
    return tuple(_unit(prefix + unit) for prefix, unit in found)


def _parsed(name: str, case_sensitive: bool) -> list[tuple[str, str]]:
    """Each prefix and unit that the name can be. Only metric units have prefixes: "pins" are no inches."""
    found = []
    for prefix, unit, _ in _registry().parse_unit_name(name, case_sensitive):
        is_odd = bool(prefix) and unit in ("inch", "foot", "year", "day", "hour", "minute", "mile", "yard")
        if prefix in _PREFIXES and unit not in _NOT_UNITS and not is_odd:
            is_byte = unit == "barn" and name.islower()  # as "mb" is typed for a megabyte
            found += [({"milli": "mega"}.get(prefix, prefix), "byte")] if is_byte else []
            found.append((prefix, _OWN_NAMES.get(unit, unit)))
    return found


@cache
def _unit(name: str) -> Unit:
    zero, one = (_registry().Quantity(amount, name).to_root_units() for amount in (0.0, 1.0))
    return Unit(one.magnitude - zero.magnitude, zero.magnitude, frozenset(one.unit_items()))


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
