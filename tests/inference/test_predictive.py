"""The predictive groups, against the dense Gaussian and under whichever ArviZ is installed."""

from dataclasses import replace

import arviz as az
import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpyro.infer import Predictive
from scipy import stats
from scipy.special import expit

from stsjax.fitting.design import build_design
from stsjax.inference.groups import Groups, for_arviz, to_tree
from stsjax.inference.predictive import posterior_predictive, prior_predictive
from stsjax.inference.replay import Bound
from stsjax.model import grades
from stsjax.model.hierarchy import hierarchy
from stsjax.model.spec import ModelData
from stsjax.model.tree import Tree
from tests.inference import cases, dense, latent_cases
from tests.inference.test_against_nuts import CAREFUL, nuts, z_scores
from tests.inference.test_posterior import made_up

DRAWS = 20_000
BEFORE_1 = az.__version__.startswith("0.")


def one_draw_repeated(name):
    posterior, rows = made_up(name, chains=1, draws=1)
    draws = {site: value.repeat(DRAWS, axis=1) for site, value in posterior.draws.items()}
    return replace(posterior, draws=draws), rows


def dense_parts(posterior, rows):
    """The rows' scores without the text effect, its covariance, and the noise's."""
    w, noise, amplitude = (posterior.flat(site)[0][rows.leaf] for site in ("w_domain", "noise", "amplitude"))
    smooth = amplitude[:, None] * rows.basis
    return (
        np.vecdot(rows.features, w),
        (rows.leaf[:, None] == rows.leaf) * (smooth @ smooth.T),
        np.diag(noise**2),
    )


def assert_moments(draws, mean, covariance):
    deviation = np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(axis=0) - mean) / deviation).max() < 4.5 / np.sqrt(DRAWS)
    miss = (np.cov(draws.T) - covariance) / np.outer(deviation, deviation)
    assert np.abs(miss).max() < 4.5 * np.sqrt(2 / DRAWS)


def test_the_text_effect_is_drawn_given_all_labels():
    posterior, rows = one_draw_repeated("better")
    score, effect, noise = dense_parts(posterior, rows)
    gain = effect @ np.linalg.inv(effect + noise)
    mean, covariance = score + gain @ (rows.label - score), effect - gain @ effect + noise
    assert_moments(posterior_predictive(posterior, rows), mean, covariance)


def test_held_out_each_label_is_drawn_given_the_others():
    posterior, rows = one_draw_repeated("better")
    score, effect, noise = dense_parts(posterior, rows)
    precision = np.linalg.inv(effect + noise)
    mean = rows.label - precision @ (rows.label - score) / np.diag(precision)
    assert_moments(
        posterior_predictive(posterior, rows, held_out=True), mean, np.diag(1 / np.diag(precision))
    )


def test_each_row_follows_its_own_likelihood():
    posterior, rows = one_draw_repeated("mixed")
    draws, binary = posterior_predictive(posterior, rows), cases.binary(rows)
    score = np.vecdot(rows.features, posterior.flat("w_domain")[0][rows.leaf])
    noise = posterior.flat("noise")[0][posterior.spec.residual.group[rows.leaf]]
    variance = np.where(binary, expit(score) * expit(-score), noise**2)
    assert set(np.unique(draws[:, binary])) == {0, 1}
    assert_moments(draws, np.where(binary, expit(score), score), np.diag(variance))


def test_the_seed_decides_the_draws():
    posterior, rows = made_up("better")
    first, again, other = (posterior_predictive(posterior, rows, seed) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).all()


def test_prior_labels_belong_to_the_prior_draws_beside_them():
    spec, rows = cases.labelled("mixed")
    sites, label = prior_predictive(Bound(hierarchy, spec, rows))
    graded = ~cases.binary(rows)
    score = np.vecdot(rows.features, sites["w_domain"][:, rows.leaf])
    standard = (label - score) / sites["noise"][:, spec.residual.group[rows.leaf]]
    assert stats.kstest(standard[:, graded].ravel(), "norm").pvalue > 1e-3
    assert set(np.unique(label[:, ~graded])) == {0, 1}


@pytest.fixture(scope="module")
def fitted():
    """Two domains of 150 rows, with a text effect as large as the noise that few rows share."""
    rng, tree = np.random.default_rng(0), Tree.grow([("news",), ("quiz",)], ["domain"])
    spec = cases.better_spec(
        tree, cases.FEATURES, np.ones(2, bool), [cases.belief(0)], task_depth=0, noise_depth=1, smooth=True
    )
    leaf, features = np.arange(300) % 2, np.column_stack([np.ones(300), rng.normal(size=300)])
    basis = np.eye(50)[np.arange(300) // 6]
    label = rng.normal(features @ [0.5, 0.2] + np.vecdot(basis, rng.normal(0, 0.4, (2, 50))[leaf]), 0.4)
    rows = ModelData(features, leaf, np.zeros(300, int), label, basis)
    return cases.posterior_of(spec, rows, draws=500), rows


@pytest.fixture(scope="module")
def groups(fitted):
    return for_arviz(to_tree(*fitted, {"task": ["sts"] * 300}, wanted=Groups(predictive=True, held_out=True)))


def test_all_groups_share_their_names(groups, fitted, tmp_path):
    groups.to_netcdf(str(tmp_path / "fit.nc"))
    saved = az.from_netcdf(tmp_path / "fit.nc")
    for name in ("observed_data", "log_likelihood", "prior_predictive", "posterior_predictive"):
        label = saved[name]["label"]
        assert label.dims == (("pair",) if name == "observed_data" else ("chain", "draw", "pair"))
        assert label["domain"].values.tolist() == ["news", "quiz"] * 150
        assert set(label["task"].values) == {"sts"}
    assert {name: value.dims for name, value in saved["prior"].data_vars.items()} == {
        name: value.dims for name, value in saved["posterior"].data_vars.items()
    }
    assert (saved["observed_data"]["label"].values == fitted[1].label).all()


@pytest.mark.parametrize("group", ["prior", "posterior"])
def test_arviz_plots_the_predictive_check(groups, group):
    if BEFORE_1:
        az.plot_ppc(groups, group=group, num_pp_samples=20)
    else:
        az.plot_ppc_dist(groups, group=f"{group}_predictive", num_samples=20, backend="matplotlib")
    assert len(plt.gcf().axes[0].lines) >= 20
    plt.close("all")


def test_loo_pit_is_the_leave_one_out_distribution_function(groups, fitted):
    posterior, rows = fitted
    found = az.loo_pit(groups, y="label") if BEFORE_1 else az.loo_pit(groups)["label"].values
    model = dense.gaussian(
        posterior.spec, rows, {site: posterior.flat(site).mean(axis=0) for site in posterior.draws}
    )
    precision = np.linalg.inv(model.covariance)
    expected = stats.norm.cdf(precision @ model.observed / np.sqrt(np.diag(precision)))[:300]
    assert np.abs(found - expected).mean() < 0.015  # 2,000 draws leave an error of 0.007


def test_arviz_summarises_and_compares_with_all_groups_there(groups, fitted):
    posterior, rows = fitted
    worse = replace(posterior, draws=posterior.draws | {"noise": 3 * posterior.draws["noise"]})
    models = {"worse": for_arviz(to_tree(worse, rows, wanted=Groups(log_likelihood=True))), "fitted": groups}
    assert list(az.compare(models).index) == ["fitted", "worse"]
    assert az.summary(groups, round_to="none")["mean"]["noise[news]"] == pytest.approx(0.4, abs=0.08)


def with_latent_scores(likelihood, graders):
    design = build_design(latent_cases.labelled(likelihood, graders), latent_cases.config(likelihood))
    return design.spec, design.data


@pytest.mark.slow
def test_new_labels_are_each_rows_own_grades_and_name_their_graders():
    spec, rows = with_latent_scores("ordinal", graders=True)
    groups = to_tree(cases.posterior_of(spec, rows, draws=100), rows, wanted=Groups(predictive=True))
    for name in ("prior_predictive", "posterior_predictive"):
        label = groups[name]["label"]
        assert grades.are_grades(label.values, rows.step).all()
        assert label["grader"].values.tolist() == latent_cases.dataset(graders=True).grader.to_list()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("likelihood", "graders"), [("censored", False), ("bernoulli", False), ("ordinal", True)]
)
def test_with_latent_scores_the_labels_are_those_of_nuts_and_the_function(likelihood, graders):
    spec, rows = with_latent_scores(likelihood, graders)
    found = nuts(spec, rows, 4000, CAREFUL)
    draws = {site: found[site][0] for site in (*spec.sites, "smooth", "answer_noise") if site in found}
    with jax.enable_x64(True):
        theirs = np.asarray(Predictive(hierarchy, draws)(jax.random.key(0), spec, rows.unlabelled())["score"])
    ours = posterior_predictive(cases.posterior_of(spec, rows), rows)
    assert z_scores(ours[None], theirs[None]).max() < 4.5
    assert z_scores(ours[None] ** 2, theirs[None] ** 2).max() < 4.5
