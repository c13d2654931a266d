"""A design with its posterior, and the predictions that follow from them, in NumPy.

Each node's draws are reduced to a mean, a covariance and a fixed number of them. So a row costs the same
whatever the number of draws, and gets the same numbers in any table.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, TaskDesign
from stsjax.fitting.precedents import ends_after
from stsjax.inference.leaf import Leaf
from stsjax.inference.posterior import Posterior
from stsjax.model import ends, grades
from stsjax.model.likelihoods import NORMAL, Censored, Mixture, Ordinal, Score
from stsjax.model.spec import Pooled
from stsjax.model.tree import Path

Lineage = tuple[int, ...]  # as `Tree.lineage` gives it
# For each grade that any row can get, in points and rising: each row's probability of it.
Probabilities = dict[float, Float[np.ndarray, " pair"]]
TEXT_EFFECT_DRAWS = 1000  # the most that its coefficients are worked out for
SHAPE_DRAWS, COMPONENTS = 512, 16  # for the shape of a latent score, as `Score.mixture`
CACHED_NODES = 256
GRADE_DECIMALS = 9  # so that one grade has one value, whatever a question's maximum


class Predictions(NamedTuple):
    prediction: Float[np.ndarray, " pair"]
    lower: Float[np.ndarray, " pair"]
    upper: Float[np.ndarray, " pair"]
    known: Int[np.ndarray, " pair"]  # how many levels of the tree have a node on the row's path


class Moments(NamedTuple):
    """Of a node's weights, followed by the coefficients of its text effect if it has one."""

    mean: Float[np.ndarray, " coefficient"]
    covariance: Float[np.ndarray, "coefficient coefficient"]
    within: Float[np.ndarray, "coefficient coefficient"]  # the part of it that is left within a draw
    draws: Float[np.ndarray, "draw coefficient"]  # `SHAPE_DRAWS` of them, with their mean at zero


class NodeRows(NamedTuple):
    """Rows that one node predicts."""

    rows: Int[np.ndarray, " pair"]
    task: TaskDesign
    step: Float[np.ndarray, " pair"] | None  # on the unit scale
    lineage: Lineage
    x: Float[np.ndarray, "pair coefficient"]  # what multiplies the node's coefficients
    unexplained: Float[np.ndarray, " pair"] | float  # the share of the text effect's variance that x misses
    unreferenced: Bool[np.ndarray, " pair"] | bool = False
    ends: Float[np.ndarray, "pair 2"] | None = None  # as `Score.ends`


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
            predicted = ends.predict(node.task.likelihood, self.score(node), interval, node.step)
            result[:, node.rows] = node.task.label_range.from_unit(np.array(predicted))
            known[node.rows] = len(node.lineage)
        # The mean of a very skewed distribution can fall outside its central interval.
        mean, lower, upper = result
        return Predictions(mean, np.minimum(lower, mean), np.maximum(upper, mean), known)

    def probabilities(self, dataset: Dataset, step: float | None = None) -> Probabilities:
        """Of each row's grade. `step` is for a model that has none of its own."""
        found: Probabilities = defaultdict(lambda: np.zeros(len(dataset)))
        for node in self.by_node(dataset):
            own = grade_probabilities(node.task, self.score(node), dataset.max_points[node.rows], step)
            for grade, chances in own.items():
                found[grade][node.rows] = chances
        return dict(sorted(found.items()))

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
        design, features, unreferenced = self.design, self.design.features(dataset), dataset.unreferenced
        evidence = ends_after(design.precedents, dataset)
        for task, path, rows in design.grouping.split(dataset.groups):
            lineage = self.lineage(path)
            own = design.tasks[task]
            node = NodeRows(rows, own, own.steps(dataset.max_points[rows]), lineage, features[rows], 1.0)
            node = node._replace(unreferenced=unreferenced[rows], ends=evidence[rows])
            if self._has_text_effect(lineage) and dataset.embedding is not None:
                coordinates, unexplained = design.bases[lineage[-1]](dataset.embedding[rows])
                node = node._replace(x=np.hstack([node.x, coordinates]), unexplained=unexplained)
            yield node

    def score(self, node: NodeRows) -> Score:
        mean, covariance, within, draws = self.moments(node.lineage)
        mixture = _mixture(draws @ node.x.T) if isinstance(node.task.likelihood, Censored | Ordinal) else None
        variance = np.maximum(np.vecdot(node.x @ (within if mixture else covariance), node.x), 0.0)
        if mixture:
            variance += mixture.total
        if node.task.likelihood.unit_scale:
            variance += np.mean(self.deviation("amplitude", node.lineage) ** 2) * node.unexplained
        if np.any(node.unreferenced):  # the weights say little of such rows, and only labels make up for it
            doubt = self.design.prior.no_reference_deviation**2 / (1 + self.count_labels(node.lineage))
            variance += doubt * node.unreferenced
        noise = self.deviation("noise", node.lineage)
        if self.design.spec.graders is not None:
            noise = np.sqrt(noise**2 + self.grader_variance)
        score = Score(node.x @ mean, variance, noise, mixture, node.ends)
        return self._extrapolated(score, node) if node.task.extrapolation else score

    def _extrapolated(self, score: Score, node: NodeRows) -> Score:
        """Narrow labels were most likely picked for their grade, which the model cannot know.

        So it is not believed on rows unlike theirs. A row's novelty runs from 0 at a labelled row to 1 far
        from all: by its text where there is a text effect, and else by its features. With it the variance
        grows, and a score beyond an end of the range is drawn back to that end.
        """
        novelty, data = node.unexplained, self.design.data
        if data.basis is None:
            distance, _ = KDTree(data.features).query(node.x)
            novelty = -np.expm1(-(distance**2) / 2)
        mean = score.mean + np.sqrt(novelty) * (np.clip(score.mean, 0.0, 1.0) - score.mean)
        return score._replace(mean=mean, variance=score.variance + novelty * node.task.extrapolation**2)

    @cached_property
    def grader_variance(self) -> Float[np.ndarray, " draw"]:
        """Of the average grader's noise. That grader's severity is zero."""
        return np.mean(self.posterior.flat("grader_noise") ** 2, axis=1)

    def count_labels(self, lineage: Lineage) -> int:
        """Of the leaf that a path leads to. One that ends above the leaves has none."""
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
        """Given a draw the effect's coefficients are Gaussian, so the moments average over the draws."""
        spec, data, rank = self.design.spec, self.design.data, len(self.design.bases[lineage[-1]].stretch)
        [family] = [number for number, each in enumerate(spec.likelihoods) if each.unit_scale]
        own = data.take(np.flatnonzero((data.leaf == lineage[-1]) & (data.family == family)))
        assert own.basis is not None
        own, thin = (
            own._replace(basis=own.basis[:, :rank]),
            slice(None, None, max(len(w) // TEXT_EFFECT_DRAWS, 1)),
        )
        w = w[thin] - w[thin].mean(axis=0) + w.mean(axis=0)
        leaf = Leaf(spec, spec.likelihoods[family], own, lambda name: self.posterior.flat(name)[thin], w)
        coefficients, within = leaf.coefficients()
        draws, within = np.hstack([w, coefficients]), np.pad(within, (w.shape[1], 0))
        return Moments(draws.mean(axis=0), np.cov(draws.T) + within, within, _some(draws))


def needs_draws(design: Design) -> bool:
    """Whether predictions need more of the weights than their means and covariances."""
    return bool(design.bases) or any(isinstance(each, Censored | Ordinal) for each in design.spec.likelihoods)


def grade_probabilities(
    task: TaskDesign, score: Score, max_points: Float[np.ndarray, " pair"], step: float | None = None
) -> Probabilities:
    """Of rows with these scores and maximum points. `step` is for a task that has none of its own."""
    steps, spans = replace(task, step=task.step or step).steps(max_points), task.label_range.spans(max_points)
    if steps is None or not task.label_range.bounded:
        raise InputError(
            "Probabilities need the possible grades. State their range and their step, as in "
            "label_range=(0, 5) and step=0.5."
        )
    found: Probabilities = defaultdict(lambda: np.zeros(len(spans)))
    for span in np.unique(spans):
        own = spans == span
        gap = steps[own][0]
        points = np.round(task.label_range.low + span * grades.every(gap), GRADE_DECIMALS)
        for grade, chances in zip(
            points, ends.probabilities(task.likelihood, score.take(own), gap).T, strict=True
        ):
            found[float(grade)][own] = chances
    return dict(sorted(found.items()))


def _some(draws: Float[np.ndarray, "draw coefficient"]) -> Float[np.ndarray, "draw coefficient"]:
    some = draws[np.linspace(0, len(draws) - 1, SHAPE_DRAWS).astype(int)]
    return some - some.mean(axis=0)


def _mixture(scores: Float[np.ndarray, "draw pair"]) -> Mixture:
    """A component for each equal part of a row's sorted draws."""
    parts = np.sort(scores, axis=0).reshape(COMPONENTS, -1, scores.shape[1])
    return Mixture(parts.mean(axis=1), parts.var(axis=1))
