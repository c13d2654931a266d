"""Bytes to lines of text. charset_normalizer tells the encoding."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import charset_normalizer

from stsjax.errors import InputError, notify
from stsjax.io.table import Dialect

MAX_LINE_LENGTH = 10_000_000

_MARK = "\ufeff"  # the byte-order mark
_MARKED = ["utf_8", "utf_16", "utf_32"]
_USUAL = ["utf_16_le", "utf_16_be", "cp1252"]
# On charset_normalizer's scale of mess. A table of symbols can reach the first, and UTF-16 read as UTF-8
# exceeds it. Another alphabet read as cp1252 exceeds the second.
_MESSIEST, _MESSIEST_WESTERN = 2.0, 0.5
# On the left are names that would add a mark to the output, or leave it too few characters.
_WRITTEN_AS = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le", "ascii": "utf-8"}
_SHOWN = 20  # characters on each side of an accent, in a notice
_MEND = "Save the file as UTF-8, or name its encoding, as in --encoding cp1251."


def text_dialect(path: Path, source: str, encoding: str | None) -> Dialect:
    """A text file's encoding, byte-order mark and line ends.

    Args:
        path: The file.
        source: Its name in messages.
        encoding: The encoding that the user named, if any. A byte-order mark overrules it.
    """
    content, named = path.read_bytes(), encoding and _codec(encoding)
    readings = charset_normalizer.from_bytes(
        content,
        cp_isolation=[*_MARKED, *([named] if named else _USUAL)],
        threshold=math.inf if named else _MESSIEST,
        preemptive_behaviour=False,  # "charset=..." in a cell declares nothing
    )
    expected = named or "utf-8"
    best = min(readings, key=lambda each: (not each.bom, _codec(each.encoding) != expected), default=None)
    if best is None:
        raise _undecodable(content, source, expected)
    found = _codec(best.encoding)
    if not best.bom and found != expected:
        if named or (found == "cp1252" and best.chaos > _MESSIEST_WESTERN):
            raise _undecodable(content, source, expected)
        if found == "cp1252" or len(str(best).splitlines()) < 2:  # UTF-16 that has lines is no accident
            word = _accented_word(str(best))
            notify(f"{source} is read as {found}, which gives {word!r}. If that is wrong, use --encoding.")
    elif best.bom and content.startswith(_MARK.encode(big_endian := found.replace("-le", "-be"))):
        found = big_endian  # the library does not tell the byte order, which the output keeps
    newline = _usual_newline(read_lines(path, source, found))
    return Dialect(suffix=path.suffix.lower(), encoding=found, bom=best.bom, newline=newline)


def read_lines(path: Path, source: str, encoding: str) -> Iterator[str]:
    """The lines of a file with their ends, whichever kind those are, and without a byte-order mark."""
    with path.open(encoding=encoding, newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(f"{source}, line {number}: over {MAX_LINE_LENGTH:,} characters, the limit.")
            yield line.removeprefix(_MARK) if number == 1 else line


def encode_start(dialect: Dialect) -> bytes:
    """What stands before a file's first line: its byte-order mark, or nothing."""
    return _MARK.encode(dialect.encoding) if dialect.bom else b""


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as utf-8 or cp1251.") from None
    name = codecs.lookup(encoding).name
    return _WRITTEN_AS.get(name, name)


def _undecodable(content: bytes, source: str, encoding: str) -> InputError:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(re.split(r"\r\n?|\n", content[: error.start].decode(encoding, "replace")))
        return InputError(f"{source}, line {line}: this is not {encoding} text, or is cut short. {_MEND}")
    return InputError(f"{source} cannot be read as {encoding} text. {_MEND}")


def _accented_word(text: str) -> str:
    """The word around the first character that is not ASCII."""
    at = accent.start() if (accent := re.search(r"[^\x00-\x7f]", text)) else 0
    word = re.search(r"\w*[^\x00-\x7f]+\w*", text[max(0, at - _SHOWN) : at + _SHOWN])
    return word[0] if word else ""


def _usual_newline(lines: Iterable[str]) -> str:
    ends = dict.fromkeys(("\n", "\r\n", "\r"), 0)
    quotes = 0
    for line in lines:
        quotes += line.count('"')
        if quotes % 2 == 0 and (end := line[len(line.rstrip("\r\n")) :]):  # else it is a break in a cell
            ends[end] += 1
    return max(ends, key=ends.__getitem__)
