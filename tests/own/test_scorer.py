"""A user's model function in `Scorer`."""

import copy
from functools import partial

import arviz
import numpy as np
import numpyro
import numpyro.distributions as dist
import polars as pl
import pytest
from numpy.testing import assert_allclose
from numpyro.infer import BarkerMH
from scipy import stats

import stsjax
from stsjax import InputError, Notice, Scorer
from stsjax.data.example import example
from tests.own import models
from tests.own.models import NUMERIC, RATERS, SHORT, rows

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
TRAIN, TEST = rows(240), rows(3000, seed=1)
TINY = {"chains": 1, "warmup": 30, "draws": 20}


@pytest.fixture(scope="module")
def crossed():
    return Scorer(model=models.crossed, covariates=["late", "rater"], **NUMERIC, **SHORT).fit(TRAIN)


@pytest.fixture(scope="module")
def regression():
    return Scorer(model=models.regression, **NUMERIC, **SHORT).fit(TRAIN)


def covered(predicted):
    return predicted.select(pl.col("label").is_between("lower", "upper").mean()).item()


def test_a_crossed_effect_is_recovered_and_its_intervals_cover(crossed):
    posterior = crossed.posterior_["posterior"]
    effect = 8 * posterior["rater_effect"].mean(["chain", "draw"])
    assert list(effect["rater"].values) == list(RATERS)
    assert_allclose(effect - effect.mean(), list(RATERS.values()), atol=0.12)
    assert float(posterior["penalty"].mean()) == pytest.approx(0.5, abs=0.12)
    assert 0.86 <= covered(crossed.predict(TEST)) <= 0.94


def test_a_new_category_is_drawn_from_its_distribution_and_case_does_not_count(crossed):
    three = pl.concat([TEST[:1]] * 3).with_columns(rater=pl.Series(["ann", " ANN", "abe"]))
    known, shouted, new = (
        crossed.predict(three).select("prediction", width=pl.col("upper") - pl.col("lower")).rows()
    )
    assert known == shouted
    assert new[0] == pytest.approx(known[0] + 0.9, abs=0.5) and new[1] > 1.8 * known[1]


def test_a_saved_model_needs_its_function_again_and_gives_the_same_numbers(crossed, tmp_path):
    crossed.save(path := tmp_path / "own.stsjax")
    with pytest.raises(InputError, match=r"the function crossed, .* stsjax.load\(path, model="):
        stsjax.load(path)
    with pytest.raises(InputError, match="not the function that was fitted"):
        stsjax.load(path, model=models.student_weights)
    loaded = stsjax.load(path, model=models.crossed)
    assert loaded.predict(TEST[:5]).equals(copy.deepcopy(crossed).predict(TEST[:5]))
    assert loaded.posterior_["posterior"].equals(crossed.posterior_["posterior"])
    assert "rater_effect" not in stsjax.write_report(path).read_text() and "custom:crossed" in repr(loaded)


def test_a_function_with_the_same_sites_and_other_scores_is_refused(regression, tmp_path):
    regression.save(path := tmp_path / "own.stsjax")
    with pytest.raises(InputError, match="not the function that was fitted"):
        stsjax.load(path, model=partial(models.regression, scale=2.0))
    assert "Weights" not in stsjax.write_report(path).read_text()


def test_every_group_reaches_arviz(crossed):
    fit = crossed.to_arviz(predictive=True, log_prior=True)
    assert {"slope", "rater_effect", "penalty", "w_domain", "noise"} <= set(fit["prior"].data_vars)
    assert {"energy", "acceptance_rate", "diverging", "n_steps"} <= set(fit["sample_stats"].data_vars)
    assert_allclose(fit["log_prior"]["slope"], stats.norm(0, 0.5).logpdf(fit["posterior"]["slope"]))
    plain = Scorer(**NUMERIC, log_likelihood=True).fit(TRAIN).posterior_
    assert arviz.compare({"plain": plain, "crossed": fit}).index[0] == "crossed"
    miss = fit["posterior_predictive"]["label"].mean(["chain", "draw"]) - fit["observed_data"]["label"]
    assert 8 * float(miss.std()) == pytest.approx(0.4, abs=0.06)


def test_a_likelihood_of_the_users_own_matches_least_squares(regression):
    x, x_test = (regression.transform(table).to_numpy() for table in (TRAIN, TEST))
    w, [squares], *_ = np.linalg.lstsq(x, TRAIN["label"].to_numpy())
    predicted, margin = regression.predict(TEST), stats.norm.ppf(0.95) * np.sqrt(squares / (len(x) - 2))
    assert np.abs(predicted["prediction"].to_numpy() - x_test @ w).mean() < 0.03
    assert (predicted["upper"] - predicted["lower"]).mean() == pytest.approx(2 * margin, rel=0.03)

    fit = regression.to_arviz(predictive=True)
    w, noise = (fit["posterior"][name].values[0, 0] for name in ("w", "sigma"))
    expected = stats.norm(x @ w, noise).logpdf(fit["observed_data"]["label"])
    assert_allclose(fit["log_likelihood"]["label"][0, 0], expected, rtol=1e-6)


def test_weights_may_have_a_family_with_a_shape():
    train, test = models.rows(90), models.rows(30, seed=1)
    heavy = Scorer(**models.NUMERIC, model=models.student_weights, chains=1, warmup=100, draws=100).fit(train)
    usual = Scorer(**models.NUMERIC).fit(train)
    assert_allclose(heavy.predict(test)["prediction"], usual.predict(test)["prediction"], atol=0.2)


def test_transform_gives_the_columns_of_the_fit():
    answers = example().filter(task="sas")
    scorer = Scorer(features="light", label_range=(0, 5)).fit(answers)
    columns = scorer.transform(answers)
    assert columns.columns == list(scorer.posterior_["posterior"]["feature"].values)
    learned = scorer.posterior_["observed_data"]["pair"].values
    assert_allclose(columns.to_numpy()[learned], scorer.numpyro_model().args[1].features)


def test_pair_is_the_row_in_the_table_and_an_update_numbers_on():
    table = TRAIN[:12].with_columns(label=pl.when(pl.int_range(12) % 3 > 0).then("label"))
    scorer = Scorer(**NUMERIC).fit(table)
    assert list(scorer.posterior_["observed_data"]["pair"]) == [1, 2, 4, 5, 7, 8, 10, 11]
    assert list(scorer.update(TEST[:2]).posterior_["observed_data"]["pair"][-2:]) == [12, 13]


def test_discrete_sites_get_mixed_hmc_and_a_new_row_draws_its_own():
    table = TRAIN[:20].with_columns(label=pl.Series([1.2, 2.8] * 10))
    scorer = Scorer(model=models.mixture, **NUMERIC, chains=1, warmup=100, draws=100).fit(table)
    assert_allclose(scorer.posterior_["posterior"]["z"].mean(["chain", "draw"]), [0, 1] * 10, atol=0.02)
    predicted = scorer.predict(table)
    assert_allclose(predicted["prediction"], 2.0, atol=0.1)
    assert predicted["lower"].max() < 1.2 < 2.8 < predicted["upper"].min()
    with pytest.raises(InputError, match=r"has a discrete variable.*'mixed_hmc'"):
        Scorer(model=models.mixture, sampler="nuts", **NUMERIC).fit(table)


@pytest.mark.parametrize("sampler", ["metropolis", BarkerMH])
def test_case_66_other_samplers_keep_the_functions_sites(sampler, regression):
    scorer = Scorer(model=models.regression, sampler=sampler, **NUMERIC, chains=1, warmup=500, draws=1000)
    fit = scorer.fit(TRAIN).posterior_
    assert_allclose(
        fit["posterior"]["w"].mean(["chain", "draw"]),
        regression.posterior_["posterior"]["w"].mean(["chain", "draw"]),
        atol=0.002,
    )
    assert 0.2 < fit["sample_stats"]["acceptance_rate"].mean() < 0.7


def with_offset(offset):
    def model(spec, data, covariates):
        level = numpyro.sample("level", dist.Normal(0.5, 0.01))
        numpyro.sample("y", dist.Normal(level + offset(covariates), 0.05), obs=data.label)

    return Scorer(model=model, covariates=["late", "rater"], **NUMERIC, **TINY).fit(TRAIN[:40])


def test_a_term_that_depends_on_the_other_rows_is_pointed_out_or_refused():
    scorer = with_offset(lambda covariates: 0.2 * (covariates["late"] - covariates["late"].mean()))
    with pytest.warns(Notice, match="Centre and scale with fixed numbers"):
        scorer.predict(TEST[:1])
    with pytest.raises(InputError, match="Centre and scale with fixed numbers"):
        scorer.predict(TEST.filter("late"))


def test_an_index_beyond_a_site_is_refused_and_never_clipped():
    scorer = with_offset(
        lambda covariates: numpyro.sample("e", dist.Normal(np.zeros(4), 0.1))[covariates["rater"]]
    )
    with pytest.raises(InputError, match=r"out-of-bounds.*covariates.plate"):
        scorer.predict(TEST[:1].with_columns(rater=pl.lit("new")))


def test_entries_that_depend_on_each_other_cannot_grow():
    def offset(covariates):
        size = len(covariates.categories("rater"))
        return numpyro.sample("e", dist.ZeroSumNormal(0.1, (size,)))[covariates["rater"]]

    with pytest.raises(InputError, match=r"'e' has the shape .* depend on each other"):
        with_offset(offset).predict(TEST[:1].with_columns(rater=pl.lit("new")))


@pytest.mark.parametrize(
    ("keywords", "table", "message"),
    [
        ({"model": "adaptive"}, TRAIN, "reads no covariates"),
        ({"sampler": "gibbs"}, TRAIN, "knows only the built-in models"),
        ({"covariates": ["lait"]}, TRAIN, "Did you mean 'late'"),
        (
            {},
            TRAIN.with_columns(late=pl.when(pl.int_range(240) != 6).then("late")),
            "Row 7.*covariate 'late'",
        ),
        ({}, TRAIN.drop("label"), "learns from labels"),
        ({"model": lambda *_: numpyro.sample("x", dist.Normal())}, TRAIN, "must observe each row's label"),
    ],
)
def test_a_mistake_is_named(keywords, table, message):
    with pytest.raises(InputError, match=message):
        Scorer(**{"model": models.crossed, "covariates": ["late", "rater"], **NUMERIC} | keywords).fit(table)


def test_what_needs_the_closed_forms_is_refused(crossed):
    partly = TEST[:9].with_columns(label=pl.lit(None, pl.Float64))
    for work in (crossed.suggest, crossed.explain, lambda _: crossed.leave_one_out()):
        with pytest.raises(InputError, match="built-in model"):
            work(partly)
    assert crossed.grade(partly)["prediction"].is_not_null().all()


def test_a_file_gives_the_covariates_of_a_data_frame(crossed, tmp_path):
    TEST[:30].rename({"late": "Late"}).write_csv(path := tmp_path / "new.csv")
    assert_allclose(
        crossed.predict(crossed.read(path))["prediction"], crossed.predict(TEST[:30])["prediction"]
    )
    TEST[:3].with_columns(late=pl.Series(["1", "l", "0"])).write_csv(path)
    with pytest.raises(InputError, match="'l' is not a number"):
        crossed.read(path)


def answers(likelihood):
    table = example().filter(task="asr" if likelihood == "logistic" else "sas")
    if likelihood == "bernoulli":
        return table.with_columns(label=5 * (pl.col("label") > 2.5))
    if likelihood == "graders":
        second = table.with_columns(label=(pl.col("label") - 0.5).clip(0, 5), grader=pl.lit("b"))
        return pl.concat([table.with_columns(grader=pl.lit("a")), second[::3]])
    return table


LESS_SURE = pytest.mark.xfail(
    strict=True, reason="The closed form averages variances over the draws, and is 0.017 less sure here."
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "likelihood",
    ["gaussian", "censored", "ordinal", pytest.param("bernoulli", marks=LESS_SURE), "logistic", "graders"],
)
def test_the_built_in_function_gives_the_built_in_predictions(likelihood):
    """The test rows are of known questions, of a new question, and of a new domain."""
    table = answers(likelihood).with_row_index()
    question = pl.col("text_a" if likelihood == "logistic" else "prompt")
    train = table.filter(pl.col("index") % 2 == 0, question != question.last())
    test = pl.concat([table, table.with_columns(domain=pl.lit("elsewhere"))])
    named = (
        likelihood
        if likelihood not in ("logistic", "graders")
        else "gaussian"
        if likelihood == "graders"
        else "auto"
    )
    settings = {"features": "light", "label_range": (0, 5), "likelihood": named, "log_likelihood": True}
    ours = Scorer(**settings, sampler="gibbs").fit(train)
    theirs = Scorer(**settings, model=models.built_in, chains=2, warmup=400, draws=1000).fit(train)
    span = 1 if likelihood == "logistic" else 5
    gaps = (
        ours.predict(test)[:, -5:].select(pl.col(pl.Float64))
        - theirs.predict(test)[:, -5:].select(pl.col(pl.Float64))
    ) / span
    assert gaps["prediction"].abs().mean() < 0.006 and gaps["prediction"].abs().max() < 0.03
    assert max(gaps["lower"].abs().mean(), gaps["upper"].abs().mean()) < 0.02
    elpd = [each.posterior_["log_likelihood"]["label"].mean(["chain", "draw"]) for each in (ours, theirs)]
    assert float(abs(elpd[0] - elpd[1]).mean()) < 0.03
