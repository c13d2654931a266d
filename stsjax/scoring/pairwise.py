"""Ranking a list with a model that scores each pair on its own.

Such a model was fitted on labelled pairs, or on a list by stsjax 0.1. The latter is a logistic model on each
query's shortlist, with the pair's features and the candidate's `lead`. It keeps its numbers, and it goes on
learning in that way, since it holds nothing else of its queries.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.scoring.digests import as_numbers, sha256
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.result import FitResult
from stsjax.scoring.review import UNANSWERED, joined, reviewed
from stsjax.scoring.shortlist import PAIRS, Query, shortlists
from stsjax.sheets.ranking import NO_ANSWER, Ranking
from stsjax.tasks import RETRIEVAL, Task

SHORTLIST = 10
# Past the nearest two, a candidate with a lower lead is all but never right. Its row would teach little,
# and slow the sampler down.
HOPELESS = -0.2
# Labels name right entries only. One labelled query in this many is shown again with its entry off the list.
HIDDEN = 5
UNLIKELY = 0.1  # the total probability of a query's shortlist, below which `review` says so


def empty(result: FitResult) -> FitResult:
    """This model with no rows, in the columns of the pairs."""
    none, _ = _read(pl.DataFrame(schema=PAIRS).with_columns(label=0.0), result.inputs, RETRIEVAL, [])
    return replace(result, labelled=replace(none, key=as_numbers([]), unit=as_numbers([])))


def learn(result: FitResult, ranking: Ranking) -> FitResult:
    """Add the labelled queries to a model of lists. One that was labelled before takes its new label."""
    if len(result.labelled) and not result.of_lists:
        raise InputError(
            "The model was fitted on labelled pairs, and cannot also learn from queries that name their "
            "right entry. Leave out the right entries, or start from no model."
        )
    notify("The model is from stsjax 0.1, and its entries do not learn their queries. A new fit would.")
    return result.refitted(result.labelled.updated(_contenders(ranking, result.inputs)))


def _contenders(ranking: Ranking, inputs: Inputs) -> Dataset:
    """The labelled queries, each with the candidates that come near it. A row's key names its query."""
    answers = (
        ranking.queries.filter(pl.col("right") != NO_ANSWER)
        .select(text_a="text", text_b=pl.lit(ranking.candidates["text"]).gather(pl.col("right")), label=1.0)
        .unique()
    )
    right = dict(answers.group_by("text_a").agg("text_b").sort("text_a").iter_rows())
    queries = [Query(text) for text in ranking.queries.drop_nulls("right")["text"].unique().sort()]
    queries += [Query(text, right[text]) for text in right if int(sha256(text)[:32], 16) % HIDDEN == 0]
    pairs = pl.concat(shortlists(queries, ranking.candidates["text"], inputs.sets[0], SHORTLIST))
    pairs = pairs.filter((pl.col("place") < 2) | (pl.col("lead") > HOPELESS))
    pairs = pairs.join(answers, on=["text_a", "text_b"], how="left", maintain_order="left").fill_null(0.0)
    keys = as_numbers(map(sha256, pairs["text_a"]))
    return replace(_read(pairs, inputs, RETRIEVAL, [])[0], key=keys, unit=keys)


def score(result: FitResult, ranking: Ranking, size: int, interval: float) -> Iterator[pl.DataFrame]:
    """The results for each query's shortlist. An entry has those of its likeliest wording."""
    task = next((task for task in result.labelled.tasks if task.ranked), RETRIEVAL)
    queries = [Query(text) for text in ranking.queries["text"].unique().sort()]
    check_text_only(result.inputs)
    entries = ranking.candidates.select(
        candidate_id="id", candidate=pl.first("text").over("id"), text_b="text"
    )
    for pairs in shortlists(queries, ranking.candidates["text"], result.inputs.sets[0], size):
        dataset, flags = _read(pairs.with_columns(label=float("nan")), result.inputs, task, result.levels)
        pairs = pairs.with_columns(reviewed(result, dataset, flags, interval))
        total = pl.col("prediction").filter(pl.col("place") < SHORTLIST).sum().over("text_a")
        unanswered = pairs.select(pl.when(total < UNLIKELY).then(pl.lit(UNANSWERED))).to_series()
        pairs = pairs.with_columns(joined([unanswered, pairs["review"]]), no_answer=(1 - total).clip(0))
        pairs = pairs.rename({"text_a": "query"}).join(entries, "text_b").sort("prediction", "text_b")
        yield pairs.unique(["query", "candidate_id"], keep="last")


def _read(
    pairs: pl.DataFrame, inputs: Inputs, task: Task, levels: Sequence[str]
) -> tuple[Dataset, pl.Series]:
    """If the model has levels, the list is a new node in each."""
    blank = {name: pl.lit("") for name in ("prompt", *levels)}
    dataset, flags = inputs.read(pairs.with_columns(task=pl.lit(task.name), **blank), levels)
    if not task.of_lists:
        return dataset, flags
    # There is no text effect here, so the embedding would only swell the model's file.
    return replace(dataset, columns=dataset.columns.with_columns(pairs["lead"]), embedding=None), flags


def check_text_only(inputs: Inputs) -> None:
    if not inputs.sets and not inputs.own:
        raise InputError("A shortlist needs sentence vectors. Add encoder, light or paper to the features.")
    if inputs.own:
        raise InputError(
            f"Ranking makes its own pairs, which have no column {inputs.own[0]!r}. "
            "Use only the features encoder, light or paper."
        )
