"""Predictions from a posterior, in NumPy.

Each node's draws are reduced to a mean and a covariance, so a row costs the same whatever the number of
draws, and gets the same numbers in any table.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit, ndtri, stdtrit

from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design
from stsjax.inference.posterior import Posterior
from stsjax.model.spec import Pooled
from stsjax.model.tree import Path

Lineage = tuple[int, ...]  # as `Tree.lineage` gives it
NORMAL = ndtri((np.arange(200) + 0.5) / 200)  # evenly spaced quantiles, to average over a normal
SMOOTH_DRAWS = 1000


class Predictions(NamedTuple):
    prediction: Float[np.ndarray, " pair"]
    lower: Float[np.ndarray, " pair"]
    upper: Float[np.ndarray, " pair"]
    known: Int[np.ndarray, " pair"]  # how many levels of the tree have a node on the row's path


class Moments(NamedTuple):
    """Of a node's weights, followed by the coefficients of its smooth term if it has one."""

    mean: Float[np.ndarray, " coefficient"]
    covariance: Float[np.ndarray, "coefficient coefficient"]


class Predictor:
    def __init__(self, design: Design, posterior: Posterior) -> None:
        self.design, self.posterior = design, posterior
        self.moments = lru_cache(maxsize=256)(self._moments)

    def __call__(self, examples: Dataset, interval: float = 0.9) -> Predictions:
        """On the user's scale. The interval is for a graded label, and for a binary one's probability."""
        features, tails = self.design.features(examples), np.array([1 - interval, 1 + interval]) / 2
        result, known = np.empty((3, len(examples))), np.empty(len(examples), int)
        for task, path, index in self.design.outline.groups(examples.places):
            lineage = self.lineage(path)
            embedding = None if examples.embedding is None else examples.embedding[index]
            x, unexplained = self.coordinates(lineage, features[index], embedding)
            moments = self.moments(lineage)
            mean, variance = x @ moments.mean, np.maximum(np.vecdot(x @ moments.covariance, x), 0.0)
            if task == "asr":
                result[0, index] = expit(mean[:, None] + np.sqrt(variance)[:, None] * NORMAL).mean(axis=1)
                result[1:, index] = expit(mean + ndtri(tails)[:, None] * np.sqrt(variance))
            else:
                bounds = mean + self._margins(lineage, variance, unexplained, tails)
                result[:, index] = self.design.choices.scale.from_unit(np.vstack([mean, bounds]))
            known[index] = len(lineage)
        # The mean of a very skewed probability can fall outside its central interval.
        return Predictions(
            result[0], np.minimum(result[1], result[0]), np.maximum(result[2], result[0]), known
        )

    def lineage(self, path: Path) -> Lineage:
        if not (lineage := self.design.tree.lineage(path)):
            raise InputError(
                f"The individual model has no labels for {' / '.join(path)!r}, and no parent to predict it "
                "from. Label some of its rows, or use the adaptive model."
            )
        return lineage

    def coordinates(
        self, lineage: Lineage, features: np.ndarray, embedding: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """What multiplies the node's coefficients, and the share of the smooth term that they leave out."""
        basis = self.design.bases.get(lineage[-1]) if len(lineage) == len(self.design.tree.levels) else None
        if basis is None or embedding is None:
            return features, 1.0
        smooth, unexplained = basis(embedding)
        return np.hstack([features, smooth]), unexplained

    def spread(self, name: str, lineage: Lineage) -> Float[np.ndarray, " draw"]:
        """Draws of the noise or the amplitude. A new domain takes them from its pool."""
        residual = self.design.spec.residual
        if residual is None or name not in residual.priors:
            return np.zeros(len(self.posterior.flat("scale_" + self.design.tree.levels[0])))
        tree, prior = self.design.tree, residual.priors[name]
        group = residual.group[tree.first_leaf(lineage)]
        if len(lineage) > self.design.domain_depth or not isinstance(prior, Pooled):
            return self.posterior.flat(name)[:, group]
        typical = self.posterior.flat(f"{name}_typical")[:, prior.pool[group]]
        return prior.floor + typical * np.exp(prior.scatter * np.resize(NORMAL, len(typical)))

    def variance(
        self, depth: int, lineage: Lineage, draws: slice = slice(None)
    ) -> Float[np.ndarray, " feature"]:
        """Of a new node of level `depth` around its parent, averaged over the draws."""
        level, tree = self.design.spec.levels[depth], self.design.tree
        group = lineage[tree.levels.index(level.groups.name)]
        chance, widening = level.outliers or (0.0, 1.0)
        scales = self.posterior.flat(f"scale_{level.nodes.name}")[draws, group]
        return np.mean(scales**2, axis=0) * (1 + chance * (widening**2 - 1))

    def _margins(
        self, lineage: Lineage, variance: np.ndarray, unexplained: np.ndarray | float, tails: np.ndarray
    ) -> Float[np.ndarray, "2 pair"]:
        """Quantiles of a Student t with the predictive variance, and the tails of an uncertain noise level.

        If noise**2 is scaled inverse chi-squared, the variance of its logarithm is about 2 / (dof - 1).
        """
        noise = self.spread("noise", lineage)
        variance = (
            variance + np.mean(noise**2) + np.mean(self.spread("amplitude", lineage) ** 2) * unexplained
        )
        dof = max(1 + 0.5 / np.var(np.log(noise)), 4.0)
        return stdtrit(dof, tails)[:, None] * np.sqrt(variance * (dof - 2) / dof)

    def _moments(self, lineage: Lineage) -> Moments:
        levels, node = self.design.tree.levels, lineage[-1]
        name = f"w_{levels[len(lineage) - 1]}"
        mean, w = self.posterior.means[name][node], self.posterior.flat(name)[:, node].astype(float)
        if len(lineage) == len(levels) and node in self.design.bases:
            return self._with_smooth_term(lineage, w - w.mean(axis=0) + mean)
        below = sum(self.variance(depth, lineage) for depth in range(len(lineage), len(levels)))
        return Moments(mean, np.cov(w.T) + np.eye(len(mean)) * below)

    def _with_smooth_term(self, lineage: Lineage, w: Float[np.ndarray, "draw feature"]) -> Moments:
        """Given a draw, the smooth term's coefficients are independent normals: the basis is orthogonal."""
        rows, rank = self.design.rows, len(self.design.bases[lineage[-1]].stretch)
        assert rows.basis is not None
        own = (rows.leaf == lineage[-1]) & ~self.design.examples.binary
        basis, thin = rows.basis[own, :rank], slice(None, None, max(len(w) // SMOOTH_DRAWS, 1))
        noise, amplitude = (self.spread(name, lineage)[thin, None] ** 2 for name in ("noise", "amplitude"))
        gain = amplitude / (noise + amplitude * np.sum(basis**2, axis=0))
        w = w[thin] - w[thin].mean(axis=0) + w.mean(axis=0)
        draws = np.hstack([w, gain * (basis.T @ rows.label[own] - w @ (rows.features[own].T @ basis))])
        given = np.concatenate([np.zeros(w.shape[1]), np.mean(gain * noise, axis=0)])
        return Moments(draws.mean(axis=0), np.cov(draws.T) + np.diag(given))
