"""The fast kernel samples the posterior of the NumPyro function."""

import jax
import numpy as np
import pytest
from numpyro.handlers import reparam
from numpyro.infer import MCMC, NUTS
from numpyro.infer.reparam import LocScaleReparam

from stsjax.model.hierarchy import unnormalised
from tests.inference import cases

# The forest is left to calibration: NUTS is biased on a root with one row and a noise level of its own.
MODELS = (*cases.DEPTHS, "mixed", "better mixed")
# This model has anchors, pooled noise, a text effect and both graded and binary labels. CI always runs it.
QUICK = "better mixed"
CAREFUL = 0.98  # a `target_accept` for censored labels: at 0.9 a chain can stick, and diverge at every draw


def nuts(spec, rows, draws, target_accept=0.9):
    model = reparam(unnormalised, {f"w_{level.nodes.name}": LocScaleReparam(0) for level in spec.levels})
    kernel = NUTS(lambda: model(spec, rows), target_accept_prob=target_accept)

    @jax.jit  # as one program, or each operation of the set-up is compiled apart
    def run(key):
        mcmc = MCMC(kernel, num_warmup=500, num_samples=draws, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples(group_by_chain=True)

    with jax.enable_x64(True):
        return jax.device_get(run(jax.random.key(0, impl="rbg")))


def z_scores(ours, theirs):
    (mean, error), (other_mean, other_error) = cases.mean_and_error(ours), cases.mean_and_error(theirs)
    return np.abs(mean - other_mean) / np.hypot(error, other_error)


def disagreements(spec, rows, draws=5000, chains=4):
    """The means and spreads in which the fast kernel and NUTS differ beyond Monte Carlo error."""
    posterior, reference = cases.posterior_of(spec, rows, chains=chains), nuts(spec, rows, draws)
    assert posterior.diagnostics.converged
    worst = {}
    for site in spec.sites:
        ours, theirs = posterior.draws[site], reference[site]
        if site.startswith("w_"):
            mean, error = cases.mean_and_error(theirs)
            error = np.hypot(error, cases.mean_and_error(ours)[1])
            worst[f"conditional mean of {site}"] = np.max(np.abs(posterior.means[site] - mean) / error)
        elif site != "severity":
            ours, theirs = np.log(ours), np.log(theirs)
        centre = (ours.mean(axis=(0, 1)) + theirs.mean(axis=(0, 1))) / 2
        worst[f"mean of {site}"] = z_scores(ours, theirs).max()
        worst[f"spread of {site}"] = z_scores(np.abs(ours - centre), np.abs(theirs - centre)).max()
    return {what: z for what, z in worst.items() if not z < 4.5}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == QUICK else [pytest.mark.slow]) for name in MODELS]
)
def test_means_and_deviations_match_nuts(name):
    assert disagreements(*cases.labelled(name)) == {}
