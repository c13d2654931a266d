import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from stsjax.inference.gibbs import streams
from stsjax.inference.gibbs.logistic import density_factor, polya_gamma_step

LOGITS = (0.0, 0.5, 3.0, -3.0, 40.0)
LANES = 50_000


@pytest.fixture(scope="module")
def omega():
    """By logit: the ends of many independent chains."""
    keys, logits = np.arange(LANES, dtype=np.uint64), np.outer(LOGITS, np.ones(LANES))
    step = jax.jit(lambda n, keys, omega, logits: polya_gamma_step(streams.fold(keys, n), omega, logits))
    with jax.enable_x64(True):
        omega = np.full_like(logits, 0.25)
        for number in range(25):
            omega = np.asarray(step(number, keys, omega, logits))
    return dict(zip(LOGITS, omega, strict=True))


def assert_mean(values, expected):
    assert values.mean() == pytest.approx(expected, abs=4 * values.std() / math.sqrt(len(values)))


@pytest.mark.parametrize("c", LOGITS)
def test_the_mean_and_the_variance(omega, c):
    mean = math.tanh(c / 2) / (2 * c) if c else 1 / 4
    variance = (math.sinh(c) - c) / (4 * c**3 * math.cosh(c / 2) ** 2) if c else 1 / 24
    assert omega[c].mean() == pytest.approx(mean, abs=4 * math.sqrt(variance / LANES))
    assert_mean((omega[c] - mean) ** 2, variance)


@pytest.mark.parametrize("c", LOGITS)
def test_the_laplace_transform(omega, c):
    for t in (0.5, 5.0, 50.0):
        assert_mean(np.exp(-t * omega[c]), math.cosh(c / 2) / math.cosh(math.sqrt(c**2 / 4 + t / 2)))


def test_the_factor_is_its_series():
    x = np.append(np.geomspace(1e-3, 40, 200), [np.nextafter(4, 0), 4])
    terms = [[(-1) ** n * (2 * n + 1) * math.exp(-2 * n * (n + 1) / at) for n in range(100)] for at in x]
    with jax.enable_x64(True):
        assert_allclose(jax.jit(density_factor)(x), list(map(math.fsum, terms)), rtol=0, atol=1e-14)
