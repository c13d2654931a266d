"""How a row's score becomes its label. A new likelihood is a subclass, and an entry in `LIKELIHOODS`.

A score is the weighted sum of a row's features, plus the text effect. NumPyro is imported only where a
distribution is made, since the fast kernel and the predictions do without it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit, ndtri, stdtrit

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

Values = Float[np.ndarray, " pair"]
Draws = Float[np.ndarray, "draw pair"]
MIN_DOF = 4.0  # of a predictive Student t, so that its variance is well defined
MIN_PRECISION = np.finfo(float).tiny ** 0.5  # safe to divide by, and to square
NORMAL = ndtri((np.arange(200) + 0.5) / 200)  # evenly spaced quantiles, to average over a normal


class Score(NamedTuple):
    """The posterior of the scores of some rows in one node of the tree."""

    mean: Values
    variance: Values
    noise: Float[np.ndarray, " draw"]  # the node's noise in each draw; zeros on the logit scale


class Prediction(NamedTuple):
    mean: Values
    lower: Values
    upper: Values


@dataclass(frozen=True)
class Likelihood(ABC):
    name: ClassVar[str]
    site: ClassVar[str] = "score"  # the NumPyro site that observes the labels
    # If true, labels and scores are scaled to [0, 1], and there is noise and a text effect.
    # If false, scores are logits, and there is neither.
    unit_scale: ClassVar[bool] = True

    def check(self, label: Values) -> None:  # noqa: B027 (most likelihoods take any label in the range)
        """Raise an `InputError` for labels that the likelihood cannot give."""

    @abstractmethod
    def distribution(self, score: Any, noise: Any) -> "Distribution":
        """Of each row's label, given its score and its noise. This defines the likelihood."""

    @abstractmethod
    def predict(self, score: Score, interval: float) -> Prediction:
        """The expected label, and a central interval that holds the share `interval`."""

    @abstractmethod
    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """A value z and a precision t for each row, such that N(z | s, 1 / t) is close to p(label | s).

        The match is best for s near `score`. Every precision is positive.
        """

    def natural_parameters(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """The approximation as (t z, t), the form in which Gaussian factors add up."""
        value, precision = self.approximation(label, score, noise)
        return precision * value, precision

    def log_density(self, label: Values, mean: Draws, variance: Draws, noise: Draws) -> Draws:
        """log p(label) in each draw, where the score is N(mean, variance). A variance may be zero."""
        import jax

        quantiles = NORMAL if variance.any() else np.zeros(1)
        deviation, total = np.sqrt(variance), np.full(mean.shape, -np.inf)
        with jax.enable_x64(True):
            for quantile in quantiles:
                given = self.distribution(mean + quantile * deviation, noise)
                total = np.logaddexp(total, given.log_prob(label))
        return total - np.log(len(quantiles))


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """label ~ N(score, noise**2)."""

    name = "gaussian"

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from numpyro.distributions import Normal

        return Normal(score, noise)

    def predict(self, score: Score, interval: float) -> Prediction:
        """The interval is that of a Student t, whose tails are as heavy as the noise level is uncertain.

        If noise**2 is scaled inverse chi-squared, the variance of its logarithm is about 2 / (dof - 1).
        """
        dof = max(1 + 0.5 / np.var(np.log(score.noise)), MIN_DOF)
        variance = score.variance + np.mean(score.noise**2)
        margin = stdtrit(dof, (1 + interval) / 2) * np.sqrt(variance * (dof - 2) / dof)
        return Prediction(score.mean, score.mean - margin, score.mean + margin)

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        return label, noise**-2.0

    def log_density(self, label: Values, mean: Draws, variance: Draws, noise: Draws) -> Draws:
        total = variance + noise**2
        return -0.5 * (np.log(2 * np.pi * total) + (label - mean) ** 2 / total)


@dataclass(frozen=True)
class Logistic(Likelihood):
    """label ~ Bernoulli(sigmoid(score)): whether a candidate is the right one."""

    name = "logistic"
    site = "relevant"
    unit_scale = False

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from numpyro.distributions import Bernoulli

        return Bernoulli(logits=score)

    def predict(self, score: Score, interval: float) -> Prediction:
        """The interval is the probability's, since that of a label would say little."""
        deviation = np.sqrt(score.variance)
        margin = ndtri((1 + interval) / 2) * deviation
        mean = expit(score.mean[:, None] + deviation[:, None] * NORMAL).mean(axis=1)
        return Prediction(mean, expit(score.mean - margin), expit(score.mean + margin))

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        shift, precision = self.natural_parameters(label, score, noise)
        return shift / precision, precision

    def natural_parameters(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """The second-order expansion of the log likelihood, as in a step of Newton's method."""
        precision = np.maximum(expit(score) * expit(-score), MIN_PRECISION)
        return precision * score + (label - expit(score)), precision


LIKELIHOODS: dict[str, type[Likelihood]] = {kind.name: kind for kind in (Gaussian, Logistic)}
