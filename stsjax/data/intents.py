"""This module loads Banking77 and CLINC150, two public sets of queries that are labelled by intent.

Each table has `text`, `intent`, which is null for a query that has none, and `part`: train, dev or test.
"""

import json
from collections.abc import Callable

import polars as pl

from stsjax.data.sources import require

# Banking77 has no development split, so this many training queries of each intent are used as one.
DEV_QUERIES = 10


def banking77() -> pl.DataFrame:
    folder = require("banking77")
    train, test = (
        pl.read_csv(folder / f"{part}.csv").select("text", intent="category", part=pl.lit(part))
        for part in ("train", "test")
    )
    # Similar queries are adjacent in the file, so the development queries are taken at even intervals.
    is_dev = (pl.int_range(pl.len()) * DEV_QUERIES % pl.len() < DEV_QUERIES).over("intent")
    return pl.concat([train.with_columns(part=pl.when(is_dev).then(pl.lit("dev")).otherwise("part")), test])


def clinc150() -> pl.DataFrame:
    parts = json.loads((require("clinc150") / "data_full.json").read_bytes())
    rows = [
        (text, None if name.startswith("oos_") else intent, name.removeprefix("oos_").replace("val", "dev"))
        for name, queries in parts.items()
        for text, intent in queries
    ]
    return pl.DataFrame(rows, dict.fromkeys(("text", "intent", "part"), pl.String), orient="row")


INTENTS: dict[str, Callable[[], pl.DataFrame]] = {"banking77": banking77, "clinc150": clinc150}
