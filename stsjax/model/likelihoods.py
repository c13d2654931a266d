"""The likelihoods, which say how a row's score becomes its label.

A score is the weighted sum of a row's features plus the text effect. To add a likelihood, subclass
`Likelihood` and enter the class in `LIKELIHOODS`. NumPyro is imported only where a distribution is built,
because the Gibbs sampler and the predictions do not need it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, log_expit, log_ndtr, ndtr, ndtri, softmax, stdtr, stdtrit

from stsjax.errors import InputError
from stsjax.model import grades

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

Values = Float[np.ndarray, " pair"]
Draws = Float[np.ndarray, "draw pair"]
MIN_DOF = 4.0  # A predictive Student t has at least these degrees of freedom, so its variance is finite.
MAX_DOF = 1e15  # These degrees of freedom make the t a normal, for when the noise is known exactly.
MIN_INFORMATION = 1e-6  # A label gives at least this share of the information in its latent score.
BISECTIONS = 30
SLICES, NOISE_SLICES = 16, 4  # These set the number of components in a `Mixture`.
NORMAL = ndtri((np.arange(200) + 0.5) / 200)  # A mean over these quantiles integrates over N(0, 1).
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(32)  # This rule does too, and reaches the tails.


class Mixture(NamedTuple):
    """The components of an equally weighted mixture of normals, for each row.

    Attributes:
        offset: The difference between each component's mean and the mixture's mean.
        variance: Each component's variance in excess of the variance that all components share.
    """

    offset: Float[np.ndarray, "component pair"]
    variance: Float[np.ndarray, "component pair"]

    @classmethod
    def of(cls, scores: Draws, noise: Draws | None = None) -> Self:
        """Summarise each row's draws, with a component for each of `SLICES` equal slices of their order.

        With `noise`, which is each draw's own standard deviation, the draws are first split by that.
        """
        rows = scores.shape[1]
        if noise is None:
            parts = np.sort(scores, axis=0).reshape(SLICES, -1, rows)
            return cls(parts.mean(axis=1) - scores.mean(axis=0), parts.var(axis=1))
        by_noise = np.argsort(noise, axis=0, kind="stable")
        scores, noise = (
            np.take_along_axis(part, by_noise, 0).reshape(NOISE_SLICES, -1, rows) for part in (scores, noise)
        )
        parts = np.sort(scores, axis=1).reshape(NOISE_SLICES * SLICES, -1, rows)
        variance = parts.var(axis=1) + np.mean(noise**2, axis=1).repeat(SLICES, axis=0)
        return cls(parts.mean(axis=1) - parts.mean(axis=(0, 1)), variance)

    @property
    def total(self) -> Values:
        """The variance that the offsets and the excess variances add to the mixture."""
        return np.mean(self.offset**2 + self.variance, axis=0)


class Score(NamedTuple):
    """The posterior distribution of the scores of some rows in one node of the tree.

    Attributes:
        mean: The mean of each score.
        variance: The total variance of each score, including that of the mixture.
        noise: The node's noise in each draw. It is zero on the logit scale.
        mixture: The components of a skewed posterior. Labels at an end of the range bound a score from one
            side only, which causes the skew.
        ends: The extra probabilities of the lowest and the highest label, as `model.ends` defines them.
    """

    mean: Values
    variance: Values
    noise: Float[np.ndarray, " draw"]
    mixture: Mixture | None = None
    ends: Float[np.ndarray, "pair 2"] | None = None

    @property
    def deviation(self) -> Values:
        """The standard deviation of the score plus the noise."""
        return np.sqrt(self.variance + np.mean(self.noise**2))

    @property
    def components(self) -> tuple[Float[np.ndarray, "component pair"], Float[np.ndarray, "component pair"]]:
        """The mean of each mixture component, and its standard deviation including the noise."""
        if self.mixture is None:
            return self.mean[None], self.deviation[None]
        shared = self.deviation**2 - self.mixture.total
        return self.mean + self.mixture.offset, np.sqrt(shared + self.mixture.variance)

    def take(self, rows: np.ndarray) -> "Score":
        mixture = self.mixture and Mixture(*(part[:, rows] for part in self.mixture))
        ends = None if self.ends is None else self.ends[rows]
        return Score(self.mean[rows], self.variance[rows], self.noise, mixture, ends)


class Prediction(NamedTuple):
    """Each row's expected label, and the bounds of its interval."""

    mean: Values
    lower: Values
    upper: Values


@dataclass(frozen=True)
class Likelihood(ABC):
    """The distribution of a label given its row's score.

    Attributes:
        name: The key of the class in `LIKELIHOODS`.
        site: The NumPyro site that observes the labels.
        unit_scale: If true, labels and scores are scaled to [0, 1], and the model has noise and a text
            effect. If false, scores are logits, and the model has neither.
        augmentation: The key in `inference.gibbs.leaves.AUGMENTATIONS` of the Gibbs step for this
            likelihood. If it is None, only the other samplers can fit the likelihood.
    """

    name: ClassVar[str]
    site: ClassVar[str] = "score"
    unit_scale: ClassVar[bool] = True
    augmentation: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        """Stop a subclass that changes the distribution from inheriting the augmentation of the old one."""
        owner: Any = next(base for base in cls.__mro__ if "augmentation" in vars(base))
        if cls.distribution is not owner.distribution:
            cls.augmentation = None

    def with_step(self, step: Any) -> Self:
        """Return the likelihood for grades that are `step` apart. Most likelihoods ignore the step."""
        return self

    def allows(self, label: Values) -> Bool[np.ndarray, " pair"]:
        """Return which of the labels the likelihood can generate. They must all lie within the range."""
        return np.ones(len(label), bool)

    @abstractmethod
    def distribution(self, score: Any, noise: Any) -> "Distribution":
        """Return the distribution of each row's label given its score and noise. This defines the model."""

    @abstractmethod
    def predict(self, score: Score, interval: float) -> Prediction:
        """Return each row's expected label, and a central interval with the probability `interval`."""

    def probabilities(self, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
        """Return each row's predictive probability of each grade in `grades.every(step)`."""
        raise InputError(f"The likelihood {self.name!r} gives no probabilities of grades.")

    @abstractmethod
    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """Return a value z and a precision t for each row, such that N(z | s, 1 / t) ∝ p(label | s) roughly.

        The approximation is best for s near `score`. Every precision is positive.
        """

    def log_density(self, label: Values, mean: Draws, variance: Draws, noise: Draws) -> Draws:
        """Return log p(label) in each draw, if the score is N(mean, variance). A variance may be zero."""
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
    """A likelihood whose label is a function of a latent score, which is N(score, noise**2)."""

    @abstractmethod
    def bounds(self, label: Values) -> tuple[Values, Values]:
        """Return the lowest and highest latent score that give each label. They may be equal or infinite."""

    @abstractmethod
    def label(self, latent: Values) -> Values:
        """Return the label that each latent score gives."""

    def share_below(self, score: Score, cut: Values | float) -> Values:
        """Return the predictive probability that each row's latent score is below `cut`."""
        means, deviation = score.components
        return ndtr((cut - means) / deviation).mean(axis=0)

    def probabilities(self, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
        """Return the probability that each grade is the one nearest to each row's latent score."""
        _, cuts = grades.cuts(grades.every(step), step)
        return np.diff([self.share_below(score, cut) for cut in cuts], axis=0, prepend=0.0).T

    def quantile(self, score: Score, share: float) -> Values:
        """Return the `share` quantile of each row's label.

        The latent score's quantile lies between those of its mixture components, and is found by bisection.
        """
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
        """Return each row's expected label."""

    def predict(self, score: Score, interval: float) -> Prediction:
        lower, upper = (self.quantile(score, (1 + side * interval) / 2) for side in (-1, 1))
        return Prediction(self.expected(score), lower, upper)

    def information(self, score: Score) -> Values:
        """Return the expected information in each row's label, as a share of that in its latent score."""
        mean, deviation = score.mean, score.deviation
        labels = self.label(mean + deviation * NORMAL[:, None])
        return np.mean(self.approximation(labels, mean, deviation)[1] * deviation**2, axis=0)

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """Expand the log likelihood to second order around `score`.

        If the standardised latent score has the mean m and the variance v within its bounds, then the slope
        is m / noise and the curvature is (v - 1) / noise**2.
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
        """Return which labels equal their latent scores, and the standardised lower and upper bounds.

        The upper bound of such an exact label is set to infinity, so that its interval has a positive mass.
        """
        lower, upper = self.bounds(label)
        exact = lower == upper
        return exact, (lower - mean) / deviation, (np.where(exact, np.inf, upper) - mean) / deviation


@dataclass(frozen=True)
class Gaussian(Graded):
    """The likelihood in which the label is the latent score itself."""

    name = "gaussian"
    augmentation = "conjugate"

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from numpyro import distributions

        return distributions.Normal(score, noise)

    def bounds(self, label: Values) -> tuple[Values, Values]:
        return label, label

    def label(self, latent: Values) -> Values:
        return latent

    def expected(self, score: Score) -> Values:
        return score.mean

    def predict(self, score: Score, interval: float) -> Prediction:
        if score.mixture:
            return super().predict(score, interval)
        dof, scale = self._student(score)
        margin = stdtrit(dof, (1 + interval) / 2) * scale
        return Prediction(score.mean, score.mean - margin, score.mean + margin)

    def share_below(self, score: Score, cut: Values | float) -> Values:
        if score.mixture:
            return super().share_below(score, cut)
        dof, scale = self._student(score)
        return stdtr(dof, (cut - score.mean) / scale)

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        return label, noise**-2.0

    def log_density(self, label: Values, mean: Draws, variance: Draws, noise: Draws) -> Draws:
        total = variance + noise**2
        return -0.5 * (np.log(2 * np.pi * total) + (label - mean) ** 2 / total)

    def _student(self, score: Score) -> tuple[float, Values]:
        """Return the degrees of freedom and scale of a Student t that accounts for uncertainty in the noise.

        If noise**2 is scaled inverse chi-squared, the variance of its logarithm is about 2 / (dof - 1).
        """
        dof = max(1 + 0.5 / np.var(np.log(score.noise)), MIN_DOF) if np.ptp(score.noise) else MAX_DOF
        return dof, np.sqrt((score.variance + np.mean(score.noise**2)) * (dof - 2) / dof)


@dataclass(frozen=True)
class Censored(Graded):
    """The likelihood in which the label is the latent score clipped to [0, 1]."""

    name = "censored"
    augmentation = "latent_score"

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from stsjax.model.distributions import CensoredNormal

        return CensoredNormal(score, noise)

    def bounds(self, label: Values) -> tuple[Values, Values]:
        return np.where(label > 0, label, -np.inf), np.where(label < 1, label, np.inf)

    def label(self, latent: Values) -> Values:
        return np.clip(latent, 0.0, 1.0)

    def expected(self, score: Score) -> Values:
        """Return the mean of the clipped latent score z, written as max(z, 0) - max(z - 1, 0)."""
        means, deviation = score.components
        margins = (means - np.array([0.0, 1.0])[:, None, None]) / deviation
        positive_parts = deviation * (margins * ndtr(margins) + np.exp(_log_normal(margins)))
        above_zero, above_one = positive_parts.mean(axis=1)
        return np.clip(above_zero - above_one, 0.0, 1.0)


@dataclass(frozen=True)
class Ordinal(Graded):
    """The likelihood in which the label is the latent score rounded to one of 0, step, 2 step, ... and 1."""

    name = "ordinal"
    augmentation = "latent_score"
    step: Any = 1.0  # This is one number or one for each row. In a spec, `ModelData.step` replaces it.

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
        return self.predict(score, 0.0).mean

    def predict(self, score: Score, interval: float) -> Prediction:
        """Read the mean and the interval off the grades' probabilities."""
        steps, found = np.broadcast_to(self.step, score.mean.shape), np.empty((3, len(score.mean)))
        for step in np.unique(steps):
            rows, every = steps == step, grades.every(step)
            probabilities = self.probabilities(score.take(rows), step)
            below = np.cumsum(probabilities[:, :-1], axis=1)
            bounds = (every[np.sum(below < (1 + side * interval) / 2, axis=1)] for side in (-1, 1))
            found[:, rows] = np.sum(probabilities * every, axis=1), *bounds
        return Prediction(*found)


@dataclass(frozen=True)
class Bernoulli(Ordinal):
    """The pass/fail likelihood, in which the label is 1 if the latent score exceeds one half, and else 0."""

    name = "bernoulli"
    augmentation = "latent_score"

    def with_step(self, step: Any) -> Self:
        return self

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from stsjax.model.distributions import pass_fail

        return pass_fail((score - 0.5) / noise)


@dataclass(frozen=True)
class Logistic(Likelihood):
    """The likelihood label ~ Bernoulli(sigmoid(score)), which models whether a candidate is relevant."""

    name = "logistic"
    site = "relevant"
    unit_scale = False
    augmentation = "polya_gamma"

    def distribution(self, score: Any, noise: Any) -> "Distribution":
        from numpyro import distributions

        return distributions.Bernoulli(logits=score)

    def predict(self, score: Score, interval: float) -> Prediction:
        """Return the mean probability and an interval for it. An interval for a binary label says little."""
        deviation = np.sqrt(score.variance)
        margin = ndtri((1 + interval) / 2) * deviation
        mean = expit(score.mean[:, None] + deviation[:, None] * NORMAL).mean(axis=1)
        return Prediction(mean, expit(score.mean - margin), expit(score.mean + margin))

    def probabilities(self, score: Score, step: float) -> Float[np.ndarray, "pair grade"]:
        right = self.predict(score, interval=0.0).mean
        return np.column_stack([1 - right, right])

    def approximation(self, label: Values, score: Values, noise: Values) -> tuple[Values, Values]:
        """Expand the log likelihood to second order around `score`, after averaging it over the noise."""
        logits = score[..., None] + np.asarray(noise)[..., None] * NODES
        weights = softmax(log_expit((2 * label - 1)[..., None] * logits) + np.log(NODE_WEIGHTS), axis=-1)
        miss = label[..., None] - expit(logits)
        slope = np.vecdot(weights, miss)
        curvature = np.vecdot(weights, expit(logits) * expit(-logits) - (miss - slope[..., None]) ** 2)
        precision = np.clip(curvature, MIN_INFORMATION / (4 + noise**2), 1 / (4 + noise**2))
        return score + slope / precision, precision


LIKELIHOODS: dict[str, type[Likelihood]] = {
    kind.name: kind for kind in (Gaussian, Censored, Ordinal, Bernoulli, Logistic)
}


def _log_normal(standard: Any) -> Any:
    """Return the log density of the standard normal distribution."""
    return -0.5 * (standard**2 + np.log(2 * np.pi))


def _log_mass(a: Any, b: Any) -> Any:
    """Return log(Φ(b) - Φ(a)). The interval is reflected into the lower tail if that keeps more precision."""
    below_a, below_b = log_ndtr(np.where(a > -b, -b, a)), log_ndtr(np.where(a > -b, -a, b))
    return below_b + np.log(-np.expm1(below_a - below_b))
