"""Given the standard deviations, the kernel's algebra is exact."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from numpyro.infer.util import compute_log_probs

from stsjax.model.hierarchy import unnormalised
from tests.inference import cases, dense, internals

GAUSSIAN = (*cases.DEPTHS, "forest", "better")


def assert_exact(spec, rows, values, tolerance=1e-10):
    found, gaussian = internals.exact(spec, rows, values), dense.gaussian(spec, rows, values)
    mean, covariance = gaussian.weights()
    assert found.log_marginal == pytest.approx(gaussian.log_marginal(), rel=tolerance)
    assert_allclose(found.mean, mean, atol=tolerance)
    assert_allclose(found.covariance, covariance, atol=tolerance)


@pytest.mark.parametrize("name", GAUSSIAN)
def test_the_marginal_and_the_draws_are_a_dense_gaussians(name):
    spec, rows = cases.labelled(name)
    assert_exact(spec, rows, cases.deviations(spec))


@pytest.mark.parametrize("name", GAUSSIAN)
def test_the_marginal_agrees_with_the_numpyro_function(name):
    # For any w, log p(y) = log p(y, w) - log p(w | y).
    spec, rows = cases.labelled(name)
    values = cases.deviations(spec)
    gaussian = dense.gaussian(spec, rows, values)
    mean, covariance = gaussian.posterior()
    w = np.random.default_rng(0).normal(size=len(mean))
    point = values | {site: w[index] for site, index in gaussian.index.items()}
    with jax.enable_x64(True):
        terms = jax.jit(lambda point: compute_log_probs(unnormalised, (spec, rows), {}, point)[0])(point)
    joint = sum(float(term) for site, term in terms.items() if site not in values)
    expected = joint - dense.log_normal(w - mean, covariance)
    assert internals.exact(spec, rows, values).log_marginal == pytest.approx(expected, rel=1e-10)


@given(
    leaf=st.lists(st.integers(0, 8), min_size=24, max_size=24),
    scales=st.lists(st.sampled_from([0.0, 1e-6, 0.03, 1.0, 20.0]), min_size=8, max_size=8),
)
def test_any_spread_of_rows_over_leaves_and_any_scales(leaf, scales):
    spec, rows = cases.labelled("depth 4")
    by_level = zip(spec.levels, np.reshape(scales, (4, 1, 2)), strict=True)
    values = cases.deviations(spec) | {f"scale_{level.nodes.name}": scale for level, scale in by_level}
    assert_exact(spec, rows._replace(leaf=np.array(leaf)), values, tolerance=1e-8)


@pytest.mark.parametrize("name", GAUSSIAN)
def test_duplicate_columns_with_tiny_noise(name):
    spec, rows = cases.labelled(name)
    if name == "better":
        spec = spec._replace(residual=spec.residual._replace(noise=spec.residual.noise._replace(floor=0.0)))
    column = rows.features[:, 1]
    label = np.random.default_rng(0).normal(0.7 * column, 1e-4)
    rows = rows._replace(features=np.column_stack([column, column]), label=label)
    values = cases.deviations(spec) | {"noise": np.full(spec.residual.groups.size, 1e-4)}
    assert_exact(spec, rows, values, tolerance=1e-6)  # the condition number is about 1e9


@pytest.mark.parametrize("name", ["depth 4", "better"])
def test_zero_variance_ties_every_node_to_its_parent(name):
    spec, rows = cases.labelled(name)
    values = cases.deviations(spec)
    values |= {
        f"scale_{level.nodes.name}": 0 * values[f"scale_{level.nodes.name}"] for level in spec.levels[1:]
    }
    assert_exact(spec, rows, values)
    assert np.ptp(internals.exact(spec, rows, values).mean.reshape(-1, 2), axis=0).tolist() == [0, 0]


def test_any_basis_will_do_for_the_text_effect():
    spec, rows = cases.labelled("better")
    basis = np.random.default_rng(0).normal(size=(len(rows.leaf), 7))
    assert_exact(spec, rows._replace(basis=basis[:, [0, 0, 1, 2, 3, 4, 5, 6]]), cases.deviations(spec))


@pytest.mark.parametrize(("name", "depth"), [("forest", 0), ("depth 4", 2), ("better", 1), ("better", 2)])
def test_a_scales_gain_is_the_difference_of_dense_marginals(name, depth):
    spec, rows = cases.labelled(name)
    values, site = cases.deviations(spec), f"scale_{spec.levels[depth].nodes.name}"
    parents = spec.levels[depth - 1].nodes
    above = np.random.default_rng(0).normal(size=(parents.size, 2)) if depth else np.zeros((1, 2))

    def log_marginal(scales):
        gaussian = dense.gaussian(spec, rows, values | {site: scales})
        return (gaussian.observe(f"w_{parents.name}", above) if depth else gaussian).log_marginal()

    current = values[site].copy()
    for feature, (tried, gains, chosen) in enumerate(
        internals.scale_update(spec, rows, values, depth, above)
    ):
        for (trial, group), scale in np.ndenumerate(tried):
            changed = current.copy()
            changed[group, feature] = scale
            assert gains[trial, group] == pytest.approx(
                log_marginal(changed) - log_marginal(current), abs=1e-8
            )
        current[:, feature] = chosen
    # The second feature's gains prove something only if the first one moved.
    assert not np.allclose(current[:, 0], values[site][:, 0])
