"""Telling how a text file is encoded, and reading its lines."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from stsjax.errors import InputError, notify
from stsjax.io.table import Dialect

MAX_LINE_LENGTH = 10_000_000

_SETTLE = "Save the file as UTF-8, or name its encoding, as in --encoding cp1251."
_UNDECODED = "[\udc80-\udcff]"


def sniff_text(path: Path, source: str, encoding: str | None) -> Dialect:
    """A text file's encoding, byte-order mark and line ends."""
    with path.open("rb") as file:
        start = file.read(4096)
    unicode = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
    marked = next((name for name in unicode if start.startswith("\ufeff".encode(name))), None)
    encoding = marked or _named(encoding) or _utf_16(start) or _utf_8_or_western(path, source)
    ends = dict.fromkeys(("\n", "\r\n", "\r"), 0)
    quotes = 0
    for line in read_lines(path, source, encoding):
        quotes += line.count('"')
        if quotes % 2 == 0 and (end := line[len(line.rstrip("\r\n")) :]):  # else it is a break in a cell
            ends[end] += 1
    return Dialect(encoding=encoding, bom=marked is not None, newline=max(ends, key=ends.__getitem__))


def read_lines(path: Path, source: str, encoding: str) -> Iterator[str]:
    """The lines of a file with their ends, whichever kind those are."""
    try:
        for number, line in enumerate(_lines(path, encoding), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(f"{source}, line {number}: over {MAX_LINE_LENGTH:,} characters, the limit.")
            if not line.isascii() and re.search(_UNDECODED, line):
                raise InputError(f"{source}, line {number}: this is not {encoding} text. {_SETTLE}")
            yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text, or is cut short. {_SETTLE}") from None


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
        while line := file.readline(MAX_LINE_LENGTH + 1):
            yield line


def _named(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as utf-8 or cp1251.") from None
    name = codecs.lookup(encoding).name
    # These three would write a byte-order mark that the file does not have.
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


def _utf_16(start: bytes) -> str | None:
    """Without a mark, UTF-16 shows in the zero byte beside each separator, space and Latin letter."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) < max(2, len(start) / 50):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _utf_8_or_western(path: Path, source: str) -> str:
    """UTF-8 proves itself. Of the older encodings only cp1252 is assumed, where accents stand alone."""
    word = None
    sound = broken = runs = 0
    for line in _lines(path, "utf-8"):
        if line.isascii():
            continue
        if found := re.search(rf"\w{{0,20}}{_UNDECODED}+\w{{0,20}}", line):
            word = word or found[0].encode(errors="surrogateescape").decode("cp1252", "replace")
            broken += 1
            runs += bool(re.search(r"[^\x00-\x7f]{4}", line))
        else:
            sound += 1
    if word is None or sound >= broken or 2 * runs > broken:
        return "utf-8"  # if it is not, reading stops at the first line that shows it
    notify(f"{source} is read as Western European (cp1252), which gives {word!r}. If wrong, use --encoding.")
    return "cp1252"
