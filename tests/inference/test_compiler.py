import jax
import numpy as np
from numpy.testing import assert_allclose

from stsjax.inference.gibbs.compiler import log


def test_the_logarithm_and_its_slope_are_numpys():
    rng = np.random.default_rng(0)
    usual = np.concatenate([np.exp(rng.uniform(-700, 700, 5000)), 1 + rng.normal(0, 1e-9, 100)])
    x = np.concatenate([usual, rng.uniform(0.5, 2, 5000), [1, 0, -0.0, -1, np.inf, -np.inf, np.nan]])
    with jax.enable_x64(True), np.errstate(all="ignore"):
        assert_allclose(jax.jit(log)(x), np.log(x), rtol=1e-15)
        assert_allclose(jax.jit(jax.vmap(jax.grad(log)))(usual), 1 / usual, rtol=1e-15)
