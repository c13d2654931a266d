"""This module holds a Gaussian approximation to the posterior of all log scales, and improves it.

The approximation is a product of independent blocks: one for each group of a level's scales, and one for the
noises, the amplitudes and their typical values together.
"""

from itertools import permutations
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from stsjax.inference.ep.leaves import Cavities, Labels
from stsjax.inference.ep.tree import total
from stsjax.model.spec import LogNormal, ModelSpec, Pooled

STEP_SIZE = 0.6  # Steps are damped, since the levels compete to explain the same differences.
MAX_STEP = 0.5  # of one log scale, in one round
MAX_CORRELATION = 0.9  # The information of a noise is approximate, and must not make its block singular.


class Gaussians(NamedTuple):
    """This holds independent Gaussians of one size."""

    mean: Float[np.ndarray, "block size"]
    precision: Float[np.ndarray, "block size size"]

    @classmethod
    def of(cls, prior: LogNormal) -> Self:
        loc, scale = np.broadcast_arrays(prior.loc, prior.scale)
        return cls(loc, np.eye(loc.shape[-1]) / scale[..., None] ** 2)

    def cases(self, count: int, seed: np.random.SeedSequence) -> Float[np.ndarray, "case block size"]:
        """Return the mean alone, or an even number of antithetic points of a Latin hypercube."""
        if count == 1:
            return self.mean[None]
        rng, shape = np.random.default_rng(seed), (*self.mean.shape, count // 2)
        quantiles = ndtri(0.5 + (np.arange(count // 2) + 0.5) / count)
        half = rng.permuted(np.broadcast_to(quantiles, shape), axis=-1) * rng.choice([-1, 1], shape)
        root = np.linalg.inv(np.linalg.cholesky(self.precision)).mT
        offsets = root @ np.concatenate([half, -half], axis=-1)
        # So few points are correlated by chance, so each scale is stretched to its exact variance.
        offsets *= np.linalg.norm(root, axis=-1, keepdims=True) / offsets.std(axis=-1, keepdims=True)
        return self.mean + np.moveaxis(offsets, -1, 0)


class Scoring:
    """This class improves some Gaussians by Fisher scoring, with a step size for each scale.

    A step size shrinks when its scale overshoots, since the sites lag a round behind the scales.
    """

    def __init__(self, prior: Gaussians) -> None:
        self.prior = self.posterior = prior
        self._last, self._size = np.zeros(prior.mean.shape), np.full(prior.mean.shape, STEP_SIZE)

    def step(self, gradient: np.ndarray, stiffness: np.ndarray, information: np.ndarray) -> float:
        """Take one step, and return its undamped length in standard deviations.

        The step is taken with the sites held fixed, so it goes by their information, `stiffness`. The
        uncertainty goes by the labels' own `information`.
        """
        prior, mean = self.prior, self.posterior.mean
        precision = prior.precision + stiffness
        gradient = gradient - np.matvec(prior.precision, mean - prior.mean)
        step = np.linalg.solve(precision, gradient[..., None])[..., 0]
        overshot = step * self._last < -0.5 * self._last**2
        self._last = step
        self._size = np.where(overshot, self._size / 2, np.minimum(1.2 * self._size, STEP_SIZE))
        self.posterior = Gaussians(
            mean + np.clip(self._size * step, -MAX_STEP, MAX_STEP), prior.precision + information
        )
        return float(np.max(np.abs(step) * np.sqrt(np.linalg.diagonal(precision)), initial=0.0))


class Deviations:
    """This class lays out the one block of the noises and the amplitudes, and gives its prior and
    derivatives.

    A pooled deviation enters as the logarithm of its excess over the floor.
    """

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self.parts, size = spec, dict[str, np.ndarray](), 0
        for name, plates in spec.sites.items():
            if name.startswith(("noise", "amplitude", "grader_noise")):
                self.parts[name], size = np.arange(size, size + plates[0].size), size + plates[0].size
        mean, precision, self._floor = np.zeros(size), np.zeros((size, size)), np.zeros(size)
        log_normals = {"grader_noise": spec.graders.noise} if spec.graders else {}
        for name, prior in spec.residual.priors.items() if spec.residual else ():
            assert isinstance(prior, Pooled)
            own, typical = self.parts[name], self.parts[f"{name}_typical"][prior.pool]
            log_normals[f"{name}_typical"], self._floor[own] = prior.typical, prior.floor
            mean[own] = prior.typical.loc[prior.pool]
            for rows, columns, sign in (
                (own, own, 1),
                (typical, typical, 1),
                (own, typical, -1),
                (typical, own, -1),
            ):
                np.add.at(precision, (rows, columns), sign / prior.scatter**2)
        for name, (loc, scale) in log_normals.items():
            mean[self.parts[name]] = loc
            precision[self.parts[name], self.parts[name]] += 1 / scale**2
        self.prior = Gaussians(mean[None], precision[None])

    def values(self, logs: Float[np.ndarray, "case 1 size"]) -> dict[str, Float[np.ndarray, "case group"]]:
        """Return each of the model's deviations by name."""
        return {name: (self._floor + np.exp(logs[:, 0]))[:, part] for name, part in self.parts.items()}

    def by_leaf(self, values: dict[str, np.ndarray], name: str, cases: int) -> Float[np.ndarray, "case leaf"]:
        """Return each leaf's noise or amplitude, or zeros if the model has none."""
        if self._spec.residual is None or name not in values:
            return np.zeros((cases, self._spec.levels[-1].nodes.size))
        return values[name][:, self._spec.residual.group]

    def derivatives(self, logs: np.ndarray, labels: Labels, found: Cavities) -> tuple[np.ndarray, ...]:
        """Return the log evidence's gradient and Fisher information, averaged over the cases.

        The information comes twice: that of the sites, and that of the labels. A label that only bounds its
        latent score says less of a variance than its site does, so its squared gradient is used. The
        information of a noise leaves out the covariances between different answers.
        """
        size, values = logs.shape[-1], self.values(logs)
        gradient, information = np.zeros(size), np.zeros((2, size, size))
        if (residual := self._spec.residual) is None:
            return gradient[None], *information[:, None]
        chain = np.exp(logs[:, 0]) / (self._floor + np.exp(logs[:, 0]))  # d log(deviation) / d logs

        def add(first: np.ndarray, second: np.ndarray, of_sites: Any, excess: Any = 0.0) -> None:
            for summed, terms in zip(information, (of_sites, of_sites + excess), strict=True):
                np.add.at(
                    summed, (first, second), np.mean(chain[:, first] * chain[:, second] * terms, axis=0)
                )

        def add_noise(
            at: np.ndarray,
            variance: np.ndarray,
            slope: np.ndarray,
            precision: np.ndarray,
            is_latent: np.ndarray,
        ) -> np.ndarray:
            np.add.at(gradient, at, np.mean(chain[:, at] * variance * (slope**2 - precision), axis=0))
            excess = is_latent * ((slope**2 - precision) ** 2 - 2 * precision**2)
            add(at, at, 2 * (variance * precision) ** 2, variance**2 * excess)
            return excess

        group, is_latent = residual.group[labels.answer_leaf], labels.by_answer @ labels.is_latent > 0
        noise, variance = self.parts["noise"][group], values["noise"][:, group] ** 2 * labels.is_graded_answer
        excess = add_noise(noise, variance, found.answer_slope, found.answer_precision, is_latent)
        if "amplitude" in values:
            by_leaf, by_answer = self.parts["amplitude"][residual.group], self.parts["amplitude"][group]
            effect = (
                found.overlap / found.answer_precision**2
            )  # the text effect's part of a cavity's variance
            np.add.at(gradient, by_leaf, found.amplitude_gradient.mean(axis=0))
            add(by_leaf, by_leaf, found.amplitude_information)
            add(by_answer, by_answer, 0.0, effect**2 * excess)
            for pair in permutations((noise, by_answer)):
                add(pair[0], pair[1], 2 * variance * found.overlap, variance * effect * excess)
        if self._spec.graders:
            own = self.parts["grader_noise"][labels.grader.argmax(axis=1)]
            by_grader = values["grader_noise"] ** 2
            add_noise(
                own, by_label := by_grader @ labels.grader.T, found.slope, found.precision, labels.is_latent
            )
            share = found.precision / total(labels.by_answer, found.precision)[:, labels.answer]
            shared = 2 * by_label * share**2 * (variance * found.answer_precision**2)[:, labels.answer]
            for pair in permutations((noise[labels.answer], own)):
                add(pair[0], pair[1], shared)
        deviation = np.sqrt(np.linalg.diagonal(information).clip(0))
        limit = deviation[..., None] * deviation[:, None] * np.where(np.eye(size), 1.0, MAX_CORRELATION)
        return gradient[None], *information.clip(-limit, limit)[:, None]
