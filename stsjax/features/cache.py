"""Rows of features, computed only where the store lacks them."""

import json
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stsjax import progress
from stsjax.features.recipe import Pair, Row
from stsjax.store import Store

ROWS_PER_WRITE = 2000  # so a process that is killed loses no more rows than this


def cached_rows(
    pairs: Sequence[Pair], store: Store, compute: Callable[[Sequence[Pair]], Iterator[Row]]
) -> list[Row]:
    """One row per pair. `compute` is called at most once, with the distinct pairs that are new."""
    contents = {pair: json.dumps(pair) for pair in dict.fromkeys(pairs)}
    records = store.read(contents.values())
    if missing := [pair for pair, content in contents.items() if content not in records]:
        unsaved = {}
        with progress.bar("Computing features", len(missing), unit=" pairs") as bar:
            for pair, row in zip(missing, compute(missing), strict=True):
                records[contents[pair]] = unsaved[contents[pair]] = _encode(row)
                if len(unsaved) == ROWS_PER_WRITE:
                    store.write(unsaved)
                    unsaved.clear()
                bar.update()
        store.write(unsaved)
    rows = {pair: _decode(records[content]) for pair, content in contents.items()}
    return [rows[pair] for pair in pairs]


def _encode(row: Row) -> bytes:
    columns = {name: float(value) for name, value in row.columns.items()}
    embedding = b"" if row.embedding is None else row.embedding.astype("<f4").tobytes()
    return json.dumps([columns, row.review], allow_nan=False).encode() + b"\n" + embedding


def _decode(record: bytes) -> Row:
    header, _, embedding = record.partition(b"\n")
    columns, review = json.loads(header)
    return Row(columns, np.frombuffer(embedding, "<f4") if embedding else None, review)
