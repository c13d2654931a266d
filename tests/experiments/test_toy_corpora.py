"""The experiments and the shipped prior's builder, on the embedded example dressed as the public corpora."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial, reduce
from operator import add

import jax
import numpy as np
import polars as pl
import pytest

from stsjax import InputError, Prior, Scorer
from stsjax.cli.sweep import config
from stsjax.config import Settings
from stsjax.data import sources
from stsjax.data.example import example
from stsjax.experiments import benchmark, datasets, experiment, paper
from stsjax.experiments.folds import run_folds
from stsjax.experiments.pretraining import courses, lists, matching, recipes
from stsjax.features.sets import FeatureSet
from stsjax.inference.samplers import Sampler
from stsjax.scoring import shipped
from stsjax.scoring.inputs import Inputs
from stsjax.tasks import TASKS

SHORT = {"chains": 2, "warmup": 60, "draws": 60}
# Without these two parts of the model, fits on different rows have one shape, and so compile once.
FEW_SHAPES = ("prior.text_effect=false", "prior.question_level=false")
LIGHT = Inputs((FeatureSet("light"),), ())
BASELINES = {"cosine", "pooled_ridge", "domain_ridge", "augmentation", "stacking", "embedding_ridge"}


def renamed(domain, name, rows=slice(None), **columns):
    constants = {column: pl.lit(value) for column, value in ({"domain": name} | columns).items()}
    return example().filter(domain=domain)[rows].with_columns(**constants)


def sts_set(domain, name, rows=slice(None), part="test"):
    year, family = name.removesuffix("-train").split("/")
    return renamed(domain, name, rows, year=int(year), family=family, part=part)


def toy_corpora():
    """The STS set of 2015 and assignment 1 are among the paper's domains. The rest are left for priors."""
    sets = [
        sts_set("captions", "2012/captions-train", slice(20), part="train"),
        sts_set("captions", "2012/captions", slice(20, None)),
        sts_set("news", "2014/answers-students"),
        sts_set("forum", "2015/answers-students"),
        renamed("biology", "assignment 1"),
        renamed("computing", "assignment 4"),
        renamed("helpdesk", "trecqa", part="train"),
        renamed("trivia", "trecqa", slice(24), part="dev"),
        renamed("trivia", "trecqa", slice(24, None), part="test"),
    ]
    return pl.concat(sets, how="diagonal")


@pytest.fixture(autouse=True)
def toy_data(monkeypatch, tmp_path):
    monkeypatch.setenv("STSJAX_DATA", str(tmp_path))
    monkeypatch.setitem(datasets.PUBLIC, "corpora", {"toy": toy_corpora})
    monkeypatch.setitem(datasets.PUBLIC, "all_domains", {"toy": example})
    monkeypatch.setitem(datasets.PUBLIC, "sts_domains", {"toy": lambda: example().filter(task="sts")})
    monkeypatch.setattr(sources, "checksums", lambda _: {})
    monkeypatch.setattr(matching, "Sampler", partial(Sampler, **SHORT))


def prepared(name, *overrides):
    config.register()
    short = [f"sampler.{key}={value}" for key, value in SHORT.items()]
    composed = config.composed([f"experiment={name}", "features=light", "splits=2", *short, *overrides])
    return experiment.Experiment(config.typed(composed))


def means(results, task, metric):
    rows = results.summary.filter(task=task, metric=metric).select("model", "train_size", "mean")
    return {(model, size): mean for model, size, mean in rows.iter_rows()}


def test_the_benchmark_scores_every_method_and_no_prior_has_seen_a_test_row(monkeypatch):
    fitted_on, folds = {}, []

    def standing_in(fit):
        """Each shape of fit takes seconds to compile, so a shipped fit stands in, under a new name."""

        def stand_in(dataset, *_):
            [task], name = dataset.tasks, f"prior {len(fitted_on)}"
            fitted_on[name] = dataset
            return fit(shipped.read("light")[task.name]) | {"taught_by": [name]}

        return stand_in

    whole, course = (
        standing_in(lambda file: file["prior"]),
        standing_in(lambda file: file["courses"][0]["fit"]),
    )

    def run(planned, *rest):
        folds.extend(planned)
        return run_folds(planned, *rest)

    monkeypatch.setattr(recipes, "fit_prior", whole)
    monkeypatch.setattr(recipes, "pool_sources", lambda sources, *_: whole(reduce(add, sources.values())))
    monkeypatch.setattr(courses, "fit_prior", course)
    monkeypatch.setattr(experiment, "run_folds", run)
    monkeypatch.setattr(benchmark, "FIRST_LABELS", (10,))
    results = prepared("benchmark", "train_sizes=[16]", "likelihood=gaussian", *FEW_SHAPES).run()

    shared = {(model, 16) for model in ("adaptive", *BASELINES)}
    shared |= {("adaptive", 0), ("new_domain", 0), ("new_domain", 10)}
    sts, sas = means(results, "sts", "pearson"), means(results, "sas", "pearson")
    assert set(sts) == shared and set(sas) == shared | {("new_grader", 0)}
    assert min(scores["adaptive", size] for scores in (sts, sas) for size in (0, 16)) > 0.4
    ranking = means(results, "asr", "map")
    assert set(ranking) == {("adaptive", None), ("adaptive", 0), ("ranker_alone", 0)}
    assert min(ranking.values()) > 0.5
    assert set(results.tables["differences"]["rival"]) == BASELINES

    with_prior = [f for f in folds if isinstance(f.method, Settings) and f.method.prior_value.pretrained]
    assert {fold.model for fold in with_prior} == {"adaptive", "new_domain", "new_grader"}
    for fold in with_prior:
        [prior] = fold.method.prior_value.pretrained.values()
        tested = fold.corpus.dataset[fold.test].columns
        if fold.model == "new_grader":
            assert prior["taught_by"] == ["mohler", "scientsbank", "saf"]
            continue
        seen = fitted_on[prior["taught_by"][0]]
        assert not set(seen.columns.select(tested.columns).rows()) & set(tested.rows()), fold[:4]
        assert "2014/answers-students" not in seen.groups["domain"], fold[:4]


def test_without_scikit_learn_the_benchmark_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(InputError, match=r"pip install 'stsjax\[sklearn\]'"):
        prepared("benchmark")


def test_the_other_experiments_do_not_import_scikit_learn():
    code = "import sys, stsjax.cli.sweep.run, stsjax.experiments.experiment; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_paper_mtl_scores_both_joint_models_on_three_tasks():
    results = prepared("paper_mtl", "train_sizes=[20]", "model.names=[adaptive,global]").run()
    for task, metric in (("sts", "pearson"), ("sas", "pearson"), ("asr", "map")):
        scores = means(results, task, metric)
        assert set(scores) == {("adaptive", 20), ("global", 20)}
        assert scores["adaptive", 20] > 0.3, task
    assert set(results.metrics["domain"]) == set(example()["domain"])
    assert set(results.tables["paper"]["task"]) == {"sas", "asr"}


def test_paper_da_makes_the_papers_tables(monkeypatch):
    monkeypatch.setattr(paper, "TABLE_SIZE", 24)
    monkeypatch.setattr(paper, "TABLE_4_PAIRS", {"news": "Rare owl"})
    results = prepared("paper_da", "train_sizes=[24]", "splits=6", "model.names=[adaptive,global]").run()
    assert min(means(results, "sts", "pearson").values()) > 0.4
    ratios = results.tables["ratios"].filter(~pl.col("domain").is_in(["mean", "sd"]))
    assert ratios.select(pl.max_horizontal("adaptive", "global")).to_series().to_list() == [1, 1, 1]
    assert {"cosine", "pearson"} <= set(results.tables["split_weights"]["metric"])
    assert results.tables["examples"]["gold"].to_list() == pytest.approx([0.4 / 5])


def test_paper_base_fits_each_published_split_once():
    results = prepared("paper_base").run()
    parts = ["STS 2012", "STS 2014", "STS 2015", "assignment 1", "assignment 4", "TrecQA"]
    fits = results.diagnostics.select("model", "part").rows()
    assert fits == [*(("global", part) for part in parts), ("sts_ranker", "TrecQA")]
    assert means(results, "sts", "pearson")["global", None] > 0.3
    assert set(means(results, "asr", "map")) == {("global", None), ("sts_ranker", None)}


@pytest.mark.slow
def test_a_built_prior_lets_a_scorer_predict_with_no_labels(monkeypatch):
    monkeypatch.setattr(lists, "STS_QUERIES", 8)
    monkeypatch.setattr(lists, "INTENTS", {})
    monkeypatch.setattr(recipes, "COURSES", {"mohler": recipes.COURSES["mohler"]})
    seen = pl.col("domain") != "2015/answers-students"
    monkeypatch.setitem(datasets.PUBLIC, "corpora", {"toy": lambda: toy_corpora().filter(seen)})
    device = jax.devices("cpu")[0]
    files = {task: json.loads(recipes.shipped_prior(task, LIGHT, device)) for task in TASKS}
    assert all(file["fingerprint"] == LIGHT.fingerprints()[0] for file in files.values())
    built = {task: file["prior"] for task, file in files.items()}
    assert built["asr"]["taught_by"] == ["Mohler's questions", "TrecQA train and dev"]

    prior = replace(Prior.named("shipped"), pretrained=built)
    scorer = Scorer(task="sts", features="light", prior=prior, label_range=(0, 5))
    unseen = example().filter(domain="forum")
    predicted = scorer.predict(unseen.select("text_a", "text_b"))["prediction"].to_numpy()
    labels = unseen["label"].to_numpy()
    assert np.sqrt(np.mean((predicted - labels) ** 2)) < 0.9 * labels.std()

    entries = ["The train leaves at noon", "How to reset a password", "Soup needs more salt"]
    assert scorer.rank(["I forgot my password"], entries, 1)["candidate"].to_list() == [entries[1]]

    # With its weights negated it predicts backwards: so the scorer used this prior, not the shipped one.
    bias, *weights = built["sts"]["mean"]
    built["sts"]["mean"] = [bias, *(-weight for weight in weights)]
    negated = replace(prior, pretrained=built)
    backwards = Scorer(task="sts", features="light", prior=negated, label_range=(0, 5))
    assert np.corrcoef(backwards.predict(unseen.select("text_a", "text_b"))["prediction"], labels)[0, 1] < 0
