import numpy as np
import pytest

from stsjax.grading.copula import DRAWS, draw_grades, interval_around


@pytest.mark.parametrize(("covariance", "loading"), [(0.5, 0.0), (0.0, 0.5**0.5), (1 / 3, 0.5)])
def test_two_even_chances_agree_as_their_latent_scores_do(covariance, loading):
    # Normals with a correlation of 1/2 have the same sign two times in three.
    rng = np.random.default_rng(0)
    effect = np.array([np.full(DRAWS, loading), rng.normal(size=DRAWS)])
    latent = 4 * np.array([[1, covariance], [covariance, 1]])
    first, second = draw_grades(np.array([0.0, 2.0]), np.full((2, 2), 0.5), latent, effect, rng)
    error = 4 * 0.5 / DRAWS**0.5
    assert np.mean(first == second) == pytest.approx(2 / 3, abs=error)
    assert np.mean(first == 2) == pytest.approx(0.5, abs=error)


def test_an_interval_holds_the_total_and_about_what_it_states():
    even = np.arange(1000.0)
    assert interval_around(500, even, 0.9) == (50, 949)
    assert interval_around(1200, even, 0.9) == (100, 1200)
    assert interval_around(1, np.repeat([0.0, 1, 2, 3], [60, 500, 400, 40]), 0.9) == (1, 2)
    assert interval_around(1, np.repeat([0.0, 1], [180, 820]), 0.9) == (0, 1)
