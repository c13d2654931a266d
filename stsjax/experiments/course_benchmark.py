"""This module plans one course's benchmark: a few labels a question, none, and the published splits."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.evaluation import baselines
from stsjax.experiments.folds import Baseline, Corpus, Fold
from stsjax.experiments.protocols import Plan, learning_curves

# The baselines that can also grade a question that has no label.
FOR_ANY_QUESTION = ("domain_mean", "cosine", "pooled_ridge", "logistic_head")
NOTES = [
    "The prior was rebuilt by the shipped prior's recipe without this course. Sizes count the labels of each "
    "question, and the baselines take each question as a domain.",
    "At the size `all` the published training part is learned, and each other part is tested as a domain.",
]


def course_benchmark(
    corpus: Corpus, models: Mapping[str, Settings], sizes: Sequence[int], splits: int, seed: int
) -> Plan:
    """Plan the folds of the baselines and of the models, the first of which is the default."""
    plain: dict[str, Baseline] = {"domain_mean": baselines.domain_mean, **baselines.BASELINES}
    if np.isin(corpus.dataset.label, (0, 1)).all():
        plain["logistic_head"] = baselines.logistic_head
    rivals = {name: baselines.by_question(baseline) for name, baseline in plain.items()}
    methods: dict[str, Settings | Baseline] = {**models, **rivals}
    folds = learning_curves(corpus, methods, sizes, splits, seed, keep_together=True)

    name, default = next(iter(models.items()))
    if default.prior_value.use_pretrained:
        folds += learning_curves(corpus, {name: default}, [0], 1, seed, keep_together=False)
    train, test = corpus.where(part="training"), corpus.where(pl.col("part") != "training")
    if not (len(train) and len(test)):
        return Plan(folds, NOTES[:1])
    by_part = corpus._replace(pairs=corpus.pairs.with_columns(domain="part"))
    published = {each: method for each, method in methods.items() if each in (name, *FOR_ANY_QUESTION)}
    folds += [Fold(each, None, 0, "", by_part, train, test, method) for each, method in published.items()]
    return Plan(folds, NOTES)
