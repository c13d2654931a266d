"""This module ranks one list of entries for many queries, and learns from labelled queries."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax import progress, store
from stsjax.config import Settings
from stsjax.data.row_flags import RowFlags
from stsjax.errors import InputError, Notice, notify
from stsjax.features.lookup import read_words, topic_vectors
from stsjax.features.sets import SETS, FeatureSet, recipe_of
from stsjax.fitting.fit import Fit
from stsjax.fitting.labelled_queries import LabelledQueries
from stsjax.fitting.predictive import USUAL_INTERVAL, WIDE
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.flags import Flag
from stsjax.inference.devices import find_device
from stsjax.ranking import pairwise, training
from stsjax.ranking.catalogue import catalogue_of
from stsjax.ranking.entries import NONE
from stsjax.ranking.search import Asked, Search, pair_features, search_of
from stsjax.ranking.steps import Steps, chances, column_names
from stsjax.scoring.digests import as_numbers, of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.prediction import NUMBERS, RANK
from stsjax.scoring.reading import State
from stsjax.scoring.training import empty_fit
from stsjax.sheets.ranking import LISTS_IN_MEMORY, NO_ANSWER, Ranking, to_ranking
from stsjax.tasks import RETRIEVAL, SHORTLIST

RESULTS = ("query_id", "query", "candidate_id", "candidate", *NUMBERS, "review", "rank")
ROWS_PER_BATCH = 2560  # queries times the length of their shortlists
CAUTION = 5  # A threshold must still hold with this many pseudo-queries at the threshold itself.

DOUBTS = (Flag.NO_ANSWER, Flag.NEGATED_QUERY, Flag.OTHER_SUBJECT)  # No entry is accepted with one of these.

# These queries make `warm_up` load the dictionaries and parsers that only some queries need.
TRIAL_QUERIES = (
    "Why can't I send 2.5 kg, or $30, before 4 May 2020?",
    "¿Dónde está el paquete que pedí la semana pasada?",
    "<p>Is x^2 + 1 &lt; 5?</p>",
)
# `warm_up` encodes the words of this many of a list's texts, and the others wait for a query.
WARM_TEXTS = 1000


class Scored(NamedTuple):
    """This holds a batch of queries with their shortlists and their probabilities."""

    texts: Sequence[str]
    asked: Asked
    draws: Float[np.ndarray, "query step draw"]  # as `steps.chances` gives them
    flags: RowFlags  # the features' reasons to review each of `asked.contenders`


def update(state: State, ranking: Ranking) -> Fit:
    """Return the model after it has also learned these labelled queries. There must be at least one."""
    if not (ranking.queries["right"].count() or ranking.unknown):
        raise InputError(
            "No query names its right entry, so there is nothing to learn. Add a column `right entry` with "
            "the id or the text of a candidate."
        )
    return learn(state if isinstance(state, Fit) and len(state.labelled) else start(state), ranking)


def start(state: State) -> Fit:
    """Return the state's own fit if it has ranking labels, and otherwise an empty model of lists."""
    if isinstance(state, Settings):
        return empty(state)
    if state.queries is not None or any(task.ranked for task in state.labelled.tasks):
        return state
    if len(state.labelled):
        notify("The model has no ranking labels, so its other labels play no part in the ranking.")
    return empty(
        state.settings.changed(prior=state.prior)
        if RETRIEVAL.name in state.prior.pretrained
        else state.settings
    )


def empty(settings: Settings) -> Fit:
    """Return a model of lists that has seen no query. It uses a cross-encoder only if one is named."""
    settings.check_serves_lists("Ranking a list")
    settings = without_cross_encoders(settings)
    inputs = Inputs.of(settings)
    pairwise.check_text_only(inputs)
    blank = pl.Series(dtype=pl.String)
    columns = column_names(pair_features(blank, blank, inputs).columns.columns)
    nothing = Steps(columns, np.empty((0, 0, len(columns))), np.empty((0, 0), bool))
    none = replace(nothing.dataset(nothing.is_last), key=as_numbers([]), unit=as_numbers([]))
    return replace(empty_fit(settings, none), queries=LabelledQueries.none())


def without_cross_encoders(settings: Settings) -> Settings:
    """Return the settings with each feature set replaced by its cheapest form."""
    settings = settings.with_default_features([])
    sets = [FeatureSet(name) for name in settings.feature_values if isinstance(name, str) and name in SETS]
    cheap: dict[Any, str] = {each.name: recipe_of(each).for_likeness(each).name for each in sets}
    features = list(dict.fromkeys(cheap.get(each, each) for each in settings.feature_values))
    return settings if features == settings.feature_values else settings.changed(features=features)


def learn(fit: Fit, ranking: Ranking) -> Fit:
    """Add the labelled queries, if there are any."""
    ranking.check_unknown(may_be_retired=fit.of_lists)
    if not ranking.queries["right"].count():
        return fit
    if fit.queries is None:
        raise InputError(
            "The model scores each pair on its own, as it was fitted on labelled pairs or by stsjax 0.1, so "
            "it cannot learn from queries that name their right entry. Leave those labels out, or start "
            "from no model."
        )
    with jax.default_device(find_device(fit.settings.device)):
        return training.learn(fit, ranking)


def rank(
    fit: Fit,
    ranking: Ranking,
    top: int,
    interval: float = USUAL_INTERVAL,
    *,
    keep: Sequence[str] = (),
    precision: float | None = None,
    no_answer: bool = False,
    leave_out: bool = False,
) -> pl.DataFrame:
    """Return each query's `top` candidates, the likeliest first. Equal ones share a rank.

    With `leave_out`, a query that the model has learned is ranked as if it had no label.
    """
    shown = [*RESULTS, *(["no_answer"] if no_answer else []), *(["accepted"] if precision else [])]
    kept = ranking.kept(keep, taken=shown)
    score = pairwise.score if fit.queries is None else partial(_score, leave_out=leave_out)
    with jax.default_device(find_device(fit.settings.device)):
        scored = pl.concat(score(fit, ranking, max(top, SHORTLIST), interval))
    queries = ranking.queries.select(query_id="id", query="text").unique(maintain_order=True)
    place = pl.int_range(pl.len()).over("row")
    ranked = (
        queries.with_row_index("row")
        .join(scored, on="query")
        .sort("row", -pl.col("prediction"), "candidate", "candidate_id")
        .with_columns(rank=RANK.over("row"))
        .filter(place < top)
    )
    if precision:
        is_likely = pl.col("prediction") >= threshold(fit, precision)
        ranked = ranked.with_columns(accepted=(place == 0) & is_likely & ~pl.col("is_doubted"))
    ranked = ranked.select(shown)
    return ranked.join(kept, "candidate_id", how="left", maintain_order="left") if keep else ranked


def warm_up(fit: Fit, ranking: Ranking) -> None:
    """Read the list, and load and compile all that `rank` may need for a query of any length."""
    feature_sets, queries = Inputs.of_fit(fit).sets, to_ranking(TRIAL_QUERIES, ranking.offered).queries
    with warnings.catch_warnings(action="ignore", category=Notice):
        rank(fit, ranking.with_queries(queries), 1)
    with jax.default_device(find_device(fit.settings.device)):
        for feature_set in feature_sets:
            recipe_of(feature_set).warm_up(feature_set)
        texts = pl.concat([ranking.candidates["text"], ranking.answers]).unique(maintain_order=True)
        read_words(texts.head(WARM_TEXTS).to_list(), feature_sets[0])


def count_accepted(fit: Fit, ranking: Ranking, ranked: pl.DataFrame, precision: float) -> int:
    """Count the queries that `ranked` would accept an entry for, if none had been taught its own label."""
    if fit.queries:
        is_learned = pl.Series(of_texts(ranking.queries["text"])).is_in(fit.queries.labels["query"].implode())
        learned = ranking.queries.filter(is_learned)
        again = rank(fit, ranking.with_queries(learned), 1, precision=precision, leave_out=True)
        others = ranked.filter(~pl.col("query").is_in(learned["text"].implode()))
        ranked = pl.concat(each.select("accepted") for each in (others, again))
    return ranked.filter("accepted").height


def threshold(fit: Fit, precision: float) -> float:
    """Return the lowest probability above which first entries are right with this precision.

    The held-out labelled queries must reach the precision both in their outcomes and in their predicted
    probabilities. With no labelled queries, the threshold is the precision itself.
    """
    if fit.queries is None or not len(fit.queries):
        return precision
    held_out = fit.queries.held_out.sort("score", descending=True)
    score, hits = held_out["score"].to_numpy(), (held_out["place"] == 1).to_numpy()
    right = np.minimum(np.cumsum(score), np.cumsum(hits)) + CAUTION * score
    holds = right / (np.arange(1, len(score) + 1) + CAUTION) >= precision
    return float(score[holds].min(initial=max(precision, 0.0 if holds.any() else score[0])))


def judged(fit: Fit, ranking: Ranking) -> pl.DataFrame:
    """Return `Search.judged` for these labelled queries. One that the model has learned is left out."""
    search = searched(fit, ranking)
    entry = search.catalogue.rows["entry"].gather(ranking.queries["right"].clip(0))
    labels = ranking.queries.select(
        "text", entry=pl.when(pl.col("right") == NO_ANSWER).then(NONE).otherwise(entry)
    )
    labels = labels.drop_nulls().group_by("text").agg(pl.col("entry").sort(descending=True)).sort("text")
    right = dict(labels.iter_rows())
    return pl.concat(
        search.judged(
            each.asked, each.draws.mean(axis=2), [right[t] for t in each.texts], Inputs.of_fit(fit).sets[0]
        )
        for each in scored_batches(fit, search, list(right), SHORTLIST, leave_out=True)
    )


def searched(fit: Fit, ranking: Ranking) -> Search:
    """Return the `Search` that combines the list with the model's labelled queries."""
    if fit.queries is None:
        raise InputError(
            "The model scores each pair on its own, as it was fitted on pairs or by stsjax 0.1, and only "
            "`rank` can use it on a list. Fit a new one on the labelled queries."
        )
    if fit.model is None and RETRIEVAL.name not in fit.prior.pretrained:
        raise InputError(
            "No query names its right entry, and only the shipped prior, with the features `light` or the "
            "default encoder, ranks without labels. Label some queries, or use those."
        )
    return search_of(catalogue_of(ranking, Inputs.of_fit(fit).sets[0]), fit.queries, fit.prior.lists)


def scored_batches(
    fit: Fit, search: Search, texts: Sequence[str], size: int, leave_out: bool
) -> Iterator[Scored]:
    model, inputs = _model_of(fit), Inputs.of_fit(fit)
    count = max(ROWS_PER_BATCH // min(size, max(search.entries.count, SHORTLIST)), 1)
    with progress.bar("Ranking", len(texts), unit=" queries") as bar:
        for at in range(0, len(texts), count):
            batch = texts[at : at + count]
            vectors = topic_vectors(batch, inputs.sets[0], are_queries=True)
            asked = search.ask(vectors, size, search.examples_of(batch) if leave_out else None)
            text_a = pl.Series(batch)[asked.contenders["query"]]
            with store.read_only():  # A service's queries would fill the cache, and may be private.
                features = pair_features(text_a, asked.contenders["text_b"], inputs)
            draws = chances(model, asked.steps(features.columns, fit.prior.lists))
            is_blank = ~asked.vectors.any(axis=1)
            draws[is_blank, 0], draws[is_blank, 1:] = 1, 0  # a blank query has no answer
            yield Scored(batch, asked, draws, RowFlags.of(features.evidence["reason"]))
            bar.update(len(batch))


@lru_cache(LISTS_IN_MEMORY)
def _model_of(fit: Fit) -> TreePosterior:
    """Return the fit's model of lists, which a fit with no labels would build anew for each call."""
    return fit.model_of(RETRIEVAL)


def _score(fit: Fit, ranking: Ranking, size: int, interval: float, leave_out: bool) -> Iterator[pl.DataFrame]:
    """Yield each shortlist's `no_answer` and `RESULTS`, except for the query's id and the rank."""
    search = searched(fit, ranking)
    # With no queries, a blank one gives the columns.
    texts = ranking.queries["text"].unique().sort().to_list() or [""]
    for batch in scored_batches(fit, search, texts, size, leave_out):
        doubts = search.doubts(batch.texts, batch.asked, Inputs.of_fit(fit).sets[0])
        scored = _table(batch, doubts, interval).join(search.catalogue.members, "entry")
        yield scored.with_columns(pl.col(NUMBERS) * pl.col("share"))


def _table(batch: Scored, doubts: Sequence[str], interval: float) -> pl.DataFrame:
    entries, draws = batch.asked.entries, batch.draws[:, 1:]
    query = np.indices(entries.shape)[0].ravel()
    mean = draws.mean(axis=2)
    unanswered = batch.draws[:, 0].mean(1)
    levels = [(1 + side * share) / 2 for share in (interval, USUAL_INTERVAL) for side in (-1, 1)]
    lower, upper, usual_lower, usual_upper = np.quantile(draws, levels, axis=2)
    contenders = batch.asked.contenders["query"] * entries.shape[1] + batch.asked.contenders["place"]
    flags = (
        RowFlags.where((unanswered > 1 - unanswered)[query], Flag.NO_ANSWER)
        + RowFlags.of(pl.Series(doubts, dtype=pl.String)[query])
        + batch.flags.placed(contenders.to_numpy(), entries.size)
        + RowFlags.where((usual_upper - usual_lower > WIDE).ravel(), Flag.WIDE_INTERVAL)
    )
    return pl.DataFrame(
        {
            "query": pl.Series(batch.texts)[query],
            "entry": entries.ravel(),
            "prediction": mean.ravel(),
            "lower": np.minimum(lower, mean).ravel(),
            "upper": np.maximum(upper, mean).ravel(),
            "review": flags.words(),
            "is_doubted": flags.has(DOUBTS),
            "no_answer": unanswered[query],
        }
    )
