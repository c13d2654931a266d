"""Numbers with their units, and whether two of them are the same amount."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from stsjax.text.numbers import Number, find_numbers
from stsjax.text.stop_words import STOP_WORDS
from stsjax.text.units import NONE, Unit, read_unit, units_named

ROUNDING = 0.0101  # the share by which any rounding may move a value: 0.33 for a third
SENSIBLE_DIGITS = 2  # a decimal with this many significant digits may move it further: 0.17 for a sixth
FLOAT_ERROR = 1e-9
MAX_MAGNITUDE = 10**200  # beyond it, or below its inverse, a number is not read
BELOW_ZERO = " below zero"
CURRENCIES = ("$", "€", "£")


class Quantity(NamedTuple):
    start: int
    end: int
    number: Number
    units: tuple[Unit, ...]  # all that its unit can mean, if it has one

    def equals(self, reference: "Quantity", *, rounded: bool = True) -> bool:
        """Whether this is the reference's amount in any unit or, with `rounded`, sensibly rounded."""
        own, wanted = self.number, reference.number
        for unit, other in self._unit_pairs(reference):
            value = (float(own.value) * unit.factor + unit.offset - other.offset) / other.factor
            if unit == other:
                is_same = own.value == wanted.value
            else:
                is_same = math.isclose(
                    value, wanted.value, rel_tol=FLOAT_ERROR, abs_tol=FLOAT_ERROR * other.offset
                )
            # A reference's whole number is a count, unless it had to be converted.
            is_count = wanted.place == 1 and unit == other
            shortened = _rounds(own, float(wanted.value), value, unit.factor / other.factor)
            lengthened = not is_count and _rounds(wanted, value, float(wanted.value), 1.0)
            if is_same or (rounded and (shortened or lengthened)):
                return True
        return False

    def may_equal(self, reference: "Quantity") -> bool:
        """Whether it would be equal with the unit that one of the two leaves out, or in another country."""
        if self.number.otherwise is not None:
            other_way = self._replace(number=self.number._replace(value=self.number.otherwise))
            if other_way.equals(reference, rounded=False):
                return True
        is_bare = bool(self.units) != bool(reference.units)
        return is_bare and self._replace(units=()).equals(reference._replace(units=()))

    def plainly_equals(self, reference: "Quantity") -> bool:
        """Say whether the two are equal under the likeliest readings of their units that can be compared."""
        unit, other = next(self._unit_pairs(reference), (NONE, NONE))
        return self._replace(units=(unit,)).equals(reference._replace(units=(other,)), rounded=False)

    def is_comparable(self, reference: "Quantity") -> bool:
        return any(self._unit_pairs(reference))

    def is_near(self, reference: "Quantity", share: float) -> bool:
        """Say whether rounding could explain the difference: to either's last digit, or by a `share`.

        A whole number with no unit may be a count or a year, which no share of it moves.
        """
        own, wanted = self.number, reference.number
        is_count = not reference.units and wanted.value.denominator == 1
        for unit, other in self._unit_pairs(reference):
            value, exact = (float(a.value) * b.factor + b.offset for a, b in ((own, unit), (wanted, other)))
            place = max(float(own.place) * unit.factor, float(wanted.place) * other.factor)
            if value * exact >= 0 and abs(value - exact) <= max(
                place / 2, share * abs(exact) * (not is_count)
            ):
                return True
        return False

    def is_named_in(self, text: str) -> bool:
        """Say whether a word of the text names this quantity's unit."""
        words = {word for word in re.findall(r"[^\W\d]+|%", text) if word not in STOP_WORDS}
        return any(unit in self.units for word in words for unit in units_named(word)[:1])

    def _unit_pairs(self, reference: "Quantity") -> Iterator[tuple[Unit, Unit]]:
        if self.units == reference.units:  # a name with several meanings has the same one in both
            yield NONE, NONE
            return
        for unit, other in product(self.units or [NONE], reference.units or [NONE]):
            if unit.dimension == other.dimension:
                yield unit, other


def find_quantities(text: str) -> list[Quantity]:
    """In order. Digits that are part of a word, as in "H2O" and "3rd", are none."""
    found: list[Quantity] = []
    for number in find_numbers(text):
        sizes = (abs(size) for size in (number.value, number.place) if size)
        is_read = all(Fraction(1, MAX_MAGNITUDE) < size < MAX_MAGNITUDE for size in sizes)
        if not is_read or (found and number.start < found[-1].end):
            continue
        start, (end, units) = number.start, read_unit(text, number.end)
        if text.endswith(CURRENCIES, 0, start):
            start, end, units = start - 1, number.end, units_named(text[start - 1])
        if text.startswith(BELOW_ZERO, end):
            end, number = end + len(BELOW_ZERO), number._replace(value=-number.value)
        if text[end : end + 1].isalnum():
            continue
        quantity = Quantity(start, end, number, units)
        if found and (total := _sum(found[-1], quantity, text)):
            found[-1] = total
        else:
            found.append(quantity)
    return found


def as_quantity(text: str) -> Quantity | None:
    """Read a whole text as one quantity, if it is one."""
    return next((each for each in find_quantities(text) if (each.start, each.end) == (0, len(text))), None)


def _sum(first: Quantity, second: Quantity, text: str) -> Quantity | None:
    """One amount that is written in a large unit and then a small one: "1 hour 30 minutes"."""
    if text[first.end : second.start] not in (" ", " and ") or not (first.units and second.units):
        return None
    large, small = first.units[0], second.units[0]
    rest = second.number.value * Fraction(small.factor / large.factor)
    if (
        large.dimension != small.dimension
        or large.offset
        or small.offset
        or large == small
        or not 0 < rest < 1
    ):
        return None
    value = Fraction((first.number.value + rest) * Fraction(large.factor / small.factor)).limit_denominator()
    return Quantity(first.start, second.end, second.number._replace(value=value), second.units)


def _rounds(number: Number, exact: float, written: float, factor: float) -> bool:
    """Whether a number is `exact`, sensibly rounded. It is `written` in the unit of `exact`, by `factor`."""
    error, half_place = abs(written) - abs(exact), float(number.place) * factor / 2
    is_nearest = written * exact > 0 and -half_place * (1 - FLOAT_ERROR) < error <= half_place * (
        1 + FLOAT_ERROR
    )
    is_long = number.place < 1 and abs(number.value) >= number.place * 10 ** (SENSIBLE_DIGITS - 1)
    return is_nearest and (is_long or abs(error) <= ROUNDING * abs(exact))
