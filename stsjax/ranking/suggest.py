"""This module picks the queries that are most worth labelling, and lists their likeliest entries."""

import numpy as np
import polars as pl
from scipy.special import expit

from stsjax.errors import notify
from stsjax.features.lookup import topic_vectors
from stsjax.fitting.fit import Fit
from stsjax.ranking import retrieval
from stsjax.ranking.cover import cover
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.ranking import RIGHT_ENTRY, Ranking

MAX_POOL = 3000  # With more distinct queries than this, the most frequent ones are used.
CHOICES = 3


def queries_to_label(fit: Fit, ranking: Ranking, n: int) -> pl.DataFrame:
    """Return up to n queries, each with an empty `RIGHT_ENTRY` and its likeliest entries."""
    search = retrieval.searched(fit, ranking)
    queries = ranking.queries.with_columns(key=of_texts(ranking.queries["text"]), right=None)
    pool = (
        queries.filter(
            ~pl.col("key").is_in(search.labels["query"].implode()), pl.col("text").str.contains(r"\w")
        )
        .group_by("key")
        .agg(pl.col("id", "text", "right").first(), count=pl.len())
        .sort("key")
    )
    order = np.random.default_rng(fit.settings.seed % 2**32).permutation(pool.height)
    pool = pool[order].sort("count", descending=True, maintain_order=True)[: max(MAX_POOL, n)]
    if pool.height < n:
        notify(f"Only {pool.height} distinct queries are left to label.")
    if pool.height:
        vectors = topic_vectors(pool["text"].to_list(), Inputs.of_fit(fit).sets[0], are_queries=True)
        doubt = expit([each.rest[0] - each.affinity[0] for each in search.entries.shortlists(vectors, 1)])
        pool = pool[cover(vectors, doubt**2 * pool["count"].to_numpy(), n)]
    chosen = pool.select("id", "text", "right")
    ranked = retrieval.rank(fit, ranking.with_queries(chosen), CHOICES)
    table = chosen.select(pl.lit(None, pl.String).alias(RIGHT_ENTRY), query_id="id", query="text")
    table = table.select("query_id", "query", RIGHT_ENTRY)
    place = pl.int_range(1, pl.len() + 1).over("query_id")
    for number in range(1, min(CHOICES, search.catalogue.members.height) + 1):
        shown = {f"choice {number} id": "candidate_id"} if ranking.has_ids else {}
        choices = ranked.filter(place == number).select(
            "query_id", **shown, **{f"choice {number}": "candidate"}
        )
        table = table.join(choices, "query_id", maintain_order="left")
    return table
