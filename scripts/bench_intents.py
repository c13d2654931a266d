"""Rank Banking77 and CLINC150 as lists with one wording an entry, beside three baselines.

stsjax data fetch && python scripts/bench_intents.py [--part dev] [--seeds 5] [--features light]

Each set is ranked under a prior that was built without it. The means so far are printed after each seed.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from stsjax.cli.runtime import set_up_jax
from stsjax.config import Settings
from stsjax.data import corpora
from stsjax.data.intents import INTENTS
from stsjax.errors import Notice
from stsjax.evaluation.lists import measure
from stsjax.experiments.pretraining.lists import Trial, intent_trial, pretrain_retrieval, shuffled
from stsjax.features import reader
from stsjax.features.lookup import sentence_vectors
from stsjax.fitting.fit import Fit
from stsjax.ranking import retrieval
from stsjax.ranking.suggest import queries_to_label
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.ranking import NONE, to_ranking
from stsjax.tasks import RETRIEVAL

LABELS, USUAL = (0, 1, 5, 20), 5  # for each entry
NONE_LABELS, PRECISION = 20, 0.9
SUGGESTED, RANDOM = 100, 150
STRENGTHS, TUNING_QUERIES = (
    (3, 10, 30, 100, 300),
    700,
)  # the head's C, and the development queries that pick it
CHAINS = {"chains": 2, "warmup": 50, "draws": 200}
ANSWERED = pl.col("label") != NONE


class Bench:
    def __init__(self, name: str, features: str, part: str) -> None:
        self.queries, self.part, self.strengths = INTENTS[name](), part, dict[int, float]()
        settings = Settings(features=features, **CHAINS)
        pretrained = pretrain_retrieval(
            corpora.sts(), Inputs.of(settings), jax.devices("cpu")[0], without=name
        )
        prior = replace(settings.prior_value, pretrained={RETRIEVAL.name: pretrained})
        self.start = retrieval.empty(settings.changed(prior=prior))
        self.feature_set = Inputs.of_fit(self.start).sets[0]

    def run(self, seed: int) -> Iterator[tuple[str, float]]:
        trials = {labels: intent_trial(self.queries, labels, self.part, seed) for labels in LABELS}
        judged = {}
        for labels, trial in trials.items():
            asked = trial.asked if labels == USUAL else trial.asked.filter(ANSWERED)
            judged[labels] = self.judge(self.fit(trial), trial._replace(asked=asked))
            found = measure(judged[labels])
            figures = {"stsjax": found["model"]["top1"], "cosine": found["cosine"]["top1"]}
            for method, top1 in (figures | self.baselines(trial, labels)).items():
                yield f"{labels:2} labels: top-1, {method}", top1
            for name in ("auc", "calibration_error"):
                yield f"{labels:2} labels: {name}", found["model"][name]
            yield f"{labels:2} labels: auc, cosine", found["cosine"]["auc"]
        yield from self.half_labelled(trials[USUAL])
        yield from self.suggested(trials[max(LABELS)])
        if self.queries["intent"].has_nulls():
            yield from self.with_none(trials[USUAL], seed)

    def fit(self, trial: Trial) -> Fit:
        return retrieval.learn(self.start, to_ranking(trial.labelled, trial.entries))

    def judge(self, fit: Fit, trial: Trial) -> pl.DataFrame:
        return retrieval.judged(fit, to_ranking(trial.asked, trial.entries))

    def top1(self, trial: Trial) -> float:
        judged = self.judge(self.fit(trial), trial._replace(asked=trial.asked.filter(ANSWERED)))
        return float(np.mean(judged["place"].to_numpy() == 1))

    def baselines(self, trial: Trial, labels: int) -> dict[str, float]:
        """Return the top-1 accuracy of two baselines on the vectors of the wordings and labelled queries."""

        def arrays(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
            table = table.filter(ANSWERED)
            return sentence_vectors(table["text"].to_list(), self.feature_set), table["label"].to_numpy()

        def head(strength: float) -> LogisticRegression:
            return LogisticRegression(C=strength, max_iter=1000).fit(x, y)

        x, y = arrays(pl.concat([trial.entries.select("text", label="id"), trial.labelled]))
        if labels not in self.strengths:
            dev = arrays(shuffled(intent_trial(self.queries, 0, "dev", 0).asked, 0)[:TUNING_QUERIES])
            self.strengths[labels] = max(STRENGTHS, key=lambda strength: head(strength).score(*dev))
        asked, right = arrays(trial.asked)
        nearest = float(np.mean(y[(asked @ x.T).argmax(axis=1)] == right))
        return {
            "nearest labelled": nearest,
            "logistic head": head(self.strengths[labels]).score(asked, right),
        }

    def half_labelled(self, trial: Trial) -> Iterator[tuple[str, float]]:
        has_labels = pl.col("label").is_in(trial.entries["id"][::2].implode())
        trial = trial._replace(
            labelled=trial.labelled.filter(has_labels), asked=trial.asked.filter(~has_labels)
        )
        yield (
            "the unlabelled half: top-1 with no labels",
            self.top1(trial._replace(labelled=trial.labelled[:0])),
        )
        yield "the unlabelled half: top-1 with the others' labels", self.top1(trial)

    def suggested(self, trial: Trial) -> Iterator[tuple[str, float]]:
        """Compare random labels with one batch that is suggested before any label is known."""
        pool = trial.labelled
        chosen = queries_to_label(self.start, to_ranking(pool["text"], trial.entries), SUGGESTED)["query"]
        labelled = pool.filter(pl.col("text").is_in(chosen.implode()))
        yield f"{SUGGESTED} suggested: top-1", self.top1(trial._replace(labelled=labelled))
        yield f"{RANDOM} random: top-1", self.top1(trial._replace(labelled=shuffled(pool, 0)[:RANDOM]))

    def with_none(self, trial: Trial, seed: int) -> Iterator[tuple[str, float]]:
        """Measure with `none` labels. Precision weights unanswerable queries to their share of the labels."""
        strays = shuffled(self.queries.filter(pl.col("intent").is_null(), part="train"), seed)[:NONE_LABELS]
        labelled = pl.concat([trial.labelled, strays.select("text", label=pl.lit(NONE))])
        fit = self.fit(trial._replace(labelled=labelled))
        judged = self.judge(fit, trial)
        unanswered = (judged["right"] == 0).to_numpy()
        weight = np.where(unanswered, NONE_LABELS / trial.labelled.height * (1 / unanswered.mean() - 1), 1)
        is_likely = judged["score"] >= retrieval.threshold(fit, PRECISION)
        accepted = (is_likely & (judged["answer"] > 1 - judged["answer"])).to_numpy()
        name = f"{NONE_LABELS} labels of none"
        yield f"{name}: auc", measure(judged)["model"]["auc"]
        yield f"{name}: precision", np.average(judged["place"] == 1, weights=weight * accepted)
        yield f"{name}: share accepted", np.average(accepted, weights=weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", choices=("encoder", "light"), default="encoder")
    parser.add_argument("--part", choices=("dev", "test"), default="test")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    set_up_jax("cpu")
    warnings.simplefilter("ignore", Notice)  # of the short chains
    reader.MEMO_BYTES = 2 << 30  # so that each text is encoded once
    benches, rows = {name: Bench(name, args.features, args.part) for name in INTENTS}, []
    for seed in range(args.seeds):
        for name, bench in benches.items():
            rows += [(name, figure, value) for figure, value in bench.run(seed) if value is not None]
            table = pl.DataFrame(rows, ["set", "figure", "value"], orient="row")
            with pl.Config(tbl_rows=-1, fmt_str_lengths=60, float_precision=4):
                means = table.pivot("set", values="value", aggregate_function="mean")
                print(f"Up to seed {seed} of {name}", means, flush=True)


if __name__ == "__main__":
    main()
