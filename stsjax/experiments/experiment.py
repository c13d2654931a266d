"""This module runs an experiment from its settings, and collects the results."""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import jax
import polars as pl

from stsjax.data import corpora, sources
from stsjax.errors import Incompatible, InputError, check_choice
from stsjax.evaluation.compare import paired_differences
from stsjax.experiments import datasets, paper, results, targets
from stsjax.experiments.folds import TEST, Corpus, Outcome, prediction_table, run_folds
from stsjax.experiments.pretraining.recipes import pretrain_without
from stsjax.experiments.protocols import Plan, learning_curves, published_splits
from stsjax.experiments.results import Results
from stsjax.experiments.settings import RunSettings
from stsjax.inference.devices import find_device
from stsjax.inference.groups import Groups, to_tree
from stsjax.model.prior import PRIORS, PretrainedPrior
from stsjax.scoring.inputs import Inputs

EXPERIMENTS = ("curves", "paper_base", "paper_da", "paper_mtl", "benchmark")
MIN_DOMAIN_SIZE, MIN_QUESTION_SIZE = 5, 3  # The baselines cross-validate within each of these.


def _check(settings: RunSettings) -> None:
    name = settings.experiment.name
    prior = settings.prior
    models = settings.model.names
    sizes = settings.train_sizes
    check_choice("experiment", name, EXPERIMENTS)
    if name == "paper_base" and settings.data.name != "corpora":
        raise InputError(f"{name} has its own data. Leave out `data=`.")
    data = settings.data
    if name != "curves" and (
        data.test_path or data.group_by is not None or (data.levels is not None and not data.path)
    ):
        raise InputError(
            f"{name} has its own splits and domains. Leave out `experiment=`, or those keys of `data`."
        )
    if settings.splits < 1 or min(sizes, default=0 if data.test_path else -1) < 0 or not models:
        raise InputError("Set splits to 1 or more, train_sizes to a list such as [20,75], and name a model.")
    if settings.features.judge.model and name == "benchmark" and data.name == "corpora":
        raise Incompatible(
            "The benchmark takes a judge only for one course. Use experiment=benchmark_course."
        )
    if name == "benchmark":
        _check_benchmark(settings)
    if 0 in sizes and (prior.name != "shipped" or models != ["adaptive"]):
        raise Incompatible("A training size of 0 needs prior=shipped and model=adaptive.")
    if settings.baselines and name == "paper_base":
        raise Incompatible("paper_base has no learning curves for the baselines. Leave out baselines=true.")
    if (settings.baselines or name == "benchmark") and find_spec("sklearn") is None:
        raise InputError(
            "The baselines need scikit-learn, which is not installed. Run `pip install 'stsjax[sklearn]'`."
        )


def _check_benchmark(settings: RunSettings) -> None:
    data = settings.data.name
    if data not in ("corpora", *datasets.COURSES):
        raise InputError(
            f"benchmark has its own data. Leave out `data=`, or name {', '.join(datasets.COURSES)}."
        )
    fewest = MIN_QUESTION_SIZE if data in datasets.COURSES else MIN_DOMAIN_SIZE
    if settings.features.name not in ("meaning", "encoder", "light") or min(settings.train_sizes) < fewest:
        raise InputError(
            f"The benchmark's baselines need features=meaning, encoder or light, "
            f"and train_sizes of {fewest} or more."
        )


class Experiment:
    """An experiment checks its settings and reads its data at once, so that a mistake shows early."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings, self._seconds = settings, dict[str, float]()
        _check(settings)
        self._fits = [settings.of_fit(model) for model in dict.fromkeys(settings.model.names)]
        self._inputs = Inputs.of(self._fits[0])._replace(covariates=dict.fromkeys(settings.data.covariates))
        self._prior = self._fits[0].prior_value
        with self._stage("data"):
            self._data = datasets.load(settings.data, self._inputs)

    @cached_property
    def digest(self) -> str:
        """A hash of all that decides the results: the settings, the data and the features' resources."""
        made_of = version("stsjax"), asdict(self.settings), self._data.checksums, self._inputs.fingerprints()
        code = [targets.source_checksum(*each) for each in self.settings.targets().items()]
        return hashlib.sha256(json.dumps([*made_of, *code]).encode()).hexdigest()

    @property
    def description(self) -> str:
        pairs, settings = self._data.pairs.with_columns(self._data.domains), self.settings
        return (
            f"{pairs.height:,} pairs in {pairs.select('task', 'domain').n_unique()} domains; "
            f"features {settings.features.name or 'from the file'}, prior {settings.prior.name}, "
            f"sampler {settings.sampler.name}"
        )

    def prepare(self) -> Corpus:
        """Compute the features, or fetch them from the cache."""
        with self._stage("features"):
            return self._corpus

    def download(self) -> None:
        """Fetch the models that `prepare` needs, by preparing one pair of each task."""
        has_texts = (pl.col("text_a") != "") & (pl.col("text_b") != "")
        self._data.only(pl.struct("task", has_texts).is_first_distinct()).corpus(self._inputs)

    def run(self) -> Results:
        settings, device = self.settings, find_device(self.settings.device)
        with jax.default_device(device):
            corpus = self.prepare()
            with self._stage("planning"):
                plan = self._plan(corpus, device)
                plan = plan if corpus.dataset.judged is None else plan.with_judge_alone()
        shown, kept = plan.representative, plan.chosen(**asdict(settings.keep))
        with self._stage("fitting"):
            outcomes = run_folds(plan.folds, settings.seed, device, [shown, *kept])
        with self._stage("metrics"):
            by_task, by_domain = results.score(outcomes)
            captioned = plan.tables(outcomes, by_domain) | results.standing_apart(outcomes)
            tables = {name: table.rows for name, table in captioned.items()}
            tables["splits"] = results.with_tests(by_task, outcomes, datasets.ROW)
            paired = by_task.filter(~by_task["model"].is_in(plan.unpaired))
            if (differences := paired_differences(paired, plan.folds[0].model)).height:
                tables["differences"] = differences
            if (published := paper.published(settings.experiment.name)).height:
                tables["paper"] = published
            [outcome] = [each for each in outcomes if each.fold is shown]
            predictions = prediction_table(outcome, self._data.identity)
        provenance = {
            "title": settings.experiment.title,
            "notes": plan.notes + self._notes(),
            "paper_note": paper.caveat(settings.experiment.name, corpora.missing_sts()),
            "tables": {name: table.caption for name, table in captioned.items()},
            "representative": shown.cell,
            "posteriors": {shown.name: "posterior.nc"}
            | {fold.name: f"posteriors/{fold.name}.nc" for fold in kept},
            "likelihoods": results.likelihoods(outcomes),
            "prior": self._described_prior(),
            "device": f"{settings.device}: {device.device_kind}",
            "seed": settings.seed,
            "data": self._data.checksums
            | sources.checksums(["ppdb"] if settings.features.name == "paper" else []),
            "features": self._inputs.fingerprints(),
            "seconds": self._seconds,
            "config": asdict(settings),
        }
        trees = {each.fold.name: self._for_arviz(each) for each in outcomes if each.model}
        summary, diagnostics = results.summarise(by_task), results.diagnostics(outcomes)
        return Results(
            summary, by_domain, diagnostics, tables, trees.pop(shown.name), provenance, predictions, trees
        )

    def _for_arviz(self, outcome: Outcome) -> Any:
        """Return a kept fit's groups, with attributes that say which fit it is."""
        settings, fold, model = self.settings, outcome.fold, outcome.model
        assert model is not None
        about: dict[str, Any] = {
            key: "all" if value is None else value for key, value in fold.cell.items()
        } | {
            "seed": settings.seed,
            "data": settings.data.path or settings.data.name,
            "prior": self._prior.name,
            "likelihood": ", ".join(dict.fromkeys(name for _, name in outcome.likelihoods)),
            "sampler": outcome.sampler,
            "stsjax_version": version("stsjax"),
            "config": json.dumps(asdict(settings)),
        }
        numbers = fold.corpus.pairs[datasets.ROW]
        # Tables that are joined, and a wide sheet's answers, repeat row numbers. Those pairs are counted
        # instead.
        is_training = ~fold.corpus.pairs.get_column(TEST, default=numbers < 0)
        rows = (
            numbers.to_numpy()[fold.train]
            if numbers.filter(is_training).is_unique().all()
            else fold.train + 1
        )
        return to_tree(
            model.posterior,
            model.design.data,
            fold.corpus.dataset[fold.train].names(),
            Groups(*(getattr(settings, group) for group in Groups._fields)),
            rows=rows,
            own=model.own,
            seed=settings.seed,
            about=about,
        )

    def _described_prior(self) -> dict[str, Any]:
        """Return the prior's name, and the values that differ from the named prior's defaults."""
        prior, named = self._prior, PRIORS[self._prior.name]
        numbers = {key: {"value": getattr(prior, key), "usual": getattr(named, key)} for key in prior.keys}
        changed = {key: number for key, number in numbers.items() if number["value"] != number["usual"]}
        return {"name": prior.name, "changed": changed}

    def _plan(self, corpus: Corpus, device: jax.Device) -> Plan:
        name = self.settings.experiment.name
        protocol = list(dict.fromkeys(self.settings.train_sizes)), self.settings.splits, self.settings.seed
        if name == "benchmark" and self.settings.data.name == "corpora":
            from stsjax.experiments.benchmark import benchmark  # imports scikit-learn

            return benchmark(corpus, self._inputs, self._fits, *protocol, device)
        pretrained = self._pretrained(device)
        models = [fit.resolved(corpus.label_range, pretrained) for fit in self._fits]
        if name == "paper_base":
            return Plan(published_splits(corpus, models))
        methods = {config.model_kind: config for config in models}
        if name == "benchmark":
            from stsjax.experiments.course_benchmark import course_benchmark  # imports scikit-learn

            return course_benchmark(corpus, methods, *protocol)
        folds = learning_curves(corpus, methods, *protocol, keep_together=name == "curves")
        if self.settings.baselines:
            from stsjax.evaluation.baselines import applicable  # imports scikit-learn

            cells = [fold for fold in folds if fold.model == folds[0].model and len(fold.train) > 1]
            rivals = applicable(corpus.dataset).items()
            folds += [fold._replace(model=rival, method=method) for rival, method in rivals for fold in cells]
        return Plan(folds, tables=paper.adaptation_tables) if name == "paper_da" else Plan(folds)

    @property
    def _holds_out(self) -> bool:
        """Whether the data under test are among those that the shipped prior was fitted on."""
        return self._prior.use_pretrained and self.settings.data.name in datasets.PUBLIC

    @cached_property
    def _corpus(self) -> Corpus:
        return self._data.corpus(self._inputs)

    def _pretrained(self, device: jax.Device) -> Mapping[str, PretrainedPrior]:
        if not self._holds_out:
            return self._inputs.pretrained()
        pairs, inputs = self._data.pairs, self._inputs._replace(covariates={}, judge=None)
        return {
            task: pretrain_without(task, pairs, inputs, device)
            for task in pairs["task"].unique(maintain_order=True)
        }

    def _notes(self) -> list[str]:
        settings, notes = self.settings, []
        if settings.data.name == "example":
            notes.append(
                "The example is model-written and model-labelled. It shows the tool, and measures nothing."
            )
        if self._holds_out and settings.experiment.name != "benchmark":
            notes.append(
                "The prior was rebuilt by the shipped prior's recipe without these sets or their other years."
            )
        joint = "global" in settings.model.names and self._data.pairs["task"].n_unique() > 1
        if (
            joint
            and settings.prior.name == "shipped"
            and settings.experiment.name not in ("benchmark", "paper_base")
        ):
            notes.append("The global model has one weight vector for all tasks, so it uses the weak prior.")
        return notes

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[name] = round(self._seconds.get(name, 0.0) + time.perf_counter() - start, 3)
