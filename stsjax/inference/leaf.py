"""The posterior of a leaf's text effect and scores, given the draws of all other variables.

The samplers keep no draws of the text effect. It is recovered here from the Gaussian sites of expectation
propagation (see `propagation`). Under the Gaussian likelihood those sites are the labels themselves, and the
results are exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.inference.propagation import EPSites, matched_sites, propagate
from stsjax.model.likelihoods import Draws, Likelihood, Values
from stsjax.model.spec import ModelData, ModelSpec, distinct_rows

# A label keeps at least this share of its precision after the uncertainty of the weights is accounted for.
# Without this floor, Monte Carlo error could make the precision negative.
MIN_SHARE = 0.02
FEW_ROWS = 100  # A leaf with several graders is solved again for each draw if it has at most this many rows.
DRAWS_AT_ONCE = 200


class Errors(NamedTuple):
    """The covariance R of the sites' errors, apart from the text effect.

    R holds each site's own variance, and the noise that the labels of one answer share. With the text effect,
    whose basis is B, the full covariance is R + amplitude**2 B B'.

    Attributes:
        own: The precision of each site.
        shared: The coefficient for which inv(R) = diag(own) - shared * own own' within each answer.
        answer: The answer to which each label belongs.
    """

    own: Values
    shared: Values
    answer: Int[np.ndarray, " pair"]

    @classmethod
    def of(cls, variance: Values, shared_variance: float, answer: Int[np.ndarray, " pair"]) -> "Errors":
        total = np.bincount(answer, 1 / variance)[answer]
        return cls(1 / variance, shared_variance / (1 + shared_variance * total), answer)

    @property
    def diagonal(self) -> Values:
        """The diagonal of inv(R)."""
        return self.own - self.shared * self.own**2

    def solve(self, table: Float[np.ndarray, "pair column"]) -> Float[np.ndarray, "pair column"]:
        """Return inv(R) @ table."""
        weighted = self.own[:, None] * table
        if not self.shared.any():
            return weighted
        totals = np.zeros_like(weighted)
        np.add.at(totals, self.answer, weighted)
        return weighted - (self.shared * self.own)[:, None] * totals[self.answer]


class Factors(NamedTuple):
    """The eigendecomposition B' inv(R) B = rotation diag(eigenvalues) rotation'.

    One decomposition serves every amplitude. `directions` is the product inv(R) B rotation.
    """

    errors: Errors
    rotation: Float[np.ndarray, "basis basis"]
    eigenvalues: Float[np.ndarray, " basis"]
    directions: Float[np.ndarray, "pair basis"]

    @classmethod
    def of(
        cls, errors: Errors, basis: Float[np.ndarray, "distinct basis"], row: Int[np.ndarray, " pair"]
    ) -> "Factors":
        """Decompose the distinct rows of B, given each label's. The labels of one answer share a row."""
        weight = errors.solve(np.ones((len(row), 1)))
        eigenvalues, rotation = np.linalg.eigh(basis.T @ (np.bincount(row, weight[:, 0])[:, None] * basis))
        return cls(errors, rotation, np.maximum(eigenvalues, 0.0), weight * (basis @ rotation)[row])

    def gain(self, variance: np.ndarray | np.floating) -> np.ndarray:
        """Return the posterior variance of each rotated coefficient, given its prior `variance`."""
        return variance / (1 + variance * self.eigenvalues)


class Leaf:
    """One leaf's graded rows, together with the posterior draws of the variables that affect them.

    A grader's severity is treated as one more weight, on a feature that is -1 for that grader's rows.

    The sites are fitted once, at the mean noise over the draws. For a draw with a different noise, all their
    variances are scaled by one factor, which is exact for the Gaussian likelihood with a single grader. With
    several graders and few labels the graders' noises vary independently, so in a small leaf `held_out` uses
    each draw's own variances.

    Args:
        spec: The model.
        likelihood: The likelihood of the rows.
        data: The leaf's rows.
        draws: A function that returns a variable's draws by name, with the chains concatenated.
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
        first, row = distinct_rows(self._basis)
        self._distinct = self._basis[first], row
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
        start = matched_sites(likelihood, data.label, usual, self._x @ self._mean, unexplained)
        self._sites = propagate(likelihood, data.label, usual, start, self._held_out)
        self._factors = self._factorised(self._sites)

    @property
    def noise(self) -> Draws:
        """The standard deviation of each label around its score, in each draw."""
        return self._noise[:, self._grader]

    def coefficients(self) -> tuple[Float[np.ndarray, "draw basis"], Float[np.ndarray, "basis basis"]]:
        """Return the text effect's mean coefficients in each draw, and their average covariance."""
        (means, variances), rotation = self._rotated(), self._factors.rotation
        return means @ rotation.T, (rotation * variances.mean(axis=0)) @ rotation.T

    def held_out(self) -> tuple[Draws, Draws]:
        """Return the mean and variance of each row's score in each draw, given the leaf's other labels."""
        errors, _, _, directions = self._factors
        scale, miss = self._variance_scale(), self._sites.value - self._w @ self._x.T
        if not directions.size and not errors.shared.any():
            return self._w @ self._x.T, np.zeros_like(miss)
        if errors.shared.any() and miss.shape[1] <= FEW_ROWS:
            return self._held_out_by_draw(miss)
        gain = self._factors.gain(self._amplitude**2 / scale)
        slope = errors.solve(miss.T).T - (gain * (miss @ directions)) @ directions.T
        mean, variance = self._sites.held_out(slope, errors.diagonal - gain @ directions.T**2)
        return mean, scale * variance

    def drawn(self, rng: np.random.Generator) -> tuple[Draws, Draws]:
        """Draw each row's score given all labels. The variances are zero, and match `held_out` in shape."""
        (means, variances), (errors, rotation, _, _) = self._rotated(), self._factors
        score = self._w @ self._x.T + rng.normal(means, np.sqrt(variances)) @ (self._basis @ rotation).T
        if errors.shared.any():  # Draw each answer's noise too, given the text effect.
            miss, normals = self._sites.value - score, rng.standard_normal(score.shape)[:, self._answer]
            score += miss - errors.solve(miss.T).T / errors.own
            score += np.sqrt(errors.shared * self._variance_scale()) * normals
        return score, np.zeros_like(score)

    def _held_out_by_draw(self, miss: Draws) -> tuple[Draws, Draws]:
        """Compute `held_out` by inverting each draw's own covariance, at a cost that is cubic in the rows."""
        own = self._sites.variance + self.noise**2 - np.mean(self.noise**2, axis=0)
        same_answer, kernel = np.equal.outer(self._answer, self._answer), self._basis @ self._basis.T
        slope, diagonal = np.empty((2, *miss.shape))
        for start in range(0, len(miss), DRAWS_AT_ONCE):
            at = slice(start, start + DRAWS_AT_ONCE)
            covariance = self._shared[at, None] ** 2 * same_answer + self._amplitude[at, None] ** 2 * kernel
            precision = np.linalg.inv(covariance + own[at, None] * np.eye(len(kernel)))
            slope[at], diagonal[at] = np.vecdot(precision, miss[at, None]), np.linalg.diagonal(precision)
        return EPSites(self._sites.value, own).held_out(slope, diagonal)

    def _rotated(self) -> tuple[Float[np.ndarray, "draw basis"], Float[np.ndarray, "draw basis"]]:
        """Return the means and variances of the rotated coefficients, which are independent in a draw."""
        directions, scale = self._factors.directions, self._variance_scale()
        gain = self._factors.gain(self._amplitude**2 / scale)
        return gain * (self._sites.value @ directions - self._w @ (self._x.T @ directions)), gain * scale

    def _factorised(self, sites: EPSites) -> Factors:
        return Factors.of(Errors.of(sites.variance, np.mean(self._shared**2), self._answer), *self._distinct)

    def _held_out(self, sites: EPSites) -> tuple[Values, Values]:
        """Return each score's mean and variance given the other sites, with the weights integrated out.

        If the sites have the precision P given the weights, and the weights have the posterior covariance S,
        then the sites' marginal precision is P - P X S X' P.
        """
        errors, _, _, directions = factors = self._factorised(sites)
        gain = factors.gain(np.mean(self._amplitude**2))
        table = np.column_stack([self._x, sites.value - self._x @ self._mean])
        solved = errors.solve(table) - (directions * gain) @ (directions.T @ table)
        given = errors.diagonal - directions**2 @ gain
        precision = given - np.vecdot(solved[:, :-1] @ self._covariance, solved[:, :-1])
        return sites.held_out(solved[:, -1], np.maximum(precision, MIN_SHARE * given))

    def _variance_scale(self) -> Float[np.ndarray, "draw 1"]:
        """Return the factor by which each draw's noise scales the sites' variances.

        The factor is an average over the sites, weighted by their precisions.
        """
        squares = self._noise**2 + self._shared**2
        precision = 1 / (self._sites.variance + np.mean(self._shared**2))
        weights = np.bincount(self._grader, precision**2) / precision.sum()
        return 1 + (squares - squares.mean(axis=0)) @ weights[:, None]
