"""Expectation propagation (Minka 2001): Gaussian stand-ins for labels that only bound their latent scores.

With the stand-ins, whatever has a closed form under the Gaussian likelihood has one again. So the text effect
and leave-one-out need no draws of the latent scores, and come out the same after any sampler.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stsjax.model.likelihoods import Likelihood, Values

MAX_ROUNDS = 100
DAMPING = 0.7  # the share of its way that a stand-in goes in one round, since all of them move at once
TOLERANCE = 1e-3  # of a round's changes, in standard deviations of a label's prediction from the others


class StandIns(NamedTuple):
    """Each label counts as an observation `value` of its row's score, with this error variance."""

    value: Values
    variance: Values

    def held_out(self, slope: Values, precision: Values) -> tuple[Values, Values]:
        """The mean and the variance of each row's score, given the other rows' stand-ins.

        Args:
            slope: P (value - mean), where the values are N(mean, inv(P)) before any is seen.
            precision: The diagonal of P.
        """
        return self.value - slope / precision, np.maximum(1 / precision - self.variance, 0.0)


def stand_ins(
    likelihood: Likelihood, label: Values, noise: Values, mean: Values, variance: Values | float
) -> StandIns:
    """Those that move a score of N(mean, variance) to the same mean and variance as its label does."""
    value, precision = likelihood.approximation(label, mean, np.sqrt(variance + noise**2))
    return StandIns(value, np.maximum(1 / precision - variance, noise**2))


def propagate(
    likelihood: Likelihood,
    label: Values,
    noise: Values,
    start: StandIns,
    held_out: Callable[[StandIns], tuple[Values, Values]],
) -> StandIns:
    """Fit each label's stand-in to what the other rows say of its score, until they agree.

    Args:
        likelihood: With the rows' steps.
        label: On the unit scale.
        noise: Of each label around its score.
        start: A first guess.
        held_out: `StandIns.held_out` under the rows' own covariance.
    """
    old = start
    for _ in range(MAX_ROUNDS):
        mean, variance = held_out(old)
        new = stand_ins(likelihood, label, noise, mean, variance)
        precision = 1 / new.variance - 1 / old.variance
        pull = (new.value - mean) / new.variance - (old.value - mean) / old.variance
        settled = 1 / (
            1 / (variance + noise**2) + 1 / new.variance
        )  # about a score's variance, with its label
        if max(np.max(np.abs(precision) * settled), np.max(np.abs(pull) * np.sqrt(settled))) < TOLERANCE:
            return new
        damped = 1 / (1 / old.variance + DAMPING * precision)
        old = StandIns(mean + damped * ((old.value - mean) / old.variance + DAMPING * pull), damped)
    return old
