"""Ranking one list of entries for many queries: the calls that `Scorer` and the commands share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax import progress
from stsjax.config import Settings
from stsjax.errors import InputError, notify
from stsjax.features.lookup import topic_vectors
from stsjax.features.sets import MAX_CHARACTERS, SETS, FeatureSet, recipe_of
from stsjax.fitting.entries import NONE
from stsjax.fitting.steps import HAS_ANSWER, Steps, chances, column_names, steps_of
from stsjax.inference.devices import find_device
from stsjax.scoring import list_fit, pairwise
from stsjax.scoring.catalogue import catalogue_of
from stsjax.scoring.digests import as_numbers, of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.labelled_queries import LabelledQueries
from stsjax.scoring.result import FitResult
from stsjax.scoring.review import NUMBERS, RANK, UNANSWERED, USUAL_INTERVAL, WIDE, WIDE_INTERVAL, joined
from stsjax.scoring.search import NEGATED, OTHER_SUBJECT, Asked, Search, pair_features, search_of
from stsjax.sheets.ranking import NO_ANSWER, Ranking, to_ranking
from stsjax.tasks import RETRIEVAL, SHORTLIST

RESULTS = ("query_id", "query", "candidate_id", "candidate", *NUMBERS, "review", "rank")
ROWS_PER_BATCH = 2560  # queries times the length of their shortlists
CAUTION = 5  # a threshold must hold with this many more queries whose probability is the threshold itself

State = FitResult | Settings  # settings stand for a model that has seen no label


class Scored(NamedTuple):
    """A batch of queries."""

    texts: Sequence[str]
    asked: Asked
    draws: Float[np.ndarray, "query step draw"]  # as `steps.chances` gives them
    flags: pl.Series  # the features' reasons to review each of `asked.contenders`


def lists(queries: Any, candidates: Any, overrides: Mapping[str, str] | None = None) -> Ranking:
    return to_ranking(queries, candidates, overrides=overrides, max_characters=MAX_CHARACTERS)


def fit(state: State, ranking: Ranking) -> FitResult:
    """The model with these labels too, of which there must be some."""
    if not (ranking.queries["right"].count() or ranking.unknown):
        raise InputError(
            "No query names its right entry, so there is nothing to learn. Add a column `right entry` with "
            "the id or the text of a candidate."
        )
    return learn(state if isinstance(state, FitResult) and len(state.labelled) else start(state), ranking)


def start(state: State) -> FitResult:
    """The model that ranks for this state: its own if it has ranking labels, and else an empty one."""
    if isinstance(state, Settings):
        return empty(state)
    if state.queries is not None or any(task.ranked for task in state.labelled.tasks):
        return state
    if len(state.labelled):
        notify("The model has no ranking labels, so its other labels play no part in the ranking.")
    own = state.config.prior
    return empty(state.settings.snapshot(prior=own) if RETRIEVAL.name in own.pretrained else state.settings)


def empty(settings: Settings) -> FitResult:
    """A model of lists that has seen no query. It reads no pair with a cross-encoder unless one is named."""
    settings = without_cross_encoders(settings)
    inputs = Inputs.of(settings)
    pairwise.check_text_only(inputs)
    blank = pl.Series(dtype=pl.String)
    columns = column_names(pair_features(blank, blank, inputs)[0].columns)
    nothing = Steps(columns, np.empty((0, 0, len(columns))), np.empty((0, 0), bool))
    none = replace(nothing.dataset(nothing.is_last), key=as_numbers([]), unit=as_numbers([]))
    result = FitResult.empty(settings, none)
    pretrained = result.config.prior.pretrained.get(RETRIEVAL.name)
    if pretrained and HAS_ANSWER not in pretrained["columns"]:  # it is from a model of stsjax 0.1
        return pairwise.empty(result)
    return replace(result, queries=LabelledQueries.none())


def without_cross_encoders(settings: Settings) -> Settings:
    """The settings with the cheapest form of each feature set."""
    settings = settings.for_tasks([])
    sets = [FeatureSet(name) for name in settings.feature_values if isinstance(name, str) and name in SETS]
    cheap: dict[Any, str] = {each.name: recipe_of(each).for_likeness(each).name for each in sets}
    features = list(dict.fromkeys(cheap.get(each, each) for each in settings.feature_values))
    return settings if features == settings.feature_values else settings.snapshot(features=features)


def learn(result: FitResult, ranking: Ranking) -> FitResult:
    """Add the labelled queries, if there are any."""
    ranking.check_unknown(may_be_retired=result.of_lists)
    if not ranking.queries["right"].count():
        return result
    with jax.default_device(find_device(result.settings.device)):
        return (pairwise if result.queries is None else list_fit).learn(result, ranking)


def rank(
    result: FitResult,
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
    score = pairwise.score if result.queries is None else partial(_score, leave_out=leave_out)
    with jax.default_device(find_device(result.settings.device)):
        scored = pl.concat(score(result, ranking, max(top, SHORTLIST), interval))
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
        is_doubted = pl.col("review").str.contains_any([UNANSWERED, NEGATED, OTHER_SUBJECT])
        is_likely = pl.col("prediction") >= threshold(result, precision)
        ranked = ranked.with_columns(accepted=(place == 0) & is_likely & ~is_doubted)
    ranked = ranked.select(shown)
    return ranked.join(kept, "candidate_id", how="left", maintain_order="left") if keep else ranked


def count_accepted(result: FitResult, ranking: Ranking, ranked: pl.DataFrame, precision: float) -> int:
    """Count the queries that `ranked` would accept an entry for, if none had been taught its own label."""
    if result.queries:
        is_learned = pl.Series(of_texts(ranking.queries["text"])).is_in(
            result.queries.labels["query"].implode()
        )
        learned = ranking.queries.filter(is_learned)
        again = rank(result, ranking.with_queries(learned), 1, precision=precision, leave_out=True)
        others = ranked.filter(~pl.col("query").is_in(learned["text"].implode()))
        ranked = pl.concat(each.select("accepted") for each in (others, again))
    return ranked.filter("accepted").height


def threshold(result: FitResult, precision: float) -> float:
    """The lowest probability from which first entries are right with this precision.

    The labelled queries, each held out, must bear it out, by their outcomes and by their probabilities.
    With none, each accepted entry has to be that likely on its own.
    """
    if result.queries is None or not len(result.queries):
        return precision
    held_out = result.queries.held_out.sort("score", descending=True)
    score, hits = held_out["score"].to_numpy(), (held_out["place"] == 1).to_numpy()
    right = np.minimum(np.cumsum(score), np.cumsum(hits)) + CAUTION * score
    holds = right / (np.arange(1, len(score) + 1) + CAUTION) >= precision
    return float(score[holds].min(initial=max(precision, 0.0 if holds.any() else score[0])))


def judged(result: FitResult, ranking: Ranking) -> pl.DataFrame:
    """Return `Search.judged` for these labelled queries. One that the model has learned is left out."""
    search = searched(result, ranking)
    entry = search.catalogue.rows["entry"].gather(ranking.queries["right"].clip(0))
    labels = ranking.queries.select(
        "text", entry=pl.when(pl.col("right") == NO_ANSWER).then(NONE).otherwise(entry)
    )
    labels = labels.drop_nulls().group_by("text").agg(pl.col("entry").sort(descending=True)).sort("text")
    right = dict(labels.iter_rows())
    return pl.concat(
        search.judged(
            each.asked, each.draws.mean(axis=2), [right[t] for t in each.texts], result.inputs.sets[0]
        )
        for each in scored_batches(result, search, list(right), SHORTLIST, leave_out=True)
    )


def searched(result: FitResult, ranking: Ranking) -> Search:
    """The list, with the model's labels."""
    if result.queries is None:
        raise InputError(
            "The model scores each pair on its own, as it was fitted on pairs or by stsjax 0.1, and only "
            "`rank` can use it on a list. Fit a new one on the labelled queries."
        )
    if result.model is None and RETRIEVAL.name not in result.config.prior.pretrained:
        raise InputError(
            "No query names its right entry, and only the shipped prior, with the features `light` or the "
            "default encoder, ranks without labels. Label some queries, or use those."
        )
    return search_of(catalogue_of(ranking, result.inputs.sets[0]), result.queries)


def scored_batches(
    result: FitResult, search: Search, texts: Sequence[str], size: int, leave_out: bool
) -> Iterator[Scored]:
    model, inputs = result.model_of(RETRIEVAL), result.inputs
    count = max(ROWS_PER_BATCH // min(size, max(search.entries.count, SHORTLIST)), 1)
    with progress.bar("Ranking", len(texts), unit=" queries") as bar:
        for at in range(0, len(texts), count):
            batch = texts[at : at + count]
            vectors = topic_vectors(batch, inputs.sets[0], are_queries=True)
            asked = search.ask(vectors, size, search.examples_of(batch) if leave_out else None)
            text_a = pl.Series(batch)[asked.contenders["query"]]
            columns, flags = pair_features(text_a, asked.contenders["text_b"], inputs)
            draws = chances(model, steps_of(asked.shortlists, asked.spread(columns), columns.columns))
            is_blank = ~asked.vectors.any(axis=1)
            draws[is_blank, 0], draws[is_blank, 1:] = 1, 0  # a blank query has no answer
            yield Scored(batch, asked, draws, flags)
            bar.update(len(batch))


def _score(
    result: FitResult, ranking: Ranking, size: int, interval: float, leave_out: bool
) -> Iterator[pl.DataFrame]:
    """`RESULTS` but for the query's id and the rank, and `no_answer`, for each query's shortlist."""
    search = searched(result, ranking)
    # With no queries, a blank one gives the columns.
    texts = ranking.queries["text"].unique().sort().to_list() or [""]
    for batch in scored_batches(result, search, texts, size, leave_out):
        doubts = search.doubts(batch.texts, batch.asked, result.inputs.sets[0])
        scored = _table(batch, doubts, interval).join(search.catalogue.members, "entry")
        yield scored.with_columns(pl.col(NUMBERS) * pl.col("share"))


def _table(batch: Scored, doubts: Sequence[str], interval: float) -> pl.DataFrame:
    entries, draws = batch.asked.entries, batch.draws[:, 1:]
    query, mean, unanswered = (
        np.indices(entries.shape)[0].ravel(),
        draws.mean(axis=2),
        batch.draws[:, 0].mean(1),
    )
    levels = [(1 + side * share) / 2 for share in (interval, USUAL_INTERVAL) for side in (-1, 1)]
    lower, upper, usual_lower, usual_upper = np.quantile(draws, levels, axis=2)
    contenders = batch.asked.contenders["query"] * entries.shape[1] + batch.asked.contenders["place"]
    reviews = [
        pl.Series(np.where(unanswered > 1 - unanswered, UNANSWERED, "")[query]),
        pl.Series(doubts)[query],
        pl.repeat("", entries.size, eager=True).scatter(contenders, batch.flags),
        pl.Series(np.where(usual_upper - usual_lower > WIDE, WIDE_INTERVAL, "").ravel()),
    ]
    return pl.DataFrame(
        {
            "query": pl.Series(batch.texts)[query],
            "entry": entries.ravel(),
            "prediction": mean.ravel(),
            "lower": np.minimum(lower, mean).ravel(),
            "upper": np.maximum(upper, mean).ravel(),
            "review": joined(reviews),
            "no_answer": unanswered[query],
        }
    )
