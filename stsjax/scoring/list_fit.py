"""From queries that name their right entry to a fitted model of a list."""

from dataclasses import replace

import numpy as np
import polars as pl

from stsjax.errors import notify
from stsjax.features.lookup import stored_vectors
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.entries import CLOSENESS, NONE
from stsjax.fitting.steps import Steps, chances, outcomes, steps_of
from stsjax.scoring.catalogue import Catalogue, catalogue_of
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.labelled_queries import LABELS, PAIR, LabelledQueries
from stsjax.scoring.result import FitResult
from stsjax.scoring.search import Asked, Search, are_right, nearest_cosines, pair_features
from stsjax.sheets.ranking import NO_ANSWER, Ranking
from stsjax.tasks import RETRIEVAL

# Labels that never say `none` may just leave such queries out. So only this many of them count towards the
# rate of answers, and beside them some queries that hardly any list is for.
WITHOUT_NONE = 20
STRAYS = (
    "how tall do giraffes grow",
    "which river runs through Vienna",
    "explain the rules of cricket",
    "when did the last ice age end",
    "sing me a lullaby",
    "why is Saturn surrounded by rings",
    "a good rhyme for orange",
    "my tulips keep wilting",
)
NEAREST = 2  # the places, by the cosine, among which some label should have its entry
QUERIES_PER_BATCH = 256


def learn(result: FitResult, ranking: Ranking) -> FitResult:
    """Add the labelled queries. One that was labelled before takes its new label."""
    assert result.queries is not None
    inputs = result.inputs
    catalogue = catalogue_of(ranking, inputs.sets[0])
    known, texts = with_labels(result.queries, ranking, catalogue, inputs)
    search = Search(catalogue, known)
    _tell_of_dropped(search)
    known = known.where(~search.retired & ~search.outdated)
    if not len(known):
        return replace(
            result, queries=LabelledQueries.none(), labelled=result.labelled[np.arange(0)], model=None
        )
    asked = search.ask_labelled()
    known, steps = _with_pairs(known, search, asked, texts, inputs)
    result = result.refitted(_dataset(search, asked, steps, inputs))
    model, batches = result.model_of(RETRIEVAL), range(0, len(known), QUERIES_PER_BATCH)
    means = [chances(model, steps.part(slice(at, at + QUERIES_PER_BATCH))).mean(axis=2) for at in batches]
    held_out = search.judged(asked, np.concatenate(means), search.labelled["entry"].to_list(), inputs.sets[0])
    places = held_out.filter(pl.col("right") != 0)["cosine_place"]
    if len(places) > 1 and not places.is_between(1, NEAREST).any():
        notify(
            "No labelled query has its right entry among its nearest candidates. "
            "Check that the labels and the candidates' texts belong together."
        )
    return replace(result, queries=replace(known, held_out=held_out))


def with_labels(
    known: LabelledQueries, ranking: Ranking, catalogue: Catalogue, inputs: Inputs
) -> tuple[LabelledQueries, dict[int, str]]:
    """The old labels and the new, and the new queries' texts by their digests.

    Repeats of a query count once, and `none` gives way to an entry that the same query names.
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
    """An earlier query's text is gone, so its pair with a contender that is new to it counts as neutral."""
    queries, wordings = search.labelled["query"][asked.contenders["query"]], asked.contenders["text_b"]
    wanted = pl.DataFrame(dict(zip(PAIR, (queries, of_texts(wordings)), strict=True)))
    is_new = pl.Series([query in texts for query in queries])
    text_a = pl.Series([texts[query] for query in queries.filter(is_new)], dtype=pl.String)
    columns, _ = pair_features(text_a, wordings.filter(is_new), inputs)
    pairs = wanted.filter(is_new).hstack(columns)
    if known.pairs.height:
        pairs = pl.concat([pairs, known.pairs])
    pairs = pairs.unique(PAIR, keep="first").sort(PAIR)
    found = wanted.join(pairs, PAIR, how="left", maintain_order="left").drop(PAIR)
    return replace(known, pairs=pairs), steps_of(asked.shortlists, asked.spread(found), found.columns)


def _dataset(search: Search, asked: Asked, steps: Steps, inputs: Inputs) -> Dataset:
    right = search.labelled["entry"].to_list()
    firsts = np.array([own[0] for own in right])
    answered, hits = firsts != NONE, are_right(asked.entries, right)
    taken, label = outcomes(steps, answered, hits)
    # That an entry with no labels is never right says only which entries were labelled.
    counts = np.bincount(search.labels["entry"].to_numpy() + 1, minlength=search.entries.count + 1)[1:]
    taken[:, 1:] &= (counts[asked.entries] > 0) | (counts[firsts] == 1)[:, None]
    if answered.all():
        taken[WITHOUT_NONE:, 0] = False
    keys = search.labelled["query"].to_numpy()[np.nonzero(taken)[0]]
    dataset = replace(steps.dataset(taken, label), key=keys, unit=keys)
    return dataset + _strays(search, steps, inputs) if answered.all() else dataset


def _strays(search: Search, like: Steps, inputs: Inputs) -> Dataset:
    """The first step of each of `STRAYS`, as a no."""
    shortlists = search.entries.shortlists(stored_vectors(STRAYS, inputs.sets[0], are_queries=True), 1)
    first = np.zeros((len(STRAYS), 1, len(like.names)))
    first[:, 0, : 1 + len(CLOSENESS)] = [(1, *each.closeness) for each in shortlists]
    no, keys = np.zeros((len(STRAYS), 1), bool), of_texts(STRAYS)
    return replace(Steps(like.names, first, no).dataset(~no, no), key=keys, unit=keys)


def _tell_of_dropped(search: Search) -> None:
    if search.retired.any():
        mend = "" if search.catalogue.has_ids else " Give the entries ids, so that reworded ones keep theirs."
        notify(f"Dropped {search.retired.sum():,} labels of entries that are no longer on the list.{mend}")
    if search.outdated.any():
        notify(
            f"Dropped {search.outdated.sum():,} labels of `none`, since new entries are near those queries. "
            "Label them again."
        )
