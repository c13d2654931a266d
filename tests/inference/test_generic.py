from itertools import combinations

import jax
import numpy as np
import pytest
from scipy.special import expit

from stsjax.inference.diagnostics import rhat_and_ess
from stsjax.inference.groups import for_arviz, to_tree
from stsjax.inference.samplers import SAMPLERS, Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.spec import ModelData
from stsjax.model.tree import Tree
from tests.inference.cases import paper_spec
from tests.inference.quadrature import (
    graded_rows,
    integrate,
    posterior,
    scale_matches,
    separable_rows,
    share_matches,
)


@pytest.mark.slow
def test_identical_domains_get_the_right_small_scale():
    rows = graded_rows([0.5, 0.5, 0.5])
    assert scale_matches(posterior("metropolis", rows), integrate(rows, robust=False))


@pytest.mark.slow
def test_nuts_gets_the_small_scale_and_reports_that_it_diverges():
    # Non-centred, NUTS diverges where the scale is large, and visits that tail too seldom: it must say so.
    rows = graded_rows([0.5, 0.5, 0.5])
    result = posterior("nuts", rows, (500, 6000))
    assert scale_matches(result, integrate(rows, robust=False), shares=(0.05, 0.5))
    assert result.diagnostics.divergences > 0
    assert not result.diagnostics.converged


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [name for name in SAMPLERS if name not in ("auto", "ep")])
def test_separable_labels_get_the_right_scale(sampler):
    rows = separable_rows()
    result, reference = posterior(sampler, rows), integrate(rows, robust=SAMPLERS[sampler].discrete)
    assert result.diagnostics.max_rhat < 1.05
    assert scale_matches(result, reference)


def test_chains_that_never_meet_match_no_share():
    stuck = np.array([[True] * 2000, [False] * 2000])
    assert not share_matches(stuck, 0.5)
    assert share_matches(np.random.default_rng(0).permuted(stuck, axis=0), 0.5)


@pytest.mark.slow
def test_another_split_of_the_same_shape_is_not_compiled_again(caplog):
    first = posterior("nuts", graded_rows([0.2, 0.5, 0.8]), (500, 50))
    with jax.log_compiles():
        second = posterior("nuts", graded_rows([0.8, 0.5, 0.2], seed=1), (500, 50))
    assert not [record for record in caplog.records if "Compiling" in record.message]
    assert first.means["w_domain"][:, 0] == pytest.approx([0.2, 0.5, 0.8], abs=0.12)
    assert second.means["w_domain"][:, 0] == pytest.approx([0.8, 0.5, 0.2], abs=0.12)
    assert dict(to_tree(second)["sample_stats"]["diverging"].sizes) == {"chain": 2, "draw": 50}


def test_draws_depend_on_the_keys_and_not_on_the_length_of_the_run():
    rows = graded_rows([0.2, 0.5, 0.8])
    short, long, other = (
        posterior("metropolis", rows, (2000, draws), seed).draws["noise"]
        for draws, seed in [(33, 0), (120, 0), (33, 1)]
    )
    assert short.shape == (2, 33, 1)
    assert short.dtype == np.float64
    np.testing.assert_array_equal(short, long[:, :33])
    assert not np.intersect1d(short, other).size
    assert not np.intersect1d(*short).size


def test_metropolis_has_no_divergences_to_report():
    result = posterior("metropolis", graded_rows([0.2, 0.5, 0.8]), (2000, 20))
    assert result.diagnostics.divergences is None
    assert list(to_tree(result)["sample_stats"].data_vars) == ["acceptance_rate"]


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nuts", "mixed_hmc"])
def test_divergences_reach_arviz(sampler):
    # With no warm-up the step size stays far too large.
    result = posterior(sampler, graded_rows([0.2, 0.5, 0.8]), (0, 100))
    assert for_arviz(to_tree(result)).sample_stats["diverging"].sum() == result.diagnostics.divergences > 20
    assert not result.diagnostics.converged


@pytest.mark.slow
def test_three_samplers_agree_on_graded_and_binary_leaves():
    rng = np.random.default_rng(0)
    tree = Tree.grow([(task, domain) for task in ("asr", "sts") for domain in "abc"], ["task", "domain"])
    graded, leaf = np.arange(6) >= 3, rng.permutation(np.arange(6).repeat(20))
    features = np.column_stack([rng.normal(size=120), np.ones(120)])
    mean = np.vecdot(features, rng.normal([0.8, 0.3], 0.4, (6, 2))[leaf])
    label = np.where(graded[leaf], rng.normal(mean, 0.8), rng.random(120) < expit(mean))
    spec = paper_spec(tree, ["x", "bias"], graded, max_scale=1.0, noise_depth=1)
    fit = SamplingJob(spec, ModelData(features, leaf, np.where(graded[leaf], 0, 1), label), (0,))

    estimates = []
    for sampler in Sampler("gibbs"), Sampler("nuts", 2, 500, 2000), Sampler("metropolis", 2, 2000, 25_000):
        [(_, result)] = sample([fit], sampler)
        parts = [result.draws[site].reshape(*result.draws[site].shape[:2], -1) for site in spec.sites]
        chains = np.moveaxis(np.concatenate(parts, axis=-1), -1, 0)
        series = np.concatenate([chains, np.abs(chains - chains.mean(axis=(1, 2), keepdims=True))])
        ess = rhat_and_ess(series)[1]
        assert ess.min() > 100
        estimates.append((series.mean(axis=(1, 2)), series.var(axis=(1, 2)) / ess))
    for (one, one_variance), (other, other_variance) in combinations(estimates, 2):
        assert np.all(np.abs(one - other) < 4 * np.sqrt(one_variance + other_variance))
