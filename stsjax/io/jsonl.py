"""This module reads and writes JSON Lines files, which have one object per line and one key per column."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from stsjax.errors import InputError
from stsjax.io.base import InputFile, TableFormat
from stsjax.io.table import Dialect, Row, Table, build_tables
from stsjax.io.text import encode_start


class JsonLines(TableFormat):
    title = "JSON Lines"
    suffixes = (".jsonl", ".ndjson")
    place = "line"

    def recognise(self, file: InputFile) -> bool:
        """Return whether the file is JSON Lines or plain JSON.

        Plain JSON is accepted here so that it gets this format's error message, and not one about CSV.
        """
        first = next((line for line in file.lines() if line.strip()), "")
        is_named_so = file.path.suffix.lower() in (*self.suffixes, ".json")
        return bool(first and (is_named_so or re.match(r'\s*\[?\s*\{\s*"', first)))

    def read(self, file: InputFile, size: int | None) -> Iterator[Table]:
        """Collect the keys from the whole file, and then read it with one column per key."""
        keys = {key: key for _, record in _records(file) for key in record}
        rows = (Row(line, [record.get(key) for key in keys]) for line, record in _records(file))
        return build_tables(rows, keys, file.source, replace(file.text_dialect, types="by cell"), size)

    def write(self, tables: Iterable[Table], output: BinaryIO, dialect: Dialect) -> None:
        output.write(encode_start(dialect))
        for table in tables:
            columns = table.cells.columns
            for row in zip(*map(table.stored, columns), strict=True):
                finite = (None if isinstance(v, float) and not math.isfinite(v) else v for v in row)
                record = dict(zip(columns, finite, strict=True))
                line = json.dumps(record, ensure_ascii=not dialect.encoding.startswith("utf"), default=str)
                output.write((line + dialect.newline).encode(dialect.encoding))


def _records(file: InputFile) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(file.lines(), 1):
        try:
            record = json.loads(line.strip() or "{}", object_pairs_hook=_unique, strict=False)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            if "\\u" in line:
                json.dumps(record, ensure_ascii=False).encode()  # This fails on an unpaired surrogate.
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise InputError(
                f"{file.source}, line {number}: {cause}. JSON Lines has one whole object on each line, "
                "with no commas or brackets between them."
            ) from None
        yield number, record


def _unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(items)) < len(items):
        raise ValueError("a key stands twice")
    return record
