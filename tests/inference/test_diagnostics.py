import arviz as az
import numpy as np
import pytest
from scipy.signal import lfilter

from stsjax.inference.diagnostics import Diagnostics, diagnose, rhat_and_ess


def chains(correlation=0.0, draws=500, count=4):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(count, draws)))


CHAINS = {
    "independent": chains(),
    "autocorrelated": chains(0.9),
    "nearly a random walk": chains(0.999),
    "antithetic": chains(-0.7),
    "odd length": chains(0.5, draws=333),
    "odd halves": chains(0.5, draws=202, count=3),
    "short": chains(0.5, draws=10),
    "ties": chains(0.5).round(),
    "repeated draws": chains(draws=100).repeat(5, axis=1),
    "one chain stuck": chains() * [[0], [1], [1], [1]],
    "one chain apart": chains() + np.array([[2], [0], [0], [0]]),
    "one chain wider": chains() * [[3], [1], [1], [1]],
    "heavy tails": np.exp(5 * chains(0.5)),
}


@pytest.mark.parametrize("name", CHAINS)
def test_rhat_and_ess_are_those_of_arviz(name):
    (rhat,), (ess,) = rhat_and_ess(CHAINS[name][None])
    assert rhat == pytest.approx(float(az.rhat(CHAINS[name])), rel=1e-9)
    assert ess == pytest.approx(float(az.ess(CHAINS[name])), rel=1e-9)


def test_the_worst_of_many_variables_decides():
    draws = np.random.default_rng(1).normal(size=(4, 500, 10, 7))
    assert diagnose({"w": draws, "flag": np.zeros((4, 500), int)}).min_ess_bulk > 1000
    draws[..., -1, -1] = CHAINS["one chain apart"]
    (rhat,), (ess,) = rhat_and_ess(CHAINS["one chain apart"][None])
    assert diagnose({"noise": chains(), "w": draws})[:2] == pytest.approx((rhat, ess))


@pytest.mark.parametrize(
    "draws",
    [np.ones((4, 500)), np.arange(4.0).repeat(500).reshape(4, 500), np.where(chains() > 3, np.nan, chains())],
    ids=["all stuck together", "all stuck apart", "not finite"],
)
def test_broken_chains_have_not_converged(draws):
    assert not diagnose({"good": chains(), "broken": draws}).converged


def test_a_divergence_is_counted_and_spoils_convergence():
    diverging = np.zeros((4, 500), bool)
    assert diagnose({"w": chains()}, diverging).converged
    diverging[1, :2] = True
    assert not diagnose({"w": chains()}, diverging).converged
    assert diagnose({"w": chains()}, diverging).divergences == 2
    assert str(Diagnostics(1.0041, 812.3, 2)) == "R-hat 1.004, bulk ESS 812, 2 divergences"
