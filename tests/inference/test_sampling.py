from unittest.mock import Mock

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stsjax import progress
from stsjax.errors import InputError
from stsjax.inference import sampling
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.gibbs import batch, problem
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.prior import Prior
from stsjax.model.spec import LogNormal, ModelData
from stsjax.model.text_effect import Basis
from tests.inference import cases, dense

PIN = 1e-9


def pinned(spec):
    """The better model with each standard deviation held at its prior's median."""
    levels = [level._replace(prior=pin(level.prior)) for level in spec.levels]
    pooled = {
        name: p._replace(typical=pin(p.typical), scatter=PIN) for name, p in spec.residual.priors.items()
    }
    return spec._replace(levels=tuple(levels), residual=spec.residual._replace(**pooled))


def pin(prior):
    return LogNormal(prior.loc, np.full_like(prior.scale, PIN))


def test_at_fixed_scales_the_means_and_the_draws_are_the_dense_posteriors():
    # Binary rows without features say nothing, and keep the shapes of a model that is compiled already.
    spec, rows = cases.labelled("better mixed")
    rows = rows._replace(features=rows.features * ~cases.binary(rows)[:, None])
    posterior = cases.posterior_of(pinned(spec), rows)
    values = {site: posterior.flat(site)[0] for site in spec.sites}
    mean, covariance = dense.gaussian(spec, rows.take(~cases.binary(rows)), values).weights()
    sites = [f"w_{level.nodes.name}" for level in spec.levels]
    assert_allclose(np.concatenate([posterior.means[site].ravel() for site in sites]), mean, atol=100 * PIN)

    draws = np.hstack([posterior.flat(site).reshape(4000, -1) for site in sites])
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert_allclose(white.mean(axis=1), 0, atol=4 / np.sqrt(4000))
    assert_allclose(np.cov(white), np.eye(len(mean)), atol=4 * np.sqrt(2 / 4000))


def test_a_fits_numbers_do_not_depend_on_its_companions_or_its_place():
    spec, rows = cases.labelled("mixed")
    fit, sampler = SamplingJob(spec, rows, (0,)), Sampler(chains=1, draws=300)
    reseeded = [SamplingJob(spec, rows, (seed,)) for seed in range(1, 40)]
    others = [SamplingJob(spec, rows._replace(label=1 - rows.label), ("other",))] * 39
    first, last = dict(sample([fit, *reseeded], sampler)), dict(sample([*others, fit], sampler))
    for site in spec.sites:
        assert_array_equal(first[0].draws[site], last[39].draws[site])
        assert not np.isin(first[0].draws[site], first[1].draws[site]).any()


@pytest.mark.slow
def test_a_fit_alone_and_in_a_batch_differ_by_rounding_at_most():
    # Each width of batch is compiled apart, and the compiler may order a sum differently.
    spec, rows = cases.labelled("better mixed")
    alone = cases.posterior_of(spec, rows)
    batched = dict(sample([SamplingJob(spec, rows, (seed,)) for seed in (2, 1, 0)], Sampler()))[2]
    for site in spec.sites:
        assert_allclose(batched.draws[site], alone.draws[site], rtol=0, atol=1e-10)


def test_a_fit_that_falls_short_is_carried_on_and_no_sweep_is_run_twice(monkeypatch):
    spec, rows = cases.labelled("better mixed")
    fit, schedule = SamplingJob(spec, rows, (0,)), batch.Schedule(warmup=20, draws=501, thin=4)
    layout, stats = problem.reduce(spec, rows)
    whole = batch.run(layout, [stats], [fit.keys(4)], schedule, device=jax.devices("cpu")[0], width=1)

    verdicts, bar = [Diagnostics(1.02, 500), Diagnostics(1.0, 300), Diagnostics(1.0, 500)], Mock(total=0)
    monkeypatch.setattr(sampling, "diagnose", Mock(side_effect=verdicts))
    monkeypatch.setattr(progress, "bar", lambda *label, **options: bar)
    monkeypatch.setattr(batch, "STRIDE_BYTES", 2**22)
    [(_, carried)] = sample([fit], Sampler(warmup=schedule.warmup, draws=schedule.draws))
    ticks = [call.args[0] for call in bar.update.call_args_list]
    assert sum(ticks) == schedule.sweeps and len(ticks) > len(verdicts)
    assert carried.diagnostics == verdicts[-1]
    for site, draws in whole.sites(spec).items():
        assert_array_equal(carried.draws[site], draws)
    for site, mean in whole.means(spec, schedule.warmup).items():
        assert_array_equal(carried.means[site], mean)


def test_a_gpu_that_does_not_report_its_memory_still_gets_a_batch():
    card = Mock(platform="gpu", memory_stats=lambda: None)
    assert batch.best_width(*problem.reduce(*cases.labelled("depth 2")), 12, 4, 1000, card) == 12


def stats_size(spec, count):
    rng, embedding = np.random.default_rng(0), cases.unit_vectors(count, dim=16)
    basis = Basis.fit(embedding, Prior())(embedding)[0] if spec.residual.amplitude else None
    rows = ModelData(
        rng.normal(size=(count, 2)), np.zeros(count, int), np.zeros(count, int), rng.random(count), basis
    )
    return sum(np.size(part) for part in jax.tree.leaves(problem.reduce(spec, rows)))


@pytest.mark.parametrize(("name", "few", "many"), [("depth 3", 10, 100_000), ("better", 100, 400)])
def test_what_the_kernel_reads_does_not_grow_with_the_graded_rows(name, few, many):
    spec, _ = cases.design(name)
    assert stats_size(spec, many) <= stats_size(spec, few)


@pytest.mark.parametrize("settings", [{"name": "gibs"}, {"chains": 0}, {"warmup": -1}, {"draws": 9}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"gibbs|at least"):
        Sampler(**settings)
