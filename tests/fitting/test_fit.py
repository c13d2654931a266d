import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stsjax.fitting import fit
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.posterior import Posterior
from stsjax.inference.samplers import Sampler
from tests.inference import latent_cases


@pytest.mark.parametrize(
    ("weights", "sampler", "kept"),
    [
        (1, Sampler(), 1000),
        (50, Sampler(), 250),
        (50, Sampler(draws=1000), 1000),
        (500, Sampler(), 50),
    ],
)
def test_a_large_model_keeps_some_of_its_draws_unless_their_number_is_given(
    weights, sampler, kept, monkeypatch
):
    design, numbers = latent_cases.design("gaussian"), np.arange(1000.0)[:, None]
    draws = {"w_domain": np.broadcast_to(numbers, (4, 1000, weights))}
    whole = Posterior(design.spec, draws, {"w_domain": np.ones(weights)}, Diagnostics(1.001, 3000))
    monkeypatch.setattr(fit, "MAX_KEPT_NUMBERS", 50_000)
    monkeypatch.setattr(fit, "sample", lambda *arguments: [(0, whole)])
    posterior = fit.fit_model(design, sampler, 0, "cpu").posterior
    assert_array_equal(posterior.draws["w_domain"][-1, :, :1], numbers[:: 1000 // kept])
    assert posterior.means is whole.means and posterior.diagnostics == whole.diagnostics
