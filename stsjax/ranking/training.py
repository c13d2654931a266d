"""This module fits a model of a list on queries that name their right entry."""

from dataclasses import replace

import numpy as np
import polars as pl

from stsjax.errors import notify
from stsjax.features.lookup import stored_vectors
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.labelled_queries import LABELS, PAIR, LabelledQueries
from stsjax.ranking.catalogue import Catalogue, catalogue_of
from stsjax.ranking.entries import CLOSENESS, NONE
from stsjax.ranking.search import Asked, Search, are_right, nearest_cosines, pair_features
from stsjax.ranking.steps import Steps, chances, outcomes
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.ranking import NO_ANSWER, Ranking
from stsjax.tasks import RETRIEVAL

NEAREST = 2  # A notice is given if no query's right entry is among this many nearest by cosine.
QUERIES_PER_BATCH = 256


def learn(fit: Fit, ranking: Ranking) -> Fit:
    """Add the labelled queries. One that was labelled before takes its new label."""
    assert fit.queries is not None
    inputs = Inputs.of_fit(fit)
    catalogue = catalogue_of(ranking, inputs.sets[0])
    known, texts = with_labels(fit.queries, ranking, catalogue, inputs)
    search = Search(catalogue, known, fit.prior.lists)
    _notify_dropped(search)
    known = known.where(~search.retired & ~search.outdated)
    if not len(known):
        return replace(fit, queries=LabelledQueries.none(), labelled=fit.labelled.cleared(), model=None)
    asked = search.ask_labelled()
    known, steps = _with_pairs(known, search, asked, texts, inputs)
    fit = fit.refitted(_dataset(search, asked, steps))
    model, batches = fit.model_of(RETRIEVAL), range(0, len(known), QUERIES_PER_BATCH)
    means = [chances(model, steps.part(slice(at, at + QUERIES_PER_BATCH))).mean(axis=2) for at in batches]
    held_out = search.judged(asked, np.concatenate(means), search.labelled["entry"].to_list(), inputs.sets[0])
    places = held_out.filter(pl.col("right") != 0)["cosine_place"]
    if len(places) > 1 and not places.is_between(1, NEAREST).any():
        notify(
            "No labelled query has its right entry among its nearest candidates. "
            "Check that the labels and the candidates' texts belong together."
        )
    return replace(fit, queries=replace(known, held_out=held_out))


def with_labels(
    known: LabelledQueries, ranking: Ranking, catalogue: Catalogue, inputs: Inputs
) -> tuple[LabelledQueries, dict[int, str]]:
    """Return the old and the new labels together, and the new queries' texts by their digests.

    Repeats of a query count once. A label of `none` is dropped if the same query also names an entry.
    """
    asked = ranking.queries.drop_nulls("right")
    answered = pl.col("right") != NO_ANSWER
    entries = catalogue.digests[asked["right"].clip(0)]
    labels = (
        asked.select("text", "right", query=of_texts(asked["text"]))
        .hstack(entries)
        .with_columns(pl.col("id", "wording") * answered, text=pl.min("text").over("query"))
        .filter(answered | ~answered.any().over("query"))
        .sort("query", "wording", "id")
        .unique(["query", "entry"], keep="first", maintain_order=True)
    )
    vectors = stored_vectors(labels["text"].to_list(), inputs.sets[0], are_queries=True)
    labels = labels.with_columns(nearest=nearest_cosines(catalogue, vectors))
    return known.updated(labels.select(*LABELS), vectors), dict(labels.select("query", "text").iter_rows())


def _with_pairs(
    known: LabelledQueries, search: Search, asked: Asked, texts: dict[int, str], inputs: Inputs
) -> tuple[LabelledQueries, Steps]:
    """Store the features of the new queries with their contenders, and return all the queries' steps.

    An earlier query's text is not kept, so its margins against a new contender count as zero.
    """
    queries, wordings = search.labelled["query"][asked.contenders["query"]], asked.contenders["text_b"]
    wanted = pl.DataFrame(dict(zip(PAIR, (queries, of_texts(wordings)), strict=True)))
    is_new = pl.Series([query in texts for query in queries])
    text_a = pl.Series([texts[query] for query in queries.filter(is_new)], dtype=pl.String)
    columns = pair_features(text_a, wordings.filter(is_new), inputs).columns
    pairs = wanted.filter(is_new).hstack(columns)
    if known.pairs.height:
        pairs = pl.concat([pairs, known.pairs])
    pairs = pairs.unique(PAIR, keep="first").sort(PAIR)
    found = wanted.join(pairs, PAIR, how="left", maintain_order="left").drop(PAIR)
    return replace(known, pairs=pairs), asked.steps(found, inputs.prior.lists)


def _dataset(search: Search, asked: Asked, steps: Steps) -> Dataset:
    right = search.labelled["entry"].to_list()
    firsts = np.array([own[0] for own in right])
    answered, hits = firsts != NONE, are_right(asked.entries, right)
    taken, label = outcomes(steps, answered, hits)
    # An entry with no labels is never right in the training data. Its steps would teach only that bias.
    counts = np.bincount(search.labels["entry"].to_numpy() + 1, minlength=search.entries.count + 1)[1:]
    taken[:, 1:] &= (counts[asked.entries] > 0) | (counts[firsts] == 1)[:, None]
    if answered.all():
        taken[search.entries.prior.max_answered :, 0] = False
    keys = search.labelled["query"].to_numpy()[np.nonzero(taken)[0]]
    dataset = replace(steps.dataset(taken, label), key=keys, unit=keys)
    return dataset + _pseudo_observations(search, steps) if answered.all() else dataset


def _pseudo_observations(search: Search, like: Steps) -> Dataset:
    """State the prior belief that an unrelated query has no answer, as labels of that query's first step."""
    count = search.entries.prior.unrelated
    first = np.zeros((count, 1, len(like.names)))
    first[:, 0, : 1 + len(CLOSENESS)] = 1, *search.entries.unrelated()
    no, keys = np.zeros((count, 1), bool), np.zeros(count, np.uint64)
    return replace(Steps(like.names, first, no).dataset(~no, no), key=keys, unit=keys)


def _notify_dropped(search: Search) -> None:
    if search.retired.any():
        mend = "" if search.catalogue.has_ids else " Give the entries ids, so that reworded ones keep theirs."
        notify(f"Dropped {search.retired.sum():,} labels of entries that are no longer on the list.{mend}")
    if search.outdated.any():
        notify(
            f"Dropped {search.outdated.sum():,} labels of `none`, since new entries are near those queries. "
            "Label them again."
        )
