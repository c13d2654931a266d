"""This module makes lists with known duplicates from public data, and fits the shipped prior on them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from operator import add

import jax
import numpy as np
import polars as pl
from scipy.linalg import block_diag

from stsjax.data import corpora
from stsjax.data.corpora import STS_DOMAINS
from stsjax.data.intents import INTENTS
from stsjax.data.label_range import UNIT
from stsjax.experiments.pretraining.lists import SAMPLER, shuffled
from stsjax.experiments.pretraining.matching import EXTRA_LOG_SD, fit_prior
from stsjax.features.words import split
from stsjax.fitting.dataset import Dataset
from stsjax.model.prior import PretrainedPrior
from stsjax.ranking.near_pairs import IndexPairs, Neighbourhoods
from stsjax.scoring.inputs import Inputs
from stsjax.text.vectors import load_vectors

SOURCES = (*INTENTS, "sts")
# Each set of intents gives a list for each number of intents, and each mean number of further wordings.
INTENT_COUNTS, FURTHER_WORDINGS = (10, 30, 70), (0, 0.25, 0.5, 1, 2)
SWAPPED, RETYPED = 0.5, 0.1  # the shares of a list's queries that are changed in these ways
WEIGHTY = 0.45  # the least weight of a word that is swapped
RATED_PAIRS = 20  # in the list of each STS set
SAME = 4.0  # on the STS scale of 5
DISTINCT = 0.7  # An STS set with a lower share of distinct sentences has many duplicates that nobody rated.
# The sources disagree on what shared words mean, so only these columns learn from them.
TRUSTED = {
    "light": ("cosine", "recall", "precision"),
    "encoder": ("weighted_cosine",),
    "meaning": ("weighted_cosine", "contradiction", "entailment", "one_way_entailment"),
}
SIGNS = ("negation_mismatch", "number_mismatch", "nearer_texts", "swapped_word", "same_words")
# These are the standard deviations of a list's weights around the prior's, in logits.
BIAS_SPREAD, WEIGHT_SPREAD, OTHER_SPREAD = 0.6, 0.1, 0.04
FOLDS = 10  # The pairs are dealt in turn into this many domains, so that each domain mixes all the sources.
CROSSED_SHARE = 0.4  # A cross-encoder is slow, so it reads this share of the nearest pairs, and few others.


def pretrain_duplicates(
    inputs: Inputs, device: jax.Device, sources: Sequence[str] = SOURCES
) -> PretrainedPrior:
    """Fit the prior for "the same or not" on the near pairs of the sources' lists, all pooled."""
    name, parts = inputs.sets[0].name, []
    sampled = name == "meaning"
    for source in sources:
        for listed in lists_of(source, "train"):
            parts.append(_near_pairs(listed, inputs, sampled))
            if source in INTENTS:
                parts.append(_changed_pairs(listed["text"].to_list(), inputs, sampled))
    pairs = reduce(add, parts)
    trusted = pairs.columns.select(*TRUSTED[name], *SIGNS)
    groups = pairs.groups.with_columns(domain=(pl.int_range(pl.len()) % FOLDS).cast(pl.String))
    prior = fit_prior(replace(pairs, groups=groups, columns=trusted), UNIT, sources, device, SAMPLER)
    return _for_a_new_list(prior, pairs.columns.drop(trusted.columns))


def _near_pairs(listed: pl.DataFrame, inputs: Inputs, sampled: bool) -> Dataset:
    """Return the pairs that `duplicates` would score in a list, labelled 1 if they are the same."""
    around = Neighbourhoods(listed["text"].to_list(), inputs)
    pairs = around.pairs()
    a, b = listed["meaning"].to_numpy()[pairs.T]
    return _labelled(around, pairs, a == b, sampled)


def _labelled(around: Neighbourhoods, pairs: IndexPairs, same: np.ndarray, sampled: bool) -> Dataset:
    """Compute the pairs' features, or a sample's. Sampling depends only on a feature, so it adds no bias."""
    chance = CROSSED_SHARE * np.exp(-around.nearer_texts(pairs)) if sampled else 1.0
    kept = np.random.default_rng(len(pairs)).random(len(pairs)) < chance
    return replace(around.dataset(pairs[kept]), label=same[kept].astype(float))


def lists_of(source: str, part: str) -> Iterator[pl.DataFrame]:
    """Yield lists with the columns `text` and `meaning`, which is shared by the texts that mean the same.

    Queries are the same if they share an intent, and STS sentences if their pair is rated `SAME` or more.
    The `part` of STS is the paper's domains for "test", the other sets for "dev", and both for "train".
    """
    if source in INTENTS:
        queries = INTENTS[source]().drop_nulls("intent").filter(part=part)
        queries = queries.select("text", meaning="intent").unique("text", keep="first", maintain_order=True)
        for seed, (count, further) in enumerate(product(INTENT_COUNTS, FURTHER_WORDINGS)):
            groups = shuffled(queries, seed).partition_by("meaning")[:count]
            sizes = 1 + np.random.default_rng(seed).poisson(further, count)
            yield pl.concat(group[:size] for group, size in zip(groups, sizes, strict=True))
        return
    for pairs in corpora.sts().partition_by("domain"):
        is_distinct = pl.concat([pairs["text_a"], pairs["text_b"]]).n_unique() >= DISTINCT * 2 * pairs.height
        if is_distinct and (part == "train" or (part == "test") == (pairs["domain"][0] in STS_DOMAINS)):
            rated = shuffled(pairs, 0)[:RATED_PAIRS]
            second = pl.when(pl.col("label") >= SAME).then("text_a").otherwise("text_b")
            sides = rated.select(text="text_a", meaning="text_a"), rated.select(text="text_b", meaning=second)
            yield pl.concat(sides).unique("text", keep="first", maintain_order=True)


def _changed_pairs(texts: list[str], inputs: Inputs, sampled: bool) -> Dataset:
    """Pair queries with near copies of themselves, which the public sets hardly have.

    A copy asks something else if a weighty word gives way to another query's, and the same if it only
    gains or loses its closing punctuation.
    """
    random, read = np.random.default_rng(0), [split(text, load_vectors()) for text in texts]
    weighty = [
        (text, at) for text, words in enumerate(read) for at in np.flatnonzero(words.weights >= WEIGHTY)
    ]
    copies = []
    for own, other in random.integers(len(weighty), size=(int(SWAPPED * len(texts)), 2)):
        (text, at), (donor, taken) = weighty[own], weighty[other]
        words, (start, end) = read[text], read[text].spans[at]
        if read[donor].lemmas[taken] not in words.lemmas:
            copies.append((text, words.text[:start] + read[donor].tokens[taken].text + words.text[end:], 0))
    for text in range(int(RETYPED * len(texts))):
        bare = texts[text].rstrip("?.! ")
        copies.append((text, bare + "?" * (bare == texts[text]), 1))
    originals, changed, labels = zip(*copies, strict=True)
    pairs = np.column_stack([originals, len(texts) + np.arange(len(copies))])
    return _labelled(Neighbourhoods([*texts, *changed], inputs), pairs, np.array(labels), sampled)


def _for_a_new_list(prior: PretrainedPrior, others: pl.DataFrame) -> PretrainedPrior:
    """Give the `others` columns zero mean weights, and set the spreads for a new list."""
    values, zeros = others.to_numpy(), [0.0] * others.width
    spreads = [BIAS_SPREAD] + [WEIGHT_SPREAD] * len(prior["columns"]) + [OTHER_SPREAD] * others.width
    return prior | {
        "columns": [*prior["columns"], *others.columns],
        "centre": [*prior["centre"], *values.mean(axis=0).tolist()],
        "width": [*prior["width"], *(width or 1.0 for width in values.std(axis=0).tolist())],
        "mean": prior["mean"] + zeros,
        "covariance": block_diag(prior["covariance"], OTHER_SPREAD**2 * np.eye(others.width)).tolist(),
        "spread": [np.log(spreads).tolist(), [EXTRA_LOG_SD] * len(spreads)],
    }
