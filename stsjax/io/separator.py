"""This module chooses the separator of a delimited file.

A sniffer such as `csv.Sniffer` looks for rows of equal width. That fails on titles above the header, on
decimal commas, and on a single column of sentences with commas. This module therefore also counts the
recognised column names in the header.
"""

from itertools import islice

from stsjax.io.header import CountKnown, count_filled, find_header
from stsjax.io.records import split_records

# This control character does not occur in text, so it serves as the separator of a one-column file.
UNSPLIT = "\x1f"

_SAMPLED_ROWS = 200

# A separator scores one point for each recognised column name in the resulting header, plus these bonuses.
_ONE_COLUMN_BONUS = 0.25  # `UNSPLIT` gets only this bonus.
_SPLIT_HEADER_BONUS = 0.2  # The header has at least two cells.
_MATCHING_ROWS_BONUS = 1.3  # This is multiplied by the fraction of rows that are as wide as the header.
_NO_TITLES_BONUS = 0.1  # The header is the first row.
_DEFAULT_MATCHING_FRACTION = 0.3  # This fraction is assumed if there are no rows below the header.


def choose_separator(lines: list[str], suffix: str, count_known: CountKnown, runs_on: bool = False) -> str:
    """Return the separator with the highest score. Ties go to more columns, and then to the usual separator.

    Args:
        lines: The file's first lines.
        suffix: The file's suffix. The usual separator is a comma for ".csv", and otherwise a tab.
        count_known: A function that counts a row's recognised column names.
        runs_on: Whether rows may be wider than the header.
    """
    separators = [",", ";", "\t", "|"] if suffix == ".csv" else ["\t", ";", ",", "|"]
    return max([*separators, UNSPLIT], key=lambda mark: _score(lines, mark, count_known, runs_on))


def _score(lines: list[str], separator: str, count_known: CountKnown, runs_on: bool) -> tuple[float, int]:
    """Return the separator's score, and the number of columns that it produces."""
    rows = [record.cells for record in islice(split_records(lines, separator, quoted=True), _SAMPLED_ROWS)]
    titles = find_header(rows, count_known, runs_on)
    header, *body = rows[titles:] or [[]]
    if separator == UNSPLIT:
        return count_known(header) + _ONE_COLUMN_BONUS, 1
    if len(header) < 2:
        return 0, 0
    body = [row[: len(header)] if runs_on else row for row in body if count_filled(row)]
    fits = [len(row) >= len(header) >= count_filled(row) for row in body]
    share = sum(fits) / len(fits) if fits else _DEFAULT_MATCHING_FRACTION
    points = count_known(header) + _SPLIT_HEADER_BONUS + _MATCHING_ROWS_BONUS * share
    return points + (_NO_TITLES_BONUS if titles == 0 else 0), len(header)
