"""One typed description of a model, which the NumPyro function and the fast kernel both read."""

from typing import Any, NamedTuple, cast

import numpy as np
from jaxtyping import Bool, Float, Int

from stsjax.model.likelihoods import Likelihood


class Uniform(NamedTuple):
    """A standard deviation that is uniform on (0, high)."""

    high: Any


class LogNormal(NamedTuple):
    """A standard deviation whose logarithm is N(loc, scale**2)."""

    loc: Any
    scale: Any


class Pooled(NamedTuple):
    """Standard deviations that scatter around their pool's typical one, above a floor.

    value[g] = floor + LogNormal(log typical[pool[g]], scatter)
    """

    typical: LogNormal  # one per pool
    pool: Int[Any, " group"]
    scatter: float
    floor: float


class Plate(NamedTuple):
    """A named axis of the posterior."""

    name: str
    labels: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.labels)


class Outliers(NamedTuple):
    """Each node stands apart with probability `chance`, and its scales are then `widening` times as wide."""

    chance: float
    widening: float


class Level(NamedTuple):
    """w[node] ~ N(w_above[parent[node]], diag(scale[group[node]]**2)). Above the roots is one zero vector."""

    nodes: Plate
    parent: Int[np.ndarray, " node"]
    groups: Plate
    group: Int[np.ndarray, " node"]
    prior: Uniform | LogNormal  # one per group and feature
    # Outside knowledge of each node's weights, as pseudo-observations: anchor @ [-w, 1] ~ N(0, I).
    anchor: Float[np.ndarray, "node feature feature+1"] | None = None
    outliers: Outliers | None = None  # in at most one level


class Residual(NamedTuple):
    """What the weights leave unexplained on the unit scale: white noise, and maybe a text effect."""

    groups: Plate
    group: Int[np.ndarray, " leaf"]
    pools: Plate
    noise: Uniform | Pooled
    amplitude: Pooled | None = None

    @property
    def priors(self) -> dict[str, Uniform | Pooled]:
        return {"noise": self.noise} | ({"amplitude": self.amplitude} if self.amplitude else {})


class Graders(NamedTuple):
    """Several people gave the labels on the unit scale, and some answers may have a label from each.

    answer = score + N(0, noise**2)     label's latent score = answer - severity + N(0, grader_noise**2)

    The severities sum to zero, so an answer's value is what the average grader makes of it.
    """

    names: Plate
    severity: float  # their standard deviation, before their mean is taken off
    noise: LogNormal
    leaf: Int[np.ndarray, " answer"]


class ModelSpec(NamedTuple):
    """A tree of weight vectors with its priors, and the likelihoods that tie it to the labels."""

    features: Plate
    levels: tuple[Level, ...]
    residual: Residual | None  # None unless some likelihood has `unit_scale`
    likelihoods: tuple[Likelihood, ...]  # of all leaves, even those with no rows; no two share a site
    graders: Graders | None = None

    @property
    def robust(self) -> bool:
        return any(level.outliers for level in self.levels)

    @property
    def sites(self) -> dict[str, tuple[Plate, ...]]:
        """The posterior's variables, with their axes."""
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
    """The pairs that a model is fitted on. Under a likelihood with `unit_scale`, labels lie in [0, 1]."""

    features: Float[np.ndarray, "pair feature"]
    leaf: Int[np.ndarray, " pair"]
    family: Int[np.ndarray, " pair"]  # each row's index into `spec.likelihoods`
    label: Float[np.ndarray, " pair"]
    basis: Float[np.ndarray, "pair basis"] | None = None  # of the text effect, in each leaf's own columns
    step: Float[np.ndarray, " pair"] | None = None  # between two of a row's grades, on the unit scale
    # With `spec.graders`: who gave each label on the unit scale, and to which answer.
    grader: Int[np.ndarray, " pair"] | None = None
    answer: Int[np.ndarray, " pair"] | None = None

    def take(self, index: Int[np.ndarray, " chosen"]) -> "ModelData":
        """The rows at `index`, in that order."""
        return ModelData._make(None if column is None else column[index] for column in self)

    def unlabelled(self) -> "ModelData":
        """The same rows, for the NumPyro function to draw their labels."""
        return self._replace(label=cast(Any, None))


def by_likelihood(spec: ModelSpec, data: ModelData) -> list[tuple[Likelihood, Int[np.ndarray, " own"]]]:
    """Each likelihood with the indices of its rows. They come by name, so the spec's order moves no draw."""
    found = [(each, np.flatnonzero(data.family == family)) for family, each in enumerate(spec.likelihoods)]
    return sorted(found, key=lambda pair: pair[0].name)


def members(
    leaf: Int[np.ndarray, " pair"], chosen: Bool[np.ndarray, " pair"], leaves: int
) -> list[np.ndarray]:
    """For each of the `leaves`, the indices of its rows among those that are `chosen`."""
    index = np.flatnonzero(chosen)
    index = index[np.argsort(leaf[index], kind="stable")]
    return np.split(index, np.searchsorted(leaf[index], np.arange(1, leaves)))
