"""What a GPU does with a batch's draws, run on the CPU and held to the host's way."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stsjax.config import Settings
from stsjax.fitting.design import build_design
from stsjax.fitting.tree_posterior import TreePosterior, needs_draws
from stsjax.inference import device_diagnostics, diagnostics, sampling
from stsjax.inference.gibbs import batch
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.prior import Prior
from tests.inference import latent_cases
from tests.inference.test_diagnostics import CHAINS, chains

BROKEN = {"stuck": np.ones((4, 500)), "not finite": np.where(chains() > 3, np.nan, chains())}


@pytest.mark.parametrize("name", CHAINS | BROKEN)
def test_rhat_and_ess_are_the_hosts(name):
    draws = (CHAINS | BROKEN)[name]
    with jax.enable_x64(True):
        found = jax.device_get(jax.jit(device_diagnostics.rhat_and_ess)(draws))
    host = diagnostics.diagnose({"w": draws})
    assert_allclose(found[0], host.max_rhat, rtol=1e-9)
    assert name in BROKEN or found[1] == pytest.approx(host.min_ess_bulk, rel=1e-9)


def test_a_batch_that_stays_on_the_device_gives_the_hosts_results(monkeypatch):
    # Three domains are padded to four, and two fits to a batch of three. Every fit is carried on once.
    labelled = latent_cases.labelled("gaussian")[np.arange(47)]
    design = build_design(labelled, Settings(prior=Prior.named("paper"), label_range=latent_cases.RANGE))
    fits = [
        SamplingJob(design.spec, design.data, (0,)),
        SamplingJob(design.spec, design.data, (1,), needs_draws(design)),
    ]
    monkeypatch.setattr(batch, "best_width", lambda *sizes: 3)
    monkeypatch.setattr(diagnostics, "ESS_LIMIT", np.inf)
    monkeypatch.setattr(sampling, "THINNING", (2,))
    monkeypatch.setattr(sampling, "TINY_BYTES", 0)
    host = dict(sample(fits, Sampler(draws=500)))
    monkeypatch.setattr(batch, "HOSTS", ())
    device = dict(sample(fits, Sampler(draws=500)))

    assert device[0].draws.keys() == design.spec.sites.keys()
    assert device[1].draws.keys() == {"scale_global", "scale_domain", "noise"}
    for number, posterior in device.items():
        assert posterior.diagnostics[:2] == pytest.approx(host[number].diagnostics[:2], rel=1e-9)
        for site, draws in posterior.draws.items():
            assert_array_equal(draws, host[number].draws[site])
        rows = latent_cases.dataset().unlabelled()  # with a fourth, unseen domain
        both = (TreePosterior(design, each).predict(rows).summary() for each in (posterior, host[number]))
        assert_allclose(*both)
