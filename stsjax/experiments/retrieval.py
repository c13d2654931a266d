"""Retrieval tasks made from STS sets: find a sentence's paraphrase among all of its set."""

from dataclasses import replace
from functools import reduce
from operator import add

import jax
import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.fitting.pretraining import fit_prior
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.retrieval import contenders
from stsjax.sheets.ranking import Ranking, to_ranking

# The lists that each STS set gives the shipped prior: (the most candidates, the number of queries).
LISTS = ((20, 20), (300, 40))
LOOSE = 3.0  # "roughly equivalent": people's queries are seldom closer to their entry than that
# A user's queries may be much looser still, and a few labels must be enough to show it.
LOOSENESS = 1.5  # a further standard deviation on the bias, in logits


def paraphrases(pairs: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Shuffled queries with their right entry, and the candidates: the side with fewer distinct sentences.

    A query has one partner with a score of `LOOSE` or more, and is not itself a candidate.
    """
    entry, query = sorted(("text_b", "text_a"), key=lambda side: pairs[side].n_unique())
    candidates = pairs[entry].unique().sort().to_list()
    queries = (
        pairs.filter(pl.col("label") >= LOOSE, ~pl.col(query).is_in(candidates))
        .select(text=query, label=entry)
        .unique()
        .unique("text", keep="none")
        .sort("text")
    )
    return queries[np.random.default_rng(0).permutation(queries.height)], candidates


def pretrain_retrieval(sts: pl.DataFrame, inputs: Inputs, device: jax.Device) -> PretrainedPrior:
    """The prior that these STS sets give for ranking a list. Each list is one domain."""
    parts, sets = [], set()
    for (domain,), pairs in sts.group_by("domain", maintain_order=True):
        for ranking in _training_lists(pairs):
            dataset = contenders(ranking, inputs)
            name = pl.lit(f"{domain} {ranking.candidates.height}").alias("list")
            parts.append(replace(dataset, groups=dataset.groups.with_columns(name)))
            sets.add(domain)
    pretrained = fit_prior(reduce(add, parts), LabelRange(0.0, 1.0), sorted(sets), device)
    pretrained["covariance"][0][0] += LOOSENESS**2
    return pretrained


def _training_lists(pairs: pl.DataFrame) -> list[Ranking]:
    """A short list and a long one from one set, each with queries of its own, if the set has enough."""
    queries, candidates = paraphrases(pairs)
    others, lists = np.random.default_rng(0).permutation(candidates).tolist(), []
    for size, count in LISTS:
        own, queries = queries[:count], queries[count:]
        if own.height == count:
            lists.append(to_ranking(own, list(dict.fromkeys([*own["label"], *others]))[:size]))
    return lists
