"""Compute rows of features through a cache on disk."""

import json
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stsjax import progress
from stsjax.features.pair import Pair
from stsjax.features.recipe import Row
from stsjax.store import Store

ROWS_PER_WRITE = 2000  # A process that is killed loses at most this many rows.
_JSON = json.JSONEncoder(allow_nan=False)


def cached_rows(
    pairs: Sequence[Pair], store: Store, compute: Callable[[Sequence[Pair]], Iterator[Row]]
) -> list[Row]:
    """Return one row per pair. `compute` is called at most once, with the distinct uncached pairs."""
    contents = {pair: json.dumps(pair) for pair in dict.fromkeys(pairs)}
    records = store.read(contents.values())
    rows = {pair: _decode(records[content]) for pair, content in contents.items() if content in records}
    if missing := [pair for pair in contents if pair not in rows]:
        unsaved = {}
        with progress.bar("Computing features", len(missing), unit=" pairs") as bar:
            for pair, row in zip(missing, compute(missing), strict=True):
                rows[pair] = _as_stored(row)
                unsaved[contents[pair]] = _encode(rows[pair])
                if len(unsaved) == ROWS_PER_WRITE:
                    store.write(unsaved)
                    unsaved.clear()
                bar.update()
        store.write(unsaved)
    return [rows[pair] for pair in pairs]


def _as_stored(row: Row) -> Row:
    """Convert a row to the types that `_decode` returns, so that cached and fresh rows are equal."""
    embedding = None if row.embedding is None else np.asarray(row.embedding, "<f4")
    return Row({name: float(value) for name, value in row.columns.items()}, embedding, row.review)


def _encode(row: Row) -> bytes:
    embedding = b"" if row.embedding is None else row.embedding.tobytes()
    return _JSON.encode([row.columns, row.review]).encode() + b"\n" + embedding


def _decode(record: bytes) -> Row:
    header, _, embedding = record.partition(b"\n")
    columns, review = json.loads(header)
    return Row(columns, np.frombuffer(embedding, "<f4") if embedding else None, review)
