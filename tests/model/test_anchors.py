"""The generative form of a pretrained prior, against the product that the samplers draw from."""

import gc
import weakref

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import compute_log_probs

from stsjax.model import anchors
from stsjax.model.hierarchy import hierarchy
from tests.inference import cases, dense


def without_rows(spec, rows, values):
    return dense.gaussian(spec, rows.take(np.arange(0)), values)


def test_given_the_scales_the_function_is_the_normalised_product():
    spec, rows = cases.labelled("better")
    values = cases.deviations(spec)
    gaussian = dense.gaussian(spec, rows, values)
    mean, covariance = gaussian.posterior()
    w = np.random.default_rng(0).normal(size=len(mean))
    point = values | {site: w[index] for site, index in gaussian.index.items()}
    with jax.enable_x64(True):
        terms = jax.jit(lambda point: compute_log_probs(hierarchy, (spec, rows), {}, point)[0])(point)
    joint = sum(float(term) for site, term in terms.items() if site not in values)
    evidence = gaussian.log_marginal() - without_rows(spec, rows, values).log_marginal()
    assert joint == pytest.approx(evidence + dense.log_normal(w - mean, covariance), rel=1e-10)


def test_the_scales_priors_move_by_the_slope_of_the_normaliser():
    spec, rows = cases.labelled("better")
    medians = {f"scale_{level.nodes.name}": np.exp(level.prior.loc) for level in spec.levels}
    values, step = cases.deviations(spec) | medians, 1e-6
    with jax.enable_x64(True):
        moved = anchors.tilted(anchors.anchored(spec.levels))
    assert [level.nodes.name for level in moved] == ["global", "task"]
    for old, new in zip(spec.levels, moved, strict=False):
        site = f"scale_{old.nodes.name}"
        for at in np.ndindex(values[site].shape):
            changed = values[site].copy()
            changed[at] *= np.exp(step)
            before, after = (without_rows(spec, rows, values | {site: s}) for s in (values[site], changed))
            slope = (after.log_marginal() - before.log_marginal()) / step
            shift = np.asarray(new.prior.loc)[at] - old.prior.loc[at]
            assert shift == pytest.approx(slope * old.prior.scale[at] ** 2, abs=1e-6)


@pytest.mark.parametrize("centred", [1.0, 0.5, 0.0])
def test_reparametrised_weights_keep_their_correlation(centred):
    spec, rows = cases.labelled("better")
    values, count = cases.deviations(spec), 20_000
    config = {f"w_{level.nodes.name}": LocScaleReparam(centred) for level in spec.levels}
    model = handlers.substitute(handlers.reparam(hierarchy, config), values)

    def weights(key):
        sites = handlers.trace(handlers.seed(model, key)).get_trace(spec, rows)
        return jax.numpy.concatenate([sites[name]["value"].ravel() for name in config])

    draws = np.asarray(jax.jit(jax.vmap(weights))(jax.random.split(jax.random.key(0), count)))
    mean, covariance = without_rows(spec, rows, values).weights()
    deviation = np.sqrt(np.diag(covariance))
    assert_allclose((draws.mean(axis=0) - mean) / deviation, 0, atol=4.5 / np.sqrt(count))
    miss = (np.cov(draws.T) - covariance) / np.outer(deviation, deviation)
    assert_allclose(miss, 0, atol=4.5 * np.sqrt(2 / count))


def test_a_call_leaves_no_class_behind():
    conditional = anchors.Conditional(np.zeros((1, 2)), np.zeros((1, 2, 2)), np.eye(2)[None])
    kind = weakref.ref(type(conditional.given(np.zeros((1, 2)))))
    gc.collect()
    assert kind() is None
