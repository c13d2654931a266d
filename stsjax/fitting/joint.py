"""This module gives the joint Gaussian of the rows' scores, given the model's scales.

Choosing rows to label and leave-one-out both use it.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import cholesky, solve_triangular

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import TaskDesign
from stsjax.fitting.graders import answer_numbers, grader_numbers
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.inference.propagation import EPSites, matched_sites, propagate
from stsjax.model.likelihoods import Likelihood, Score
from stsjax.model.text_effect import kernel
from stsjax.model.tree import fold


class JointGaussian(NamedTuple):
    """The prior of the rows' scores, and the standard deviation of each row's noise.

    With several graders a score is the answer's, with its noise. A label's latent score is that less the
    grader's `severity`, and `noise` is the grader's. A row with no label has the average grader.
    """

    mean: Float[np.ndarray, " pair"]
    covariance: Float[np.ndarray, "pair pair"]
    noise: Float[np.ndarray, " pair"]
    severity: Float[np.ndarray, " pair"]

    def take(self, rows: np.ndarray) -> "JointGaussian":
        covariance = self.covariance[np.ix_(rows, rows)]
        return JointGaussian(self.mean[rows], covariance, self.noise[rows], self.severity[rows])

    def observing(self, first: EPSites) -> "JointGaussian":
        """Condition on Gaussian observations of the first rows, and return the distribution of the rest."""
        split = len(first.value)
        factor = cholesky(self.covariance[:split, :split] + np.diag(first.variance), lower=True)
        explained = solve_triangular(factor, self.covariance[:split, split:], lower=True)
        surprise = solve_triangular(factor, first.value - (self.mean - self.severity)[:split], lower=True)
        covariance = self.covariance[split:, split:] - explained.T @ explained
        mean = self.mean[split:] + surprise @ explained
        return JointGaussian(mean, covariance, self.noise[split:], self.severity[split:])

    def after(self, task: TaskDesign, known: Dataset) -> "JointGaussian":
        """Condition on the labels of the first rows, `known`, and return the distribution of the rest."""
        likelihood = task.likelihood.with_step(task.steps(known.max_points))
        return self.observing(fitted_sites(self, likelihood, task.label_range.to_unit(known.label)))

    @property
    def latent(self) -> Score:
        """The marginal distribution of each row's latent score. Its variance includes the noise."""
        return Score(self.mean, np.diag(self.covariance) + self.noise**2, np.zeros(1))

    @property
    def latent_covariance(self) -> Float[np.ndarray, "pair pair"]:
        return self.covariance + np.diag(self.noise**2)


def fitted_sites(
    prior: JointGaussian,
    likelihood: Likelihood,
    label: Float[np.ndarray, " pair"],
    start: EPSites | None = None,
) -> EPSites:
    """Fit EP sites to the labels of the first rows. Their values include the graders' severities."""
    own = slice(len(label))
    mean, covariance, noise = (prior.mean - prior.severity)[own], prior.covariance[own, own], prior.noise[own]
    first = matched_sites(likelihood, label, noise, mean, np.diag(covariance))
    if np.array_equal(first.value, label):  # as under the Gaussian likelihood
        return EPSites(label, noise**2)

    def held_out(guess: EPSites) -> tuple[np.ndarray, np.ndarray]:
        precision = np.linalg.inv(covariance + np.diag(guess.variance))
        return guess.held_out(precision @ (guess.value - mean), np.diag(precision))

    return propagate(likelihood, label, noise, start or first, held_out)


class JointModel:
    """This class gives the joint Gaussian of some rows' scores, for any draws of a model's scales.

    Tasks are taken to be independent, and the text effect has its exact kernel.
    """

    def __init__(self, model: TreePosterior, dataset: Dataset) -> None:
        design = model.design
        self._model, self._features = model, design.features(dataset)
        groups = design.grouping.split(dataset.groups)
        self._lineages = [model.lineage(group.path) for group in groups]
        self._group = np.empty(len(dataset), int)
        for number, group in enumerate(groups):
            self._group[group.rows] = number
        self.nodes = []  # For each level, this numbers the rows' nodes, whether the tree has them or not.
        for length in design.tree.lengths:
            names: dict[tuple[str, ...], int] = {}
            node = np.array([names.setdefault(fold(group.path[:length]), len(names)) for group in groups])
            self.nodes.append(node[self._group])
        self._vectors = None if design.data.basis is None else dataset.embedding
        self.answer, self._grader = np.arange(len(dataset)), None  # of each row
        if design.spec.graders is not None and not any(task.ranked for task in dataset.tasks):
            known, graders = np.flatnonzero(~np.isnan(dataset.label)), design.spec.graders.names.labels
            self._grader = np.full(len(dataset), len(graders))
            self._grader[known] = grader_numbers(dataset[known], graders)
            self.answer[known] = len(dataset) + answer_numbers(dataset[known])

    def given(self, draws: slice, columns: np.ndarray | None = None) -> JointGaussian:
        """Return the prior with each scale at its root mean square over some of the posterior's draws.

        Two rows covary through their task's weights, through each level in which they share a node, and
        through the text effect if they share a leaf. With `columns`, the covariance has only those columns.
        """
        same, text = self._whole if columns is None else self._overlaps(columns)
        wanted = slice(None) if columns is None else columns
        model, x, top = self._model, self._features, self._model.design.task_depth
        levels, variance = model.design.spec.levels, partial(model.variance, draws=draws)
        mean, covariance = np.zeros(len(x)), self._mean_square("amplitude", draws)[:, None] * text
        owner = np.array([lineage[top] for lineage in self._lineages])[self._group]
        for node, lineage in {lineage[top]: lineage for lineage in self._lineages}.items():
            own, anchor = x * (owner == node)[:, None], levels[top].anchor
            anchor = np.zeros((1, x.shape[1] + 1)) if anchor is None else anchor[node]
            pretrained = anchor[:, :-1].T @ anchor  # [precision | precision @ mean]
            around_zero = sum(variance(depth, lineage) for depth in range(top + 1))
            task = np.linalg.inv(pretrained[:, :-1] + np.diag(1 / around_zero))
            mean += own @ (task @ pretrained[:, -1])
            covariance += own @ task @ own[wanted].T
            for depth in range(top + 1, len(levels)):
                covariance += same[depth] * ((own * variance(depth, lineage)) @ own[wanted].T)
        noise = self._mean_square("noise", draws)
        if self._grader is None:
            return JointGaussian(mean, covariance, np.sqrt(noise), np.zeros(len(x)))
        covariance += noise[:, None] * (self.answer[:, None] == self.answer[wanted])
        severity = np.append(model.posterior.flat("severity")[draws].mean(axis=0), 0.0)
        by_grader = np.mean(model.posterior.flat("grader_noise")[draws] ** 2, axis=0)
        noise = np.sqrt(np.append(by_grader, by_grader.mean()))
        return JointGaussian(mean, covariance, noise[self._grader], severity[self._grader])

    @cached_property
    def _whole(self) -> tuple[list[np.ndarray], np.ndarray]:
        return self._overlaps(np.arange(len(self._group)))

    def _overlaps(self, columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Say for each level which rows share a node with these, and give the text effect's kernel."""
        same = [node[:, None] == node[columns] for node in self.nodes]
        if self._vectors is None:
            return same, np.zeros(same[0].shape)
        return same, kernel(
            self._vectors, self._vectors[columns], self._model.design.prior.text_sharpness
        ) * same[-1]

    def _mean_square(self, name: str, draws: slice) -> Float[np.ndarray, " pair"]:
        squares = [np.mean(self._model.deviation(name, lineage)[draws] ** 2) for lineage in self._lineages]
        return np.array(squares)[self._group]
