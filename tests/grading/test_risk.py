import math

import numpy as np
import pytest
from scipy.special import expit, logit

from stsjax.grading.risk import Calibration, largest_set, least_risk, risk_of


def record(count, shift, seed=0):
    """Of a model whose log odds of being wrong are too low by `shift`."""
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.01, 0.4, count)
    return Calibration(risk, rng.random(count) < expit(logit(risk) + shift), np.ones(count))


def test_the_risk_is_the_probability_beyond_the_tolerance():
    chances = {0.1: np.array([0.1, 0.7]), 0.2: np.array([0.2, 0.2]), 0.4: np.array([0.7, 0.1])}
    grades = np.array([0.4, 0.1])
    assert risk_of(grades, chances, 0.0) == pytest.approx([0.3, 0.3])
    assert risk_of(grades, chances, 0.2) == pytest.approx([0.1, 0.1])
    assert risk_of(grades, chances, 0.3) == pytest.approx([0, 0])  # though 0.4 - 0.1 > 0.3


def test_the_largest_set_spends_what_the_safe_rows_leave():
    risk, allowed = np.array([0.11, 0.01, 0.0, 0.03, 0.06, 0.2]), np.array([1, 1, 0, 1, 1, 1], bool)
    assert np.flatnonzero(largest_set(risk, allowed, 0.05)).tolist() == [1, 3, 4]
    assert np.flatnonzero(largest_set(risk, allowed, 0.0525)).tolist() == [0, 1, 3, 4]
    assert not largest_set(risk, allowed, 0.005).any()


def test_no_row_with_a_risk_over_a_quarter_is_accepted():
    risk = np.array([*[0.0] * 50, 0.25, 0.26])
    assert largest_set(risk, np.ones(52, bool), 0.1).tolist() == [True] * 51 + [False]


@pytest.mark.parametrize("shift", [-1.0, 0.0, 1.0])
def test_a_long_record_corrects_the_risks(shift):
    claimed = np.array([0.05, 0.1, 0.3])
    assert record(5000, shift).corrected(claimed) == pytest.approx(expit(logit(claimed) + shift), rel=0.2)


@pytest.mark.parametrize("risk", [0.01, 0.03, 0.05, 0.1])
def test_a_short_record_shows_no_low_risk(risk):
    fewest = math.ceil(1 / risk) - 2
    assert least_risk(fewest) <= risk < least_risk(fewest - 1)
    flawless = Calibration(np.full(fewest - 1, 1e-4), np.zeros(fewest - 1, bool), np.ones(fewest - 1))
    assert flawless.corrected(np.zeros(1)) > risk


def test_repeats_of_an_answer_count_once():
    once = record(30, 1.0)
    thrice = Calibration(np.repeat(once.risk, 3), np.repeat(once.wrong, 3), np.full(90, 1 / 3))
    claimed = np.array([0.0, 0.1])
    assert thrice.corrected(claimed) == pytest.approx(once.corrected(claimed))
