"""This module fits on training rows and predicts test rows, as every experiment does many times."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from stsjax import progress
from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.errors import notify
from stsjax.fitting.choice import Choice
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, build_design
from stsjax.fitting.peers import NO_PEERS
from stsjax.fitting.tree_posterior import TreePosterior, needs_draws
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.prior import Prior
from stsjax.scoring.sketch import sketched
from stsjax.tasks import having

BATCH = 160  # fits held in memory at once
Baseline = Callable[[Dataset, Dataset], np.ndarray]  # from training and test rows to predictions


class Corpus(NamedTuple):
    """A corpus holds labelled pairs and their dataset, with the rows in the same order."""

    pairs: pl.DataFrame
    dataset: Dataset
    label_range: LabelRange
    sized_by: str = "domain"  # a training size counts the rows of each value of this column

    def where(self, *conditions: pl.Expr, **values: Any) -> np.ndarray:
        """Return the indices of the rows that `DataFrame.filter` would keep."""
        return self.pairs.with_row_index("(row)").filter(*conditions, **values)["(row)"].to_numpy()

    def for_model(self, rows: np.ndarray, prior: Prior) -> Dataset:
        """Return these rows as a model with this prior sees them, with their embeddings projected."""
        return sketched(self.dataset[rows], self.pairs[rows], prior.text_dimensions)

    def subset(self, condition: pl.Expr) -> "Corpus":
        rows = self.where(condition)
        return self._replace(pairs=self.pairs[rows], dataset=self.dataset[rows])


class Fold(NamedTuple):
    """A fold specifies one fit. Folds that differ only in `part` are scored together, as one split."""

    model: str
    train_size: int | None
    split: int
    part: str
    corpus: Corpus
    train: np.ndarray
    test: np.ndarray
    method: Settings | Baseline
    transfer: bool = False  # If true, the training task's weights score the test rows of another task.

    @property
    def cell(self) -> dict[str, object]:
        return {"model": self.model, "train_size": self.train_size, "split": self.split}


class Outcome(NamedTuple):
    fold: Fold
    predictions: dict[str, np.ndarray]  # `prediction`, and `lower` and `upper` if the method has them
    diagnostics: Diagnostics | None = None
    nodes: pl.DataFrame | None = None  # each domain's mean weights, and its probability of standing apart
    likelihoods: Sequence[tuple[str, str]] = ()  # each task of the fit, with its likelihood's name
    choice: Choice | None = None  # how the likelihood was chosen

    def scored(self) -> pl.DataFrame:
        """Return the test rows beside their predictions, with graded labels scaled to [0, 1]."""
        corpus = self.fold.corpus
        rows = corpus.pairs.select("task", "domain", "group", "label")[self.fold.test].with_columns(
            **self.predictions
        )
        numbers = pl.col("label", *self.predictions)
        unit = (numbers - corpus.label_range.low) / (corpus.label_range.high - corpus.label_range.low)
        return rows.with_columns(
            pl.when(pl.col("task").is_in(having("ranked"))).then(numbers).otherwise(unit)
        )


def run_folds(
    folds: Sequence[Fold], sampler: Sampler, seed: int, device: jax.Device, shown: Fold
) -> tuple[list[Outcome], TreePosterior]:
    """Fit every fold. Return their outcomes, and the full posterior of the fold `shown`."""
    outcomes: dict[int, Outcome] = {}
    with progress.bar("Fitting", len(folds), unit="fit") as bar:
        for _, run in groupby(range(len(folds)), lambda number: folds[number].model):
            numbers = list(run)
            for first in range(0, len(numbers), BATCH):
                designs = {}
                for number in numbers[first : first + BATCH]:
                    fold = folds[number]
                    if isinstance(fold.method, Settings):
                        designs[number] = _design(fold, fold.method)
                    else:
                        outcomes[number] = _baseline_outcome(fold, fold.method)
                        bar.update()
                fits = [
                    SamplingJob(
                        each.spec, each.data, (seed, *folds[n][:4]), folds[n] is shown or needs_draws(each)
                    )
                    for n, each in designs.items()
                ]
                for index, posterior in sample(fits, sampler, device):
                    number = list(designs)[index]
                    model = TreePosterior(designs[number], posterior)
                    outcomes[number] = _outcome(folds[number], model)
                    if folds[number] is shown:
                        kept = model
                    bar.update()
    _notify_choices(outcomes.values())
    return [outcomes[number] for number in range(len(folds))], kept


def prediction_table(outcome: Outcome, model: TreePosterior, identity: Sequence[pl.Expr]) -> pl.DataFrame:
    """Return one fit's test predictions on the corpus's scale, with the columns of `identity`."""
    corpus, test = outcome.fold.corpus, outcome.fold.test
    quantiles = model.predict(corpus.for_model(test, model.design.prior)).quantiles()
    graded = pl.lit(pl.Series(~np.isnan(quantiles[:, 0])))
    return corpus.pairs[test].select(
        pl.lit(outcome.fold.model).alias("model"),
        *identity,
        "task",
        "domain",
        "label",
        **outcome.predictions,
        quantiles=pl.when(graded).then(pl.Series(quantiles.astype(np.float32))),
    )


def _notify_choices(outcomes: Iterable[Outcome]) -> None:
    """Give one notice that lists all the likelihoods that `auto` chose."""
    counts = Counter((each.choice.name, each.choice.reason) for each in outcomes if each.choice)
    parts = [
        f"{name} in {count} of the fits, since {why}" for (name, why), count in sorted(counts.items()) if why
    ]
    if parts:
        notify(f"The likelihood is {'; and '.join(parts)}. To choose another, set likelihood=NAME.")


def _baseline_outcome(fold: Fold, baseline: Baseline) -> Outcome:
    """Run a baseline, and clip its predictions to the label range as the model's are."""
    dataset, label_range = fold.corpus.dataset, fold.corpus.label_range
    prediction = baseline(dataset[fold.train], dataset[fold.test].unlabelled())
    return Outcome(fold, {"prediction": label_range.from_unit(label_range.to_unit(prediction))})


def _design(fold: Fold, settings: Settings) -> Design:
    corpus, prior, peers = fold.corpus, settings.prior_value, NO_PEERS
    if prior.uses_peers:
        peers = peers.with_answers(corpus.for_model(np.union1d(fold.train, fold.test), prior).unlabelled())
    return build_design(corpus.for_model(fold.train, prior), settings, peers, corpus.dataset[fold.test].tasks)


def _outcome(fold: Fold, model: TreePosterior) -> Outcome:
    design, posterior = model.design, model.posterior
    test = fold.corpus.for_model(fold.test, design.prior).unlabelled()
    if fold.transfer:
        [task] = design.tasks
        test = replace(test, groups=test.groups.with_columns(task=pl.lit(task)))
    depth = next((at for at, level in enumerate(design.spec.levels) if level.outliers), design.domain_depth)
    level = design.spec.levels[depth].nodes
    weights = posterior.means[f"w_{level.name}"]
    nodes = pl.DataFrame({"domain": level.labels, "weights": weights})
    if "apart" in posterior.draws:
        nodes = nodes.with_columns(apart=posterior.flat("apart").mean(axis=0))
    predictions = model.predict(test).summary()._asdict()
    likelihoods = [(task, each.likelihood.name) for task, each in design.tasks.items()]
    return Outcome(fold, predictions, posterior.diagnostics, nodes, likelihoods, design.choice)
