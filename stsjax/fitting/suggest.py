"""Choose the rows whose labels would cut the error on the others most."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.fitting.dataset import QUESTION_ID, Dataset
from stsjax.fitting.fit import Fit, at_most, laplace_sites
from stsjax.model.likelihoods import Graded
from stsjax.tasks import Task

MAX_ROWS = 2500  # A larger pool, or a larger set of labelled rows, is replaced by a seeded sample.
COMPARED = 8  # This many dimensions of the embedding are enough to tell two texts apart.
NUDGE = 1e-3  # A score is moved by this much to find the slope of its prediction.


class Pick(NamedTuple):
    gain: float
    row: int


def suggest(fit: Fit, pool: Dataset, n: int) -> list[int]:
    """Return up to n row numbers of `pool`, the most useful first."""
    first, count = distinct(fit.labelled, pool)
    rng, picks = np.random.default_rng(fit.settings.seed % 2**32), []
    for task, rows in pool[first].by_task():
        rows = at_most(rows, max(MAX_ROWS, n), rng)
        covariance, noise, slope = _linearised(fit, task, pool[first[rows]], rng)
        found = _greedy(covariance, noise, count[rows] * slope**2, n)
        picks += [Pick(gain, int(first[rows[row]])) for gain, row in found]
    return [pick.row for pick in sorted(picks, key=lambda pick: -pick.gain)[:n]]


def distinct(labelled: Dataset, pool: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row and the size of each unlabelled set of rows that look alike to the model.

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


def _linearised(fit: Fit, task: Task, pool: Dataset, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return the covariance of the pool's scores, and each row's equivalent noise variance and slope.

    A label counts as a Gaussian one with the information that it is expected to have. The slope is that of
    the row's prediction in its score.
    """
    joint, own = fit.joint(pool, MAX_ROWS, rng), fit.model_of(task).design.tasks[task.name]
    likelihood, latent = own.likelihood.with_step(own.steps(pool.max_points)), joint.latent
    if not isinstance(likelihood, Graded):
        _, precision = laplace_sites(fit.model_of(task), pool, joint.noise)
        return joint.covariance, 1 / precision, np.ones(len(pool)) if likelihood.unit_scale else precision
    above, below = (likelihood.expected(latent._replace(mean=joint.mean + by)) for by in (NUDGE, -NUDGE))
    noise = latent.variance / likelihood.information(latent) - np.diag(joint.covariance)
    return joint.covariance, noise, (above - below) / (2 * NUDGE)


def _greedy(covariance: np.ndarray, noise: np.ndarray, weight: np.ndarray, n: int) -> list[Pick]:
    """Pick up to n rows, each in turn the one whose label cuts the weighted sum of the variances most.

    Labelling row j takes C[i, j]**2 / (C[j, j] + noise[j]) off the variance of row i's score. That is exact
    for a Gaussian label, whatever it turns out to be.
    """
    picks: list[Pick] = []
    free, previous = np.ones(len(noise), bool), np.inf
    for _ in range(min(n, len(noise))):
        variance = np.diag(covariance) + noise
        gain = np.where(free, weight @ covariance**2 / variance, -np.inf)
        row = int(gain.argmax())
        previous = min(gain[row], previous)  # so that sorting by gain keeps each task's own order
        picks.append(Pick(previous, row))
        free[row] = False
        covariance -= np.outer(covariance[row], covariance[row] / variance[row])
    return picks
