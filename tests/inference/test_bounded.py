import jax
import numpy as np
from scipy import stats

from stsjax.inference.gibbs.bounded import Bounds, RandomDraws

# In standard deviations: around the centre, beside it, narrow, and far out in each tail.
ENDS = np.array([(-1, np.inf), (-np.inf, -0.5), (-0.3, 1.5), (2, 2.1), (8, np.inf), (-np.inf, -30)])
CENTRE, DEVIATION, LANES = 0.4, 0.2, 20_000


def test_a_step_moves_every_score_and_keeps_the_truncated_normal():
    exact = stats.truncnorm(ENDS[:, :1], ENDS[:, 1:], CENTRE, DEVIATION)
    start, bounds = exact.rvs((len(ENDS), LANES), 0), Bounds(*exact.support())
    with jax.enable_x64(True):
        step = jax.jit(lambda key, z: bounds.step(z, CENTRE, DEVIATION**2, RandomDraws.draw(key, z.shape)))
        end = np.asarray(step(np.arange(LANES, dtype=np.uint64), start))
    assert (end != start).all()
    assert stats.kstest(exact.cdf(end), "uniform", axis=1).pvalue.min() > 1e-3
