"""Ranking one list of candidates for many queries, and learning from queries that name their right entry.

The model is a logistic one on each query's shortlist, with the pair's features and the candidate's `lead`.
Shortlists depend on the texts alone, so their pairs need no correction for how they were drawn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import polars as pl

from stsjax.config import Settings
from stsjax.errors import InputError, notify
from stsjax.features.sets import MAX_CHARACTERS
from stsjax.fitting.dataset import Dataset
from stsjax.inference.devices import find_device
from stsjax.model.prior import Prior
from stsjax.scoring.digests import as_numbers, sha256
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.result import FitResult
from stsjax.scoring.review import RANK, joined, reviewed
from stsjax.scoring.shortlist import PAIRS, Query, shortlists
from stsjax.sheets.ranking import Ranking, to_ranking
from stsjax.tasks import RETRIEVAL, Task

SHORTLIST = 10
# Past the nearest two, a candidate with a lower lead is all but never right. Its row would teach little,
# and slow the sampler down.
HOPELESS = -0.2
# Labels name right entries only. One labelled query in this many is shown again with its entry off the list.
UNANSWERED = 5
NO_ANSWER = 0.1  # the total probability of a query's shortlist, below which `review` says so


def lists(queries: Any, candidates: Any) -> Ranking:
    return to_ranking(queries, candidates, max_characters=MAX_CHARACTERS)


def labelled(queries: Any, candidates: Any) -> Ranking:
    """`lists`, where some query must name its right entry."""
    ranking = lists(queries, candidates)
    if not ranking.queries["right"].count():
        raise InputError(
            "No query names its right entry, so there is nothing to learn. Add a column `right entry` with "
            "the id or the text of a candidate."
        )
    return ranking


def empty(settings: Settings, prior: Prior | None = None) -> FitResult:
    """A model of lists that has seen no query. A scorer that is fitted already keeps to its own `prior`."""
    settings = settings.for_tasks([RETRIEVAL.name])
    none, _ = _read(pl.DataFrame(schema=PAIRS).with_columns(label=0.0), Inputs.of(settings), RETRIEVAL, [])
    result = FitResult.empty(settings, replace(none, key=as_numbers([]), unit=as_numbers([])))
    return result if prior is None else replace(result, config=replace(result.config, prior=prior))


def learn(result: FitResult, ranking: Ranking) -> FitResult:
    """Add the labelled queries to a model of lists. One that was labelled before takes its new label."""
    if not ranking.queries["right"].count():
        return result
    if len(result.labelled) and not result.of_lists:
        raise InputError(
            "The model was fitted on labelled pairs, and cannot also learn from queries that name their "
            "right entry. Leave out the right entries, or start from no model."
        )
    with jax.default_device(find_device(result.settings.device)):
        dataset = result.labelled.updated(contenders(ranking, result.inputs))
    if not dataset.label.any():
        notify(
            "No labelled query has its right entry among its nearest candidates, so every probability "
            "will be low. Check that the labels and the candidates' texts belong together."
        )
    return result.refitted(dataset)


def contenders(ranking: Ranking, inputs: Inputs) -> Dataset:
    """The labelled queries, each with the candidates that come near it. A row's key names its query."""
    answers = (
        ranking.queries.drop_nulls("right")
        .select(text_a="text", text_b=pl.lit(ranking.candidates["text"]).gather(pl.col("right")), label=1.0)
        .unique()
    )
    right = dict(answers.group_by("text_a").agg("text_b").sort("text_a").iter_rows())
    queries = [Query(text) for text in right]
    queries += [Query(text, right[text]) for text in right if int(sha256(text)[:32], 16) % UNANSWERED == 0]
    pairs = pl.concat(shortlists(queries, ranking.candidates["text"], inputs.sets[0], SHORTLIST))
    pairs = pairs.filter((pl.col("place") < 2) | (pl.col("lead") > HOPELESS))
    pairs = pairs.join(answers, on=["text_a", "text_b"], how="left", maintain_order="left").fill_null(0.0)
    keys = as_numbers(map(sha256, pairs["text_a"]))
    return replace(_read(pairs, inputs, RETRIEVAL, [])[0], key=keys, unit=keys)


def rank(result: FitResult, ranking: Ranking, top: int, interval: float = 0.9) -> pl.DataFrame:
    """Each query's `top` candidates, the likeliest first. Equal ones share a rank, and go by text and id."""
    if result.model is None and RETRIEVAL.name not in result.config.prior.pretrained:
        raise InputError(
            "No query names its right entry, and only the shipped prior, with the features `light` or the "
            "default encoder, ranks without labels. Label some queries, or use those."
        )
    with jax.default_device(find_device(result.settings.device)):
        scored = pl.concat(_score(result, ranking, max(top, SHORTLIST), interval))
    queries = (
        ranking.queries.select(query_id="id", query="text").unique(maintain_order=True).with_row_index("row")
    )
    candidates = ranking.candidates.select(candidate_id="id", candidate="text")
    return (
        queries.join(scored, on="query")
        .join(candidates, on="candidate")
        .sort("row", -pl.col("prediction"), "candidate", "candidate_id")
        .with_columns(rank=RANK.over("row"))
        .filter(pl.int_range(pl.len()).over("row") < top)
        .select("query_id", "query", *candidates.columns, "prediction", "lower", "upper", "review", "rank")
    )


def _score(result: FitResult, ranking: Ranking, size: int, interval: float) -> Iterator[pl.DataFrame]:
    """A model that was fitted on ranked pairs scores the shortlists as such pairs."""
    task = next((task for task in result.labelled.tasks if task.ranked), RETRIEVAL)
    queries = [Query(text) for text in ranking.queries["text"].unique().sort()]
    _check_text_only(result.inputs)
    for pairs in shortlists(queries, ranking.candidates["text"], result.inputs.sets[0], size):
        dataset, flags = _read(pairs.with_columns(label=float("nan")), result.inputs, task, result.levels)
        pairs = pairs.with_columns(reviewed(result, dataset, flags, interval))
        total = pl.col("prediction").filter(pl.col("place") < SHORTLIST).sum().over("text_a")
        unanswered = pairs.select(pl.when(total < NO_ANSWER).then(pl.lit("no answer"))).to_series()
        pairs = pairs.with_columns(joined([unanswered, pairs["review"]]))
        yield pairs.rename({"text_a": "query", "text_b": "candidate"})


def _read(
    pairs: pl.DataFrame, inputs: Inputs, task: Task, levels: Sequence[str]
) -> tuple[Dataset, pl.Series]:
    """If the model has levels, the list is a new node in each."""
    _check_text_only(inputs)
    blank = {name: pl.lit("") for name in ("prompt", *levels)}
    dataset, flags = inputs.read(pairs.with_columns(task=pl.lit(task.name), **blank), levels)
    if not task.of_lists:
        return dataset, flags
    # There is no text effect here, so the embedding would only swell the model's file.
    return replace(dataset, columns=dataset.columns.with_columns(pairs["lead"]), embedding=None), flags


def _check_text_only(inputs: Inputs) -> None:
    if not inputs.sets and not inputs.own:
        raise InputError("A shortlist needs sentence vectors. Add encoder, light or paper to the features.")
    if inputs.own:
        raise InputError(
            f"Ranking makes its own pairs, which have no column {inputs.own[0]!r}. "
            "Use only the features encoder, light or paper."
        )
