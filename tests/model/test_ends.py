import numpy as np
import pytest

from stsjax.model import ends
from stsjax.model.likelihoods import Censored, Ordinal, Score

ENDS = np.array([[0.0, 0.0], [0.85, 0.0], [0.06, 0.0], [0.06, 0.06], [0.0, 1.0]])
SCORE = Score(np.full(5, 0.7), np.full(5, 0.01), np.array([0.1]), ends=ENDS)
DRAWS = 200_000


def drawn(likelihood):
    rng = np.random.default_rng(0)
    own, luck = likelihood.label(rng.normal(0.7, 0.02**0.5, (DRAWS, 5))), rng.random((DRAWS, 1))
    return np.where(luck < ENDS[:, 0], 0.0, np.where(luck > 1 - ENDS[:, 1], 1.0, own))


@pytest.mark.parametrize("likelihood", [Censored(), Ordinal(0.25)])
@pytest.mark.parametrize("interval", [0.5, 0.9])
def test_the_prediction_is_that_of_the_mixture(likelihood, interval):
    labels, found = drawn(likelihood), ends.predict(likelihood, SCORE, interval)
    bounds = np.quantile(labels, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
    assert np.array(found) == pytest.approx(np.vstack([labels.mean(axis=0), bounds]), abs=0.005)


def test_so_are_the_probabilities():
    shares = (drawn(Ordinal(0.25))[..., None] == np.linspace(0, 1, 5)).mean(axis=0)
    assert ends.probabilities(Ordinal(0.25), SCORE, 0.25) == pytest.approx(shares, abs=0.005)
