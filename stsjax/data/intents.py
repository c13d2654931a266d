"""Public queries that are labelled with their intent: Banking77 and CLINC150.

Each table has `text`, `intent`, which is null for a query that has none, and `part`: train, dev or test.
"""

import json
from collections.abc import Callable

import polars as pl

from stsjax.data.sources import require

DEV_QUERIES = 10  # Banking77 has no development part, so this many training queries of each intent are one


def banking77() -> pl.DataFrame:
    folder = require("banking77")
    train, test = (
        pl.read_csv(folder / f"{part}.csv").select("text", intent="category", part=pl.lit(part))
        for part in ("train", "test")
    )
    # An intent's queries come in runs of similar ones, so the development part is spread evenly.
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
