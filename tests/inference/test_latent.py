"""The likelihoods with a latent score, and the graders' model, on the fast kernel and on the others."""

from dataclasses import replace

import jax
import numpy as np
import polars as pl
import pytest

from stsjax.fitting.design import build_design
from stsjax.inference.gibbs import adaptation, problem, rows, sweep
from stsjax.model.likelihoods import Ordinal
from tests.inference import cases, latent_cases
from tests.inference.latent_cases import LATENT
from tests.inference.test_against_nuts import disagreements, z_scores
from tests.inference.test_calibration import miscalibrated

REGIMES = ("usual", "lopsided", "separated")
MODELS = [(name, False, regime) for name in LATENT for regime in REGIMES]
MODELS += [("gaussian", True, "usual"), *((name, True, "usual") for name in LATENT)]
MODELS += [("censored", True, "lopsided"), ("bernoulli", True, "lopsided"), ("bernoulli", True, "separated")]


def model(likelihood, graders=False, regime="usual", **changes):
    config = replace(latent_cases.config(likelihood, regime), **changes)
    built = build_design(latent_cases.labelled(likelihood, graders, regime), config)
    return built.spec, built.data


def slow_but(quick):
    return [pytest.param(*each, marks=[] if each in quick else [pytest.mark.slow]) for each in MODELS]


@pytest.mark.parametrize(("likelihood", "graders", "regime"), slow_but([("ordinal", False, "usual")]))
def test_the_fast_kernel_matches_nuts(likelihood, graders, regime):
    # Separated labels leave long tails, whose Monte Carlo error short runs understate.
    draws, chains = (20_000, 10) if regime == "separated" else (2000, 4)
    assert disagreements(*model(likelihood, graders, regime), draws, chains) == {}


@pytest.mark.parametrize(
    ("likelihood", "graders"), [("bernoulli", False), pytest.param("censored", True, marks=pytest.mark.slow)]
)
def test_ranks_are_uniform(likelihood, graders):
    spec = latent_cases.design(likelihood, graders).spec
    assert miscalibrated(spec, latent_cases.simulate(likelihood, graders, "usual", 96)) == {}


@pytest.mark.slow
@pytest.mark.parametrize(("likelihood", "graders", "regime"), MODELS)
def test_ranks_are_uniform_over_many_simulations(likelihood, graders, regime):
    spec = latent_cases.design(likelihood, graders, regime).spec
    # Ranks need independent draws, and the long tail of a separating feature's weight mixes slowly.
    thin = 60 if regime == "separated" else 15
    assert miscalibrated(spec, latent_cases.simulate(likelihood, graders, regime, 200), thin) == {}


@pytest.mark.slow
def test_calibration_notices_censored_labels_that_are_taken_as_exact():
    simulated = latent_cases.simulate("censored", False, "usual", 96)
    assert miscalibrated(latent_cases.design("gaussian").spec, simulated) != {}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["better mixed", "depth 2"])
def test_steps_go_with_ranked_rows_empty_leaves_and_uniform_priors(name):
    spec, data = cases.labelled(name)
    stepped = Ordinal(0.25).label(data.label)
    data = data._replace(
        label=np.where(cases.binary(data), data.label, stepped), step=np.full(len(stepped), 0.25)
    )
    assert disagreements(spec._replace(likelihoods=(Ordinal(), *spec.likelihoods[1:])), data) == {}


@pytest.mark.slow
def test_leaves_in_several_blocks_have_the_same_posterior(monkeypatch):
    spec, data = model("censored", graders=True)
    whole = cases.posterior_of(spec, data)
    monkeypatch.setattr(rows, "BLOCK_COST", 100)
    assert len(problem.reduce(spec, data)[0].leaves.layouts["score"].rows.blocks) > 1
    split = cases.posterior_of(spec, data)
    assert max(z_scores(whole.draws[site], split.draws[site]).max() for site in spec.sites) < 4.5


def test_one_large_leaf_does_not_pad_the_small_ones():
    sizes = {"large": 400} | {f"small {number}": 3 for number in range(99)}
    built = build_design(latent_cases.dataset(sizes=sizes), latent_cases.config("censored"))
    blocks = problem.reduce(built.spec, built.data)[0].leaves.layouts["score"].blocks
    assert sum(block.features.plain[..., 0].size for block in blocks) < 2 * sum(sizes.values())


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", LATENT)
@pytest.mark.parametrize("sampler", ["nuts", "metropolis", "mixed_hmc"])
def test_every_sampler_has_the_fast_kernels_posterior(sampler, likelihood):
    # With so small a chance of standing apart, the robust model is the adaptive one.
    prior = replace(latent_cases.PRIORS["usual"], outlier_chance=1e-9, text_rank=6)
    fast = cases.posterior_of(*model(likelihood, prior=prior))
    spec, data = model(likelihood, prior=prior, model="robust" if sampler == "mixed_hmc" else "adaptive")
    length = 10_000 if sampler == "metropolis" else 1500
    other = cases.posterior_of(spec, data, name=sampler, chains=2, warmup=length // 3, draws=length)
    assert max(z_scores(fast.draws[site], other.draws[site]).max() for site in fast.draws) < 4.5


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", ["gaussian", "censored"])
def test_many_small_domains_have_the_posterior_of_nuts(likelihood):
    labelled = latent_cases.dataset(sizes={f"domain {number}": 3 for number in range(18)})
    label = np.clip(np.random.default_rng(0).normal(3 + labelled.columns["x"].to_numpy()), 0, 4)
    built = build_design(replace(labelled, label=label), latent_cases.config(likelihood))
    assert disagreements(built.spec, built.data) == {}


@pytest.mark.slow
@pytest.mark.parametrize(("likelihood", "graders"), [("bernoulli", False), ("censored", True)])
def test_a_sweep_that_visits_the_rows_twice_has_the_posterior_of_nuts(likelihood, graders):
    labelled = latent_cases.labelled(likelihood, graders, "usual")
    further = np.random.default_rng(0).normal(size=(len(labelled), 15))[labelled.unit]
    wide = replace(labelled, columns=labelled.columns.hstack(pl.DataFrame(further)))
    built = build_design(wide, latent_cases.config(likelihood))
    assert sweep.visits(problem.reduce(built.spec, built.data)[0]) == 2
    assert disagreements(built.spec, built.data) == {}


@pytest.mark.parametrize("name", ["ranked", "latent", "graders"])
def test_every_part_of_a_chain_has_its_lanes_last(name):
    """A fit is cut out of its batch along that axis, to be carried on."""
    spec, data = cases.labelled("better mixed") if name == "ranked" else model("ordinal", name == "graders")
    layout, stats = problem.reduce(spec, data)
    with jax.enable_x64(True):
        lanes = jax.tree.map(lambda part: part.repeat(7, -1), stats)
        state = jax.eval_shape(adaptation.init, np.arange(7, dtype=np.uint64), layout, lanes)
    assert {part.shape[-1:] for part in jax.tree.leaves(state)} == {(), (7,)}
