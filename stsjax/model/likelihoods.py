"""How a row's score becomes its label. A new likelihood is a subclass, and an entry in `LIKELIHOODS`.

A score is the weighted sum of a row's features, plus the text effect. NumPyro is imported only where a
distribution is made, since the fast kernel and the predictions do without it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, log_ndtr, ndtr, ndtri, stdtr, stdtrit

from stsjax.errors import InputError
from stsjax.model import grades

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

Values = Float[np.ndarray, " pair"]
Draws = Float[np.ndarray, "draw pair"]
MIN_DOF = 4.0  # of a predictive Student t, so that its variance is well defined
MAX_DOF = 1e15  # where the noise is known, and the t is a normal
MIN_PRECISION = np.finfo(float).tiny ** 0.5  # safe to divide by, and to square
MIN_INFORMATION = 1e-6  # of a label with a latent score, as a share of what the score itself would give
BISECTIONS = 30
NORMAL = ndtri((np.arange(200) + 0.5) / 200)  # evenly spaced quantiles, to average over a normal


class Mixture(NamedTuple):
    """Normals of equal weight, as they differ from one another."""

    offset: Float[np.ndarray, "component pair"]  # from the mixture's mean
    variance: Float[np.ndarray, "component pair"]  # beyond what all have

    @property
    def total(self) -> Values:
        """The variance that these differences add."""
        return np.mean(self.offset**2 + self.variance, axis=0)


class Score(NamedTuple):
    """The posterior of the scores of some rows in one node of the tree."""

    mean: Values
    variance: Values
    noise: Float[np.ndarray, " draw"]  # the node's noise in each draw; zeros on the logit scale
    # Labels at one end bound a score from one side only, which skews it. `variance` is then the mixture's.
    mixture: Mixture | None = None
    ends: Float[np.ndarray, "pair 2"] | None = None  # as `model.ends` describes them

    @property
    def deviation(self) -> Values:
        """Of the score and the noise together."""
        return np.sqrt(self.variance + np.mean(self.noise**2))

    @property
    def components(self) -> tuple[Float[np.ndarray, "component pair"], Float[np.ndarray, "component pair"]]:
        """Their means, and their deviations with the noise."""
        if self.mixture is None:
            return self.mean[None], self.deviation[None]
        shared = self.deviation**2 - self.mixture.total
        return self.mean + self.mixture.offset, np.sqrt(shared + self.mixture.variance)

    def take(self, rows: np.ndarray) -> "Score":
        mixture = self.mixture and Mixture(*(part[:, rows] for part in self.mixture))
        ends = None if self.ends is None else self.ends[rows]
        return Score(self.mean[rows], self.variance[rows], self.noise, mixture, ends)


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

    def with_step(self, step: Any) -> Self:
        """The likelihood of rows whose grades are this far apart. Most likelihoods are the same for any."""
        return self

    def allows(self, label: Values) -> Bool[np.ndarray, " pair"]:
        """Which of these labels, all within the range, the likelihood can give."""
        return np.ones(len(label), bool)

    @abstractmethod
    def distribution(self, score: Any, noise: Any) -> "Distribution":
        """Of each row's label, given its score and its noise. This defines the likelihood."""

    @abstractmethod
    def predict(self, score: Score, interval: float) -> Prediction:
        """The expected label, and a central interval that holds the share `interval`."""

    def probabilities(self, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
        """Of each grade in `grades.every(step)`."""
        raise InputError(f"The likelihood {self.name!r} gives no probabilities of grades.")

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
class Graded(Likelihood):
    """A label says where a latent score lies, which is N(score, noise**2)."""

    @abstractmethod
    def bounds(self, label: Values) -> tuple[Values, Values]:
        """The lowest and the highest latent score that gives each label. They may be equal, or infinite."""

    @abstractmethod
    def label(self, latent: Values) -> Values:
        """The label that each latent score gives."""

    def share_below(self, score: Score, cut: Values | float) -> Values:
        """The predictive probability that each row's latent score is below `cut`."""
        means, deviation = score.components
        return ndtr((cut - means) / deviation).mean(axis=0)

    def probabilities(self, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
        """A grade's is that it is the nearest one to the latent score."""
        _, cuts = grades.cuts(grades.every(step), step)
        return np.diff([self.share_below(score, cut) for cut in cuts], axis=0, prepend=0.0).T

    def quantile(self, score: Score, share: float) -> Values:
        """Of each row's label. The latent score's lies among its components', and bisection finds it."""
        means, deviation = score.components
        each = means + ndtri(share) * deviation
        low, high = each.min(axis=0), each.max(axis=0)
        for _ in range(BISECTIONS if len(means) > 1 else 0):
            middle = (low + high) / 2
            short = self.share_below(score, middle) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return self.label((low + high) / 2)

    @abstractmethod
    def expected(self, score: Score) -> Values:
        """Each row's expected label."""

    def predict(self, score: Score, interval: float) -> Prediction:
        return Prediction(
            self.expected(score), *(self.quantile(score, (1 + side * interval) / 2) for side in (-1, 1))
        )

    def information(self, score: Score) -> Values:
        """What each row's label is expected to say of its score, as a share of the latent score's say."""
        mean, deviation = score.mean, score.deviation
        labels = self.label(mean + deviation * NORMAL[:, None])
        return np.mean(self.approximation(labels, mean, deviation)[1] * deviation**2, axis=0)

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """The second-order expansion of the log likelihood.

        If the standardised latent score has the mean m and the variance v within its bounds, the slope is
        m / noise and the curvature is (v - 1) / noise**2.
        """
        exact, a, b = self._standard_bounds(label, score, noise)
        log_mass = _log_mass(a, b)
        at_a, at_b = (np.exp(_log_normal(bound) - log_mass) for bound in (a, b))
        mean = at_a - at_b
        information = mean**2 - np.nan_to_num(a) * at_a + np.nan_to_num(b) * at_b
        information = np.where(exact, 1.0, np.clip(information, MIN_INFORMATION, 1.0))
        return np.where(exact, label, score + noise * mean / information), information / noise**2

    def log_density(self, label: Values, mean: Draws, variance: Draws, noise: Draws) -> Draws:
        deviation = np.sqrt(variance + noise**2)
        exact, a, b = self._standard_bounds(label, mean, deviation)
        return np.where(exact, _log_normal(a) - np.log(deviation), _log_mass(a, b))

    def _standard_bounds(self, label: Values, mean: Any, deviation: Any) -> tuple[Any, Any, Any]:
        """Which labels are their latent scores, and the bounds in standard units. Theirs is open above."""
        lower, upper = self.bounds(label)
        exact = lower == upper
        return exact, (lower - mean) / deviation, (np.where(exact, np.inf, upper) - mean) / deviation


@dataclass(frozen=True)
class Gaussian(Graded):
    """The label is the latent score."""

    name = "gaussian"

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from numpyro.distributions import Normal

        return Normal(score, noise)

    def bounds(self, label: Values) -> tuple[Values, Values]:
        return label, label

    def label(self, latent: Values) -> Values:
        return latent

    def expected(self, score: Score) -> Values:
        return score.mean

    def predict(self, score: Score, interval: float) -> Prediction:
        dof, scale = self._student(score)
        margin = stdtrit(dof, (1 + interval) / 2) * scale
        return Prediction(score.mean, score.mean - margin, score.mean + margin)

    def share_below(self, score: Score, cut: Values | float) -> Values:
        dof, scale = self._student(score)
        return stdtr(dof, (cut - score.mean) / scale)

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        return label, noise**-2.0

    def log_density(self, label: Values, mean: Draws, variance: Draws, noise: Draws) -> Draws:
        total = variance + noise**2
        return -0.5 * (np.log(2 * np.pi * total) + (label - mean) ** 2 / total)

    def _student(self, score: Score) -> tuple[float, Values]:
        """The degrees of freedom and the scale of a t, whose tails are as heavy as the noise is uncertain.

        If noise**2 is scaled inverse chi-squared, the variance of its logarithm is about 2 / (dof - 1).
        """
        dof = max(1 + 0.5 / np.var(np.log(score.noise)), MIN_DOF) if np.ptp(score.noise) else MAX_DOF
        return dof, np.sqrt((score.variance + np.mean(score.noise**2)) * (dof - 2) / dof)


@dataclass(frozen=True)
class Censored(Graded):
    """The label is the latent score, clipped to the range. So labels can pile up at its ends."""

    name = "censored"

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from stsjax.model.distributions import CensoredNormal

        return CensoredNormal(score, noise)

    def bounds(self, label: Values) -> tuple[Values, Values]:
        return np.where(label > 0, label, -np.inf), np.where(label < 1, label, np.inf)

    def label(self, latent: Values) -> Values:
        return np.clip(latent, 0.0, 1.0)

    def expected(self, score: Score) -> Values:
        """A clipped z is max(z, 0) - max(z - 1, 0), and a normal's positive part has a known mean."""
        means, deviation = score.components
        margins = (means - np.array([0.0, 1.0])[:, None, None]) / deviation
        positive_parts = deviation * (margins * ndtr(margins) + np.exp(_log_normal(margins)))
        above_zero, above_one = positive_parts.mean(axis=1)
        return np.clip(above_zero - above_one, 0.0, 1.0)


@dataclass(frozen=True)
class Ordinal(Graded):
    """The label is the grade nearest to the latent score, among 0, step, 2 step, ... and 1."""

    name = "ordinal"
    step: Any = 1.0  # one number, or one for each row. A spec leaves it to `ModelData.step`.

    def with_step(self, step: Any) -> Self:
        return self if step is None else replace(self, step=step)

    def allows(self, label: Values) -> Bool[np.ndarray, " pair"]:
        return grades.are_grades(label, self.step)

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from stsjax.model.distributions import RoundedNormal

        return RoundedNormal(score, noise, self.step)

    def bounds(self, label: Values) -> tuple[Values, Values]:
        return grades.cuts(label, self.step)

    def label(self, latent: Values) -> Values:
        return grades.nearest(latent, self.step)

    def expected(self, score: Score) -> Values:
        steps, mean = np.broadcast_to(self.step, score.mean.shape), np.empty(len(score.mean))
        for step in np.unique(steps):
            rows = steps == step
            mean[rows] = np.sum(self.probabilities(score.take(rows), step) * grades.every(step), axis=1)
        return mean


@dataclass(frozen=True)
class Bernoulli(Ordinal):
    """Pass or fail: the label is 1 if the latent score is above one half, and else 0."""

    name = "bernoulli"

    def with_step(self, step: Any) -> Self:
        return self

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from stsjax.model.distributions import pass_fail

        return pass_fail((score - 0.5) / noise)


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

    def probabilities(self, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
        right = self.predict(score, interval=0.0).mean
        return np.column_stack([1 - right, right])

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        shift, precision = self.natural_parameters(label, score, noise)
        return shift / precision, precision

    def natural_parameters(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """The second-order expansion of the log likelihood, as in a step of Newton's method."""
        precision = np.maximum(expit(score) * expit(-score), MIN_PRECISION)
        return precision * score + (label - expit(score)), precision


LIKELIHOODS: dict[str, type[Likelihood]] = {
    kind.name: kind for kind in (Gaussian, Censored, Ordinal, Bernoulli, Logistic)
}


def _log_normal(standard: Any) -> Any:
    return -0.5 * (standard**2 + np.log(2 * np.pi))


def _log_mass(a: Any, b: Any) -> Any:
    """log(Φ(b) - Φ(a)), mirrored where needed so that both lie in the lower tail, which keeps its digits."""
    below_a, below_b = log_ndtr(np.where(a > -b, -b, a)), log_ndtr(np.where(a > -b, -a, b))
    return below_b + np.log(-np.expm1(below_a - below_b))
