"""This module fits on training rows and predicts test rows, as every experiment does many times."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from stsjax import progress
from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.errors import notify
from stsjax.fitting.choice import Choice, Labels
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, build_design
from stsjax.fitting.fit import predictor, sampling_job
from stsjax.fitting.peers import NO_PEERS
from stsjax.fitting.tree_posterior import TreePosterior, needs_draws
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.sampling import resolved, sample
from stsjax.model.prior import Prior
from stsjax.scoring.sketch import sketched
from stsjax.tasks import having

TEST = "(is test)"  # This column of a corpus marks its fixed test set, if it has one.
BATCH = 160  # fits held in memory at once
Baseline = Callable[[Dataset, Dataset], np.ndarray]  # from training and test rows to predictions


class Corpus(NamedTuple):
    """A corpus holds labelled pairs and their dataset, with the rows in the same order."""

    pairs: pl.DataFrame
    dataset: Dataset
    label_range: LabelRange
    sized_by: str = "domain"  # a training size counts the rows of each value of this column
    group_by: Sequence[str] = ()  # the columns by which the user has grouped the rows

    def where(self, *conditions: pl.Expr, **values: Any) -> np.ndarray:
        """Return the indices of the rows that `DataFrame.filter` would keep."""
        return self.pairs.with_row_index("(row)").filter(*conditions, **values)["(row)"].to_numpy()

    def for_model(self, rows: np.ndarray, prior: Prior) -> Dataset:
        """Return these rows as a model with this prior sees them, with their embeddings projected."""
        return sketched(self.dataset[rows], self.pairs[rows], prior.text_dimensions)

    def steps(self, rows: np.ndarray) -> np.ndarray:
        """Return the step between these rows' grades on the unit scale, or NaN if the labels show none.

        It depends on the task's labels alone, so that every model's log score is of the same events.
        """
        found = np.full(len(self.dataset), np.nan)
        for _, own in self.dataset.by_task() if self.label_range.bounded else ():
            labels = Labels.of(self.dataset.label[own], self.dataset.max_points[own], self.label_range)
            step = labels.usual_step() or np.nan
            found[own] = 1.0 if labels.at_ends.all() else step / labels.span
        return found[rows]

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
    def name(self) -> str:
        """The fold's model, size, split and part, in a form that can name a file."""
        parts = self.model, "all" if self.train_size is None else self.train_size, self.split, self.part
        return re.sub(r"\W+", "-", "-".join(map(str, parts))).strip("-")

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
    scores: Mapping[str, np.ndarray] = {}  # each row's `log_score` and `crps`, on the unit scale
    sampler: str = ""
    model: TreePosterior | None = None  # the whole fit, if it is to be kept

    def scored(self) -> pl.DataFrame:
        """Return the test rows beside their predictions, with graded labels scaled to [0, 1]."""
        corpus = self.fold.corpus
        rows = corpus.pairs.select("task", "domain", "group", "label")[self.fold.test].with_columns(
            **self.predictions
        )
        numbers = pl.col("label", *self.predictions)
        span = corpus.label_range.high - corpus.label_range.low
        unit = (numbers - corpus.label_range.low) / span
        return rows.with_columns(
            pl.when(pl.col("task").is_in(having("ranked"))).then(numbers).otherwise(unit),
            span=pl.lit(span, pl.Float64),
            **self.scores,
        )


def run_folds(
    folds: Sequence[Fold], seed: int, device: jax.Device, kept: Sequence[Fold] = ()
) -> list[Outcome]:
    """Fit every fold, and return their outcomes. Only those of the `kept` folds hold their posteriors."""
    outcomes: dict[int, Outcome] = {}
    is_kept = [any(fold is each for each in kept) for fold in folds]
    with progress.bar("Fitting", len(folds), unit="fit") as bar:
        for _, run in groupby(range(len(folds)), lambda number: folds[number].model):
            while numbers := list(islice(run, BATCH)):
                designs = {}
                for number in numbers:
                    fold = folds[number]
                    if isinstance(fold.method, Settings):
                        designs[number], sampler = _design(fold, fold.method), fold.method.sampler_value
                    else:
                        outcomes[number] = _baseline_outcome(fold, fold.method)
                        bar.update()
                if not designs:
                    continue
                fits = [
                    sampling_job(each, (seed, *folds[n][:4]))._replace(
                        needs_draws=is_kept[n] or needs_draws(each)
                    )
                    for n, each in designs.items()
                ]
                chosen = resolved(sampler, fits[0], exact=True)
                for index, posterior in sample(fits, chosen, device):
                    number = list(designs)[index]
                    model = predictor(designs[number], posterior)
                    outcome = _outcome(folds[number], model)
                    outcomes[number] = outcome._replace(
                        sampler=chosen.name, model=model if is_kept[number] else None
                    )
                    bar.update()
    _notify_choices(outcomes.values())
    return [outcomes[number] for number in range(len(folds))]


def prediction_table(outcome: Outcome, identity: Sequence[pl.Expr]) -> pl.DataFrame:
    """Return one fit's test predictions on the corpus's scale, with the columns of `identity`."""
    corpus, test, model = outcome.fold.corpus, outcome.fold.test, outcome.model
    assert model is not None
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
    """Run a baseline on each task, and clip its graded predictions to the label range as the model's are."""
    corpus, prediction = fold.corpus, np.empty(len(fold.test))
    dataset = replace(
        corpus.dataset, groups=corpus.dataset.groups.with_columns(domain=corpus.pairs[corpus.sized_by])
    )
    train, test = dataset[fold.train], dataset[fold.test].unlabelled()
    for task, rows in test.by_task():
        own = baseline(train[train.rows_of(task)], test[rows])
        prediction[rows] = (
            own if task.ranked else corpus.label_range.from_unit(corpus.label_range.to_unit(own))
        )
    return Outcome(fold, {"prediction": prediction})


def _design(fold: Fold, settings: Settings) -> Design:
    corpus, prior, peers = fold.corpus, settings.prior_value, NO_PEERS
    if prior.uses_peers:
        peers = peers.with_answers(corpus.for_model(np.union1d(fold.train, fold.test), prior).unlabelled())
    return build_design(corpus.for_model(fold.train, prior), settings, peers, corpus.dataset[fold.test].tasks)


def _outcome(fold: Fold, model: TreePosterior) -> Outcome:
    design = model.design
    test = fold.corpus.for_model(fold.test, design.prior).unlabelled()
    if fold.transfer:
        [task] = design.tasks
        test = replace(test, groups=test.groups.with_columns(task=pl.lit(task)))
    predictive, label = model.predict(test), fold.corpus.dataset.label[fold.test]
    scores = {
        "log_score": predictive.log_scores(label, fold.corpus.steps(fold.test)),
        "crps": predictive.crps(label),
    }
    likelihoods = [(task, each.likelihood.name) for task, each in design.tasks.items()]
    predictions, nodes = predictive.summary()._asdict(), None if model.own else _nodes(model)
    found = Outcome(fold, predictions, model.posterior.diagnostics, nodes, likelihoods, design.choice)
    return found if fold.transfer else found._replace(scores=scores)


def _nodes(model: TreePosterior) -> pl.DataFrame:
    """Return each domain's mean weights and, under the robust model, its probability of standing apart."""
    design, posterior = model.design, model.posterior
    depth = next((at for at, level in enumerate(design.spec.levels) if level.outliers), design.domain_depth)
    level = design.spec.levels[depth].nodes
    nodes = pl.DataFrame({"domain": level.labels, "weights": posterior.means[f"w_{level.name}"]})
    return nodes.with_columns(apart=posterior.flat("apart").mean(axis=0)) if design.spec.robust else nodes
