"""This module reads word vectors in the word2vec (text or binary) and GloVe formats."""

import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import numpy as np

from stsjax import progress
from stsjax.errors import InputError

Entry = tuple[bytes, bytes]  # a word, and its vector as little-endian float32

_HEADER = re.compile(rb"(\d+) ([1-9]\d{0,4})\s*")
_MAX_LINE_BYTES = 1 << 21


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """Return a file's words, and their vectors as an array of shape (word, dim).

    The format is detected from the content. A file whose name ends in .gz is decompressed.
    """
    words: list[str] = []
    numbers = bytearray()
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            count, entries = _entries(file)
            with progress.bar("Reading word vectors", count, unit=" words") as bar:
                for word, vector in entries:
                    words.append(word.decode(errors="replace"))
                    numbers += vector
                    bar.update()
        if not words or count not in (None, len(words)):
            raise ValueError(f"it ends after {len(words)} words")
        table = np.frombuffer(numbers, "<f4").reshape(len(words), -1)
        if not np.isfinite([table.min(), table.max()]).all():
            raise ValueError("it holds numbers that are not finite")
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read word vectors from {path}: {error}. Name a whole word2vec or GloVe file."
        ) from error
    return words, table


def _entries(file: BufferedIOBase) -> tuple[int | None, Iterator[Entry]]:
    """Return the number of words that the file's header states, or None, and an iterator over the entries."""
    first = file.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    if not (header := _HEADER.fullmatch(first)):
        return None, _text_entries(chain([first], file), dim=max(len(first.split()) - 1, 1), first_line=1)
    count, dim = map(int, header.groups())
    start = file.tell()
    is_text = _text_entry(file.readline(_MAX_LINE_BYTES), dim) is not None
    file.seek(start)
    return count, _text_entries(file, dim, first_line=2) if is_text else _binary_entries(file, dim)


def _text_entries(lines: Iterator[bytes], dim: int, first_line: int) -> Iterator[Entry]:
    for number, line in enumerate(lines, first_line):
        if entry := _text_entry(line, dim):
            yield entry
        elif line.strip():
            raise ValueError(f"line {number} is not a word and a vector of size {dim}")


def _text_entry(line: bytes, dim: int) -> Entry | None:
    fields = line.rsplit(maxsplit=dim)  # Split from the right, because a few of GloVe's words contain spaces.
    try:
        return (fields[0], np.array(fields[1:], "<f4").tobytes()) if len(fields) == dim + 1 else None
    except ValueError:
        return None


def _binary_entries(file: BufferedIOBase, dim: int) -> Iterator[Entry]:
    entry, rest = re.compile(rb"\n?([^ ]*) (.{%d})" % (4 * dim), re.DOTALL), b""
    while len(rest) < _MAX_LINE_BYTES and (block := file.read(1 << 20)):
        block, position = rest + block, 0
        while found := entry.match(block, position):
            yield found[1], found[2]
            position = found.end()
        rest = block[position:]
