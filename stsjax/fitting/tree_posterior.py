"""This module gives the posterior of any row's score, from a design and its draws, in NumPy.

Each node's draws are reduced to a mean, a covariance and a fixed number of them. So a row costs the same
whatever the number of draws, and gets the same numbers in any table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from stsjax.data.row_flags import RowFlags
from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, TaskDesign
from stsjax.fitting.extra_terms import rule_probabilities, with_discrepancy
from stsjax.fitting.predictive import Part, Predictive
from stsjax.flags import Flag
from stsjax.inference.leaf import Leaf
from stsjax.inference.posterior import Posterior
from stsjax.model.likelihoods import NORMAL, Censored, Mixture, Ordinal, Score
from stsjax.model.spec import Pooled
from stsjax.model.tree import Path

if TYPE_CHECKING:
    from stsjax.inference.replay import Bound

Lineage = tuple[int, ...]  # as `Tree.lineage` gives it

TEXT_EFFECT_DRAWS = 1000  # The text effect's coefficients are computed for about this many draws.
SHAPE_DRAWS = 512  # `Score.mixture` summarises this many draws.
CACHED_NODES = 256


class Moments(NamedTuple):
    """These are the posterior moments of a node's weights, followed by its text effect's coefficients."""

    mean: Float[np.ndarray, " coefficient"]
    covariance: Float[np.ndarray, "coefficient coefficient"]
    within: Float[np.ndarray, "coefficient coefficient"]  # the mean covariance given one draw
    draws: Float[np.ndarray, "draw coefficient"]  # `SHAPE_DRAWS` of them, with their mean at zero


class NodeRows(NamedTuple):
    """This holds the rows that one node of the tree predicts."""

    rows: Int[np.ndarray, " pair"]
    task: TaskDesign
    lineage: Lineage
    x: Float[np.ndarray, "pair coefficient"]  # what multiplies the node's coefficients
    unexplained: Float[np.ndarray, " pair"] | float  # the share of the text effect's variance that x misses


@dataclass(frozen=True, eq=False)
class TreePosterior:
    """This class holds a model's design and its posterior draws, and predicts any rows from them."""

    design: Design
    posterior: Posterior

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the cache of moments out of a pickle or a copy."""
        return TreePosterior, (self.design, self.posterior)

    @property
    def own(self) -> "Bound | None":
        """The user's model function with its arguments, or None for a built-in model."""
        return None

    def predict(self, dataset: Dataset) -> Predictive:
        """Return the predictive distribution of the rows, whose tasks must be among the design's."""
        design, unreferenced = self.design, dataset.unreferenced & ~dataset.has_verdict
        unjudged = ~dataset.has_verdict & (dataset.judged is not None)
        by_rule, parts = rule_probabilities(dataset, design.prior, design.precedents), []
        depth, labels = np.empty((2, len(dataset)), int)
        for node, score in self.scores(dataset):
            rows, count = node.rows, self.count_labels(node.lineage)
            extrapolation = node.task.extrapolation
            novelty = self._novelty(node) if extrapolation else 0.0
            score = with_discrepancy(
                score, design.prior, unreferenced[rows], unjudged[rows], count, extrapolation, novelty
            )
            parts.append(Part(rows, node.task, score._replace(ends=by_rule[rows])))
            depth[rows], labels[rows] = len(node.lineage), count

        is_unguided = unreferenced & (labels == 0) & (by_rule.max(axis=1, initial=0) < 1)
        flags = design.judge_flags(dataset) + RowFlags.where(is_unguided, Flag.UNGUIDED)
        for at, level in enumerate(design.tree.levels if len(design.data.label) else ()):
            flags += RowFlags.where(depth == at, Flag.NEW_NODE, level)
        for task, rows in dataset.by_task():
            family = design.spec.likelihoods.index(design.tasks[task.name].likelihood)
            if len(known := design.data.label[design.data.family == family]) > 1 and not np.ptp(known):
                flags += RowFlags.where(np.isin(np.arange(len(dataset)), rows), Flag.CONSTANT_LABELS)
        return Predictive(dataset, parts, flags)

    def scores(self, dataset: Dataset) -> Iterator[tuple[NodeRows, Score]]:
        """Yield the rows of each node, with the posterior of their scores."""
        return ((node, self._score(node)) for node in self.by_node(dataset))

    def contributions(self, dataset: Dataset) -> list[dict[str, float]]:
        """Return the parts that the features and the text effect add to each score, in the labels' units."""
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
        """Group the rows by the node that predicts them, which is the last known one on their path."""
        design, features = self.design, self.design.features(dataset)
        for task, path, rows in design.grouping.split(dataset.groups):
            lineage = self.lineage(path)
            node = NodeRows(rows, design.tasks[task], lineage, features[rows], 1.0)
            if self._has_text_effect(lineage) and dataset.embedding is not None:
                coordinates, unexplained = design.bases[lineage[-1]](dataset.embedding[rows])
                node = node._replace(x=np.hstack([node.x, coordinates]), unexplained=unexplained)
            yield node

    def _score(self, node: NodeRows) -> Score:
        """Return the posterior of the rows' scores under the weights and the text effect."""
        mean, covariance, within, draws = self.moments(node.lineage)
        mixture = (
            Mixture.of(draws @ node.x.T) if isinstance(node.task.likelihood, Censored | Ordinal) else None
        )
        variance = np.maximum(np.vecdot(node.x @ (within if mixture else covariance), node.x), 0.0)
        if mixture:
            variance += mixture.total
        if node.task.likelihood.unit_scale:
            variance += np.mean(self.deviation("amplitude", node.lineage) ** 2) * node.unexplained
        noise = self.deviation("noise", node.lineage)
        if self.design.spec.graders is not None:
            noise = np.sqrt(noise**2 + self.grader_variance)
        return Score(node.x @ mean, variance, noise, mixture)

    def _novelty(self, node: NodeRows) -> Float[np.ndarray, " pair"] | float:
        """Measure how unlike the labelled rows each row is: by its text if possible, else by its features."""
        if self.design.data.basis is not None:
            return node.unexplained
        distance, _ = KDTree(self.design.data.features).query(node.x)
        return -np.expm1(-(distance**2) / 2)

    @cached_property
    def grader_variance(self) -> Float[np.ndarray, " draw"]:
        """The variance of the average grader's noise in each draw. That grader's severity is zero."""
        return np.mean(self.posterior.flat("grader_noise") ** 2, axis=1)

    def count_labels(self, lineage: Lineage) -> int:
        """Count the labels of the leaf that a lineage ends in, or return 0 if it ends above the leaves."""
        is_leaf = len(lineage) == len(self.design.tree.levels)
        return int(np.sum(self.design.data.leaf == lineage[-1])) if is_leaf else 0

    def lineage(self, path: Path) -> Lineage:
        if not (lineage := self.design.tree.lineage(path)):
            raise InputError(
                f"The individual model has no labels for {' / '.join(path)!r}, and no parent to predict it "
                "from. Label some of its rows, or use the adaptive model."
            )
        return lineage

    def deviation(self, name: str, lineage: Lineage) -> Float[np.ndarray, " draw"]:
        """Return the draws of a node's "noise" or "amplitude", or zeros if the model has none.

        A new domain's draws come from the distribution that the known domains share.
        """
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
        """Return the posterior mean variance of a new node's weights around its parent's, at `depth`."""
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
        """Compute a node's moments. One above the leaves also gets the variance of the levels below it."""
        levels, node = self.design.tree.levels, lineage[-1]
        name = f"w_{levels[len(lineage) - 1]}"
        mean = self.posterior.means[name][node]
        below = sum(self.variance(depth, lineage) for depth in range(len(lineage), len(levels)))
        within = np.eye(len(mean)) * below
        if self.posterior.covariances is not None:
            return Moments(mean, self.posterior.covariances[name][node] + within, within, within[:0])
        w = self.posterior.flat(name)[:, node].astype(float)
        if self._has_text_effect(lineage):
            return self._with_text_effect(lineage, w - w.mean(axis=0) + mean)
        return Moments(mean, np.cov(w.T) + within, within, _some(w))

    def _with_text_effect(self, lineage: Lineage, w: Float[np.ndarray, "draw feature"]) -> Moments:
        """Compute the joint moments of a leaf's weights and its text effect's coefficients.

        Given one draw the coefficients are Gaussian, so their moments are averaged over the draws.
        """
        spec, data, rank = self.design.spec, self.design.data, len(self.design.bases[lineage[-1]].stretch)
        [family] = [number for number, each in enumerate(spec.likelihoods) if each.unit_scale]
        own = data.take(np.flatnonzero((data.leaf == lineage[-1]) & (data.family == family)))
        assert own.basis is not None
        own = own._replace(basis=own.basis[:, :rank])
        thin = slice(None, None, max(len(w) // TEXT_EFFECT_DRAWS, 1))
        w = w[thin] - w[thin].mean(axis=0) + w.mean(axis=0)
        leaf = Leaf(spec, spec.likelihoods[family], own, lambda name: self.posterior.flat(name)[thin], w)
        coefficients, within = leaf.coefficients()
        draws, within = np.hstack([w, coefficients]), np.pad(within, (w.shape[1], 0))
        return Moments(draws.mean(axis=0), np.cov(draws.T) + within, within, _some(draws))


def needs_draws(design: Design) -> bool:
    """Return whether predictions need the weights' draws, and not just their means and covariances."""
    return bool(design.bases) or any(isinstance(each, Censored | Ordinal) for each in design.spec.likelihoods)


def _some(draws: Float[np.ndarray, "draw coefficient"]) -> Float[np.ndarray, "draw coefficient"]:
    some = draws[np.linspace(0, len(draws) - 1, SHAPE_DRAWS).astype(int)]
    return some - some.mean(axis=0)
