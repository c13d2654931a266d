"""Choose the rows whose labels would cut the error on the others most."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.linalg import cholesky, solve_triangular

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import Fitted
from stsjax.fitting.joint import Joint
from stsjax.fitting.predictor import Predictor

MAX_ROWS = 2500  # of the pool, and of the labelled rows: beyond that a seeded sample stands for them


class Pick(NamedTuple):
    gain: float
    row: int


def suggest(fitted: Fitted, pool: Dataset, n: int) -> list[int]:
    """Up to n row numbers, the most useful first."""
    rows, count = _distinct(fitted.labelled, pool)
    rng, picks = np.random.default_rng(fitted.options.seed % 2**32), []
    for predictor, index in fitted.by_task(pool[rows]):
        index = _at_most(index, max(MAX_ROWS, n), rng)
        labelled = predictor.design.examples
        same_task = np.flatnonzero(labelled.places["task"] == pool.places["task"][int(rows[index[0]])])
        known = labelled[_at_most(same_task, MAX_ROWS, rng)]
        found = _greedy(predictor, known, pool[rows[index]], count[index], n)
        picks += [Pick(gain, int(rows[index[row]])) for gain, row in found]
    return [pick.row for pick in sorted(picks, key=lambda pick: -pick.gain)[:n]]


def _distinct(labelled: Dataset, pool: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of alike rows that has no label yet, and the set's size.

    Without an embedding the columns may be few and coarse, so equal ones do not make rows alike.
    """
    both = labelled + pool
    if both.embedding is None:
        return np.arange(len(pool)), np.ones(len(pool))
    numbers = pl.Series("(numbers)", np.hstack([both.columns.to_numpy(), both.embedding[:, :8]]))
    content = both.places.select(pl.all().str.to_lowercase(), numbers)
    alike = content.with_row_index("(row)").group_by(content.columns, maintain_order=True)
    first, count = alike.agg(first=pl.first("(row)"), count=pl.len()).select("first", "count").to_numpy().T
    fresh = first >= len(labelled)
    return first[fresh] - len(labelled), count[fresh]


def _greedy(predictor: Predictor, known: Dataset, pool: Dataset, count: np.ndarray, n: int) -> list[Pick]:
    """Labelling row j takes C[i, j]**2 / (C[j, j] + noise[j]) off row i's variance, whatever the label."""
    both, split = known + pool, len(known)
    _, joint, noise = Joint(predictor, both).given(slice(None))
    weight = count.astype(float)
    if pool.binary.all():  # Laplace's approximation, with the error measured on the probability
        probability = np.clip(predictor(both).prediction, 1e-4, 1 - 1e-4)
        noise = 1 / (probability * (1 - probability))
        weight /= noise[split:] ** 2
    factor = cholesky(joint[:split, :split] + np.diag(noise[:split]), lower=True)
    explained = solve_triangular(factor, joint[:split, split:], lower=True)
    covariance, noise = joint[split:, split:] - explained.T @ explained, noise[split:]
    picks: list[Pick] = []
    free = np.ones(len(pool), bool)
    for _ in range(min(n, len(pool))):
        variance = np.diag(covariance) + noise
        gain = np.where(free, weight @ covariance**2 / variance, -np.inf)
        row = int(gain.argmax())
        picks.append(Pick(min([gain[row], *(pick.gain for pick in picks[-1:])]), row))
        free[row] = False
        covariance -= np.outer(covariance[row], covariance[row] / variance[row])
    return picks


def _at_most(index: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return index if len(index) <= size else np.sort(rng.choice(index, size, replace=False))
