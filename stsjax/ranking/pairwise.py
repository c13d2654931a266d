"""This module ranks a list with a model that scores each pair on its own.

Such a model was fitted on labelled pairs, or was saved in format 1 for a list. The latter is a logistic model
on each query's shortlist, with the pair's features and the candidate's `lead`.
"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from stsjax import store
from stsjax.data.pairs import Pairs
from stsjax.data.row_flags import RowFlags
from stsjax.errors import InputError
from stsjax.fitting.fit import Fit
from stsjax.flags import Flag
from stsjax.ranking.shortlist import shortlists
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.ranking import Ranking
from stsjax.tasks import RETRIEVAL, SHORTLIST

UNLIKELY = 0.1  # A query is flagged if its shortlist's probabilities add up to less than this.


def score(fit: Fit, ranking: Ranking, size: int, interval: float) -> Iterator[pl.DataFrame]:
    """Yield the results for the queries' shortlists. An entry has those of its likeliest wording."""
    task, inputs = next((task for task in fit.labelled.tasks if task.ranked), RETRIEVAL), Inputs.of_fit(fit)
    check_text_only(inputs)
    entries = ranking.candidates.select(
        candidate_id="id", candidate=pl.first("text").over("id"), text_b="text"
    )
    queries = ranking.queries["text"].unique().sort().to_list()
    for near in shortlists(queries, ranking.candidates["text"], inputs.sets[0], size):
        with store.read_only():
            dataset = inputs.read(Pairs.of_texts(near["text_a"], near["text_b"], task, fit.levels))
        if task.of_lists:
            dataset = replace(dataset, columns=dataset.columns.with_columns(near["lead"]), embedding=None)
        predictive = fit.predict(dataset)
        near = near.with_columns(**predictive.summary(interval)._asdict())
        total = pl.col("prediction").filter(pl.col("place") < SHORTLIST).sum().over("text_a")
        is_doubted = near.select(total < UNLIKELY).to_series().to_numpy()
        flags = RowFlags.where(is_doubted, Flag.NO_ANSWER) + predictive.flags
        near = near.with_columns(flags.words(), no_answer=(1 - total).clip(0), is_doubted=is_doubted)
        near = near.rename({"text_a": "query"}).join(entries, "text_b").sort("prediction", "text_b")
        yield near.unique(["query", "candidate_id"], keep="last")


def check_text_only(inputs: Inputs) -> None:
    if not inputs.sets and not inputs.own:
        raise InputError("A shortlist needs sentence vectors. Add encoder, light or paper to the features.")
    if inputs.own:
        raise InputError(
            f"Ranking makes its own pairs, which have no column {inputs.own[0]!r}. "
            "Use only the features encoder, light or paper."
        )
