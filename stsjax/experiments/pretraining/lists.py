"""This module makes lists from public data, and fits the shipped prior for ranking a list on them.

An intent's first training query is its entry, and further ones are its labels. In an STS set the task is to
find a sentence's paraphrase.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import product
from operator import add
from typing import NamedTuple

import jax
import numpy as np
import polars as pl

from stsjax.data.intents import INTENTS
from stsjax.data.label_range import LabelRange
from stsjax.experiments.pretraining.matching import fit_prior
from stsjax.features.lookup import stored_vectors
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.labelled_queries import LabelledQueries
from stsjax.inference.samplers import Sampler
from stsjax.model.prior import PretrainedPrior
from stsjax.ranking.catalogue import catalogue_of
from stsjax.ranking.entries import NONE
from stsjax.ranking.search import Search, are_right, pair_features
from stsjax.ranking.steps import HAS_ANSWER, MARGIN, outcomes
from stsjax.ranking.training import with_labels
from stsjax.scoring.inputs import Inputs
from stsjax.sheets import ranking

# Each set of intents gives the prior a list for each number of entries and of labels for each entry.
ENTRIES, LABELS = (6, 20, 60), (0, 0, 1, 5)
QUERIES = 80  # Each of those lists is asked this many queries that have an answer.
STS_ENTRIES, STS_QUERIES = 150, 24  # for the one list of each STS set
UNANSWERED = 4  # For every this many queries with an answer, one without an answer is added.
LOOSE = 3.0  # This STS score means "roughly equivalent". Real queries are seldom closer to their entry.
MARGIN_SD = 1.0  # the prior standard deviation of a margin's weight, in logits per unit of the feature
SAMPLER = Sampler(chains=2, warmup=100, draws=400)
RATE_SD = 1.5  # an extra prior standard deviation of the log odds that a query has an answer


class Trial(NamedTuple):
    """A trial holds a list, labelled queries to learn from, and queries to test. Labels are ids or `none`."""

    entries: pl.DataFrame  # id, text
    labelled: pl.DataFrame  # text, label
    asked: pl.DataFrame  # text, label


def intent_trial(queries: pl.DataFrame, labels: int, part: str, seed: int) -> Trial:
    """Draw one wording and `labels` training queries for each intent. All of `part` is the test set."""
    queries = queries.select("text", "part", label=pl.col("intent").fill_null(ranking.NONE))
    train = shuffled(queries.filter(pl.col("label") != ranking.NONE, part="train").drop("part"), seed)
    place = pl.int_range(pl.len()).over("label")
    entries = train.filter(place == 0).select(id="label", text="text")
    return Trial(entries, train.filter(place.is_between(1, labels)), queries.filter(part=part).drop("part"))


def shuffled(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    return table[np.random.default_rng(seed).permutation(table.height)]


def paraphrases(pairs: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Return shuffled queries with their right entry, and the candidates.

    The candidates are the side of the pairs that has fewer distinct sentences.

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
    return shuffled(queries, 0), candidates


def pretrain_retrieval(
    sts: pl.DataFrame, inputs: Inputs, device: jax.Device, without: str | None = None
) -> PretrainedPrior:
    """Fit the prior on these STS sets and on the intent sets except `without`. Each list is a domain."""
    trials = {domain: list(_sts_trials(pairs)) for (domain,), pairs in sts.group_by("domain")}
    strays = sts.select(text="text_a").unique().sort("text")
    trials |= {
        name: list(_intent_trials(read(), strays)) for name, read in INTENTS.items() if name != without
    }
    parts = []
    for name in sorted(trials):
        for number, trial in enumerate(trials[name]):
            dataset = _steps(trial, inputs)
            parts.append(
                replace(dataset, groups=dataset.groups.with_columns(list=pl.lit(f"{name} {number}")))
            )
    taught_by = sorted(name for name in trials if trials[name])
    pretrained = fit_prior(reduce(add, parts), LabelRange(0.0, 1.0), taught_by, device, SAMPLER)
    return _with_open_rate(_with_small_margins(pretrained))


def _with_small_margins(prior: PretrainedPrior) -> PretrainedPrior:
    """Shrink the margins' weights, as if each had been observed as 0 with the deviation `MARGIN_SD`.

    Their columns are mostly zero, so standardising leaves them free to spoil the order of close rivals.
    """
    is_margin = np.array([False, *(name.endswith(MARGIN) for name in prior["columns"])])
    deviation, precision = MARGIN_SD * np.array([1.0, *prior["width"]]), np.linalg.inv(prior["covariance"])
    covariance = np.linalg.inv(precision + np.diag(is_margin / deviation**2))
    spread = np.where(is_margin, np.minimum(prior["spread"][0], np.log(deviation)), prior["spread"][0])
    return prior | {
        "mean": (covariance @ precision @ prior["mean"]).tolist(),
        "covariance": covariance.tolist(),
        "spread": [spread.tolist(), prior["spread"][1]],
    }


def _with_open_rate(prior: PretrainedPrior) -> PretrainedPrior:
    """Widen the prior along the direction that changes the first step's logit and no other step's."""
    column, rate = prior["columns"].index(HAS_ANSWER), np.zeros(len(prior["mean"]))
    rate[[0, 1 + column]] = prior["centre"][column], prior["width"][column]
    return prior | {"covariance": (prior["covariance"] + RATE_SD**2 * np.outer(rate, rate)).tolist()}


def _steps(trial: Trial, inputs: Inputs) -> Dataset:
    """Return the labelled steps that the trial's test queries take."""
    labelled, tested = (
        ranking.to_ranking(queries, trial.entries) for queries in (trial.labelled, trial.asked)
    )
    catalogue = catalogue_of(labelled, inputs.sets[0])
    search = Search(
        catalogue, with_labels(LabelledQueries.none(), labelled, catalogue, inputs)[0], inputs.prior.lists
    )
    texts, rows = tested.queries["text"], tested.queries["right"].to_numpy()
    asked = search.ask(stored_vectors(texts.to_list(), inputs.sets[0], are_queries=True))
    columns = pair_features(texts[asked.contenders["query"]], asked.contenders["text_b"], inputs).columns
    steps = asked.steps(columns, inputs.prior.lists)
    right = np.where(rows == ranking.NO_ANSWER, NONE, catalogue.rows["entry"].to_numpy()[rows])
    return steps.dataset(*outcomes(steps, right != NONE, are_right(asked.entries, right[:, None].tolist())))


def _intent_trials(queries: pl.DataFrame, strays: pl.DataFrame) -> Iterator[Trial]:
    """Yield one set's trials. Half of the unanswerable queries have an unlisted intent, and half none."""
    out_of_scope = queries.filter(pl.col("intent").is_null(), pl.col("part") != "test").select("text")
    for seed, (size, labels) in enumerate(product(ENTRIES, LABELS)):
        whole = intent_trial(queries, labels, "dev", seed)
        entries, asked = whole.entries[:size], shuffled(whole.asked, seed)
        listed = pl.col("label").is_in(entries["id"].implode())
        labelled, answered = whole.labelled.filter(listed), asked.filter(listed)[:QUERIES]
        known, new = labelled.height // UNANSWERED // 2 * (seed % 2), answered.height // UNANSWERED // 2
        near = asked.filter(~listed, pl.col("label") != ranking.NONE)
        far = shuffled(out_of_scope if out_of_scope.height else strays, seed)
        near, far = (each.select("text", label=pl.lit(ranking.NONE)) for each in (near, far))
        yield Trial(
            entries,
            pl.concat([labelled, near[new : new + known], far[new : new + known]]),
            pl.concat([answered, near[:new], far[:new]]),
        )


def _sts_trials(pairs: pl.DataFrame) -> Iterator[Trial]:
    """Yield one unlabelled list, if the set has enough queries. Some right entries are left off it."""
    queries, candidates = paraphrases(pairs)
    count = STS_QUERIES + STS_QUERIES // UNANSWERED
    if queries.height >= count:
        answered, others = queries[:STS_QUERIES]["label"], np.random.default_rng(0).permutation(candidates)
        hidden = set(queries[STS_QUERIES:count]["label"]) - set(answered)
        texts = [text for text in dict.fromkeys([*answered, *others.tolist()]) if text not in hidden]
        label = pl.when(pl.col("label").is_in(hidden)).then(pl.lit(ranking.NONE)).otherwise("label")
        asked = queries[:count].with_columns(label=label)
        yield Trial(pl.DataFrame({"text": texts[:STS_ENTRIES]}), asked.clear(), asked)
