"""This module plans the benchmark, which compares the default model with baselines and with no labels."""

from collections.abc import Sequence

import jax
import numpy as np
import polars as pl

from stsjax import progress
from stsjax.config import AUTO, Settings
from stsjax.data.corpora import MOHLER_DOMAINS, STS_DOMAINS
from stsjax.data.pairs import Pairs
from stsjax.evaluation.baselines import BASELINES, ranker_alone
from stsjax.experiments.folds import Baseline, Corpus, Fold
from stsjax.experiments.pretraining.recipes import pretrain_without
from stsjax.experiments.protocols import Plan, learning_curves
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring.inputs import Inputs

MAX_SAS_SIZE = 175  # the smallest of the five assignments has 203 answers
FIRST_LABELS = (5, 10, 20)
NOTES = [
    "Each prior here was rebuilt by the shipped prior's recipe without the sets that it is tested on, or "
    f"their other years. Mohler's assignments train on at most {MAX_SAS_SIZE} answers. TrecQA learns from "
    "its training set, under the weak prior.",
    "At size 0 each of the STS domains, and each of the 12 assignments, is left out in turn and gets no "
    "label. `new_domain` is one of the paper's domains left out like that, and then given its first labels. "
    "`new_grader` grades STS answers-students as short answers, with no label. TrecQA at size 0 has a prior "
    "that saw none of it, and `ranker_alone` is the reranker's score, or else the cosine.",
]
NO_ROWS = np.array([], int)


def benchmark(
    public: Corpus,
    inputs: Inputs,
    models: Sequence[Settings],
    sizes: Sequence[int],
    splits: int,
    seed: int,
    device: jax.Device,
) -> Plan:
    """Plan the benchmark's folds, and fit a prior for each that has not seen its test rows.

    Args:
        public: All the public pairs.
        inputs: The inputs from which their features were computed.
        models: The settings of each model. The first is the default, which the rest are compared with.
        sizes: The numbers of training pairs in each domain.
        splits: How many random splits to make at each size.
        seed: The seed of the random splits.
        device: Where to fit the priors.
    """

    def pretrained(task: str, unseen: pl.DataFrame) -> dict[str, PretrainedPrior]:
        return (
            {task: pretrain_without(task, unseen, inputs, device)}
            if default.prior_value.use_pretrained
            else {}
        )

    def configured(settings: Settings, priors: dict[str, PretrainedPrior]) -> Settings:
        return settings.resolved(public.label_range, priors)

    folds, default = [], models[0]
    for task, domains in (("sts", STS_DOMAINS), ("sas", MOHLER_DOMAINS)):
        corpus = public.subset(pl.col("domain").is_in(domains))
        priors = pretrained(task, corpus.pairs)
        methods: dict[str, Settings | Baseline] = {
            each.model_kind: configured(each, priors) for each in models
        }
        own_sizes = sizes if task == "sts" else sorted({min(size, MAX_SAS_SIZE) for size in sizes})
        folds += learning_curves(
            corpus, methods | BASELINES, own_sizes, splits, seed, keep_together=True, part=task
        )
    ranking = public.where(task="asr", part="train"), public.where(task="asr", part="test")
    folds.append(Fold("ranker_alone", 0, 0, "TrecQA", public, NO_ROWS, ranking[1], ranker_alone))
    weak = configured(default.changed(prior="weak", likelihood=AUTO), {})
    folds.append(Fold(default.model_kind, None, 0, "TrecQA", public, *ranking, weak))
    if not default.prior_value.use_pretrained:
        return Plan(folds, NOTES[:1], unpaired=frozenset({"ranker_alone"}))

    elsewhere = configured(default, pretrained("asr", public.pairs.filter(task="asr")))
    folds.append(Fold(default.model_kind, 0, 0, "TrecQA", public, NO_ROWS, ranking[1], elsewhere))

    left_out = public.pairs.filter(pl.col("domain").is_in(STS_DOMAINS) | (pl.col("task") == "sas"))
    names = left_out.select("task", "domain").unique(maintain_order=True)
    starts: list[Fold] = []
    with progress.bar("Pretraining priors", names.height, unit="prior") as bar:
        for task, domain in names.iter_rows():
            corpus = public.subset(pl.col("domain") == domain)
            config = configured(default, pretrained(task, corpus.pairs))
            every = np.arange(corpus.pairs.height)
            folds.append(Fold(default.model_kind, 0, 0, domain, corpus, NO_ROWS, every, config))
            if domain in (*STS_DOMAINS, *MOHLER_DOMAINS):
                starts.append(folds[-1]._replace(model="new_domain"))
                method = {"new_domain": config}
                starts += learning_curves(
                    corpus, method, FIRST_LABELS, splits, seed, keep_together=True, part=domain
                )
            bar.update()

    answers = public.pairs.filter(domain="2015/answers-students").with_columns(task=pl.lit("sas"))
    graded = Corpus(answers, inputs.read(Pairs(answers, ["domain"])), public.label_range)
    grader = Fold(
        "new_grader",
        0,
        0,
        "answers-students",
        graded,
        NO_ROWS,
        np.arange(answers.height),
        configured(default, pretrained("sas", answers)),
    )
    others = [*starts, grader]
    return Plan(folds + others, NOTES, unpaired=frozenset({"ranker_alone", *(fold.model for fold in others)}))
