"""A design with its posterior, and the predictions that follow from them, in NumPy.

Each node's draws are reduced to a mean and a covariance, so a row costs the same whatever the number of
draws, and gets the same numbers in any table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, TaskDesign
from stsjax.inference.posterior import Posterior
from stsjax.model.likelihoods import NORMAL, Score
from stsjax.model.spec import Pooled
from stsjax.model.tree import Path

Lineage = tuple[int, ...]  # as `Tree.lineage` gives it
TEXT_EFFECT_DRAWS = 1000  # the most that its coefficients are worked out for
CACHED_NODES = 256


class Predictions(NamedTuple):
    prediction: Float[np.ndarray, " pair"]
    lower: Float[np.ndarray, " pair"]
    upper: Float[np.ndarray, " pair"]
    known: Int[np.ndarray, " pair"]  # how many levels of the tree have a node on the row's path


class Moments(NamedTuple):
    """Of a node's weights, followed by the coefficients of its text effect if it has one."""

    mean: Float[np.ndarray, " coefficient"]
    covariance: Float[np.ndarray, "coefficient coefficient"]


class NodeRows(NamedTuple):
    """Rows that one node predicts."""

    rows: Int[np.ndarray, " pair"]
    task: TaskDesign
    lineage: Lineage
    x: Float[np.ndarray, "pair coefficient"]  # what multiplies the node's coefficients
    unexplained: Float[np.ndarray, " pair"] | float  # the share of the text effect's variance that x misses


@dataclass(frozen=True, eq=False)
class FittedModel:
    design: Design
    posterior: Posterior

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy leaves the cache of moments behind."""
        return FittedModel, (self.design, self.posterior)

    def predict(self, dataset: Dataset, interval: float = 0.9) -> Predictions:
        """On the user's scale."""
        result, known = np.empty((3, len(dataset))), np.empty(len(dataset), int)
        for node in self.by_node(dataset):
            predicted = node.task.likelihood.predict(self.score(node), interval)
            result[:, node.rows] = node.task.label_range.from_unit(np.array(predicted))
            known[node.rows] = len(node.lineage)
        # The mean of a very skewed distribution can fall outside its central interval.
        mean, lower, upper = result
        return Predictions(mean, np.minimum(lower, mean), np.maximum(upper, mean), known)

    def contributions(self, dataset: Dataset) -> list[dict[str, float]]:
        """Each feature's part in each row's score, and the text effect's, in the units of the labels."""
        names = self.design.spec.features.labels
        found: list[dict[str, float]] = [{} for _ in range(len(dataset))]
        for node in self.by_node(dataset):
            low, high, _ = node.task.label_range
            terms = node.x * self.moments(node.lineage).mean * (high - low)
            terms[:, 0] += low
            for row, values in zip(node.rows, terms.tolist(), strict=True):
                found[row] = dict(zip(names, values, strict=False))
                if text_effect := values[len(names) :]:
                    found[row]["similar labelled texts"] = sum(text_effect)
        return found

    def by_node(self, dataset: Dataset) -> Iterator[NodeRows]:
        design, features = self.design, self.design.features(dataset)
        for task, path, rows in design.grouping.split(dataset.groups):
            lineage = self.lineage(path)
            node = NodeRows(rows, design.tasks[task], lineage, features[rows], 1.0)
            if self._has_text_effect(lineage) and dataset.embedding is not None:
                coordinates, unexplained = design.bases[lineage[-1]](dataset.embedding[rows])
                node = node._replace(x=np.hstack([node.x, coordinates]), unexplained=unexplained)
            yield node

    def score(self, node: NodeRows) -> Score:
        mean, covariance = self.moments(node.lineage)
        variance = np.maximum(np.vecdot(node.x @ covariance, node.x), 0.0)
        if node.task.likelihood.unit_scale:
            variance += np.mean(self.deviation("amplitude", node.lineage) ** 2) * node.unexplained
        return Score(node.x @ mean, variance, self.deviation("noise", node.lineage))

    def lineage(self, path: Path) -> Lineage:
        if not (lineage := self.design.tree.lineage(path)):
            raise InputError(
                f"The individual model has no labels for {' / '.join(path)!r}, and no parent to predict it "
                "from. Label some of its rows, or use the adaptive model."
            )
        return lineage

    def deviation(self, name: str, lineage: Lineage) -> Float[np.ndarray, " draw"]:
        """Draws of a node's "noise" or "amplitude", or zeros. A new domain takes them from its pool."""
        residual, tree = self.design.spec.residual, self.design.tree
        if residual is None or name not in residual.priors:
            return np.zeros(len(self.posterior.flat(f"scale_{tree.levels[0]}")))
        prior, group = residual.priors[name], residual.group[tree.first_leaf(lineage)]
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

    @cached_property
    def moments(self) -> Callable[[Lineage], Moments]:
        return lru_cache(CACHED_NODES)(self._moments)

    def _has_text_effect(self, lineage: Lineage) -> bool:
        return len(lineage) == len(self.design.tree.levels) and lineage[-1] in self.design.bases

    def _moments(self, lineage: Lineage) -> Moments:
        """A path that ends above the leaves gets the variance of the levels that it lacks."""
        levels, node = self.design.tree.levels, lineage[-1]
        name = f"w_{levels[len(lineage) - 1]}"
        mean, w = self.posterior.means[name][node], self.posterior.flat(name)[:, node].astype(float)
        if self._has_text_effect(lineage):
            return self._with_text_effect(lineage, w - w.mean(axis=0) + mean)
        below = sum(self.variance(depth, lineage) for depth in range(len(lineage), len(levels)))
        return Moments(mean, np.cov(w.T) + np.eye(len(mean)) * below)

    def _with_text_effect(self, lineage: Lineage, w: Float[np.ndarray, "draw feature"]) -> Moments:
        """The basis B is orthogonal, so given a draw the effect's coefficients are independent normals.

        With gain = amplitude**2 / (noise**2 + amplitude**2 diag(B'B)), their mean is gain B'(y - X w) and
        their variance is gain noise**2.
        """
        spec, data, rank = self.design.spec, self.design.data, len(self.design.bases[lineage[-1]].stretch)
        assert data.basis is not None
        own = (data.leaf == lineage[-1]) & np.array([each.unit_scale for each in spec.likelihoods])[
            data.family
        ]
        basis, thin = data.basis[own, :rank], slice(None, None, max(len(w) // TEXT_EFFECT_DRAWS, 1))
        noise, amplitude = (self.deviation(name, lineage)[thin, None] ** 2 for name in ("noise", "amplitude"))
        gain = amplitude / (noise + amplitude * np.sum(basis**2, axis=0))
        w = w[thin] - w[thin].mean(axis=0) + w.mean(axis=0)
        draws = np.hstack([w, gain * (basis.T @ data.label[own] - w @ (data.features[own].T @ basis))])
        given = np.concatenate([np.zeros(w.shape[1]), np.mean(gain * noise, axis=0)])
        return Moments(draws.mean(axis=0), np.cov(draws.T) + np.diag(given))
