"""A scorer's model under NumPyro's own tools."""

import pickle
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide, init_to_median, log_likelihood
from numpyro.infer.inspect import get_model_relations
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import log_density

import stsjax
from stsjax import storage
from stsjax.model.hierarchy import ModelData, ModelSpec, hierarchy, unnormalised
from tests.inference import cases
from tests.inference.test_against_nuts import z_scores
from tests.release.cases import model_file

KEY = jax.random.key(0, impl="rbg")  # the quickest generator to compile
SHIPPED = ("sts", "sas_prompts", "asr", "mixed", "individual", "global", "ranked_list", "default_encoder")
OTHERS = ("weak_prior", "paper_prior", "paper_prior_mixed", "robust", "format 2")
GUIDES = (
    "AutoNormal",
    "AutoDelta",
    "AutoDiagonalNormal",
    "AutoMultivariateNormal",
    "AutoLowRankMultivariateNormal",
)


def slow_but(names, *quick):
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in names]


@cache
def saved(name):
    """A saved model, which needs no encoder since it never predicts here."""
    path = Path(__file__).parent / "saved" / "format2.stsjax" if name == "format 2" else model_file(name)
    return stsjax.Scorer.of(storage.read(path))


def continuous(name):
    model = saved(name).numpyro_model()
    return handlers.block(handlers.condition(model, {"apart": np.zeros(2, int)}), hide=["apart"])


def svi(model, guide, steps):
    """The losses and the parameters, from one compiled program."""
    inference = SVI(model, guide, numpyro.optim.Adam(0.01), Trace_ELBO())
    result = jax.jit(lambda key: inference.run(key, steps, progress_bar=False))(KEY)
    return np.asarray(result.losses), result.params


def nuts(model, draws):
    @jax.jit
    def run(key):
        kernel = NUTS(model, target_accept_prob=0.9, init_strategy=init_to_median)
        mcmc = MCMC(kernel, num_warmup=400, num_samples=draws, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples(group_by_chain=True)

    return jax.device_get(run(KEY))


def decentred(model):
    """A task's weights stay centred. Otherwise NUTS sticks where the scale of `strictness` is large."""
    names = [level.nodes.name for level in model.args[0].levels if level.nodes.name != "task"]
    return handlers.reparam(model, {f"w_{name}": LocScaleReparam(0) for name in names})


@pytest.mark.parametrize("name", slow_but(SHIPPED + OTHERS, "mixed", "robust"))
def test_every_site_can_be_drawn_and_only_the_labels_are_observed(name):
    model, sites = saved(name).numpyro_model(), {}
    jax.eval_shape(lambda: sites.update(handlers.trace(handlers.seed(model, 0)).get_trace()))
    spec, data = model.args
    assert (model.func, type(spec), type(data)) == (hierarchy, ModelSpec, ModelData)
    observed = {name for name, site in sites.items() if site.get("is_observed")}
    frames = {
        frame for site in sites.values() if site["type"] == "sample" for frame in site["cond_indep_stack"]
    }
    assert len({frame.name for frame in frames}) == len(frames)  # which guides insist on
    assert observed == {likelihood.site for likelihood in spec.likelihoods}
    assert set(get_model_relations(model)["sample_dist"]) - {"smooth"} == {*spec.sites, *observed}
    drawing = numpyro.render_model(model, render_distributions=True).source
    assert all(site in drawing for site in spec.sites)
    assert pickle.loads(pickle.dumps(model)).func is hierarchy


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES)
def test_every_usual_guide_learns(guide):
    model = saved("mixed").numpyro_model()
    losses, _ = svi(model, getattr(autoguide, guide)(model), 300)
    assert np.isfinite(losses).all()
    assert losses[-30:].mean() < losses[:30].mean()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "x64"), [(name, at % 2 == 0) for at, name in enumerate(SHIPPED + OTHERS)])
def test_every_tree_takes_a_guide(name, x64):
    with jax.enable_x64(x64):
        losses, _ = svi(model := continuous(name), autoguide.AutoNormal(model), 200)
    assert losses.dtype == (np.float64 if x64 else np.float32)
    assert losses[-20:].mean() < losses[:20].mean() < np.inf


@pytest.mark.parametrize("name", slow_but(SHIPPED, "mixed"))
def test_the_shipped_prior_is_the_samplers_to_within_its_stated_bound(name):
    # The ratio of two densities, over draws from one of them, gives their distance in total variation.
    spec, data = saved(name).numpyro_model().args
    arguments = spec, data.take(np.arange(0))

    def log_ratio(key):
        sites = handlers.trace(handlers.seed(hierarchy, key)).get_trace(*arguments)
        values = {name: site["value"] for name, site in sites.items() if site["type"] == "sample"}
        theirs, ours = (log_density(model, arguments, {}, values)[0] for model in (unnormalised, hierarchy))
        return theirs - ours

    with jax.enable_x64(True):
        logs = np.asarray(jax.jit(lambda keys: jax.lax.map(log_ratio, keys))(jax.random.split(KEY, 2000)))
    ratio = np.exp(logs - logs.mean())
    distance = np.abs(ratio / ratio.mean() - 1).mean() / 2
    assert distance < (0.02 if name == "mixed" else 0.001)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "x64"), [("sts", False), ("mixed", True)])
def test_nuts_on_the_reparametrised_function_matches_the_fast_kernel(name, x64):
    with jax.enable_x64(x64):
        theirs = nuts(decentred(saved(name).numpyro_model()), 2000)
    for site, ours in cases.posterior_of(*saved(name).numpyro_model().args).draws.items():
        draws = theirs[site]
        if not site.startswith("w_"):
            ours, draws = np.log(ours), np.log(draws)
        assert z_scores(ours, draws).max() < 5, site


@pytest.mark.parametrize("name", slow_but(["sts", "sas_prompts", "weak_prior"], "sas_prompts", "weak_prior"))
def test_the_prior_predictive_spread_is_of_the_order_of_the_range(name):
    model = saved(name).numpyro_model(observed=False)
    label = np.asarray(jax.jit(Predictive(model, num_samples=1000))(jax.random.key(0))["score"])
    assert 0.15 < label.std() < 2
    assert -0.1 < np.median(label) < 1


def test_posterior_draws_go_through_predictive_and_log_likelihood(numeric, numbers):
    posterior, data = numeric.result_.model.posterior, numeric.numpyro_model().args[1]
    draws = {site: posterior.flat(site) for site in posterior.draws}
    label = jax.jit(Predictive(numeric.numpyro_model(observed=False), draws))(jax.random.key(0))["score"]
    assert_allclose(label.mean(axis=0), numeric.predict(numbers)["prediction"], atol=0.005)
    found = jax.jit(partial(log_likelihood, numeric.numpyro_model()))(draws)
    assert list(found) == ["score"]
    assert_allclose(found["score"], posterior.log_likelihood(data), atol=1e-3)


@pytest.mark.slow
def test_one_more_term_is_learned_through_the_offset(numbers):
    extra = np.random.default_rng(1).normal(size=len(numbers))
    table = numbers.with_columns(label=numbers["label"] + 0.05 * extra)
    model = stsjax.Scorer(features=["u", "v"], prior="weak", label_range=(-1, 2)).fit(table).numpyro_model()

    def extended():
        model(offset=numpyro.sample("slope", dist.Normal(0, 0.1)) * extra / 3)

    _, params = svi(extended, autoguide.AutoDelta(extended), 1000)
    assert params["slope_auto_loc"] == pytest.approx(0.05, abs=0.015)


def test_the_groups_name_each_pairs_place(grader, answers):
    groups = grader.to_arviz(predictive=True)
    observed = groups["observed_data"]["label"]
    assert_allclose(observed, answers["label"].drop_nulls() / 5)
    assert set(observed["task"].values) == {"sas"}
    assert groups["posterior"]["w_question"].sel(question=observed["question"]).sizes["pair"] == len(observed)
    assert len(set(zip(observed["question"].values, answers.drop_nulls("label")["prompt"], strict=True))) == 4
    predicted = grader.predict(answers.drop_nulls("label"))["prediction"] / 5
    replicated = groups["posterior_predictive"]["label"].mean(["chain", "draw"])
    by_rule = grader.result_.labelled.verdicts.any(axis=1)
    assert_allclose(replicated.clip(0, 1)[~by_rule], predicted.filter(~by_rule), atol=0.02)
    assert groups["prior_predictive"]["label"].sizes["pair"] == len(observed)
    assert grader.posterior_["observed_data"]["label"].equals(observed)


def test_a_model_with_no_domain_level_still_names_the_domains():
    observed = saved("global").posterior_["observed_data"]
    assert observed["domain"].values.tolist() == saved("sts").result_.labelled.groups["domain"].to_list()


def test_a_scorer_with_no_labels_says_what_to_do():
    for method in stsjax.Scorer().numpyro_model, stsjax.Scorer().to_arviz:
        with pytest.raises(stsjax.InputError, match="Call `fit`"):
            method()


def test_a_scorer_prints_its_prior(grader):
    assert str(grader).splitlines()[:2] == [repr(grader), "The shipped prior"]
    assert "pretrained for sas" in str(grader)
    assert "noise_floor          0.07" in str(
        stsjax.Scorer(prior=stsjax.Prior.named("weak", noise_floor=0.07))
    )
