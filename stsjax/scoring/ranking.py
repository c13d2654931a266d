"""Ranking one list of candidates for many queries, and learning from queries that name their right entry.

The model is that of the task `asr` on each query's shortlist, with one more column: the candidate's `lead`.
Shortlists depend on the texts alone, so their pairs need no correction for how they were drawn.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import jax
import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, notify
from stsjax.fitting.beliefs import Lessons
from stsjax.fitting.dataset import Dataset, Inputs
from stsjax.fitting.design import Choices
from stsjax.fitting.fitted import Fitted
from stsjax.fitting.options import Options
from stsjax.inference.devices import find_device
from stsjax.scoring import review
from stsjax.scoring.shortlist import PAIRS, Query, shortlists
from stsjax.sheets.ranking import Ranking

LESSON = "retrieval"  # its key among the shipped lessons
SHORTLIST = 10
# Past the nearest two, a candidate with a lower lead is all but never right. Its row would teach little,
# and slow the sampler down.
HOPELESS = -0.2
# Labels name right entries only. One labelled query in this many is shown again with its entry off the list.
UNANSWERED = 5
NO_ANSWER = 0.1  # the total probability of a query's shortlist, below which `review` says so


def untaught(options: Options, lessons: Lessons) -> Fitted:
    """A model of lists that has seen no query."""
    none = pl.DataFrame(schema=PAIRS).with_columns(label=pl.lit(0.0))
    own = {"asr": lessons[LESSON]} if LESSON in lessons else {}
    choices = Choices(options.model, options.prior, LabelRange(0.0, 1.0), own)
    return Fitted(options, choices, _kept(_read(none, _text_only(options.inputs), [])[0]), [], None)


def check_takes_pairs(fitted: Fitted) -> None:
    if _is_of_lists(fitted):
        raise InputError(
            "The model was fitted on queries and a list of candidates, and judges a pair only within a list. "
            "Use it with `rank`, or fit a model on labelled pairs."
        )


def learn(fitted: Fitted, ranking: Ranking) -> Fitted:
    """Add the labelled queries to a model of lists. One that was labelled before takes its new label."""
    if not ranking.queries["right"].count():
        return fitted
    if not _is_of_lists(fitted):
        raise InputError(
            "The model was fitted on labelled pairs, and cannot also learn from queries that name their "
            "right entry. Leave out the right entries, or start from no model."
        )
    with jax.default_device(find_device(fitted.options.device)):
        more, keys = labelled_examples(ranking, fitted.options.inputs)
    labelled, keys = fitted.merged(more, keys)
    if not labelled.label.any():
        notify(
            "No labelled query has its right entry among its nearest candidates, so every probability "
            "will be low. Check that the labels and the candidates' texts belong together."
        )
    return Fitted.fit(fitted.options, fitted.choices, labelled, keys)


def labelled_examples(ranking: Ranking, inputs: Inputs) -> tuple[Dataset, list[str]]:
    """The contenders for each labelled query, and a digest of each row's query."""
    answers = (
        ranking.queries.drop_nulls("right")
        .select(text_a="text", text_b=pl.lit(ranking.candidates["text"]).gather(pl.col("right")), label=1.0)
        .unique()
    )
    right = dict(answers.group_by("text_a").agg("text_b").sort("text_a").iter_rows())
    digests = {text: hashlib.sha256(text.encode()).hexdigest()[:32] for text in right}
    queries = [Query(text) for text in right]
    queries += [Query(text, right[text]) for text in right if int(digests[text], 16) % UNANSWERED == 0]
    pairs = pl.concat(shortlists(queries, ranking.candidates["text"], inputs.sets[0], SHORTLIST))
    pairs = pairs.filter((pl.col("place") < 2) | (pl.col("lead") > HOPELESS))
    pairs = pairs.join(answers, on=["text_a", "text_b"], how="left", maintain_order="left").fill_null(0.0)
    return _kept(_read(pairs, inputs, [])[0]), [digests[text] for text in pairs["text_a"]]


def rank(fitted: Fitted, ranking: Ranking, top: int, interval: float = 0.9) -> pl.DataFrame:
    """Each query's `top` candidates, the likeliest first. Equal ones share a rank, and go by text and id."""
    if fitted.predictor is None and not fitted.choices.lessons:
        raise InputError(
            "No query names its right entry, and only the shipped prior, with the features `light` or the "
            "default encoder, ranks without labels. Label some queries, or use those."
        )
    with jax.default_device(find_device(fitted.options.device)):
        scored = pl.concat(_score(fitted, ranking, max(top, SHORTLIST), interval))
    queries = (
        ranking.queries.select(query_id="id", query="text").unique(maintain_order=True).with_row_index("row")
    )
    candidates = ranking.candidates.select(candidate_id="id", candidate="text")
    return (
        queries.join(scored, on="query")
        .join(candidates, on="candidate")
        .sort("row", -pl.col("prediction"), "candidate", "candidate_id")
        .with_columns(rank=pl.col("prediction").rank("min", descending=True).over("row"))
        .filter(pl.int_range(pl.len()).over("row") < top)
        .select("query_id", "query", *candidates.columns, "prediction", "lower", "upper", "review", "rank")
    )


def _score(fitted: Fitted, ranking: Ranking, size: int, interval: float) -> Iterator[pl.DataFrame]:
    inputs = _text_only(fitted.options.inputs)
    queries = [Query(text) for text in ranking.queries["text"].unique().sort()]
    for pairs in shortlists(queries, ranking.candidates["text"], inputs.sets[0], size):
        examples, flags = _read(pairs.with_columns(label=np.nan), inputs, fitted.levels)
        examples = replace(examples, columns=examples.columns.select(fitted.labelled.columns.columns))
        numbers, reasons = np.empty((3, 0)), [flags]
        for predictor, _ in fitted.by_task(examples):  # one, or none if there is no query
            numbers, why = review.predict(predictor, examples, interval)
            reasons += why
        pairs = pairs.with_columns(**dict(zip(("prediction", "lower", "upper"), numbers, strict=True)))
        total = pl.col("prediction").filter(pl.col("place") < SHORTLIST).sum().over("text_a")
        unanswered = pairs.select(pl.when(total < NO_ANSWER).then(pl.lit("no answer"))).to_series()
        pairs = pairs.with_columns(review.joined([unanswered, *reasons]))
        yield pairs.rename({"text_a": "query", "text_b": "candidate"})


def _read(pairs: pl.DataFrame, inputs: Inputs, levels: Sequence[str]) -> tuple[Dataset, pl.Series]:
    """If the model has levels, the list is a new node in each."""
    blank = {name: pl.lit("") for name in ("prompt", *levels)}
    examples, flags = inputs.read(pairs.with_columns(task=pl.lit("asr"), **blank), levels)
    return replace(examples, columns=examples.columns.with_columns(pairs["lead"])), flags


def _is_of_lists(fitted: Fitted) -> bool:
    """A model of pairs has a `lead` only if one of the user's own columns is called so."""
    return "lead" in fitted.labelled.columns.columns and "lead" not in fitted.options.inputs.own


def _kept(examples: Dataset) -> Dataset:
    """Binary labels have no smooth term, so their embedding would only swell the model's file."""
    return replace(examples, embedding=None)


def _text_only(inputs: Inputs) -> Inputs:
    if inputs.own:
        raise InputError(
            f"Ranking makes its own pairs, which have no column {inputs.own[0]!r}. "
            "Use only the features encoder, light or paper."
        )
    return inputs
