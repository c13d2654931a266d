"""This module splits delimited text into cells, without letting a stray quote swallow the following rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple


class Record(NamedTuple):
    line: int
    cells: list[str]
    stray: bool = False  # whether the line broke the quoting rules and was split on its own
    merged: int = 0  # for a multi-line record whose lines each look like a full row, the number of lines


def split_records(lines: Iterable[str], separator: str, quoted: bool, width: int = 0) -> Iterator[Record]:
    """Split lines into records by the CSV rules. A line that breaks them is split alone and keeps its quotes.

    A separator such as ", " allows spaces after the comma. `width` is the number of cells in the header, or 0
    if that is unknown.
    """
    lines, mark = iter(lines), separator[0]
    waiting: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    def read() -> Iterator[list[str]]:
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        spaced = separator != mark
        return csv.reader(feed(), delimiter=mark, quoting=quoting, skipinitialspace=spaced, strict=True)

    number, reader = 1, read()
    while True:
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        merged = len(taken) > 1 and all(line.count(mark) + 1 == width for line in taken)
        if cells is None or (merged and len(cells) != width):
            waiting.extendleft(reversed(taken[1:]))
            line = taken[0].rstrip("\r\n")
            yield Record(
                number, _split_malformed_line(line, mark) if quoted else line.split(mark), stray=True
            )
            number, reader = number + 1, read()
        else:
            yield Record(number, cells, merged=len(taken) if merged else 0)
            number += len(taken)


def _split_malformed_line(line: str, mark: str) -> list[str]:
    """Split one malformed line into cells.

    A cell counts as quoted only if it starts and ends with a quote, and any quotes inside it come in pairs.
    """
    line, mark = mark + line, re.escape(mark)
    inside = rf'[^"]*+(?:"[^"{mark}]*+"[^"]*+)*?'
    found = re.finditer(rf'{mark}(?:"({inside})" *(?={mark}|$)|([^{mark}]*))', line)
    return [cell[2] if cell[1] is None else cell[1].replace('""', '"') for cell in found]


def quotes_are_text(lines: Iterable[str], width: int) -> bool:
    """Return whether tab-separated lines were written without quoting, as sentence corpora often are.

    This is so if every line with a quote is a complete row, and at least one quote breaks the CSV rules.
    """
    cell = r'(?:"(?:[^"]|"")*+"|[^"\t]*+)'
    by_the_rules = re.compile(rf"{cell}(?:\t{cell})*\s*")
    stray = False
    for line in lines:
        if '"' in line:
            if line.count("\t") + 1 != width:
                return False
            stray = stray or not by_the_rules.fullmatch(line)
    return stray
