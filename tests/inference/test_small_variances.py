"""Posteriors that press against a boundary: a scale near zero, and weights near infinity."""

from functools import cache

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC

from stsjax.inference.gibbs.kernel import CollapsedGibbs
from stsjax.model.spec import ModelData
from stsjax.model.tree import Tree
from tests.inference import cases
from tests.inference.cases import paper_spec

SHARES = np.array([0.03, 0.25, 0.5, 0.75, 0.97])
DOMAINS = Tree.grow([("a",), ("b",), ("c",)], ["domain"])


@cache
def identical_domains():
    """Three domains of 20 pairs with one true weight, under the paper's priors."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(60, 1))
    rows = ModelData(x, np.arange(3).repeat(20), np.zeros(60, int), rng.normal(0.8 * x[:, 0], 0.15))
    return paper_spec(DOMAINS, ["cosine"], np.ones(3, bool), max_scale=100.0, noise_depth=0), rows


@cache
def quantiles_by_quadrature():
    """The posterior quantiles of the three standard deviations, from a grid over their logarithms."""
    _, rows = identical_domains()
    x, y = rows.features.reshape(3, 20), rows.label.reshape(3, 20)
    size = np.vecdot(x, x)
    slope = np.vecdot(x, y) / size
    grid = {"scale_global": (1e-2, 100, 150), "scale_domain": (1e-6, 100, 400), "noise": (0.08, 0.3, 80)}
    edges = {site: np.geomspace(*cells) for site, cells in grid.items()}
    top, between, noise = np.ix_(*(np.sqrt(edge[1:] * edge[:-1]) for edge in edges.values()))
    # The least-squares slopes are N(0, diag(own) + top**2), and the 57 residuals are N(0, noise**2).
    own = between[..., None] ** 2 + noise[..., None] ** 2 / size
    ones, cross, squares = (np.sum(slope**power / own, axis=-1) for power in range(3))
    deviance = squares - cross**2 / (top**-2 + ones) + np.log(own).sum(axis=-1) + np.log1p(top**2 * ones)
    deviance += np.sum((y - slope[:, None] * x) ** 2) / noise**2 + 57 * np.log(noise**2)
    mass = np.exp(-deviance / 2) * top * between * noise
    below = (np.cumsum(np.einsum(f"ijk->{axis}", mass)) / mass.sum() for axis in "ijk")
    return {
        site: np.interp(SHARES, cdf, edge[1:]) for (site, edge), cdf in zip(edges.items(), below, strict=True)
    }


def assert_matches_quadrature(draws):
    for site, quantiles in quantiles_by_quadrature().items():
        share, error = cases.mean_and_error(draws[site].reshape(*draws[site].shape[:2], 1) < quantiles)
        assert np.all(np.abs(share - SHARES) < 4 * error), (site, share)


def test_the_scale_between_identical_domains_matches_quadrature():
    posterior = cases.posterior_of(*identical_domains(), draws=10_000)
    assert posterior.diagnostics.converged
    assert_matches_quadrature(posterior.draws)


@pytest.mark.filterwarnings("ignore:Some donated buffers were not usable")
@pytest.mark.parametrize(
    "method",
    [jax.vmap, *(pytest.param(name, marks=pytest.mark.slow) for name in ("sequential", "vectorized"))],
)
def test_numpyros_mcmc_runs_the_kernel(method):
    spec, rows = identical_domains()
    kernel = CollapsedGibbs(spec, rows)
    mcmc = MCMC(
        kernel, num_warmup=200, num_samples=2500, num_chains=2, chain_method=method, progress_bar=False
    )
    with jax.enable_x64(True):
        mcmc.run(jax.random.key(0))
        draws = jax.device_get(mcmc.get_samples(group_by_chain=True))
    shapes = {site: (2, 2500, *(plate.size for plate in plates)) for site, plates in spec.sites.items()}
    assert {site: value.shape for site, value in draws.items()} == shapes
    assert not np.isin(draws["noise"][0], draws["noise"][1]).any()
    assert_matches_quadrature(draws)


def test_the_kernel_refuses_single_precision_and_starting_values():
    kernel = CollapsedGibbs(*identical_domains())
    with pytest.raises(ValueError, match="needs float64"):
        kernel.init(jax.random.key(0), 10, None, (), {})
    with jax.enable_x64(True), pytest.raises(ValueError, match="leave out `init_params`"):
        kernel.init(jax.random.key(0), 10, {"noise": 1.0}, (), {})


def test_labels_that_separate_perfectly_match_quadrature():
    x = np.linspace(-1, 1, 20)
    rows = ModelData(x[:, None], np.zeros(20, int), np.zeros(20, int), (x > 0).astype(float))
    spec = paper_spec(Tree.grow([()], []), ["cosine"], np.zeros(1, bool), max_scale=10.0, noise_depth=0)
    posterior = cases.posterior_of(spec, rows)
    assert all(np.isfinite(value).all() for value in posterior.draws.values())

    w, scale = np.linspace(0, 60, 1200)[:, None], np.linspace(0.005, 9.995, 1000)
    prior = np.mean(np.exp(-0.5 * (w / scale) ** 2) / scale, axis=1)
    expected = np.average(w[:, 0], weights=prior / np.prod(1 + np.exp(-w * np.abs(x)), axis=1))
    mean, error = cases.mean_and_error(posterior.draws["w_global"])
    assert posterior.diagnostics.converged
    assert abs(mean - expected) < 4 * error
