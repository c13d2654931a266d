"""This module integrates out what lies between a leaf's weights and its labels' sites.

    latent score = x'w + amplitude * b'c + answer's noise - severity + label's noise,    c ~ N(0, I)

With one grader an answer has no noise of its own. Labels of rows with equal x and b share one distinct row,
and only the distinct rows enter a matrix product, so a repeated answer costs next to nothing.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.inference.ep.tree import Message, Nodes, summing, total
from stsjax.inference.propagation import EPSites
from stsjax.model.likelihoods import Graded
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood, distinct_rows, members

ByLabel = Float[np.ndarray, "case label"]
ByLeaf = Float[np.ndarray, "case leaf"]


class Block(NamedTuple):
    """A block holds the distinct rows of some leaves of a like size, padded with zeros to one length."""

    leaves: Int[np.ndarray, " leaf"]
    rows: Int[np.ndarray, "leaf row"]  # The padding has the number after the last distinct row.
    x: Float[np.ndarray, "leaf row feature"]
    basis: Float[np.ndarray, "leaf row basis"]


class Labels:
    """This class arranges a model's labels by answer, by distinct row and by leaf."""

    def __init__(self, spec: ModelSpec, data: ModelData) -> None:
        count, self.leaves = len(data.label), spec.levels[-1].nodes.size
        self.features, self.leaf = spec.features.size, data.leaf
        self.is_graded = np.array([each.unit_scale for each in spec.likelihoods])[data.family]
        self.is_latent = np.zeros(count, bool)  # These labels only bound their latent scores.
        for likelihood, rows in by_likelihood(spec, data):
            if isinstance(
                own := likelihood.with_step(None if data.step is None else data.step[rows]), Graded
            ):
                self.is_latent[rows] = np.not_equal(*own.bounds(data.label[rows]))
        self.answer, self.grader = np.arange(count), np.zeros((count, 0))
        if spec.graders:
            assert data.answer is not None and data.grader is not None
            self.answer = np.unique(
                np.where(self.is_graded, data.answer, -1 - self.answer), return_inverse=True
            )[1]
            self.grader = np.eye(spec.graders.names.size)[data.grader] * self.is_graded[:, None]
        first = np.unique(self.answer, return_index=True)[1]  # Each answer is known by its first label.
        basis = np.zeros((count, 0)) if data.basis is None else data.basis
        distinct, self.row = distinct_rows(data.leaf[first], data.features[first], basis[first])
        self.answer_leaf = data.leaf[first]
        self.is_graded_answer = self.is_graded[first]
        distinct = first[distinct]
        self.by_answer = summing(self.answer, len(first))
        self.by_row = summing(self.row, len(distinct) + 1)

        x, basis = (np.pad(part[distinct], ((0, 1), (0, 0))) for part in (data.features, basis))
        by_leaf = members(data.leaf[distinct], np.ones(len(distinct), bool), self.leaves)
        sizes = np.array([len(rows) for rows in by_leaf])
        size_class, self.blocks = np.ceil(np.log2(np.maximum(sizes, 4)) * 2), []
        for each in np.unique(size_class[sizes > 0]):
            leaves = np.flatnonzero((size_class == each) & (sizes > 0))
            rows = np.full((len(leaves), sizes[leaves].max()), len(distinct))
            for at, leaf in enumerate(leaves):
                rows[at, : sizes[leaf]] = by_leaf[leaf]
            self.blocks.append(Block(leaves, rows, x[rows], basis[rows][..., basis[rows].any(axis=(0, 1))]))

    @property
    def cost(self) -> float:
        """The number of multiplications in one pass over the leaves, roughly."""
        shapes = (block.basis.shape for block in self.blocks)
        return 50 * len(self.leaf) + sum(
            n * (rows + rank) * (rank + self.features) ** 2 for n, rows, rank in shapes
        )


class Cavities(NamedTuple):
    """This holds what the posterior says of each site, and of the noise and the amplitude.

    With K for the marginal covariance of the sites' values, `slope` is inv(K) (value - mean), and `precision`
    is the diagonal of inv(K). The fields for answers are the same for the sum of an answer's sites.
    """

    slope: ByLabel
    precision: ByLabel
    answer_slope: Float[np.ndarray, "case answer"]
    answer_precision: Float[np.ndarray, "case answer"]
    amplitude_gradient: ByLeaf  # of the log evidence, in the log amplitude
    amplitude_information: ByLeaf
    overlap: Float[np.ndarray, "case answer"]  # the part of `answer_precision` that the text effect shares


class Leaves:
    """This class holds the leaves' messages to the tree, given the sites and the scales of each case.

    Args:
        labels: The model's labels.
        sites: The site of each label. Its variance includes the label's own noise.
        answer_noise: Each leaf's noise if the labels of one answer share it, and else zero.
        amplitude: The amplitude of each leaf's text effect.
    """

    def __init__(self, labels: Labels, sites: EPSites, answer_noise: ByLeaf, amplitude: ByLeaf) -> None:
        self._labels, self._sites, cases = labels, sites, len(amplitude)
        self._own = 1 / sites.variance
        self._shared = answer_noise[:, labels.answer_leaf] ** 2 * labels.is_graded_answer
        # These are sums over each answer's sites: of the precisions, of the weighted values, and by grader.
        self._precision, value = (
            total(labels.by_answer, each) for each in (self._own, self._own * sites.value)
        )
        self._graders = total(labels.by_answer, self._own[..., None] * labels.grader)
        self._shrinkage = 1 / (1 + self._shared * self._precision)

        weight, pull = (total(labels.by_row, self._shrinkage * each) for each in (self._precision, value))
        cross = total(labels.by_row, self._shrinkage[..., None] * self._graders)
        lost = (self._shared * self._shrinkage)[..., None] * self._graders
        precision = (
            self._graders.sum(axis=1)[..., None] * np.eye(labels.grader.shape[1]) - lost.mT @ self._graders
        )
        shift = np.matvec(lost.mT, value) - (self._own * sites.value) @ labels.grader
        self.graders = Message(precision[:, None], shift[:, None])

        size, own = labels.features + labels.grader.shape[1], slice(labels.features)
        self.message = Message(
            np.zeros((cases, labels.leaves, size, size)), np.zeros((cases, labels.leaves, size))
        )
        self._effects = []
        for leaves, rows, x, unscaled in labels.blocks:
            basis = amplitude[:, leaves, None, None] * unscaled
            # The last column carries the values, so that one product gives a precision and its shift.
            weighted = np.concatenate(
                [weight[:, rows, None] * x, -cross[:, rows], pull[:, rows, None]], axis=-1
            )
            covariance = np.linalg.inv(np.eye(basis.shape[-1]) + basis.mT @ (weight[:, rows, None] * basis))
            projected = basis.mT @ weighted
            solved = covariance @ projected
            joint, direct = -projected[..., :-1].mT @ solved, x.mT @ weighted
            joint[..., own, :] += direct
            joint[..., labels.features :, own] += direct[..., labels.features : -1].mT
            self.message.precision[:, leaves], self.message.shift[:, leaves] = joint[..., :-1], joint[..., -1]
            self._effects.append((basis, covariance, solved))

    def cavities(self, top: Nodes, leaves: Nodes) -> Cavities:
        """Combine the sites with the posterior of the severities, in `top`, and of the leaves' vectors."""
        labels, features = self._labels, self._labels.features
        cases, graders = len(self._own), labels.grader.shape[1]
        # These describe each distinct row's score: its moments, and its covariance with the severities.
        mean, variance, overlap = np.zeros((3, cases, labels.by_row.shape[0]))
        with_severity = np.zeros((*mean.shape, graders))
        gradient, information = np.zeros((2, cases, labels.leaves))
        for (own, rows, x, _), (basis, given, solved) in zip(labels.blocks, self._effects, strict=True):
            w, covariance, slopes = leaves.mean[:, own], leaves.covariance[:, own], solved[..., :-1]
            effect = solved[..., -1] - np.matvec(slopes, w)
            net = np.pad(x, ((0, 0), (0, 0), (0, graders))) - basis @ slopes
            with_w, within = net @ covariance, basis @ given
            mean[:, rows] = np.matvec(x, w[..., :features]) + np.matvec(basis, effect)
            variance[:, rows] = np.vecdot(with_w, net) + np.vecdot(within, basis)
            with_severity[:, rows] = with_w[..., features:]
            overlap[:, rows] = np.sum((within - with_w @ slopes.mT) ** 2, axis=-1)
            learned = np.eye(given.shape[-1]) - given - slopes @ covariance @ slopes.mT
            gradient[:, own] = np.sum(effect**2 - np.linalg.diagonal(learned), axis=-1)
            information[:, own] = 2 * np.sum(learned**2, axis=(-2, -1))

        mean, variance, overlap, with_severity = (
            each[:, labels.row] for each in (mean, variance, overlap, with_severity)
        )
        severity, among = top.mean[:, 0, features:], top.covariance[:, 0, features:, features:]

        def uncertainty(
            answer: np.ndarray | slice, on_score: np.ndarray, on_severity: np.ndarray
        ) -> np.ndarray:
            """Return the posterior variance of on_score * score - on_severity' severity."""
            cross = np.vecdot(
                on_severity, on_severity @ among - 2 * on_score[..., None] * with_severity[:, answer]
            )
            return on_score**2 * variance[:, answer] + cross

        answer, own, shrinkage = labels.answer, self._own, self._shrinkage
        lost, summed = self._shared * shrinkage, shrinkage * self._precision
        pull = own * (self._sites.value - mean[:, answer] + severity @ labels.grader.T)
        slope = pull - own * (lost * total(labels.by_answer, pull))[:, answer]
        on_severity = labels.grader - (lost[..., None] * self._graders)[:, answer]
        precision = own - own**2 * (lost[:, answer] + uncertainty(answer, shrinkage[:, answer], on_severity))
        answer_precision = summed - uncertainty(slice(None), summed, shrinkage[..., None] * self._graders)
        by_answer = total(labels.by_answer, slope), answer_precision
        return Cavities(slope, precision, *by_answer, gradient, information, summed**2 * overlap)
