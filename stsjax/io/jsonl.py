"""JSON Lines files: one object a line, whose keys are the columns."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from stsjax.errors import InputError
from stsjax.io.table import Dialect, Row, Table, build_tables


def read(
    lines: Callable[[], Iterator[str]], source: str, dialect: Dialect, size: int | None
) -> Iterator[Table]:
    """Gather the keys of the whole file, and then read it. Each call of `lines` starts from the top."""
    keys = {key: key for _, record in _records(lines(), source) for key in record}
    rows = (Row(line, [record.get(key) for key in keys]) for line, record in _records(lines(), source))
    return build_tables(rows, keys, source, dialect, size)


def _records(lines: Iterable[str], source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line.strip() or "{}", object_pairs_hook=_unique, strict=False)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            if "\\u" in line:
                json.dumps(record, ensure_ascii=False).encode()  # fails on half a surrogate pair
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise InputError(
                f"{source}, line {number}: {cause}. JSON Lines has one whole object on each line, "
                "with no commas or brackets between them."
            ) from None
        yield number, record


def _unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(items)) < len(items):
        raise ValueError("a key stands twice")
    return record


def write(tables: Iterable[Table], file: BinaryIO, dialect: Dialect) -> None:
    file.write(("\ufeff" * dialect.bom).encode(dialect.encoding))
    for table in tables:
        columns = table.cells.columns
        for row in zip(*map(table.values, columns), strict=True):
            finite = (None if isinstance(v, float) and not math.isfinite(v) else v for v in row)
            record = dict(zip(columns, finite, strict=True))
            line = json.dumps(record, ensure_ascii=not dialect.encoding.startswith("utf"), default=str)
            file.write((line + dialect.newline).encode(dialect.encoding))
