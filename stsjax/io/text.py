"""This module detects a text file's encoding with charset_normalizer, and reads its lines."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import charset_normalizer

from stsjax.errors import InputError, notify
from stsjax.io.table import Dialect

MAX_LINE_LENGTH = 10_000_000

_BOM = "\ufeff"  # the byte-order mark
_BOM_ENCODINGS = ["utf_8", "utf_16", "utf_32"]
_COMMON_ENCODINGS = ["utf_16_le", "utf_16_be", "cp1252"]
# These are limits on charset_normalizer's "chaos" score. A valid table of symbols can reach the first, and
# UTF-16 decoded as UTF-8 exceeds it. A non-Western alphabet decoded as cp1252 exceeds the second.
_MAX_CHAOS, _MAX_CP1252_CHAOS = 2.0, 0.5
# These encodings are replaced, because they would add a byte-order mark to the output or lack characters.
_OUTPUT_ENCODINGS = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le", "ascii": "utf-8"}
_CONTEXT_LENGTH = 20  # A notice shows up to this many characters on each side of a non-ASCII character.
_ADVICE = "Save the file as UTF-8, or name its encoding, as in --encoding cp1251."


def text_dialect(path: Path, source: str, encoding: str | None) -> Dialect:
    """Detect a text file's encoding, byte-order mark and line ending.

    Args:
        path: The file.
        source: Its name in messages.
        encoding: The encoding that the user named, if any. A byte-order mark overrules it.
    """
    content, named = path.read_bytes(), encoding and _codec(encoding)
    readings = charset_normalizer.from_bytes(
        content,
        cp_isolation=[*_BOM_ENCODINGS, *([named] if named else _COMMON_ENCODINGS)],
        threshold=math.inf if named else _MAX_CHAOS,
        preemptive_behaviour=False,  # Text such as "charset=..." in a cell does not declare the encoding.
    )
    expected = named or "utf-8"
    best = min(readings, key=lambda each: (not each.bom, _codec(each.encoding) != expected), default=None)
    if best is None:
        raise _undecodable(content, source, expected)
    found = _codec(best.encoding)
    if not best.bom and found != expected:
        if named or (found == "cp1252" and best.chaos > _MAX_CP1252_CHAOS):
            raise _undecodable(content, source, expected)
        # Text that decodes to several lines of UTF-16 is certainly UTF-16, and needs no notice.
        if found == "cp1252" or len(str(best).splitlines()) < 2:
            word = _accented_word(str(best))
            notify(f"{source} is read as {found}, which gives {word!r}. If that is wrong, use --encoding.")
    elif best.bom and content.startswith(_BOM.encode(big_endian := found.replace("-le", "-be"))):
        found = big_endian  # The library does not report the byte order, which the output must keep.
    newline = _usual_newline(read_lines(path, source, found))
    return Dialect(suffix=path.suffix.lower(), encoding=found, bom=best.bom, newline=newline)


def read_lines(path: Path, source: str, encoding: str) -> Iterator[str]:
    """Yield a file's lines with their original line endings, and without a byte-order mark."""
    with path.open(encoding=encoding, newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(f"{source}, line {number}: over {MAX_LINE_LENGTH:,} characters, the limit.")
            yield line.removeprefix(_BOM) if number == 1 else line


def encode_start(dialect: Dialect) -> bytes:
    """Return the byte-order mark with which the file starts, or b"" if the dialect has none."""
    return _BOM.encode(dialect.encoding) if dialect.bom else b""


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as utf-8 or cp1251.") from None
    name = codecs.lookup(encoding).name
    return _OUTPUT_ENCODINGS.get(name, name)


def _undecodable(content: bytes, source: str, encoding: str) -> InputError:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(re.split(r"\r\n?|\n", content[: error.start].decode(encoding, "replace")))
        return InputError(f"{source}, line {line}: this is not {encoding} text, or is cut short. {_ADVICE}")
    return InputError(f"{source} cannot be read as {encoding} text. {_ADVICE}")


def _accented_word(text: str) -> str:
    """Return the word that contains the first non-ASCII character."""
    at = accent.start() if (accent := re.search(r"[^\x00-\x7f]", text)) else 0
    word = re.search(r"\w*[^\x00-\x7f]+\w*", text[max(0, at - _CONTEXT_LENGTH) : at + _CONTEXT_LENGTH])
    return word[0] if word else ""


def _usual_newline(lines: Iterable[str]) -> str:
    ends = dict.fromkeys(("\n", "\r\n", "\r"), 0)
    quotes = 0
    for line in lines:
        quotes += line.count('"')
        # After an odd number of quotes, the line break is inside a cell.
        if quotes % 2 == 0 and (end := line[len(line.rstrip("\r\n")) :]):
            ends[end] += 1
    return max(ends, key=ends.__getitem__)
