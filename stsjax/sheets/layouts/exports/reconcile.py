"""Check the marks that were read against the export's own totals and maximum."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from stsjax.errors import InputError, notify
from stsjax.io.cells import parse_number, spell, tidy
from stsjax.io.table import Table
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.typed_grades import parse

ROLE = "export_total"  # the role by which --column names the export's totals
DECIMALS = 2  # the number of decimals that most tools show of a mark
_LISTED = 10  # the greatest number of rows that a notice lists
_MAX_DENOMINATOR = 2000  # the bound on the common denominator that `unrounded` searches for
_MAX_SUBSET_SUMS = 100_000  # the greatest number of subset sums that are tried for one row


class Mark(NamedTuple):
    """One answer's contribution to its row's total."""

    item: Item
    points: float  # 0 where it is ungraded
    most: float | None
    by_hand: bool  # whether a person may have typed it into the export
    is_empty: bool  # whether its cell has no mark, so that a person may have deleted one


class OwnTotals(NamedTuple):
    """The totals that an export states for its rows."""

    table: Table  # with the same rows as the answers have
    column: str
    maxima: Sequence[float | None] = ()  # by row: the quiz's maximum
    decimals: int = DECIMALS  # to which each mark, and the total, is rounded
    has_fudge_points: bool = False  # whether the tool adds points that have no column

    def values(self) -> list[float | None]:
        """Return each row's total, or None for a cell such as `Not yet graded`."""
        texts = (spell(value).removeprefix("'") for value in self.table.values(self.column))
        return [typed.value if (typed := parse(text)) else parse_number(tidy(text)) for text in texts]

    def rounding(self, marks: Sequence[Mark]) -> float:
        """Return the largest difference that rounding can make between a total and the sum of these marks."""
        return (len(marks) + 1) * 10**-self.decimals / 2 + 1e-9


def adjustments(own: OwnTotals, marks: Mapping[int, Sequence[Mark]], trusted: bool) -> dict[int, float]:
    """Return, by row, the points that the export's total has beyond its marks and that are to count.

    A gap that rounding or fudge points explain counts. One that is made by marks typed in after the download
    does not. Any other is an error, unless the user has said that the totals are to be `trusted`.
    """
    stated = own.values()
    totals = {row: total for row in marks if (total := stated[row]) is not None}
    sums = {row: math.fsum(mark.points for mark in marks[row]) for row in totals}
    gaps = {row: round(total - sums[row], own.decimals + 2) for row, total in totals.items()}
    large = {row: gap for row, gap in gaps.items() if abs(gap) > own.rounding(marks[row])}
    if large and not trusted and _is_constant(list(totals.values()), list(sums.values())):
        return {}
    counted = {mark.item for row in gaps if large.get(row, 0) >= 0 for mark in marks[row] if mark.points > 0}
    for row, gap in ({} if trusted else dict(large)).items():
        by_hand, slack = [mark for mark in marks[row] if mark.by_hand], own.rounding(marks[row])
        may_be_typed = _has_subset_sum(by_hand, -gap, slack)
        may_be_deleted = 0 < gap <= sum(mark.most or math.inf for mark in marks[row] if mark.is_empty)
        # Fudge points can cancel a mark too, but hardly every mark that a question has.
        uncounted = [mark for mark in by_hand if mark.item not in counted]
        if _has_subset_sum(uncounted, -gap, slack) if own.has_fudge_points else may_be_typed:
            del gaps[row], large[row]
        elif may_be_typed or may_be_deleted or not own.has_fudge_points:
            raise InputError(
                f"{own.table.where(row, own.column)}: the total is {totals[row]:g}, but the marks that were "
                f"read add up to {round(sums[row], own.decimals):g}. See that each question still has its "
                f"columns. If marks were changed after the download, add --column {ROLE}= to use the marks. "
                f'If the difference is to count, add --column {ROLE}="{own.column}" (columns in Python).'
            )
    if large:
        places = [f"{gap:+g} in {own.table.place} {own.table.lines[row]}" for row, gap in large.items()]
        notify(
            f"In {own.table.source}, {own.column!r} has points that no question has, such as fudge points. "
            f"They count in the totals: {', '.join(places[:_LISTED])}{', ...' if places[_LISTED:] else ''}."
        )
    return {row: gap for row, gap in gaps.items() if abs(gap) >= 10**-own.decimals / 2}


def wrong_maximum(own: OwnTotals, marks: Mapping[int, Sequence[Mark]]) -> str | None:
    """Return the error to raise for totals, if some row's questions are not worth what the quiz is."""
    for row, its in marks.items():
        if not (stated := own.maxima[row] if own.maxima else None):
            continue
        known = math.fsum(mark.most or 0.0 for mark in its)
        is_whole = all(mark.most is not None for mark in its)
        if known > stated + own.rounding(its) or (is_whole and known < stated - own.rounding(its)):
            return (
                f"{own.table.where(row, own.column)}: the quiz is out of {stated:g}, but the questions that "
                f"were read are worth {round(known, own.decimals):g}. See that each question has its columns "
                f"and its maximum points, or add --column {ROLE}= to add the marks up as they are."
            )
    return None


def unrounded(maxima: Sequence[float], total: float, decimals: int) -> list[float]:
    """Recover the maxima that were rescaled to add up to `total`, and then rounded one by one.

    They are taken to be the smallest whole shares of the total that round to what is shown. Maxima that
    rounding cannot bring to the total stay as they are.
    """
    half = 10**-decimals / 2 + 1e-9
    if not any(maxima) or abs(sum(maxima) - total) > len(maxima) * half:
        return list(maxima)
    counts = Counter(maxima)
    for parts in range(1, _MAX_DENOMINATOR):
        shares = {most: round(most * parts / total) * total / parts for most in counts}
        adds_up = math.isclose(sum(shares[most] * count for most, count in counts.items()), total)
        if adds_up and all(abs(share - most) <= half for most, share in shares.items()):
            return [shares[most] for most in maxima]
    return [most * total / sum(maxima) for most in maxima]


def _is_constant(totals: Collection[float], sums: Collection[float]) -> bool:
    """Say whether all rows have one total though their marks differ, as when marks were typed in later."""
    return len(totals) > 2 and len(set(totals)) == 1 and len(set(sums)) > 1 and max(totals) <= max(sums)


def _has_subset_sum(marks: Iterable[Mark], wanted: float, slack: float) -> bool:
    """Say whether some subset of the marks adds up to `wanted`, within `slack`."""
    sums = {0.0}
    for mark in marks:
        if len(sums) < _MAX_SUBSET_SUMS:
            sums |= {round(each + mark.points, 4) for each in sums}
    return any(abs(each - wanted) <= slack for each in sums)
