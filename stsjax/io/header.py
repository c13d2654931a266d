"""This module finds the header among a file's first rows, and gives its columns unique names."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count

from stsjax.io.cells import is_blank

SEARCHED_ROWS = 50
_MIN_KNOWN_NAMES = 2  # A row with this many recognised column names is the header.
_MAX_TITLE_ROWS = 5  # A block of wide title rows is at most this tall, including the empty row below it.

# This type of function counts the cells of a row that are recognised column names.
CountKnown = Callable[[Iterable[str]], int]


def count_filled(row: Iterable[str]) -> int:
    return sum(not is_blank(cell) for cell in row)


def find_header(rows: Sequence[Sequence[str]], count_known: CountKnown, runs_on: bool = False) -> int:
    """Return the index of the header row. The rows above it are titles, and none has more filled cells.

    The row with the most recognised column names is the header if it has at least two. Otherwise the header
    is the first row that fills over half of the table's width, unless a fuller row follows shortly after an
    empty one.

    With `runs_on`, rows may be wider than the header, so width is no evidence. The candidates are then the
    rows that have several filled cells and a non-empty row directly below, and the first with the most
    recognised names is chosen.
    """
    rows = rows[:SEARCHED_ROWS]
    filled = [count_filled(row) for row in rows]
    if rows and len(rows[0]) == 2 and filled[0] == 1 and is_blank(rows[0][0]):
        return 0  # pandas and R leave the header of the index column blank.
    possible = [i for i, n in enumerate(filled) if n and n == max(filled[: i + 1])]
    named = max(possible, key=lambda i: count_known(rows[i]), default=0)
    if not possible or count_known(rows[named]) >= _MIN_KNOWN_NAMES:
        return named
    if runs_on and (tops := [i for i in possible if filled[i] > 1 and any(filled[i + 1 : i + 2])]):
        return max(tops, key=lambda i: count_known(rows[i]))
    wide = [i for i in possible if 2 * filled[i] > max(filled)]
    first = wide[0]
    fuller = next((i for i in wide if filled[i] > filled[first]), first)
    is_set_off = 0 < fuller - first <= _MAX_TITLE_ROWS and not filled[fuller - 1]
    return fuller if is_set_off else first


def name_columns(header: Sequence[str]) -> dict[str, str]:
    """Return a mapping from a unique name for each column to its header as written."""
    names: dict[str, str] = {}
    for position, written in enumerate(header, 1):
        name = stem = f"column {position}" if is_blank(written) else written
        copies = count(2)
        while name in names or (name != written and name in header):
            name = f"{stem} ({next(copies)})"
        names[name] = written
    return names
