"""CSV and TSV files."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, islice, zip_longest
from typing import Any, BinaryIO

from stsjax.errors import InputError, notify
from stsjax.io import cells
from stsjax.io.header import CountKnown, count_filled, find_header, name_columns
from stsjax.io.records import Record, quotes_are_text, split_records
from stsjax.io.table import Dialect, Row, Table, build_tables

_SAMPLED_LINES = 1000
_UNSPLIT = "\x1f"  # the separator of a file with one column: a character that text does not have


def read(
    lines: Callable[[], Iterator[str]],
    source: str,
    dialect: Dialect,
    size: int | None,
    count_known: CountKnown,
) -> Iterator[Table]:
    """Check the whole file, and then read it. Each call of `lines` starts from the top."""
    sample = list(islice(lines(), _SAMPLED_LINES))
    if sample[0].startswith("```"):
        raise InputError(f"{source}, line 1: this is a Markdown code fence. Delete it, and the closing one.")
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', sample[0], re.IGNORECASE)
    skip = 1 if stated else 0
    separator = stated[1] if stated else _choose_separator(sample, dialect.suffix, count_known)
    top = list(split_records(sample[skip:], separator, quoted=True))
    if not any(count_filled(record.cells) for record in top):
        raise InputError(f"{source} has no header in its first {_SAMPLED_LINES:,} lines.")
    at = find_header([record.cells for record in top], count_known)
    head, width = top[at], len(top[at].cells)
    first_line = sample[skip + head.line - 1]
    if separator in ",;" and first_line.count(separator) == first_line.count(f"{separator} ") > 0:
        separator += " "
    quoted = separator != "\t" or '"' in first_line
    quoted = quoted or not quotes_are_text(islice(lines(), skip + head.line, None), width)

    def records() -> Iterator[Record]:
        found = split_records(islice(lines(), skip, None), separator, quoted, width)
        below = dropwhile(lambda record: record.line < head.line, found)
        return (record._replace(line=record.line + skip) for record in below)

    header, *body = islice(records(), _SAMPLED_LINES)
    usual = Counter(len(record.cells) for record in body).most_common(1)
    used = _check_rows(records(), source, width, max(width, usual[0][0] if usual else 0))
    dialect = replace(
        dialect,
        separator=separator.replace(_UNSPLIT, "\t" if dialect.suffix == ".tsv" else ","),
        sep_line=bool(stated),
        quoted=quoted,
        decimal_comma=_uses_decimal_comma([record.cells for record in body], separator),
        titles=tuple(tuple(map(cells.restore, record.cells)) for record in top[:at]),
    )
    rows = (Row(record.line, _pad(record.cells, used)) for record in islice(records(), 1, None))
    return build_tables(rows, name_columns(_pad(header.cells, used)), source, dialect, size)


def _pad(row: list[str], width: int) -> list[str]:
    return [cells.restore(cell) for cell in row[:width]] + [""] * (width - len(row))


def _choose_separator(sample: list[str], suffix: str, count_known: CountKnown) -> str:
    """The separator that shows the most usual column names, and rows as wide as their header."""

    def merit(separator: str) -> tuple[float, int]:
        rows = [record.cells for record in islice(split_records(sample, separator, quoted=True), 200)]
        header, *body = rows[find_header(rows, count_known) :] or [[]]
        if separator == _UNSPLIT:
            return count_known(header) + 0.25, 1
        if len(header) < 2:
            return 0, 0
        fits = [len(row) >= len(header) >= count_filled(row) for row in body if count_filled(row)]
        even = sum(fits) / len(fits) if fits else 0.3
        return count_known(header) + 0.2 + 1.3 * even + 0.1 * (header is rows[0]), len(header)

    return max(["\t", ";", ",", "|", _UNSPLIT] if suffix != ".csv" else ",;\t|" + _UNSPLIT, key=merit)


def _check_rows(records: Iterable[Record], source: str, width: int, usual: int) -> int:
    """Refuse rows that do not fit the header, and count the columns up to the last one in use."""
    used, uneven, merged = 0, None, None
    for record in records:
        count = len(record.cells)
        last = next((i for i in range(count, 0, -1) if not cells.is_blank(record.cells[i - 1])), 0)
        unclosed = count < width and (record.stray or (last and record.cells[last - 1].count('"') == 1))
        if last > width or (unclosed and '"' in "".join(record.cells)):
            raise InputError(
                f"{source}, line {record.line}: {count} cells, but the header has {width}. Put quotes around "
                "a cell that holds a separator or a line break, and double the quotes inside it."
            )
        if last and count not in (width, usual):
            uneven = uneven or record
        if record.merged:
            merged = merged or record
        used = max(used, last)
    if uneven:
        notify(
            f"{source}, line {uneven.line}: {len(uneven.cells)} cells, but the header has {width}. "
            "Such rows are read from the left: check that their cells are in the right columns."
        )
    if merged:
        notify(
            f"{source}, lines {merged.line} to {merged.line + merged.merged - 1} are read as one row, since "
            "quotes enclose the line breaks. If they are separate rows, take the first quote out."
        )
    return used


def _uses_decimal_comma(rows: list[list[str]], separator: str) -> bool:
    """Columns of numbers decide. Where they show no decimals, a semicolon implies the comma."""
    numbers: list[str] = []
    for column in zip_longest(*rows, fillvalue=""):
        texts = {cells.tidy(cell) for cell in column} - cells.MISSING - {""}
        if all(map(cells.NUMBER.fullmatch, texts)):
            numbers += texts
    if any(map(cells.has_decimal_comma, numbers)):
        return True
    return separator[0] == ";" and not any("." in number for number in numbers)


def write(tables: Iterable[Table], file: BinaryIO, dialect: Dialect) -> None:
    for index, table in enumerate(tables):
        lines = [] if index else _top(table, dialect)
        empty = _join([""] * table.cells.width, dialect)
        for line, row in zip(table.lines, table.cells.iter_rows(), strict=True):
            lines += [empty] * table.gaps.get(line, 0) + [_join(row, dialect)]
        text = "\ufeff" * (dialect.bom and not index) + "".join(line + dialect.newline for line in lines)
        try:
            file.write(text.encode(dialect.encoding))
        except UnicodeEncodeError:
            notify(f"The output is {dialect.encoding} like its input, so some added characters become '?'.")
            file.write(text.encode(dialect.encoding, "replace"))


def _top(table: Table, dialect: Dialect) -> list[str]:
    """The lines down to the header."""
    header = [table.header(column) for column in table.cells.columns]
    # Cells with both tabs and line breaks look like rows between stray quotes, unless the header is quoted.
    texts = (text for column in table.cells.columns for text in table.texts(column))
    plainly = dialect.separator == "\t" and any("\t" in text and re.search("[\r\n]", text) for text in texts)
    return [
        *[f"sep={dialect.separator[0]}"] * dialect.sep_line,
        *(_join(title, dialect) for title in dialect.titles),
        _join(header, dialect, quote_all=plainly),
    ]


def _join(row: Sequence[Any], dialect: Dialect, quote_all: bool = False) -> str:
    texts = [cells.disarm(cells.spell(value, dialect.decimal_comma)) for value in row]
    if not dialect.quoted:
        return "\t".join(re.sub(r"[\t\r\n]", " ", text) for text in texts)
    # A spreadsheet may split at another separator than ours, which would let a formula start mid-cell.
    special = rf'["\r\n{re.escape(dialect.separator[0])}]|[,;\t][=+\-@]'
    special += "|^ " * dialect.separator.endswith(" ")
    return dialect.separator.join(
        '"' + text.replace('"', '""') + '"' if quote_all or re.search(special, text) else text
        for text in texts
    )
