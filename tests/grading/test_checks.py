"""Conformal selection on simulated checks, against SciPy and against its own guarantee."""

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from stsjax.grading.checks import Checks


def checks_of(risk, wrong, answers):
    return Checks.of(
        risk, wrong, np.ones(len(risk)), np.zeros(len(risk)), np.zeros(answers), np.ones(answers)
    )


def simulate(rng, true_risk, checks=150, answers=400):
    claimed = rng.uniform(0, 0.2, checks + answers)
    wrong = rng.random(len(claimed)) < true_risk(claimed)
    return checks_of(claimed[:checks], wrong[:checks], answers), claimed[checks:], wrong[checks:]


def vouched(checks, risk, limit):
    return checks.vouched(risk, np.ones(len(risk), bool), np.ones(len(risk)), limit)


@pytest.mark.parametrize("seed", range(5))
def test_the_selection_is_within_that_of_benjamini_and_hochberg(seed):
    checks, risk, _ = simulate(np.random.default_rng(seed), lambda claimed: 8 * claimed**2)
    p = (1 + np.sum(checks.wrong & (checks.risk <= risk[:, None]), axis=1)) / (len(checks.risk) + 1)
    ours, theirs = vouched(checks, risk, 0.1), false_discovery_control(p) <= 0.1 + 1e-9
    assert not (ours & ~theirs).any()
    assert ours.sum() > 0.7 * theirs.sum()


@pytest.mark.parametrize(
    "true_risk", [lambda claimed: claimed, lambda claimed: 3 * claimed, lambda claimed: 0.3 - claimed]
)
def test_the_limit_and_the_bound_hold_whatever_the_model_claims(true_risk):
    rng, shares, broken = np.random.default_rng(0), [], []
    for _ in range(300):
        checks, risk, wrong = simulate(rng, true_risk)
        kept = vouched(checks, risk, 0.1)
        shares.append(wrong[kept].sum() / max(kept.sum(), 1))
        broken.append(kept.any() and shares[-1] > checks.upper_bound(risk[kept].max(), np.ones(kept.sum())))
    assert np.mean(shares) < 0.1 + 2 * np.std(shares) / 300**0.5
    assert np.mean(broken) < 0.1


def test_flawless_checks_vouch_from_the_number_that_is_promised():
    risk, everything = np.full(100, 0.001), np.ones(100, bool)

    def flawless(count):
        return checks_of(np.full(count, 0.001), np.zeros(count, bool), 100)

    assert not vouched(flawless(18), risk, 0.05).any()
    assert vouched(flawless(19), risk, 0.05).all()
    assert flawless(12).more_needed(risk, 0 * risk, everything, np.ones(100), 0.05) == 7
