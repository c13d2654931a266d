"""What a leaf's labels say of its text effect and of one another, given the draws of all else.

The samplers keep no draws of the text effect. It is worked out here from the labels' Gaussian stand-ins,
which under the Gaussian likelihood are the labels themselves.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.inference.propagation import StandIns, propagate, stand_ins
from stsjax.model.likelihoods import Draws, Likelihood, Values
from stsjax.model.spec import ModelData, ModelSpec

# Uncertain weights leave a label at least this share of its precision. Monte Carlo error could leave it none.
MIN_SHARE = 0.02
FEW_ROWS = 100  # up to here a leaf of several graders is solved anew for each draw, which costs rows**3
DRAWS_AT_ONCE = 200


class Errors(NamedTuple):
    """The stand-ins' errors have the covariance R + amplitude**2 B B', where B is the text effect's basis.

    R holds each stand-in's own variance, and the noise that the labels of one answer share.
    """

    own: Values  # 1 / a stand-in's variance
    shared: Values  # R^-1 = diag(own) - shared * own own', within each answer
    answer: Int[np.ndarray, " pair"]

    @classmethod
    def of(cls, variance: Values, shared_variance: float, answer: Int[np.ndarray, " pair"]) -> "Errors":
        total = np.bincount(answer, 1 / variance)[answer]
        return cls(1 / variance, shared_variance / (1 + shared_variance * total), answer)

    @property
    def diagonal(self) -> Values:
        """Of R^-1."""
        return self.own - self.shared * self.own**2

    def solve(self, table: Float[np.ndarray, "pair column"]) -> Float[np.ndarray, "pair column"]:
        """R^-1 table."""
        weighted = self.own[:, None] * table
        if not self.shared.any():
            return weighted
        totals = np.zeros_like(weighted)
        np.add.at(totals, self.answer, weighted)
        return weighted - (self.shared * self.own)[:, None] * totals[self.answer]


class Factors(NamedTuple):
    """B' R^-1 B = rotation diag(eigenvalues) rotation', which makes any amplitude cheap."""

    errors: Errors
    rotation: Float[np.ndarray, "basis basis"]
    eigenvalues: Float[np.ndarray, " basis"]
    directions: Float[np.ndarray, "pair basis"]  # R^-1 B rotation

    @classmethod
    def of(cls, errors: Errors, basis: Float[np.ndarray, "pair basis"]) -> "Factors":
        solved = errors.solve(basis)
        eigenvalues, rotation = np.linalg.eigh(basis.T @ solved)
        return cls(errors, rotation, np.maximum(eigenvalues, 0.0), solved @ rotation)

    def gain(self, variance: np.ndarray | np.floating) -> np.ndarray:
        """The posterior variance of each rotated coefficient, if its prior one is `variance`."""
        return variance / (1 + variance * self.eigenvalues)


class Leaf:
    """One leaf's rows on the unit scale, with the draws that concern them.

    A grader's severity counts as one more weight here, on a feature that is -1 for that grader's rows. The
    stand-ins are fitted once, at the draws' mean noise. A draw with another noise scales all their variances
    alike, which is exact for the Gaussian likelihood with one grader. Several graders' noises vary apart
    where labels are few, so `held_out` gives each draw its own variances in a small leaf.

    Args:
        spec: The model.
        likelihood: That of the rows.
        data: The leaf's rows.
        draws: Gives a variable's draws by its name, with the chains end to end.
        w: The draws of the leaf's weights.
    """

    def __init__(
        self,
        spec: ModelSpec,
        likelihood: Likelihood,
        data: ModelData,
        draws: Callable[[str], np.ndarray],
        w: Float[np.ndarray, "draw feature"],
    ) -> None:
        assert spec.residual is not None
        rows, group = len(data.label), spec.residual.group[data.leaf[0]]
        self._basis, self._amplitude = np.zeros((rows, 0)), np.zeros((len(w), 1))
        if spec.residual.amplitude is not None and data.basis is not None:
            self._basis, self._amplitude = data.basis, draws("amplitude")[:, group, None].astype(float)
        noise = draws("noise")[:, group, None].astype(float)
        self._x, self._w, self._noise, self._shared = data.features, w, noise, np.zeros_like(noise)
        self._grader, self._answer = np.zeros(rows, int), np.arange(rows)
        if spec.graders is not None:
            assert data.grader is not None and data.answer is not None
            graders, self._grader = np.unique(data.grader, return_inverse=True)
            self._answer = np.unique(data.answer, return_inverse=True)[1]
            self._x = np.hstack([data.features, -np.eye(len(graders))[self._grader]])
            self._w = np.hstack([w, draws("severity")[:, graders]])
            self._noise, self._shared = draws("grader_noise")[:, graders].astype(float), noise
        self._mean, self._covariance = self._w.mean(axis=0), np.atleast_2d(np.cov(self._w.T, bias=True))

        usual = np.sqrt(np.mean(self._noise**2, axis=0))[self._grader]
        unexplained = np.mean(self._amplitude**2 + self._shared**2)
        likelihood = likelihood.with_step(data.step)
        start = stand_ins(likelihood, data.label, usual, self._x @ self._mean, unexplained)
        self._stand_ins = propagate(likelihood, data.label, usual, start, self._held_out)
        self._factors = self._factorised(self._stand_ins)

    @property
    def noise(self) -> Draws:
        """Of each label around its score."""
        return self._noise[:, self._grader]

    def coefficients(self) -> tuple[Float[np.ndarray, "draw basis"], Float[np.ndarray, "basis basis"]]:
        """The text effect's coefficients: their mean in each draw, and their usual covariance within one."""
        (means, variances), rotation = self._rotated(), self._factors.rotation
        return means @ rotation.T, (rotation * variances.mean(axis=0)) @ rotation.T

    def held_out(self) -> tuple[Draws, Draws]:
        """The mean and the variance of each row's score in each draw, given the leaf's other labels."""
        errors, _, _, directions = self._factors
        scale, miss = self._variance_scale(), self._stand_ins.value - self._w @ self._x.T
        if not directions.size and not errors.shared.any():
            return self._w @ self._x.T, np.zeros_like(miss)
        if errors.shared.any() and miss.shape[1] <= FEW_ROWS:
            return self._held_out_by_draw(miss)
        gain = self._factors.gain(self._amplitude**2 / scale)
        slope = errors.solve(miss.T).T - (gain * (miss @ directions)) @ directions.T
        mean, variance = self._stand_ins.held_out(slope, errors.diagonal - gain @ directions.T**2)
        return mean, scale * variance

    def drawn(self, rng: np.random.Generator) -> tuple[Draws, Draws]:
        """A draw of each row's score given all the labels, and the variance that this leaves: none."""
        (means, variances), (errors, rotation, _, _) = self._rotated(), self._factors
        score = self._w @ self._x.T + rng.normal(means, np.sqrt(variances)) @ (self._basis @ rotation).T
        if errors.shared.any():  # then each answer's noise, given the text effect
            miss, normals = self._stand_ins.value - score, rng.standard_normal(score.shape)[:, self._answer]
            score += miss - errors.solve(miss.T).T / errors.own
            score += np.sqrt(errors.shared * self._variance_scale()) * normals
        return score, np.zeros_like(score)

    def _held_out_by_draw(self, miss: Draws) -> tuple[Draws, Draws]:
        own = self._stand_ins.variance + self.noise**2 - np.mean(self.noise**2, axis=0)
        same_answer, kernel = np.equal.outer(self._answer, self._answer), self._basis @ self._basis.T
        slope, diagonal = np.empty((2, *miss.shape))
        for start in range(0, len(miss), DRAWS_AT_ONCE):
            at = slice(start, start + DRAWS_AT_ONCE)
            covariance = self._shared[at, None] ** 2 * same_answer + self._amplitude[at, None] ** 2 * kernel
            precision = np.linalg.inv(covariance + own[at, None] * np.eye(len(kernel)))
            slope[at], diagonal[at] = np.vecdot(precision, miss[at, None]), np.linalg.diagonal(precision)
        return StandIns(self._stand_ins.value, own).held_out(slope, diagonal)

    def _rotated(self) -> tuple[Float[np.ndarray, "draw basis"], Float[np.ndarray, "draw basis"]]:
        """The means and the variances of the rotated coefficients, which are independent within a draw."""
        directions, scale = self._factors.directions, self._variance_scale()
        gain = self._factors.gain(self._amplitude**2 / scale)
        return gain * (self._stand_ins.value @ directions - self._w @ (self._x.T @ directions)), gain * scale

    def _factorised(self, stand_ins: StandIns) -> Factors:
        return Factors.of(Errors.of(stand_ins.variance, np.mean(self._shared**2), self._answer), self._basis)

    def _held_out(self, stand_ins: StandIns) -> tuple[Values, Values]:
        """Given the weights the precision is P. Their posterior covariance S makes it P - P X S X' P."""
        errors, _, _, directions = factors = self._factorised(stand_ins)
        gain = factors.gain(np.mean(self._amplitude**2))
        table = np.column_stack([self._x, stand_ins.value - self._x @ self._mean])
        solved = errors.solve(table) - (directions * gain) @ (directions.T @ table)
        given = errors.diagonal - directions**2 @ gain
        precision = given - np.vecdot(solved[:, :-1] @ self._covariance, solved[:, :-1])
        return stand_ins.held_out(solved[:, -1], np.maximum(precision, MIN_SHARE * given))

    def _variance_scale(self) -> Float[np.ndarray, "draw 1"]:
        """By what factor each draw's noise changes the stand-ins' variances, averaged by their precisions."""
        squares = self._noise**2 + self._shared**2
        precision = 1 / (self._stand_ins.variance + np.mean(self._shared**2))
        weights = np.bincount(self._grader, precision**2) / precision.sum()
        return 1 + (squares - squares.mean(axis=0)) @ weights[:, None]
