"""This module finds numbers with their units in a text, and tests whether two of them are the same amount."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from stsjax.text.numbers import Number, find_numbers
from stsjax.text.stop_words import STOP_WORDS
from stsjax.text.units import DIMENSIONLESS, Unit, read_unit, units_named

MAX_ROUNDING_ERROR = 0.0101  # Any rounding may have this relative error, as 0.33 has for one third.
# A decimal with this many significant digits may have a larger error, as 0.17 has for one sixth.
MIN_SIGNIFICANT_DIGITS = 2
FLOAT_TOLERANCE = 1e-9
MAX_MAGNITUDE = 10**200  # A number whose magnitude is above this, or below its inverse, is ignored.
BELOW_ZERO = " below zero"
CURRENCIES = ("$", "€", "£")


class Quantity(NamedTuple):
    start: int
    end: int
    number: Number
    units: tuple[Unit, ...]  # every possible reading of the unit; empty if there is no unit

    def equals(self, reference: "Quantity", *, rounded: bool = True) -> bool:
        """Return whether this equals the reference after unit conversion, allowing rounding if `rounded`."""
        own, wanted = self.number, reference.number
        for unit, other in self._unit_pairs(reference):
            value = (float(own.value) * unit.factor + unit.offset - other.offset) / other.factor
            if unit == other:
                is_same = own.value == wanted.value
            else:
                is_same = math.isclose(
                    value, wanted.value, rel_tol=FLOAT_TOLERANCE, abs_tol=FLOAT_TOLERANCE * other.offset
                )
            # A whole number in the reference is an exact count, unless the units differ.
            is_count = wanted.place == 1 and unit == other
            shortened = _is_rounding_of(own, float(wanted.value), value, unit.factor / other.factor)
            lengthened = not is_count and _is_rounding_of(wanted, value, float(wanted.value), 1.0)
            if is_same or (rounded and (shortened or lengthened)):
                return True
        return False

    def may_equal(self, reference: "Quantity") -> bool:
        """Return whether the two would be equal if a missing unit or the other decimal mark were assumed."""
        if self.number.otherwise is not None:
            other_way = self._replace(number=self.number._replace(value=self.number.otherwise))
            if other_way.equals(reference, rounded=False):
                return True
        is_bare = bool(self.units) != bool(reference.units)
        return is_bare and self._replace(units=()).equals(reference._replace(units=()))

    def plainly_equals(self, reference: "Quantity") -> bool:
        """Return whether the two are exactly equal under the likeliest comparable readings of their units."""
        unit, other = next(self._unit_pairs(reference), (DIMENSIONLESS, DIMENSIONLESS))
        return self._replace(units=(unit,)).equals(reference._replace(units=(other,)), rounded=False)

    def is_comparable(self, reference: "Quantity") -> bool:
        return any(self._unit_pairs(reference))

    def is_near(self, reference: "Quantity", share: float) -> bool:
        """Return whether the difference is within half a last digit of either, or a relative error `share`.

        `share` does not apply if the reference is a whole number with no unit, which may be a count or a
        year.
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
        """Return whether a word of the text names this quantity's unit."""
        words = {word for word in re.findall(r"[^\W\d]+|%", text) if word not in STOP_WORDS}
        return any(unit in self.units for word in words for unit in units_named(word)[:1])

    def _unit_pairs(self, reference: "Quantity") -> Iterator[tuple[Unit, Unit]]:
        if self.units == reference.units:  # An ambiguous unit is assumed to mean the same in both quantities.
            yield DIMENSIONLESS, DIMENSIONLESS
            return
        for unit, other in product(self.units or [DIMENSIONLESS], reference.units or [DIMENSIONLESS]):
            if unit.dimension == other.dimension:
                yield unit, other


def find_quantities(text: str) -> list[Quantity]:
    """Return the quantities in a text, in order. Digits inside a word, as in "H2O" and "3rd", are skipped."""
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
    """Combine adjacent quantities such as "1 hour" and "30 minutes", or return None if they are separate."""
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


def _is_rounding_of(number: Number, exact: float, written: float, factor: float) -> bool:
    """Return whether `number` is an acceptable rounding of `exact`.

    `written` is the value of `number` in the unit of `exact`, and `factor` is the conversion factor.
    """
    error, half_place = abs(written) - abs(exact), float(number.place) * factor / 2
    is_nearest = written * exact > 0 and -half_place * (1 - FLOAT_TOLERANCE) < error <= half_place * (
        1 + FLOAT_TOLERANCE
    )
    is_long = number.place < 1 and abs(number.value) >= number.place * 10 ** (MIN_SIGNIFICANT_DIGITS - 1)
    return is_nearest and (is_long or abs(error) <= MAX_ROUNDING_ERROR * abs(exact))
