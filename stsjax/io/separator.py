"""Choosing the separator of a delimited file.

A sniffer such as `csv.Sniffer` looks for rows of one width. That fails on titles above the header, on
decimal commas, and on a single column of sentences with commas. So the header's names count here too.
"""

from itertools import islice

from stsjax.io.header import CountKnown, count_filled, find_header
from stsjax.io.records import split_records

UNSPLIT = "\x1f"  # the separator of a file with one column: a character that text does not have

_SAMPLED_ROWS = 200

# A separator earns a point for each usual name in the header that it gives, and these besides:
_ONE_COLUMN = 0.25  # for splitting nothing
_SPLITS_HEADER = 0.2
_ROWS_FIT = 1.3  # times the share of rows that are as wide as the header
_NO_TITLES = 0.1  # if the header is the first row
_SHARE_WITHOUT_ROWS = 0.3


def choose_separator(lines: list[str], suffix: str, count_known: CountKnown, runs_on: bool = False) -> str:
    """The separator that earns the most points. A tie goes to more columns, and then to the usual one.

    Args:
        lines: The file's first lines.
        suffix: The ending of the file's name, which says whether the comma or the tab is the usual one.
        count_known: How many of a row's cells are usual names for a column.
        runs_on: Whether rows may be wider than the header.
    """
    separators = [",", ";", "\t", "|"] if suffix == ".csv" else ["\t", ";", ",", "|"]
    return max([*separators, UNSPLIT], key=lambda mark: _merit(lines, mark, count_known, runs_on))


def _merit(lines: list[str], separator: str, count_known: CountKnown, runs_on: bool) -> tuple[float, int]:
    """The separator's points, and the number of columns that it gives."""
    rows = [record.cells for record in islice(split_records(lines, separator, quoted=True), _SAMPLED_ROWS)]
    titles = find_header(rows, count_known, runs_on)
    header, *body = rows[titles:] or [[]]
    if separator == UNSPLIT:
        return count_known(header) + _ONE_COLUMN, 1
    if len(header) < 2:
        return 0, 0
    body = [row[: len(header)] if runs_on else row for row in body if count_filled(row)]
    fits = [len(row) >= len(header) >= count_filled(row) for row in body]
    share = sum(fits) / len(fits) if fits else _SHARE_WITHOUT_ROWS
    points = count_known(header) + _SPLITS_HEADER + _ROWS_FIT * share
    return points + (_NO_TITLES if titles == 0 else 0), len(header)
