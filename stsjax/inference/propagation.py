"""Expectation propagation (Minka 2001) for labels that only bound their latent scores.

Each label's likelihood is replaced by a Gaussian factor, called a *site*. Everything that has a closed form
under the Gaussian likelihood then has one again. The text effect and leave-one-out therefore need no draws of
the latent scores, and are computed in the same way after any sampler.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stsjax.model.likelihoods import Likelihood, Values

MAX_ROUNDS = 100
DAMPING = 0.7  # All sites are updated in parallel, so each takes only this share of its update in a round.
TOLERANCE = 1e-3  # The iteration stops when no update exceeds this, in the scores' standard deviations.


class EPSites(NamedTuple):
    """Gaussian sites, which treat each label as an observation `value` of its score with this `variance`."""

    value: Values
    variance: Values

    def held_out(self, slope: Values, precision: Values) -> tuple[Values, Values]:
        """Return the cavity distribution of each score: its mean and variance given the other rows' sites.

        Args:
            slope: P (value - mean), where the sites' values have the marginal distribution N(mean, inv(P)).
            precision: The diagonal of P.
        """
        return self.value - slope / precision, np.maximum(1 / precision - self.variance, 0.0)


def matched_sites(
    likelihood: Likelihood, label: Values, noise: Values, mean: Values, variance: Values | float
) -> EPSites:
    """Return sites that give a score of N(mean, variance) the same posterior moments as its label does."""
    value, precision = likelihood.approximation(label, mean, np.sqrt(variance + noise**2))
    return EPSites(value, np.maximum(1 / precision - variance, noise**2))


def propagate(
    likelihood: Likelihood,
    label: Values,
    noise: Values,
    start: EPSites,
    held_out: Callable[[EPSites], tuple[Values, Values]],
) -> EPSites:
    """Match each site to its cavity distribution, and repeat until the sites stop changing.

    Args:
        likelihood: The likelihood, with the rows' steps already set.
        label: The labels, on the unit scale.
        noise: The standard deviation of each label around its score.
        start: The initial sites.
        held_out: A function that returns the cavity means and variances for given sites.
    """
    old = start
    for _ in range(MAX_ROUNDS):
        mean, variance = held_out(old)
        new = matched_sites(likelihood, label, noise, mean, variance)
        old, change = damped(old, new, noise, mean, variance)
        if change < TOLERANCE:
            return new
    return old


def damped(
    old: EPSites, new: EPSites, noise: Values, mean: Values, variance: Values
) -> tuple[EPSites, float]:
    """Move the sites part of the way to the new ones, and measure the whole way in standard deviations."""
    precision = 1 / new.variance - 1 / old.variance
    pull = (new.value - mean) / new.variance - (old.value - mean) / old.variance
    # This approximates each score's variance given all labels, including its own.
    settled = 1 / (1 / (variance + noise**2) + 1 / new.variance)
    change = np.max(np.maximum(np.abs(precision) * settled, np.abs(pull) * np.sqrt(settled)), initial=0.0)
    moved = 1 / (1 / old.variance + DAMPING * precision)
    return EPSites(mean + moved * ((old.value - mean) / old.variance + DAMPING * pull), moved), float(change)
