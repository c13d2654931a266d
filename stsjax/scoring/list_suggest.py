"""The queries that are most worth labelling, each with its likeliest entries to choose from."""

import numpy as np
import polars as pl
from scipy.special import expit

from stsjax.errors import notify
from stsjax.features.lookup import topic_vectors
from stsjax.fitting.cover import cover
from stsjax.scoring import retrieval
from stsjax.scoring.digests import of_texts
from stsjax.scoring.result import FitResult
from stsjax.sheets.ranking import Ranking

MAX_POOL = 3000  # distinct queries: beyond that a seeded sample stands for them
CHOICES = 3
LABEL = "right entry"


def suggest(result: FitResult, ranking: Ranking, n: int) -> pl.DataFrame:
    """`query_id`, `query`, an empty `LABEL`, and each choice's text and, if the list has ids, its id."""
    search = retrieval.searched(result, ranking)
    queries = ranking.queries.with_columns(key=of_texts(ranking.queries["text"]), right=None)
    pool = (
        queries.filter(
            ~pl.col("key").is_in(search.labels["query"].implode()), pl.col("text").str.contains(r"\w")
        )
        .group_by("key")
        .agg(pl.col("id", "text", "right").first(), count=pl.len())
        .sort("key")
    )
    order = np.random.default_rng(result.settings.seed % 2**32).permutation(pool.height)
    pool = pool[order].sort("count", descending=True, maintain_order=True)[: max(MAX_POOL, n)]
    if pool.height < n:
        notify(f"Only {pool.height} distinct queries are left to label.")
    if pool.height:
        vectors = topic_vectors(pool["text"].to_list(), result.inputs.sets[0], are_queries=True)
        doubt = expit([each.rest[0] - each.affinity[0] for each in search.entries.shortlists(vectors, 1)])
        pool = pool[cover(vectors, doubt**2 * pool["count"].to_numpy(), n)]
    chosen = pool.select("id", "text", "right")
    ranked = retrieval.rank(result, ranking.with_queries(chosen), CHOICES)
    table = chosen.select(pl.lit(None, pl.String).alias(LABEL), query_id="id", query="text")
    table = table.select("query_id", "query", LABEL)
    place = pl.int_range(1, pl.len() + 1).over("query_id")
    for number in range(1, min(CHOICES, search.catalogue.members.height) + 1):
        shown = {f"choice {number} id": "candidate_id"} if ranking.has_ids else {}
        choices = ranked.filter(place == number).select(
            "query_id", **shown, **{f"choice {number}": "candidate"}
        )
        table = table.join(choices, "query_id", maintain_order="left")
    return table
