"""The columns `Key point 1`, `Key point 1 points`, `Key point 2` and so on, of a key or a long sheet."""

import re
from collections.abc import Mapping

from stsjax.data.key_points import KeyPoint
from stsjax.errors import InputError
from stsjax.io.cells import is_blank
from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.names import slug

_HEADER = re.compile(r"keypoint(?P<number>\d*)(?P<rest>.*)")

Columns = Mapping[str, str | None]  # maps each column of key points to the column of their points


def find_columns(table: Table) -> Columns:
    slugs = {column: slug(table.header(column)) for column in table.cells.columns}
    matches = {column: match for column in slugs if (match := _HEADER.fullmatch(slugs[column]))}
    texts = {column: match["number"] for column, match in matches.items() if not match["rest"]}
    worths = {match["number"]: column for column, match in matches.items() if match["rest"] in names.GRADE}
    if stray := [column for number, column in worths.items() if number not in texts.values()]:
        raise InputError(
            f"{table.source} has the column {stray[0]!r}, but none for that key point's text. "
            "Head the two as in 'Key point 1' and 'Key point 1 points'."
        )
    return {column: worths.get(number) for column, number in texts.items()}


def with_plain_points(table: Table, columns: Columns) -> Columns:
    """Treat a key's columns headed just `Points` as the key points' own, if one follows every key point."""
    following = dict(zip(table.cells.columns, table.cells.columns[1:], strict=False))
    plain = {
        column: following[column]
        for column in columns
        if column in following and slug(table.header(following[column])) in names.GRADE
    }
    return plain if len(plain) == len(columns) and not any(columns.values()) else columns


def headers(columns: Columns) -> list[str]:
    return [name for both in columns.items() for name in both if name]


def read_key_points(table: Table, columns: Columns) -> list[list[KeyPoint]]:
    """Read each row's key points, from left to right."""
    rows: list[list[KeyPoint]] = [[] for _ in range(table.cells.height)]
    for column, worth in columns.items():
        points = table.numbers(worth).to_list() if worth else [None] * len(rows)
        for row, (text, value) in enumerate(zip(table.texts(column), points, strict=True)):
            if is_blank(text) and value:
                raise InputError(
                    f"{table.where(row, column)}: no key point for the {value:g} in {worth!r}. "
                    "Fill the cell in, or empty the other."
                )
            if is_blank(text):
                continue
            if worth and value is not None and value <= 0:
                raise InputError(
                    f"{table.where(row, worth)}: a key point must be worth more than zero. "
                    "Correct it, or leave the cell empty for an equal share."
                )
            rows[row].append(KeyPoint(text.strip(), value))
    return rows
