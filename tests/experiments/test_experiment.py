"""The experiments' protocols, and on the public data their targets."""

from dataclasses import replace

import jax
import numpy as np
import polars as pl
import pytest

from stsjax.cli.sweep import config
from stsjax.config import Settings
from stsjax.evaluation.baselines import BASELINES
from stsjax.experiments import datasets
from stsjax.experiments.experiment import Experiment
from stsjax.experiments.folds import Corpus, run_folds
from stsjax.experiments.pretraining import recipes
from stsjax.experiments.protocols import learning_curves, published_splits
from stsjax.experiments.settings import DataSettings
from stsjax.features.sets import FeatureSet
from stsjax.fitting.dataset import Dataset
from stsjax.scoring.inputs import Inputs

LIGHT = Inputs((FeatureSet("light"),), ())


def run(*overrides):
    config.register()
    return Experiment(config.typed(config.composed(overrides))).run()


def means(results, task, metric):
    rows = results.summary.filter(task=task, metric=metric)
    return {
        (model, size): mean for model, size, mean in rows.select("model", "train_size", "mean").iter_rows()
    }


@pytest.fixture(scope="module")
def public(public_data):
    """The public pairs, with their row numbers for a feature."""
    pairs, _, scale, *_ = datasets.load(DataSettings("corpora"), LIGHT)
    columns = pairs.select(row=pl.int_range(pl.len()))
    return Corpus(pairs, Dataset(pairs.select("task"), columns, pairs["label"].to_numpy(), None), scale)


def test_no_method_is_moved_by_a_test_label_and_each_learns():
    corpus = datasets.load(DataSettings("example"), LIGHT).corpus(LIGHT).subset(pl.col("task") == "sts")
    methods = {"adaptive": Settings(prior="weak", label_range=corpus.label_range)} | BASELINES
    folds = learning_curves(corpus, methods, [24], 1, 0, keep_together=True)
    label = corpus.dataset.label.copy()
    label[folds[0].test] = 0
    blinded = [
        fold._replace(corpus=corpus._replace(dataset=replace(corpus.dataset, label=label))) for fold in folds
    ]
    seen, blind = (run_folds(each, 0, jax.devices("cpu")[0]) for each in (folds, blinded))
    for one, other in zip(seen, blind, strict=True):
        assert np.array_equal(one.predictions["prediction"], other.predictions["prediction"])
        assert np.corrcoef(one.scored().select("label", "prediction").to_numpy().T)[0, 1] > 0.2, (
            one.fold.model
        )


def test_the_published_splits_train_on_earlier_years_and_other_assignments(public):
    folds = {
        (fold.model, fold.part): fold
        for fold in published_splits(
            public, [Settings(model="global", prior="paper", label_range=public.label_range)]
        )
    }
    assert not any(np.intersect1d(fold.train, fold.test).size for fold in folds.values())
    assert (
        sum(len(fold.test) for (model, _), fold in folds.items() if model == "global")
        >= 10_608 + 2_273 + 1_517
    )
    assert public.pairs[folds["global", "STS 2014"].train]["year"].max() == 2013
    assert set(public.pairs[folds["global", "STS 2012"].train]["part"]) == {"train"}
    assert set(public.pairs[folds["sts_ranker", "TrecQA"].train]["task"]) == {"sts"}


@pytest.mark.parametrize(("domain", "absent"), [("2015/headlines", "headlines"), ("2012/MSRpar", "MSRpar")])
def test_a_prior_under_test_has_seen_neither_the_set_nor_its_siblings(public, monkeypatch, domain, absent):
    monkeypatch.setattr(recipes, "_fitted", lambda sets, *_: sets.pairs)
    seen = recipes.pretrain_without("sts", public.pairs.filter(domain=domain), LIGHT, None)
    assert seen.height > 2000
    assert not seen["domain"].str.contains(absent).any()


@pytest.mark.parametrize("course", ["beetle", "scientsbank", "saf"])
def test_a_prior_under_test_has_seen_nothing_of_the_course(public_data, course):
    pairs = datasets.public(course).pairs.filter(pl.col("part") != "training")
    prior = recipes.pretrain_without("sas", pairs, LIGHT, None)
    for each in (prior, prior["latent"], prior["pass_fail"], prior["pass_fail"]["latent"]):
        assert set(each["taught_by"]) == {"mohler", "beetle", "scientsbank", "saf"} - {course}


@pytest.mark.slow
def test_the_base_models_reach_the_papers_level(public_data):
    results = run("experiment=paper_base")
    floors = {
        ("sts", "pearson"): 0.73,
        ("sas", "pearson_pooled"): 0.55,
        ("asr", "map"): 0.75,
        ("asr", "mrr"): 0.8,
    }
    for cell, floor in floors.items():
        assert means(results, *cell)["global", None] >= floor
    assert means(results, "sas", "rmse")["global", None] <= 0.185


@pytest.mark.slow
def test_adaptation_keeps_up_with_the_better_baseline(public_data):
    results = run("experiment=paper_da")
    pearson = means(results, "sts", "pearson")
    assert pearson["adaptive", 20] >= 0.755 and pearson["adaptive", 300] >= 0.77
    assert all(pearson["adaptive", size] > value - 0.005 for (_, size), value in pearson.items())
    assert results.diagnostics.height == 420 and results.diagnostics["max_rhat"].max() < 1.01
    assert {"ratios", "split_weights", "examples", "paper"} <= set(results.tables)
