"""The description of a model and its data, which the NumPyro function and the Gibbs sampler both read."""

from typing import Any, NamedTuple, cast

import numpy as np
from jaxtyping import Bool, Float, Int

from stsjax.model.likelihoods import Likelihood


class Uniform(NamedTuple):
    """A prior under which a standard deviation is uniform on (0, high)."""

    high: Any


class LogNormal(NamedTuple):
    """A prior under which the logarithm of a standard deviation is N(loc, scale**2)."""

    loc: Any
    scale: Any


class Pooled(NamedTuple):
    """A hierarchical prior under which each group's standard deviation varies around its pool's typical one.

    value[group] = floor + LogNormal(log typical[pool[group]], scatter)
    """

    typical: LogNormal  # Its parameters have one entry for each pool.
    pool: Int[Any, " group"]
    scatter: float
    floor: float


class Plate(NamedTuple):
    """A named axis of the posterior, with a label for each position."""

    name: str
    labels: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.labels)


class Outliers(NamedTuple):
    """A prior under which each node is an outlier with probability `chance`.

    An outlier is said to stand apart. Its scales are multiplied by `widening`.
    """

    chance: float
    widening: float


class Level(NamedTuple):
    """One level of the tree, in which w[node] ~ N(w_above[parent[node]], diag(scale[group[node]]**2)).

    Attributes:
        nodes: The nodes of the level.
        parent: The index of each node's parent. The parent of the roots is a single vector of zeros.
        groups: The groups of nodes that share their scales.
        group: The index of each node's group.
        prior: The prior of the scales, with parameters for each group and feature.
        anchor: Prior knowledge of each node's weights, as pseudo-observations: anchor @ [-w, 1] ~ N(0, I).
        outliers: The outlier prior of the robust model. At most one level may have it.
    """

    nodes: Plate
    parent: Int[np.ndarray, " node"]
    groups: Plate
    group: Int[np.ndarray, " node"]
    prior: Uniform | LogNormal
    anchor: Float[np.ndarray, "node feature feature+1"] | None = None
    outliers: Outliers | None = None


class Residual(NamedTuple):
    """The variation in graded labels that the weights leave unexplained: noise, and optionally a text effect.

    Attributes:
        groups: The groups of leaves that share a noise and an amplitude.
        group: The index of each leaf's group.
        pools: The sets of groups that share a typical value under a `Pooled` prior.
        noise: The prior of the noise's standard deviation.
        amplitude: The prior of the text effect's standard deviation, or None if there is no text effect.
    """

    groups: Plate
    group: Int[np.ndarray, " leaf"]
    pools: Plate
    noise: Uniform | Pooled
    amplitude: Pooled | None = None

    @property
    def priors(self) -> dict[str, Uniform | Pooled]:
        return {"noise": self.noise} | ({"amplitude": self.amplitude} if self.amplitude else {})


class Graders(NamedTuple):
    """The model for graded labels from several people, who may have labelled the same answers.

        answer = score + N(0, noise**2)
        a label's latent score = answer - severity[grader] + N(0, grader_noise[grader]**2)

    The severities sum to zero, so an answer's value is the one that the average grader would give it.

    Attributes:
        names: The graders.
        severity: The prior standard deviation of the severities, before their mean is subtracted.
        noise: The prior of each grader's noise.
        leaf: The leaf of each answer.
    """

    names: Plate
    severity: float
    noise: LogNormal
    leaf: Int[np.ndarray, " answer"]


class ModelSpec(NamedTuple):
    """A tree of weight vectors with its priors, and the likelihoods that connect it to the labels.

    Attributes:
        features: The features, each of which has a weight in every node.
        levels: The levels of the tree, from the roots down.
        residual: The noise and the text effect. It is None unless some likelihood has `unit_scale`.
        likelihoods: The likelihoods of all leaves, including those without rows. No two may share a site.
        graders: The graders' model, if several people gave the labels.
    """

    features: Plate
    levels: tuple[Level, ...]
    residual: Residual | None
    likelihoods: tuple[Likelihood, ...]
    graders: Graders | None = None

    @property
    def robust(self) -> bool:
        """Whether some level allows outliers, which gives the model a discrete variable."""
        return any(level.outliers for level in self.levels)

    @property
    def sites(self) -> dict[str, tuple[Plate, ...]]:
        """The names of the posterior's variables, each with its axes."""
        sites: dict[str, tuple[Plate, ...]] = {}
        for level in self.levels:
            sites[f"w_{level.nodes.name}"] = (level.nodes, self.features)
            sites[f"scale_{level.nodes.name}"] = (level.groups, self.features)
            if level.outliers:
                sites["apart"] = (level.nodes,)
        if self.residual:
            for name, prior in self.residual.priors.items():
                sites[name] = (self.residual.groups,)
                if isinstance(prior, Pooled):
                    sites[f"{name}_typical"] = (self.residual.pools,)
        if self.graders:
            sites["severity"] = sites["grader_noise"] = (self.graders.names,)
        return sites


class ModelData(NamedTuple):
    """The rows on which a model is fitted, as arrays.

    Attributes:
        features: The features of each row.
        leaf: The index of each row's leaf.
        family: The index of each row's likelihood in `ModelSpec.likelihoods`.
        label: The labels. Under a likelihood with `unit_scale`, they lie in [0, 1].
        basis: The rows' coordinates in the text effect's basis. Each leaf has its own basis.
        step: The distance between two adjacent grades of each row, on the unit scale.
        grader: The grader of each graded label, if the model has graders. The average grader is -1.
        answer: The answer to which each graded label belongs, if the model has graders.
    """

    features: Float[np.ndarray, "pair feature"]
    leaf: Int[np.ndarray, " pair"]
    family: Int[np.ndarray, " pair"]
    label: Float[np.ndarray, " pair"]
    basis: Float[np.ndarray, "pair basis"] | None = None
    step: Float[np.ndarray, " pair"] | None = None
    grader: Int[np.ndarray, " pair"] | None = None
    answer: Int[np.ndarray, " pair"] | None = None

    def take(self, index: Int[np.ndarray, " chosen"]) -> "ModelData":
        """Select the rows at `index`, in that order."""
        return ModelData._make(None if column is None else column[index] for column in self)

    def unlabelled(self) -> "ModelData":
        """Return the same rows without labels, so that the NumPyro function draws them."""
        return self._replace(label=cast(Any, None))


def by_likelihood(spec: ModelSpec, data: ModelData) -> list[tuple[Likelihood, Int[np.ndarray, " own"]]]:
    """Pair each likelihood with the indices of its rows.

    The pairs are sorted by name, so that the order of the spec's likelihoods does not affect any draw.
    """
    found = [(each, np.flatnonzero(data.family == family)) for family, each in enumerate(spec.likelihoods)]
    return sorted(found, key=lambda pair: pair[0].name)


def distinct_rows(*columns: np.ndarray) -> tuple[Int[np.ndarray, " distinct"], Int[np.ndarray, " pair"]]:
    """Return the first of each set of rows that agree in single precision, and the set of each row."""
    numbers: dict[bytes, int] = {}
    rows = np.column_stack(columns).astype(np.float32)
    inverse = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows], int)
    return np.unique(inverse, return_index=True)[1], inverse


def members(
    leaf: Int[np.ndarray, " pair"], chosen: Bool[np.ndarray, " pair"], leaves: int
) -> list[np.ndarray]:
    """Return, for each of the `leaves`, the indices of its rows among those that are `chosen`."""
    index = np.flatnonzero(chosen)
    index = index[np.argsort(leaf[index], kind="stable")]
    return np.split(index, np.searchsorted(leaf[index], np.arange(1, leaves)))
