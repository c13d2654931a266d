"""The draws of one fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stsjax.inference.diagnostics import Diagnostics
from stsjax.model.likelihoods import Draws, Likelihood
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood


@dataclass(frozen=True)
class Posterior:
    spec: ModelSpec
    draws: dict[str, np.ndarray]  # chain, draw, then the axes in `spec.sites`
    # The weights' posterior means. The fast kernel averages their conditional means (Rao-Blackwellisation),
    # which have far less Monte Carlo error than the draws where no label informs a weight.
    means: dict[str, np.ndarray]
    diagnostics: Diagnostics
    diverging: np.ndarray | None = None

    @property
    def size(self) -> int:
        """The number of draws in all chains together."""
        return len(self.flat(next(iter(self.draws))))

    def flat(self, name: str) -> np.ndarray:
        """A variable's draws, with the chains end to end."""
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def log_likelihood(self, data: ModelData) -> np.ndarray:
        """log p(label | draw, the other labels) for each draw and row, which is what leave-one-out needs.

        The other labels matter only through the text effect, which is integrated out. That is exact for a
        Gaussian likelihood. For another, the other labels enter through its Gaussian approximation.
        """
        result = np.empty((self.size, len(data.label)))
        for likelihood, index in by_likelihood(self.spec, data):
            own = data.take(index)
            mean, variance, noise = np.empty((3, len(result), len(index)))
            for leaf in np.unique(own.leaf):
                at = np.flatnonzero(own.leaf == leaf)
                mean[:, at], variance[:, at], noise[:, at] = self._scores(
                    likelihood, leaf, own.take(at), _held_out
                )
            result[:, index] = likelihood.log_density(own.label, mean, variance, noise)
        return result

    def draw_scores(
        self, likelihood: Likelihood, data: ModelData, rng: np.random.Generator, held_out: bool
    ) -> tuple[Draws, Draws]:
        """The scores of one likelihood's rows, with a draw of the text effect in them, and their noise.

        The effect is drawn given all labels. With `held_out`, each row's is drawn given the other labels.
        """
        score, noise = np.empty((2, self.size, len(data.leaf)))
        for leaf in np.unique(data.leaf):
            at = np.flatnonzero(data.leaf == leaf)
            text_effect = _held_out if held_out else partial(_drawn, rng)
            score[:, at], variance, noise[:, at] = self._scores(likelihood, leaf, data.take(at), text_effect)
            if held_out:
                score[:, at] += np.sqrt(variance) * rng.standard_normal((self.size, len(at)))
        return score, noise

    def _scores(
        self, likelihood: Likelihood, leaf: int, data: ModelData, text_effect: Callable
    ) -> tuple[Draws, Any, Any]:
        """For one leaf's rows in each draw: the score's mean and variance, and the noise."""
        mean = self.flat(f"w_{self.spec.levels[-1].nodes.name}")[:, leaf] @ data.features.T
        residual = self.spec.residual
        if residual is None or not likelihood.unit_scale:
            return mean, 0.0, 0.0
        noise = self.flat("noise")[:, residual.group[leaf], None].astype(float)
        if residual.amplitude is None or data.basis is None:
            return mean, 0.0, noise
        amplitude = self.flat("amplitude")[:, residual.group[leaf], None].astype(float)
        usual_noise = np.full(len(data.label), noise.mean())
        value, precision = likelihood.approximation(data.label, mean.mean(axis=0), usual_noise)
        weight = np.sqrt(precision) * usual_noise  # gives every row the same noise; 1 if it is Gaussian
        effect, variance = text_effect(
            weight * (value - mean), weight[:, None] * data.basis, noise, amplitude
        )
        return mean + effect / weight, variance / weight**2, noise


def _held_out(
    error: Draws, basis: np.ndarray, noise: np.ndarray, amplitude: np.ndarray
) -> tuple[Draws, Draws]:
    """The mean and the variance of the text effect at each row, given the other rows' errors.

    The errors e are N(0, K), with K = noise**2 I + amplitude**2 basis basis'. With P = K^-1, e[i] given the
    others has the mean e[i] - (P e)[i] / P[i, i] and the variance 1 / P[i, i], of which noise**2 is noise.
    """
    directions, singular, _ = np.linalg.svd(basis, full_matrices=False)
    drop = noise**-2 - 1 / (noise**2 + (amplitude * singular) ** 2)  # of the precision, along each direction
    weighted = error / noise**2 - (drop * (error @ directions)) @ directions.T
    diagonal = noise**-2 - drop @ directions.T**2
    return error - weighted / diagonal, np.maximum(1 / diagonal - noise**2, 0.0)


def _drawn(
    rng: np.random.Generator, error: Draws, basis: np.ndarray, noise: np.ndarray, amplitude: np.ndarray
) -> tuple[Draws, float]:
    """A draw of the text effect given all errors, which leaves it no variance."""
    directions, singular, _ = np.linalg.svd(basis, full_matrices=False)
    share = 1 - noise**2 / (noise**2 + (amplitude * singular) ** 2)
    along = share * (error @ directions) + np.sqrt(share) * noise * rng.standard_normal(share.shape)
    return along @ directions.T, 0.0
