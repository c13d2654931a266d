"""The posterior draws of one fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.leaf import Leaf
from stsjax.model.likelihoods import Draws, Likelihood
from stsjax.model.spec import ModelData, ModelSpec, Plate, by_likelihood


@dataclass(frozen=True)
class Posterior:
    """The draws that a sampler returns for one model, with their diagnostics.

    Attributes:
        spec: The model.
        draws: The draws of each site. The axes are the chain, the draw, and then those in `sites`.
        means: The posterior means of the weights. The Gibbs sampler averages their conditional means
            (Rao-Blackwellisation), which greatly reduces the Monte Carlo error of weakly informed weights.
        diagnostics: The convergence diagnostics.
        stats: The sampler's statistics of each draw, such as `diverging`, under ArviZ's names.
        covariances: The covariance of each node's weights. It is set only if their draws stayed on a GPU.
        own_sites: The sites of a user's model, with their axes.
    """

    spec: ModelSpec
    draws: dict[str, np.ndarray]
    means: dict[str, np.ndarray]
    diagnostics: Diagnostics
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    covariances: dict[str, np.ndarray] | None = None
    own_sites: dict[str, tuple[Plate, ...]] | None = None

    @property
    def sites(self) -> dict[str, tuple[Plate, ...]]:
        """The names of the variables, each with its axes."""
        return self.own_sites or self.spec.sites

    @property
    def size(self) -> int:
        """The total number of draws in all chains."""
        return len(self.flat(next(iter(self.draws))))

    def flat(self, name: str) -> np.ndarray:
        """Return a variable's draws with the chains concatenated."""
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def flat_draws(self) -> dict[str, np.ndarray]:
        """Return every variable's draws with the chains concatenated."""
        return {name: self.flat(name) for name in self.draws}

    def thinned(self, every: int) -> "Posterior":
        """Keep one draw in `every`. The means and the diagnostics still describe all the draws."""
        draws, stats = (
            {name: own[:, ::every] for name, own in part.items()} for part in (self.draws, self.stats)
        )
        return replace(self, draws=draws, stats=stats)

    def log_likelihood(self, data: ModelData, sums: Draws | None = None) -> np.ndarray:
        """Return log p(label | draw, the other labels) for each draw and row, as leave-one-out needs it.

        The other labels matter only through the text effect and the noise that the labels of one answer
        share. Both are integrated out, and `Leaf` describes when that is exact. A user's model gives its
        `sums`, which stand for the weighted sums of the features.
        """
        result = np.empty((self.size, len(data.label)))
        for likelihood, index in by_likelihood(self.spec, data):
            own = data.take(index)
            score = self._scores(likelihood, own, Leaf.held_out, None if sums is None else sums[:, index])
            result[:, index] = likelihood.with_step(own.step).log_density(own.label, *score)
        return result

    def draw_scores(
        self,
        likelihood: Likelihood,
        data: ModelData,
        rng: np.random.Generator,
        held_out: bool,
        sums: Draws | None = None,
    ) -> tuple[Draws, Draws]:
        """Draw the scores of one likelihood's rows, including the text effect, and return them and the noise.

        The text effect is drawn given all labels or, with `held_out`, given all but the row's own label.
        """
        of_leaf = Leaf.held_out if held_out else partial(Leaf.drawn, rng=rng)
        score, variance, noise = self._scores(likelihood, data, of_leaf, sums)
        if variance.any():
            score += np.sqrt(variance) * rng.standard_normal(score.shape)
        return score, noise

    def _scores(
        self,
        likelihood: Likelihood,
        data: ModelData,
        of_leaf: Callable[[Leaf], tuple[Draws, Draws]],
        sums: Draws | None,
    ) -> tuple[Draws, Draws, Draws]:
        """Return the score's mean, its variance and the noise, for each draw and row of one likelihood."""
        mean, variance, noise = np.zeros((3, self.size, len(data.leaf)))
        for node in np.unique(data.leaf):
            at = np.flatnonzero(data.leaf == node)
            rows = data.take(at)
            if sums is None:
                w = self.flat(f"w_{self.spec.levels[-1].nodes.name}")[:, node]
            else:  # Each row's sum is the weight of a feature that no other row has.
                w, rows = sums[:, at], rows._replace(features=np.eye(len(at)))
            if likelihood.unit_scale:
                leaf = Leaf(self.spec, likelihood, rows, self.flat, w.astype(float))
                (mean[:, at], variance[:, at]), noise[:, at] = of_leaf(leaf), leaf.noise
            else:
                mean[:, at] = w @ rows.features.T
        return mean, variance, noise
