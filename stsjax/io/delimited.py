"""This module reads and writes CSV and TSV files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, islice, zip_longest
from typing import Any, BinaryIO

from stsjax.errors import InputError, notify
from stsjax.io import cells
from stsjax.io.base import InputFile, TableFormat
from stsjax.io.header import count_filled, find_header, name_columns
from stsjax.io.records import Record, quotes_are_text, split_records
from stsjax.io.separator import UNSPLIT, choose_separator
from stsjax.io.table import Dialect, Row, Table, build_tables
from stsjax.io.text import encode_start

_SAMPLED_LINES = 1000


class Delimited(TableFormat):
    title = "CSV, TSV"
    suffixes = (".csv", ".tsv", ".txt")
    place = "line"

    def recognise(self, file: InputFile) -> bool:
        return any(line.strip() for line in file.lines())

    def read(self, file: InputFile, size: int | None) -> Iterator[Table]:
        return _read(file, size)

    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        texts: Iterable[str] = (
            _format_chunk(table, dialect, index == 0) for index, table in enumerate(tables)
        )
        if not dialect.encoding.startswith("utf"):
            texts = list(texts)
            if not all(_can_encode(text, dialect.encoding) for text in texts):
                notify(
                    f"The output is UTF-8, since its input's {dialect.encoding} lacks some of its characters."
                )
                dialect = replace(dialect, encoding="utf-8", bom=True)
        output.write(encode_start(dialect))
        for text in texts:
            output.write(text.encode(dialect.encoding))

    def adapt(self, dialect: Dialect, suffix: str) -> Dialect:
        if suffix == dialect.suffix:
            return dialect
        if suffix == ".tsv":
            return replace(dialect, separator="\t", sep_line=False)
        if suffix == ".csv" and dialect.separator == "\t":
            return replace(dialect, separator=";" if dialect.decimal_comma else ",", quoted=True)
        if suffix == ".csv" and dialect.sheet is not None:
            # The input was a workbook, and Excel recognises UTF-8 only by its byte-order mark.
            return replace(dialect, bom=True)
        return dialect


def _read(file: InputFile, size: int | None) -> Iterator[Table]:
    """Detect the file's dialect and header, validate all its rows, and then read it."""
    lines, source, dialect = file.lines, file.source, file.text_dialect
    sample = list(islice(lines(), _SAMPLED_LINES))
    if sample[0].startswith("```"):
        raise InputError(f"{source}, line 1: this is a Markdown code fence. Delete it, and the closing one.")
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', sample[0], re.IGNORECASE)
    skip = 1 if stated else 0
    separator = (
        stated[1] if stated else choose_separator(sample, dialect.suffix, file.count_known, file.runs_on)
    )
    top = list(split_records(sample[skip:], separator, quoted=True))
    if not any(count_filled(record.cells) for record in top):
        raise InputError(f"{source} has no header in its first {_SAMPLED_LINES:,} lines.")
    at = find_header([record.cells for record in top], file.count_known, file.runs_on)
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
    used = _check_rows(records(), source, width, max(width, usual[0][0] if usual else 0), file.runs_on)
    dialect = replace(
        dialect,
        separator=separator.replace(UNSPLIT, "\t" if dialect.suffix == ".tsv" else ","),
        sep_line=bool(stated),
        quoted=quoted,
        decimal_comma=_uses_decimal_comma([record.cells for record in body], separator),
        titles=tuple(tuple(map(cells.restore, record.cells)) for record in top[:at]),
    )
    rows = (Row(record.line, _pad(record.cells, used)) for record in islice(records(), 1, None))
    return build_tables(rows, name_columns(_pad(header.cells, used)), source, dialect, size)


def _pad(row: list[str], width: int) -> list[str]:
    return [cells.restore(cell) for cell in row[:width]] + [""] * (width - len(row))


def _check_rows(records: Iterable[Record], source: str, width: int, usual: int, runs_on: bool) -> int:
    """Check the rows against the header, and return the number of columns up to the last one in use.

    `width` is the number of cells in the header. `usual` is the number in most rows, which is larger if they
    end in a separator.
    """
    used, uneven, merged = 0, None, None
    for record in records:
        count = len(record.cells)
        last = next((i for i in range(count, 0, -1) if not cells.is_blank(record.cells[i - 1])), 0)
        unclosed = count < width and (record.stray or (last and record.cells[last - 1].count('"') == 1))
        # An extra cell that starts with a space is the rest of a sentence that should have been quoted.
        may_run_on = runs_on and not any(cell.startswith(" ") for cell in record.cells[width:last])
        if (last > width and not may_run_on) or (unclosed and '"' in "".join(record.cells)):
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
    """Infer from the numeric columns whether the file uses a decimal comma.

    If no number has a decimal mark, a semicolon as the separator implies a decimal comma.
    """
    numbers: list[str] = []
    for column in zip_longest(*rows, fillvalue=""):
        texts = {cells.tidy(cell) for cell in column} - cells.MISSING - {""}
        if all(map(cells.NUMBER.fullmatch, texts)):
            numbers += texts
    if any(map(cells.has_decimal_comma, numbers)):
        return True
    return separator[0] == ";" and not any("." in number for number in numbers)


def _can_encode(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def _format_chunk(table: Table, dialect: Dialect, is_first: bool) -> str:
    """Format one chunk's rows as text. The first chunk also gets the title rows and the header."""
    lines = _header_lines(table, dialect) if is_first else []
    empty = _format_row([""] * table.cells.width, dialect)
    for line, row in zip(table.lines, table.cells.iter_rows(), strict=True):
        lines += [empty] * table.gaps.get(line, 0) + [_format_row(row, dialect)]
    return "".join(line + dialect.newline for line in lines)


def _header_lines(table: Table, dialect: Dialect) -> list[str]:
    """Return the first lines of the output: any `sep=` line, the title rows and the header."""
    header = [table.header(column) for column in table.cells.columns]
    # A cell with both tabs and line breaks would be read back as rows with stray quotes, unless the header is
    # quoted too.
    texts = (text for column in table.cells.columns for text in table.texts(column))
    ambiguous = dialect.separator == "\t" and any(
        "\t" in text and re.search("[\r\n]", text) for text in texts
    )
    lines = [f"sep={dialect.separator[0]}"] if dialect.sep_line else []
    lines += [_format_row(title, dialect) for title in dialect.titles]
    return [*lines, _format_row(header, dialect, quote_all=ambiguous)]


def _format_row(row: Sequence[Any], dialect: Dialect, quote_all: bool = False) -> str:
    texts = [cells.disarm(cells.spell(value, dialect.decimal_comma)) for value in row]
    if not dialect.quoted:
        return "\t".join(re.sub(r"[\t\r\n]", " ", text) for text in texts)
    # A spreadsheet may split at a different separator, and then run a formula that starts inside a cell.
    special = rf'["\r\n{re.escape(dialect.separator[0])}]|[,;\t][=+\-@]'
    if dialect.separator.endswith(" "):
        special += "|^ "
    return dialect.separator.join(
        '"' + text.replace('"', '""') + '"' if quote_all or re.search(special, text) else text
        for text in texts
    )
