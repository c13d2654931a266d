"""This module gives the predictive interval of the sum of one student's grades.

Each grade keeps its marginal distribution, and a Gaussian copula joins them. A student's standardised latent
scores are z = sqrt(1 - share) e + sqrt(share) u. The errors e have the posterior's correlation, since the
answers share weights. The student effect u is what the student's answers have in common and the features
miss, such as knowledge of the subject. The factor sqrt(share) is called the loading.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp, ndtr, softmax

from stsjax.fitting.held_out import HeldOut
from stsjax.fitting.predictive import GRADE_DECIMALS

DRAWS = 2000
LOADING_SD = 0.35  # the scale of the loading's half-normal prior
LOADINGS = np.linspace(0.02, 0.94, 24)  # the grid of loadings
EFFECTS = np.linspace(-4, 4, 41)  # the grid of student effects
MAX_MISSES = 1.5  # on whole grades, an interval may miss this many times as often as it states


class StudentEffects(NamedTuple):
    """This holds the posterior of the loading and of each student's effect, on a grid."""

    loading: Float[np.ndarray, " loading"]
    effect: Float[np.ndarray, "student loading effect"]  # given the loading

    @classmethod
    def of(cls, held_out: HeldOut | None, student: Int[np.ndarray, " pair"], count: int) -> "StudentEffects":
        """Compute the posterior from the held-out labels. `student` is -1 where the writer is unknown."""
        log_joint = np.zeros((count, len(LOADINGS), len(EFFECTS))) - EFFECTS**2 / 2
        if held_out is not None:
            np.add.at(log_joint, student[student >= 0], _log_likelihoods(held_out)[student >= 0])
        log_evidence = logsumexp(log_joint, axis=2).sum(axis=0)
        return cls(softmax(log_evidence - (LOADINGS / LOADING_SD) ** 2 / 2), softmax(log_joint, axis=2))

    def draw(self, student: int, rng: np.random.Generator) -> Float[np.ndarray, "2 draw"]:
        """Return joint posterior draws of the loading and of this student's effect."""
        joint = self.loading[:, None] * self.effect[student]
        loading, effect = np.unravel_index(rng.choice(joint.size, DRAWS, p=joint.ravel()), joint.shape)
        return np.array([LOADINGS[loading], EFFECTS[effect]])


def draw_grades(
    grades: Float[np.ndarray, " grade"],
    probabilities: Float[np.ndarray, "pair grade"],
    covariance: Float[np.ndarray, "pair pair"],
    effect: Float[np.ndarray, "2 draw"],
    rng: np.random.Generator,
) -> Float[np.ndarray, "pair draw"]:
    """Return joint draws of one student's grades. `covariance` is the latent scores', with noise."""
    loading, own = effect
    errors = np.linalg.cholesky(covariance) @ rng.standard_normal((len(covariance), DRAWS))
    shares = ndtr(np.sqrt(1 - loading**2) * errors / np.sqrt(np.diag(covariance))[:, None] + loading * own)
    cuts = np.cumsum(probabilities, axis=1)[:, :-1] / probabilities.sum(axis=1, keepdims=True)
    return np.array([grades[np.searchsorted(*row)] for row in zip(cuts, shares, strict=True)])


def interval_around(total: float, draws: Float[np.ndarray, " draw"], interval: float) -> tuple[float, float]:
    """Return the central interval, widened to hold `total`, whose probability is nearest to `interval`.

    A sum of a few whole grades takes few values, so the usual quantiles would cover far more than they state.
    """
    draws, half = np.sort(draws.round(GRADE_DECIMALS)), len(draws) // 2
    total = round(total, GRADE_DECIMALS)
    lower, upper = np.minimum(draws[:half], total), np.maximum(draws[::-1][:half], total)
    missed = 1 - (np.searchsorted(draws, upper, "right") - np.searchsorted(draws, lower)) / len(draws)
    best = np.argmin(np.where(missed <= MAX_MISSES * (1 - interval), np.abs(missed - (1 - interval)), np.inf))
    return float(lower[best]), float(upper[best])


def _log_likelihoods(held_out: HeldOut) -> Float[np.ndarray, "pair loading effect"]:
    """Return each held-out label's log likelihood at each grid point of the loading and the effect."""
    label = held_out.task.label_range.to_unit(held_out.rows.label)
    mean, deviation, loading = held_out.latent.mean, held_out.latent.deviation, LOADINGS[:, None, None]
    moved = mean + loading * EFFECTS[:, None] * deviation
    found = held_out.likelihood.log_density(label, moved, (1 - loading**2) * deviation**2, np.zeros(1))
    return np.moveaxis(found, -1, 0)
