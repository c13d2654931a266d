"""Finding the header among a file's first rows, and naming its columns."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count

from stsjax.io.cells import is_blank

SEARCHED_ROWS = 50
_ENOUGH_NAMES = 2  # usual names that make a row the header
_MAX_TITLE_ROWS = 5  # in a block of wide titles, with the empty row below it

CountKnown = Callable[[Iterable[str]], int]  # how many of a row's cells are usual names for a column


def count_filled(row: Iterable[str]) -> int:
    return sum(not is_blank(cell) for cell in row)


def find_header(rows: Sequence[Sequence[str]], count_known: CountKnown, runs_on: bool = False) -> int:
    """The index of the header. The rows above it are titles, so none of them is fuller than it is.

    Usual column names decide. Without them, it is the first row that is most of the table's width and
    is not set off from a fuller row by an empty one. Where rows may run on past the header, its width says
    nothing: of the rows with several cells that lie right above another, it is the first with most names.
    """
    rows = rows[:SEARCHED_ROWS]
    filled = [count_filled(row) for row in rows]
    if rows and len(rows[0]) == 2 and filled[0] == 1 and is_blank(rows[0][0]):
        return 0  # pandas and R leave the header of their row numbers blank
    possible = [i for i, n in enumerate(filled) if n and n == max(filled[: i + 1])]
    named = max(possible, key=lambda i: count_known(rows[i]), default=0)
    if not possible or count_known(rows[named]) >= _ENOUGH_NAMES:
        return named
    if runs_on and (tops := [i for i in possible if filled[i] > 1 and any(filled[i + 1 : i + 2])]):
        return max(tops, key=lambda i: count_known(rows[i]))
    wide = [i for i in possible if 2 * filled[i] > max(filled)]
    first = wide[0]
    fuller = next((i for i in wide if filled[i] > filled[first]), first)
    is_set_off = 0 < fuller - first <= _MAX_TITLE_ROWS and not filled[fuller - 1]
    return fuller if is_set_off else first


def name_columns(header: Sequence[str]) -> dict[str, str]:
    """Give each column a name of its own, and map it to the header as written."""
    names: dict[str, str] = {}
    for position, written in enumerate(header, 1):
        name = stem = f"column {position}" if is_blank(written) else written
        copies = count(2)
        while name in names or (name != written and name in header):
            name = f"{stem} ({next(copies)})"
        names[name] = written
    return names
