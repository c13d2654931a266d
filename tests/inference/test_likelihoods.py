"""A likelihood from outside the package is one class and one entry."""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from stsjax.errors import InputError
from stsjax.model.likelihoods import LIKELIHOODS, Gaussian, Likelihood, Prediction
from stsjax.model.spec import Level, ModelData, ModelSpec, Plate, Residual, Uniform
from tests.inference import cases
from tests.inference.quadrature import share_matches
from tests.inference.test_posterior import made_up

HIGH = 2.0  # of the uniform priors


class Laplace(Likelihood):
    """label ~ Laplace(score, noise)."""

    name = "laplace"

    def distribution(self, score, noise):
        return dist.Laplace(score, noise)

    def predict(self, score, interval):
        scale = np.sqrt(score.variance / 2 + np.mean(score.noise**2))
        return Prediction(score.mean, *stats.laplace.interval(interval, score.mean, scale))

    def approximation(self, label, score, noise):
        return label, 0.5 / noise**2


@pytest.fixture
def line(monkeypatch):
    """One weight, and 30 labels on a line but for three wild ones, which would drag a Gaussian fit away."""
    monkeypatch.setitem(LIKELIHOODS, "laplace", Laplace)
    rng, zero = np.random.default_rng(0), np.zeros(1, int)
    x = np.linspace(0.1, 1, 30)
    label = np.where(np.arange(30) % 10 == 9, 0.0, rng.normal(0.8 * x, 0.03))
    root = Plate("global", ("all",))
    spec = ModelSpec(
        Plate("feature", ("x",)),
        (Level(root, zero, root, zero, Uniform(np.full((1, 1), HIGH))),),
        Residual(root, zero, root, Uniform(np.full(1, HIGH))),
        (LIKELIHOODS["laplace"](),),
    )
    return spec, ModelData(x[:, None], np.zeros(30, int), np.zeros(30, int), label)


@pytest.mark.slow
def test_nuts_matches_quadrature_under_laplace_noise(line):
    spec, data = line
    posterior = cases.posterior_of(spec, data, name="nuts", chains=2, warmup=500, draws=2000)

    w, noise, scale = np.linspace(0.5, 1.0, 2000), np.linspace(0.03, 0.3, 500), np.linspace(0.01, HIGH, 400)
    errors = np.abs(data.label - w[:, None] * data.features[:, 0]).sum(axis=1)
    prior = stats.norm.pdf(w[:, None], 0, scale).sum(axis=1)
    mass = softmax(np.log(prior)[:, None] - errors[:, None] / noise - len(data.label) * np.log(noise))
    for site, grid, marginal in [("w_global", w, mass.sum(axis=1)), ("noise", noise, mass.sum(axis=0))]:
        draws = posterior.draws[site].reshape(2, -1)
        for share in (0.05, 0.5, 0.95):
            quantile = np.interp(share, np.cumsum(marginal) - marginal / 2, grid)
            assert share_matches(draws < quantile, share), (site, share)

    score = posterior.flat("w_global")[:, 0] @ data.features.T
    expected = stats.laplace.logpdf(data.label, score, posterior.flat("noise"))
    assert_allclose(posterior.log_likelihood(data), expected, atol=1e-12)


def test_a_likelihood_with_no_augmentation_asks_for_nuts(line):
    with pytest.raises(InputError, match=r"'laplace'\. Use the sampler 'nuts'"):
        cases.posterior_of(*line)


class Twin(Gaussian):
    """The Gaussian under another name, without its closed-form density."""

    name = site = "twin"
    log_density = Likelihood.log_density


def test_the_default_density_integrates_the_text_effect_out():
    posterior, data = made_up("better")
    twin = replace(posterior, spec=posterior.spec._replace(likelihoods=(Twin(),)))
    assert_allclose(twin.log_likelihood(data), posterior.log_likelihood(data), atol=0.05)


def test_two_augmentations_share_the_noise():
    # Each leaf's rows are dealt to two names of one likelihood, which is still the same model.
    spec, data = cases.labelled("depth 2")
    dealt = data._replace(family=np.arange(len(data.leaf)) % 2)
    whole = cases.posterior_of(spec, data, draws=100)
    split = cases.posterior_of(spec._replace(likelihoods=(Gaussian(), Twin())), dealt, draws=100)
    for site in spec.sites:
        assert_allclose(split.draws[site], whole.draws[site], atol=1e-8)


def test_the_order_of_a_specs_likelihoods_changes_no_draw():
    spec, data = cases.labelled("mixed")
    swapped = spec._replace(likelihoods=spec.likelihoods[::-1]), data._replace(family=1 - data.family)
    one, other = (cases.posterior_of(*model, chains=1, draws=300) for model in [(spec, data), swapped])
    for site in spec.sites:
        np.testing.assert_array_equal(one.draws[site], other.draws[site])


def test_a_subclass_inherits_an_augmentation_only_along_with_the_distribution():
    class Heavy(Gaussian):
        def distribution(self, score, noise):
            return dist.StudentT(3.0, score, noise)

    assert (Twin.augmentation, Heavy.augmentation) == (Gaussian.augmentation, None)
