"""The draws of one fit."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.leaf import Leaf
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
    # By node, in place of the weights' draws, if those were left on a GPU.
    covariances: dict[str, np.ndarray] | None = None

    @property
    def size(self) -> int:
        """The number of draws in all chains together."""
        return len(self.flat(next(iter(self.draws))))

    def flat(self, name: str) -> np.ndarray:
        """A variable's draws, with the chains end to end."""
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def to_bytes(self) -> bytes:
        """All but the spec, for `from_bytes`."""
        arrays: dict[str, Any] = {"diagnostics": json.dumps(self.diagnostics, default=float)}
        arrays |= {
            f"{part}/{name}": each
            for part in ("draws", "means")
            for name, each in getattr(self, part).items()
        }
        if self.diverging is not None:
            arrays["diverging"] = self.diverging
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, spec: ModelSpec, content: bytes) -> "Posterior":
        arrays = np.load(io.BytesIO(content))
        draws, means = (
            {name.removeprefix(part): arrays[name] for name in arrays if name.startswith(part)}
            for part in ("draws/", "means/")
        )
        diagnostics = Diagnostics(*json.loads(arrays["diagnostics"].item()))
        return cls(spec, draws, means, diagnostics, arrays.get("diverging"))

    def thinned(self, every: int) -> "Posterior":
        """With fewer draws. The means and the diagnostics are still those of all."""
        draws = {name: value[:, ::every] for name, value in self.draws.items()}
        diverging = None if self.diverging is None else self.diverging[:, ::every]
        return replace(self, draws=draws, diverging=diverging)

    def log_likelihood(self, data: ModelData) -> np.ndarray:
        """log p(label | draw, the other labels) for each draw and row, which is what leave-one-out needs.

        The other labels matter only through the text effect and the noise that an answer's labels share,
        which are integrated out. `Leaf` says when that is exact.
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
        """The scores of one likelihood's rows, with a draw of the text effect in them, and their noise.

        The effect is drawn given all labels. With `held_out`, each row's is drawn given the other labels.
        """
        score, variance, noise = self._scores(
            likelihood, data, Leaf.held_out if held_out else partial(Leaf.drawn, rng=rng)
        )
        if variance.any():
            score += np.sqrt(variance) * rng.standard_normal(score.shape)
        return score, noise

    def _scores(
        self, likelihood: Likelihood, data: ModelData, of_leaf: Callable[[Leaf], tuple[Draws, Draws]]
    ) -> tuple[Draws, Draws, Draws]:
        """For one likelihood's rows in each draw: the score's mean and variance, and the noise."""
        mean, variance, noise = np.zeros((3, self.size, len(data.leaf)))
        for node in np.unique(data.leaf):
            at, w = (
                np.flatnonzero(data.leaf == node),
                self.flat(f"w_{self.spec.levels[-1].nodes.name}")[:, node],
            )
            if likelihood.unit_scale:
                leaf = Leaf(self.spec, likelihood, data.take(at), self.flat, w.astype(float))
                (mean[:, at], variance[:, at]), noise[:, at] = of_leaf(leaf), leaf.noise
            else:
                mean[:, at] = w @ data.features[at].T
        return mean, variance, noise
