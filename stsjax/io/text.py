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
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # UTF-32's mark starts like UTF-16's
_USUAL = ["ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252"]
# On the left are names that would add a mark to the output, or leave it too few characters.
_WRITTEN_AS = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le", "ascii": "utf-8"}
_ACCENTS = re.compile(rb"[\x80-\xff]+")
_NOT_WESTERN = re.compile(rb".{4}|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")  # a word, or UTF-8
_SHOWN = 20  # characters on each side of an accent, in a notice
_MEND = "Save the file as UTF-8, or name its encoding, as in --encoding cp1251."


def text_dialect(path: Path, source: str, encoding: str | None) -> Dialect:
    """A text file's encoding, byte-order mark and line ends.

    Args:
        path: The file.
        source: Its name in messages.
        encoding: The encoding that the user named, if any. A byte-order mark overrules it.
    """
    content = path.read_bytes()
    marked = next((name for name in _MARKED if content.startswith(_MARK.encode(name))), None)
    stated = marked or (encoding and _codec(encoding))
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=[stated] if stated else _USUAL,
        threshold=math.inf,  # a table of symbols or numbers looks like a mess, and is still text
        preemptive_behaviour=False,  # "charset=..." in a cell declares nothing
    )
    match = next((each for each in matches if stated or not _is_garbled(each)), None)
    if match is None:
        raise _undecodable(content, source, stated or "utf-8")
    found = _codec(match.encoding)
    if found == "cp1252" and not stated:
        notify(
            f"{source} is read as Western European (cp1252), which gives {_accented_word(str(match))!r}. "
            "If wrong, use --encoding."
        )
    newline = _usual_newline(read_lines(path, source, found))
    return Dialect(suffix=path.suffix.lower(), encoding=found, bom=marked is not None, newline=newline)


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


def _is_garbled(reading: charset_normalizer.CharsetMatch) -> bool:
    """Whether a reading cannot be a table. Bytes often decode without error in the wrong encoding.

    The wrong reading has a zero beside each letter in UTF-8, and no line break in UTF-16. In cp1252,
    most of its accents come as whole words (another alphabet) or as pairs such as Ã© (UTF-8).
    """
    match _codec(reading.encoding):
        case "utf-8":
            return 3 * reading.raw.count(0) > len(reading.raw)
        case "cp1252":
            runs = _ACCENTS.findall(reading.raw)
            return 2 * sum(bool(_NOT_WESTERN.match(run)) for run in runs) >= len(runs)
        case _:
            return not re.search("[\r\n]", str(reading))


def _undecodable(content: bytes, source: str, encoding: str) -> InputError:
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
