"""The model as one Gaussian over rows, given its scales: what choosing labels and leave-one-out need."""

from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import FittedModel
from stsjax.model.text_effect import kernel
from stsjax.model.tree import fold


class JointPrior(NamedTuple):
    """The prior of the rows' scores, and the standard deviation of each row's noise."""

    mean: Float[np.ndarray, " pair"]
    covariance: Float[np.ndarray, "pair pair"]
    noise: Float[np.ndarray, " pair"]


class Joint:
    """Tasks are taken to be independent, and the text effect has its exact kernel."""

    def __init__(self, model: FittedModel, dataset: Dataset) -> None:
        design = model.design
        self._model, self._features = model, design.features(dataset)
        groups = design.grouping.split(dataset.groups)
        self._lineages = [model.lineage(group.path) for group in groups]
        self._group = np.empty(len(dataset), int)
        for number, group in enumerate(groups):
            self._group[group.rows] = number
        self._same = []  # by level: which rows share their node there
        for length in design.tree.lengths:
            names: dict[tuple[str, ...], int] = {}
            node = np.array([names.setdefault(fold(group.path[:length]), len(names)) for group in groups])
            self._same.append(node[self._group, None] == node[self._group])
        self._kernel = np.zeros((len(dataset), len(dataset)))
        if design.data.basis is not None and (vectors := dataset.embedding) is not None:
            self._kernel = kernel(vectors, vectors, design.prior.text_sharpness) * self._same[-1]

    def given(self, draws: slice) -> JointPrior:
        """With each scale at its root mean square over some of the posterior's draws.

        Two rows covary through their task's weights, through each level in which they share a node, and
        through the text effect if they share a leaf.
        """
        model, x, top = self._model, self._features, self._model.design.task_depth
        levels, variance = model.design.spec.levels, partial(model.variance, draws=draws)
        mean, covariance = np.zeros(len(x)), self._mean_square("amplitude", draws)[:, None] * self._kernel
        owner = np.array([lineage[top] for lineage in self._lineages])[self._group]
        for node, lineage in {lineage[top]: lineage for lineage in self._lineages}.items():
            own, anchor = x * (owner == node)[:, None], levels[top].anchor
            anchor = np.zeros((1, x.shape[1] + 1)) if anchor is None else anchor[node]
            pretrained = anchor[:, :-1].T @ anchor  # [precision | precision @ mean]
            around_zero = sum(variance(depth, lineage) for depth in range(top + 1))
            task = np.linalg.inv(pretrained[:, :-1] + np.diag(1 / around_zero))
            mean += own @ (task @ pretrained[:, -1])
            covariance += own @ task @ own.T
            for depth in range(top + 1, len(levels)):
                covariance += self._same[depth] * ((own * variance(depth, lineage)) @ own.T)
        return JointPrior(mean, covariance, np.sqrt(self._mean_square("noise", draws)))

    def _mean_square(self, name: str, draws: slice) -> Float[np.ndarray, " pair"]:
        squares = [np.mean(self._model.deviation(name, lineage)[draws] ** 2) for lineage in self._lineages]
        return np.array(squares)[self._group]
