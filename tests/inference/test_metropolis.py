from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC

from stsjax.inference.diagnostics import rhat_and_ess
from stsjax.inference.metropolis import MetropolisWithinGibbs


def conjugate(counts, *, total):
    rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    numpyro.sample("counts", dist.Poisson(rate), obs=counts)
    parts = numpyro.sample("parts", dist.Normal(0.0, 100.0).expand([2]))
    numpyro.sample("total", dist.Normal(parts.sum(), 100.0), obs=total)
    numpyro.deterministic("product", parts.prod())


@pytest.mark.parametrize(
    "chain_method",
    ["vectorized", *(pytest.param(method, marks=pytest.mark.slow) for method in ("sequential", jax.vmap))],
)
def test_draws_match_a_closed_form(chain_method):
    # The rate is Gamma(2 + 1, 1 + 2). In hundreds, the parts have means 1, variances 2/3 and covariance -1/3.
    mcmc = MCMC(
        MetropolisWithinGibbs(conjugate),
        num_warmup=1000,
        num_samples=10_000,
        num_chains=2,
        chain_method=chain_method,
        progress_bar=False,
    )
    mcmc.run(jax.random.key(0), np.array([0, 1]), total=300.0)
    draws = jax.device_get(mcmc.get_samples(group_by_chain=True))
    rate, part = draws["rate"], draws["parts"][..., 0] / 100
    series = np.stack([rate, rate**2, part, part**2, draws["product"] / 100**2])
    errors = series.std(axis=(1, 2)) / np.sqrt(rhat_and_ess(series)[1])
    assert np.all(errors < 0.05)
    assert np.all(np.abs(series.mean(axis=(1, 2)) - [1, 4 / 3, 1, 5 / 3, 2 / 3]) < 4 * errors)
    assert not np.array_equal(*rate)


def test_widths_are_tuned_during_the_warm_up_only():
    def model():
        numpyro.sample("x", dist.Normal(0.0, jnp.array([0.001, 1000.0])))

    kernel = MetropolisWithinGibbs(model)
    step = partial(kernel.sample, model_args=(), model_kwargs={})
    start = kernel.init(jax.random.PRNGKey(0), 2000, {"x": jnp.zeros(2)}, (), {})
    _, states = jax.lax.scan(lambda state, _: (step(state), state), start, length=6000)
    width, x = np.asarray(states.width), np.asarray(states.z["x"])
    assert np.all(width[1999] != width[2000])
    assert np.all(width[2000:] == width[2000])
    assert np.mean(np.diff(x[2000:], axis=0) != 0, axis=0) == pytest.approx(0.44, abs=0.08)


def test_a_discrete_site_is_refused_by_name():
    def model():
        numpyro.sample("x", dist.Normal(numpyro.sample("coin", dist.Bernoulli(0.5))))

    with pytest.raises(ValueError, match=r"'coin' is discrete.*MixedHMC"):
        MetropolisWithinGibbs(model).init(jax.random.key(0), 10, None, (), {})
