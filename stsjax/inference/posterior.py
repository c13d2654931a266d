"""The posterior draws of one fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.leaf import Leaf
from stsjax.model.likelihoods import Draws, Likelihood
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood


@dataclass(frozen=True)
class Posterior:
    """The draws that a sampler returns for one model, with their diagnostics.

    Attributes:
        spec: The model.
        draws: The draws of each site. The axes are the chain, the draw, and then those in `spec.sites`.
        means: The posterior means of the weights. The Gibbs sampler averages their conditional means
            (Rao-Blackwellisation), which greatly reduces the Monte Carlo error of weakly informed weights.
        diagnostics: The convergence diagnostics.
        diverging: Which draws diverged, if the sampler reports that.
        covariances: The covariance of each node's weights. It is set only if their draws stayed on a GPU.
    """

    spec: ModelSpec
    draws: dict[str, np.ndarray]
    means: dict[str, np.ndarray]
    diagnostics: Diagnostics
    diverging: np.ndarray | None = None
    covariances: dict[str, np.ndarray] | None = None

    @property
    def size(self) -> int:
        """The total number of draws in all chains."""
        return len(self.flat(next(iter(self.draws))))

    def flat(self, name: str) -> np.ndarray:
        """Return a variable's draws with the chains concatenated."""
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def thinned(self, every: int) -> "Posterior":
        """Keep one draw in `every`. The means and the diagnostics still describe all the draws."""
        draws = {name: value[:, ::every] for name, value in self.draws.items()}
        diverging = None if self.diverging is None else self.diverging[:, ::every]
        return replace(self, draws=draws, diverging=diverging)

    def log_likelihood(self, data: ModelData) -> np.ndarray:
        """Return log p(label | draw, the other labels) for each draw and row, as leave-one-out needs it.

        The other labels matter only through the text effect and the noise that the labels of one answer
        share. Both are integrated out, and `Leaf` describes when that is exact.
        """
        result = np.empty((self.size, len(data.label)))
        for likelihood, index in by_likelihood(self.spec, data):
            own = data.take(index)
            score = self._scores(likelihood, own, Leaf.held_out)
            result[:, index] = likelihood.with_step(own.step).log_density(own.label, *score)
        return result

    def draw_scores(
        self, likelihood: Likelihood, data: ModelData, rng: np.random.Generator, held_out: bool
    ) -> tuple[Draws, Draws]:
        """Draw the scores of one likelihood's rows, including the text effect, and return them and the noise.

        The text effect is drawn given all labels or, with `held_out`, given all but the row's own label.
        """
        of_leaf = Leaf.held_out if held_out else partial(Leaf.drawn, rng=rng)
        score, variance, noise = self._scores(likelihood, data, of_leaf)
        if variance.any():
            score += np.sqrt(variance) * rng.standard_normal(score.shape)
        return score, noise

    def _scores(
        self, likelihood: Likelihood, data: ModelData, of_leaf: Callable[[Leaf], tuple[Draws, Draws]]
    ) -> tuple[Draws, Draws, Draws]:
        """Return the score's mean, its variance and the noise, for each draw and row of one likelihood."""
        mean, variance, noise = np.zeros((3, self.size, len(data.leaf)))
        for node in np.unique(data.leaf):
            at = np.flatnonzero(data.leaf == node)
            w = self.flat(f"w_{self.spec.levels[-1].nodes.name}")[:, node]
            if likelihood.unit_scale:
                leaf = Leaf(self.spec, likelihood, data.take(at), self.flat, w.astype(float))
                (mean[:, at], variance[:, at]), noise[:, at] = of_leaf(leaf), leaf.noise
            else:
                mean[:, at] = w @ data.features[at].T
        return mean, variance, noise
