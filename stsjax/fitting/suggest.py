"""Choose the rows whose labels would cut the error on the others most."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.linalg import cholesky, solve_triangular
from scipy.special import logit

from stsjax.fitting.dataset import QUESTION_ID, Dataset
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.joint import Joint
from stsjax.tasks import Task

MAX_ROWS = 2500  # of the pool, and of the labelled rows: beyond that a seeded sample stands for them
COMPARED = 8  # dimensions of the embedding, which are enough to tell two texts apart
SURE = 1e-4  # a probability nearer to 0 or 1 counts as this near


class Pick(NamedTuple):
    gain: float
    row: int


def suggest(
    model_of: Callable[[Task], FittedModel], labelled: Dataset, pool: Dataset, n: int, seed: int
) -> list[int]:
    """Up to n row numbers of `pool`, the most useful first."""
    distinct, count = _distinct(labelled, pool)
    rng, picks = np.random.default_rng(seed % 2**32), []
    for task, rows in pool[distinct].by_task():
        rows = _at_most(rows, max(MAX_ROWS, n), rng)
        known = labelled[_at_most(labelled.rows_of(task), MAX_ROWS, rng)]
        found = _greedy(model_of(task), task, known, pool[distinct[rows]], count[rows], n)
        picks += [Pick(gain, int(distinct[rows[row]])) for gain, row in found]
    return [pick.row for pick in sorted(picks, key=lambda pick: -pick.gain)[:n]]


def _distinct(labelled: Dataset, pool: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of rows that look alike to the model and have no label yet, and the set's size.

    Without an embedding the columns may be few and coarse, so equal ones do not make rows alike.
    """
    both = labelled + pool
    if both.embedding is None:
        return np.arange(len(pool)), np.ones(len(pool))
    numbers = pl.Series("(numbers)", np.hstack([both.columns.to_numpy(), both.embedding[:, :COMPARED]]))
    content = both.groups.select(pl.exclude(QUESTION_ID).str.to_lowercase(), numbers)
    alike = content.with_row_index("(row)").group_by(content.columns, maintain_order=True)
    first, count = alike.agg(first=pl.first("(row)"), count=pl.len()).select("first", "count").to_numpy().T
    fresh = first >= len(labelled)
    return first[fresh] - len(labelled), count[fresh]


def _greedy(
    model: FittedModel, task: Task, known: Dataset, pool: Dataset, count: np.ndarray, n: int
) -> list[Pick]:
    """Labelling row j takes C[i, j]**2 / (C[j, j] + noise[j]) off row i's variance, whatever the label."""
    both, split = known + pool, len(known)
    _, joint, deviation = Joint(model, both).given(slice(None))
    own = model.design.tasks[task.name]
    expected = score = own.label_range.to_unit(model.predict(both).prediction)
    if not own.likelihood.unit_scale:
        score = logit(np.clip(expected, SURE, 1 - SURE))
    _, precision = own.likelihood.approximation(expected, score, deviation)
    noise, weight = 1 / precision, count.astype(float)
    if not own.likelihood.unit_scale:  # the error that counts is the probability's, whose slope this is
        weight *= precision[split:] ** 2
    factor = cholesky(joint[:split, :split] + np.diag(noise[:split]), lower=True)
    explained = solve_triangular(factor, joint[:split, split:], lower=True)
    covariance, noise = joint[split:, split:] - explained.T @ explained, noise[split:]
    picks: list[Pick] = []
    free, previous = np.ones(len(pool), bool), np.inf
    for _ in range(min(n, len(pool))):
        variance = np.diag(covariance) + noise
        gain = np.where(free, weight @ covariance**2 / variance, -np.inf)
        row = int(gain.argmax())
        previous = min(gain[row], previous)  # so that sorting by gain keeps each task's own order
        picks.append(Pick(previous, row))
        free[row] = False
        covariance -= np.outer(covariance[row], covariance[row] / variance[row])
    return picks


def _at_most(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))
