"""The model as one Gaussian over rows, given its scales: what choosing labels and leave-one-out need."""

from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.predictor import Predictor
from stsjax.model.text_effect import kernel
from stsjax.model.tree import fold


class Gaussian(NamedTuple):
    """The prior of the rows' noiseless scores, and each label's noise variance, on the unit scale."""

    mean: Float[np.ndarray, " pair"]
    covariance: Float[np.ndarray, "pair pair"]
    noise: Float[np.ndarray, " pair"]


class Joint:
    """Tasks are taken to be independent, and the smooth term has its exact kernel."""

    def __init__(self, predictor: Predictor, examples: Dataset) -> None:
        design = predictor.design
        self._predictor, self._features = predictor, design.features(examples)
        groups = design.outline.groups(examples.places)
        self._lineages = [predictor.lineage(path) for _, path, _ in groups]
        self._place = np.empty(len(examples), int)
        for number, (_, _, rows) in enumerate(groups):
            self._place[rows] = number
        self._same = []  # by level: which rows share their node there
        for length in design.tree.lengths:
            names: dict[tuple[str, ...], int] = {}
            node = np.array([names.setdefault(fold(path[:length]), len(names)) for _, path, _ in groups])
            self._same.append(node[self._place, None] == node[self._place])
        vectors = examples.embedding if design.rows.basis is not None else None
        self._smooth = 0.0 if vectors is None else kernel(vectors, vectors) * self._same[-1]

    def given(self, draws: slice) -> Gaussian:
        """With each scale at its root mean square over some of the posterior's draws."""
        predictor, x, top = self._predictor, self._features, self._predictor.design.task_depth
        levels = predictor.design.spec.levels

        variances = partial(predictor.variance, draws=draws)
        noise, amplitude = (
            np.array([np.mean(predictor.spread(name, lineage)[draws] ** 2) for lineage in self._lineages])[
                self._place
            ]
            for name in ("noise", "amplitude")
        )
        mean, covariance = np.zeros(len(x)), amplitude[:, None] * self._smooth + np.zeros((len(x), len(x)))
        owner = np.array([lineage[top] for lineage in self._lineages])[self._place]
        for node, lineage in {lineage[top]: lineage for lineage in self._lineages}.items():
            own, anchor = x * (owner == node)[:, None], levels[top].anchor
            anchor = np.zeros((1, x.shape[1] + 1)) if anchor is None else anchor[node]
            told = anchor[:, :-1].T @ anchor
            task = np.linalg.inv(
                told[:, :-1] + np.diag(1 / sum(variances(d, lineage) for d in range(top + 1)))
            )
            mean += own @ (task @ told[:, -1])
            covariance += own @ task @ own.T
            for depth in range(top + 1, len(levels)):
                covariance += self._same[depth] * ((own * variances(depth, lineage)) @ own.T)
        return Gaussian(mean, covariance, noise)
