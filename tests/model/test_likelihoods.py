"""The graded likelihoods' distributions and predictions, against SciPy and simulation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from stsjax.model import grades
from stsjax.model.likelihoods import Bernoulli, Censored, Gaussian, Ordinal, Score

UNEVEN = Ordinal(0.4)  # the grades 0, 0.4, 0.8 and 1
CUTS = np.array([-np.inf, 0.2, 0.6, 0.9, np.inf])
LATENT = [Censored(), UNEVEN, Bernoulli()]


def test_the_last_gap_is_shorter_where_the_step_does_not_divide_the_range():
    assert_allclose(grades.every(0.4), [0, 0.4, 0.8, 1])
    assert_allclose(grades.cuts(grades.every(0.4), 0.4), [CUTS[:-1], CUTS[1:]])
    assert_allclose(grades.nearest(np.array([-3, 0.19, 0.21, 0.89, 0.91, 7]), 0.4), [0, 0, 0.4, 0.8, 1, 1])
    assert [len(grades.every(step)) for step in (0.1, 1 / 3, 1 / 49, 1, 2.5)] == [11, 4, 50, 2, 2]


def test_the_log_probabilities_are_those_of_a_normal_between_the_cuts():
    normal = stats.norm(0.7, 0.3)
    expected = {
        Censored(): ([0.0, 0.35, 1.0], [normal.cdf(0), normal.pdf(0.35), normal.sf(1)]),
        UNEVEN: ([0.0, 0.4, 0.8, 1.0], np.diff(normal.cdf(CUTS))),
        Bernoulli(): ([0.0, 1.0], [normal.cdf(0.5), normal.sf(0.5)]),
    }
    for likelihood, (labels, chances) in expected.items():
        with jax.enable_x64(True):
            assert_allclose(likelihood.distribution(0.7, 0.3).log_prob(np.array(labels)), np.log(chances))
        # The score's variance and the noise's add up.
        assert_allclose(likelihood.log_density(np.array(labels), 0.7, 0.05, 0.2), np.log(chances))


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize(
    ("likelihood", "label", "score", "cut"),
    [
        (Censored(), 0.0, 3.0, 0.0),
        (Censored(), 1.0, -3.0, 1.0),
        (UNEVEN, 0.4, 3.0, 0.6),
        (UNEVEN, 0.4, -3.0, 0.2),
        (UNEVEN, 1.0, -3.0, 0.9),
        (Bernoulli(), 0.0, 3.0, 0.5),
    ],
)
def test_a_hundred_deviations_out_the_log_probability_and_its_slopes_hold(likelihood, label, score, cut, x64):
    noise = 0.03
    far = abs(score - cut) / noise
    with jax.enable_x64(x64):
        log_prob = jax.value_and_grad(lambda *at: likelihood.distribution(*at).log_prob(label), (0, 1))
        value, slopes = jax.device_get(jax.jit(log_prob)(score, noise))
    assert value == pytest.approx(stats.norm.logsf(far), rel=1e-5)
    assert_allclose(slopes, [np.sign(cut - score) * far / noise, far**2 / noise], rtol=0.01)


@pytest.mark.parametrize("likelihood", LATENT)
def test_predictions_sum_up_the_distributions_own_draws(likelihood):
    score, count = Score(np.array([-0.4, 0.3, 0.83, 1.5]), np.full(4, 0.03), np.full(5, 0.1)), 40_000
    labels = np.asarray(
        likelihood.distribution(jnp.asarray(score.mean), 0.2).sample(jax.random.key(0), (count,))
    )
    mean, lower, upper = likelihood.predict(score, 0.8)
    assert_allclose(mean, labels.mean(axis=0), atol=4 * 0.5 / count**0.5)
    assert_allclose([lower, upper], np.quantile(labels.astype(float), [0.1, 0.9], axis=0), atol=0.01)
    assert lower[-1] == upper[-1] == 1
    step = getattr(likelihood, "step", 0.25)
    nearest = np.abs(labels[..., None] - grades.every(step)).argmin(axis=-1)
    shares = np.mean(nearest[..., None] == np.arange(len(grades.every(step))), axis=0)
    assert_allclose(likelihood.probabilities(score, step), shares, atol=4 * 0.5 / count**0.5)


def test_gaussian_probabilities_agree_with_its_interval():
    score = Score(np.array([0.6]), np.array([0.01]), np.array([0.05, 0.1, 0.3]))
    _, lower, upper = Gaussian().predict(score, 0.9)
    assert_allclose([Gaussian().share_below(score, end) for end in (lower, upper)], [[0.05], [0.95]])


@pytest.mark.parametrize("likelihood", LATENT)
def test_the_approximation_has_the_log_likelihoods_slope_and_curvature(likelihood):
    label, score, noise, h = (
        likelihood.label(np.array([-1.0, 0.45, 2.0])),
        np.array([0.1, 0.7, 0.6]),
        0.2,
        1e-4,
    )
    value, precision = likelihood.approximation(label, score, np.full(3, noise))
    below, at, above = (likelihood.log_density(label, score + by, 0.0, noise) for by in (-h, 0, h))
    assert_allclose(precision * (value - score), (above - below) / (2 * h), rtol=1e-5)
    assert_allclose(precision, (2 * at - above - below) / h**2, rtol=1e-4)
