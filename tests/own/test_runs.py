"""A researcher's sweep: a model function, sound comparisons, ArviZ's groups and a paper's tables."""

import json
import warnings
from pathlib import Path

import arviz
import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import stsjax
from stsjax import InputError, Scorer
from stsjax.report.markup import as_latex, as_markdown
from stsjax.report.tables import Cell, Row, Table
from stsjax.scoring.prediction import predict
from tests.cli.runs import numeric_job, run
from tests.own.models import NUMERIC, rows

OUT = Path("out")
FUNCTION = ["++model.function._target_=tests.own.models.crossed", "data.covariates=[late,rater]"]


def job(**changes):
    return numeric_job("pairs.csv", **{"data.label_range": "[-2,6]", "likelihood": "gaussian"} | changes)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows(150).write_csv("pairs.csv")


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("own"))
        rows(150).write_csv("pairs.csv")
        lengths = ["sampler.chains=2", "sampler.warmup=200", "sampler.draws=200"]
        groups = ["predictive=true", "held_out=true", "log_prior=true"]
        own = job(model="adaptive,custom", train_sizes="[25]")
        run(*own, *FUNCTION, *lengths, *groups, "baselines=true", "hydra.sweep.dir=out", "-m")
    return stsjax.load_run(folder / "out")


def test_the_sweep_ranks_the_users_model_above_the_built_in_one_and_the_baselines(sweep):
    errors = dict(sweep.summary.filter(metric="rmse_points").select("model", "mean").rows())
    assert min(errors, key=errors.get) == "custom" and errors["custom"] < 0.55
    assert {"adaptive", "domain_mean", "pooled_ridge", "domain_ridge", "stacking"} < set(errors)
    gaps = sweep.tables["differences"].filter(rival="custom")
    assert (
        gaps.filter(metric="log_score")["difference"].item()
        < 0
        < gaps.filter(metric="crps")["difference"].item()
    )


def test_each_job_has_a_posterior_that_says_which_fit_it_is(sweep):
    ours, theirs = sweep.posteriors["adaptive"], sweep.posteriors["custom"]
    about = theirs["posterior"].attrs
    assert (about["model"], about["train_size"], about["split"], about["sampler"]) == (
        "custom",
        25,
        0,
        "nuts",
    )
    assert json.loads(about["config"])["data"]["covariates"] == ["late", "rater"]
    pair = theirs["observed_data"]["pair"].values
    assert list(pair) == list(ours["log_likelihood"]["pair"].values)
    assert_allclose(8 * theirs["observed_data"]["label"] - 2, rows(150)["label"][pair - 1])
    assert not set(pair) & set(sweep.jobs["custom"].predictions["row"])
    assert arviz.compare(sweep.posteriors).index[0] == "custom"
    with pytest.raises(InputError, match="a posterior for each job"):
        _ = sweep.posterior


@pytest.mark.parametrize("model", ["adaptive", "custom"])
def test_arviz_takes_a_runs_posterior(sweep, model):
    plt.switch_backend("agg")
    fit, is_old = sweep.posteriors[model], arviz.__version__.startswith("0.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if model == "custom":
            arviz.plot_energy(fit)
            assert np.all(np.asarray(arviz.bfmi(fit) if is_old else arviz.bfmi(fit)["energy"]) > 0.3)
        if is_old:
            arviz.plot_ppc(fit, num_pp_samples=5), arviz.plot_loo_pit(fit, "label")
            sensitivity = arviz.psens(fit, var_names=["noise"])
        else:
            arviz.plot_ppc_dist(fit), arviz.plot_loo_pit(fit)
            sensitivity = arviz.psense_summary(fit, var_names=["noise"])["prior"]
    plt.close("all")
    assert np.isfinite(sensitivity).all()


def test_every_table_and_figure_of_the_page_is_ready_for_a_paper(sweep):
    for each in (sweep, sweep.jobs["custom"]):
        page = (each.folder / "report.html").read_text(encoding="utf-8")
        for kind in ("md", "tex"):
            assert len(list(each.folder.glob(f"tables/*.{kind}"))) == page.count("<table>")
        figures = list(each.folder.glob("figures/*.svg"))
        assert figures and all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in figures)
    mean = sweep.summary.filter(model="custom", metric="pearson")["mean"].item()
    assert f"{mean:.4f} $\\pm$" in (sweep.folder / "tables/summary-sts-main.tex").read_text(encoding="utf-8")


def test_a_users_text_stays_text_in_markdown_and_latex():
    table = Table("50% & more", ["a|b"], [Row([Cell(r"[x] \input{a_b} <i>", "\N{MINUS SIGN}1 to\n2", True)])])
    assert r"**\[x\] \\input{a_b} \<i\>** (−1 to 2)" in as_markdown(table) and r"a\|b" in as_markdown(table)
    latex = as_latex(table)
    assert r"\caption{50\% \& more.}" in latex and r"\toprule" in latex and "hline" not in latex
    assert r"\textbf{{[}x] \textbackslash{}input\{a\_b\} \textless{}i\textgreater{}} ($-$1 to 2)" in latex


def test_case_65_jobs_with_other_trees_and_one_group_by_are_paired_and_agree():
    levels = "data.levels=[domain],[rater],[]"
    run(*job(model="global"), levels, "data.group_by=[domain]", "hydra.sweep.dir=out", "-m")
    sweep = stsjax.load_run(OUT)
    gaps = sweep.tables["differences"].filter(pl.col("metric").is_in(["pearson", "rmse", "crps"]))
    assert set(gaps["data.levels"]) == {"[rater]", "[]"} and gaps["difference"].abs().max() < 3e-3
    assert set(sweep.metrics["domain"]) == {"forum", "news", "quiz"}
    assert set(sweep.summary["data.levels"]) == {"[domain]", "[rater]", "[]"}


def test_a_fixed_test_set_may_hold_a_new_domain_and_is_never_trained_on():
    rows(40, seed=1, domains=("news", "chat")).write_csv("test.csv")
    for sizes, trained in (("[10]", 30), ("[]", 150)):
        run(*job(train_sizes=sizes), "data.test_path=test.csv", "baselines=true", "hydra.run.dir=out")
        result = stsjax.load_run(OUT)
        assert result.posterior["observed_data"].sizes["pair"] == trained
        assert result.predictions["row"].to_list() == list(range(1, 41))
        assert set(result.metrics["domain"]) == {"news", "chat"} and set(result.metrics["n_test"]) == {20}
        assert result.summary.filter(metric="rmse_points")["mean"].max() < 1.5


def test_keep_chooses_further_fits():
    run(*job(), "keep.splits=[0,1]", "hydra.run.dir=out")
    kept = stsjax.load_run(OUT).posteriors
    assert [(name, each["posterior"].attrs["split"]) for name, each in kept.items()] == [
        ("adaptive-10-0", 0),
        ("adaptive-10-1", 1),
    ]
    run(*job(), "hydra.run.dir=out")
    assert not list(OUT.glob("posteriors/*"))
    assert "keep.models" in run(*job(), "keep.models=[global]", "hydra.run.dir=out", code=2).err


def test_a_combination_that_cannot_run_is_skipped_before_the_launch():
    printed = run(*job(), "sampler=mixed_hmc,gibbs", "hydra.sweep.dir=out", "-m")
    assert "Skipped sampler=mixed_hmc: The sampler 'mixed_hmc' needs a discrete" in printed.err
    assert "Launching 1 jobs" in printed.err and "1 of 1 jobs" in printed.out
    assert not (OUT / "0").exists() and "Skipped sampler=mixed_hmc" in (OUT / "report.html").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        (["sampler=custom", "+sampler.kernel._target_=a.b"], "Write ++sampler.kernel._target_=a.b"),
        (["+sampler=nuts"], "Write sampler=nuts, with no plus"),
        (["++sampler=nuts"], "Write sampler=nuts, with no plus"),
        (["+splits=3"], "Write splits=3, with no plus"),
        (["data.covariates=late"], "Write 'data.covariates=[late]'"),
        (["model=custom"], "as in ++model.function._target_="),
    ],
)
def test_a_failed_composition_says_how_to_write_the_override(overrides, advice):
    assert advice in run(*overrides, code=2).err


@pytest.mark.filterwarnings("ignore::stsjax.Notice")
def test_the_log_score_and_the_crps_match_their_definitions():
    scorer, test = Scorer(**NUMERIC).fit(rows(90)), rows(6, seed=1)
    _, predictive = predict(scorer.result_, scorer.read(test).pairs)
    label, none = test["label"].to_numpy(), np.full(6, np.nan)
    log_scores, crps = predictive.log_scores(label, none), predictive.crps(label)
    by_grade = predictive.log_scores(label.round(), np.full(6, 1 / 8))
    for [row, *_], task, score in predictive.parts:
        dof, scale = task.likelihood._student(score)
        own, unit = stats.t(dof, score.mean[0], scale[0]), (label[row] + 2) / 8
        assert log_scores[row] == pytest.approx(own.logpdf(unit), abs=1e-4)
        exact = integrate.quad(
            lambda x, own=own, unit=unit: (own.cdf(x) - (x >= unit)) ** 2, 0, 1, points=[unit]
        )
        assert crps[row] == pytest.approx(exact[0], rel=0.01)
        assert by_grade[row] == pytest.approx(np.log(predictive.probabilities(1.0)[label[row].round()][row]))
