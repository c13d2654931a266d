"""This module mixes point masses at the two ends of the label range into a prediction.

Evidence from outside the model, such as a number that differs, says that a row's label is the lowest with the
probability a, or the highest with the probability b. Under any likelihood, its label then follows

    a * (the lowest) + b * (the highest) + (1 - a - b) * (the likelihood's prediction).

`Score.ends` holds a and b. Where both are zero, these functions give what the likelihood does.
"""

import numpy as np
from jaxtyping import Float

from stsjax.model.likelihoods import Graded, Likelihood, Prediction, Score, Values


def predict(likelihood: Likelihood, score: Score, interval: float, step: Values | None = None) -> Prediction:
    """Return the mixture's mean and central interval, for rows whose grades are `step` apart."""
    own = likelihood.with_step(step).predict(score, interval)
    if score.ends is None:
        return own
    mean, lower, upper = np.array(own)
    for lowest, highest in np.unique(score.ends[score.ends.any(axis=1)], axis=0):
        rows, rest = (score.ends == (lowest, highest)).all(axis=1), 1 - lowest - highest
        stepped = likelihood.with_step(None if step is None else step[rows])
        mean[rows] = highest + rest * np.clip(mean[rows], 0.0, 1.0)
        for bound, share in ((lower, (1 - interval) / 2), (upper, (1 + interval) / 2)):
            if lowest < share < 1 - highest:
                bound[rows] = _quantile(stepped, score.take(rows), (share - lowest) / rest)
            else:
                bound[rows] = share > lowest
    return Prediction(mean, lower, upper)


def probabilities(likelihood: Likelihood, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
    """Return the mixture's probability of each grade."""
    found = likelihood.probabilities(score, step)
    if score.ends is not None:
        found = found * np.maximum(1 - score.ends.sum(axis=1, keepdims=True), 0.0)
        found[:, [0, -1]] += score.ends
    return found


def share_between(likelihood: Graded, score: Score, lower: Values, upper: Values) -> Values:
    """Return the mixture's probability between two latent scores. An infinite one takes in its end."""
    found = likelihood.share_below(score, upper) - likelihood.share_below(score, lower)
    if score.ends is None:
        return found
    lowest, highest = score.ends.T
    return (1 - lowest - highest) * found + lowest * np.isinf(lower) + highest * np.isinf(upper)


def _quantile(likelihood: Likelihood, score: Score, share: float) -> Values:
    """Return a quantile of the likelihood's prediction, as a bound of the matching central interval."""
    central = likelihood.predict(score, abs(2 * share - 1))
    return np.clip(central.upper if share > 0.5 else central.lower, 0.0, 1.0)
