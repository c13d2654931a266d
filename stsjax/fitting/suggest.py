"""Choose the rows whose labels would cut the error on the others most."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logit

from stsjax.fitting.dataset import QUESTION_ID, Dataset
from stsjax.fitting.design import TaskDesign
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.joint import Joint, JointPrior
from stsjax.inference.propagation import StandIns
from stsjax.model.likelihoods import Graded
from stsjax.tasks import Task

MAX_ROWS = 2500  # of the pool, and of the labelled rows: beyond that a seeded sample stands for them
COMPARED = 8  # dimensions of the embedding, which are enough to tell two texts apart
SURE = 1e-4  # a probability nearer to 0 or 1 counts as this near
NUDGE = 1e-3  # of a score, to find the slope of its prediction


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
        rows = at_most(rows, max(MAX_ROWS, n), rng)
        known = labelled[at_most(labelled.rows_of(task), MAX_ROWS, rng)]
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
    """Labelling row j takes C[i, j]**2 / (C[j, j] + noise[j]) off the variance of row i's score.

    That is exact for a Gaussian label, whatever it turns out to be. Another label counts as a Gaussian one
    with the information that it is expected to have. The error that matters is the prediction's, so a score's
    variance is weighted by the squared slope of the prediction in the score.
    """
    both, split = known + pool.unlabelled(), len(known)
    prior, own = Joint(model, both).given(slice(None)), model.design.tasks[task.name]
    if isinstance(own.likelihood, Graded):
        covariance, noise, slope = _graded(prior, own, known, pool)
    else:
        expected = score = own.label_range.to_unit(model.predict(both).prediction)
        if not own.likelihood.unit_scale:
            score = logit(np.clip(expected, SURE, 1 - SURE))
        _, precision = own.likelihood.approximation(expected, score, prior.noise)
        covariance = prior.observing(StandIns(score[:split], 1 / precision[:split])).covariance
        noise = 1 / precision[split:]
        slope = np.ones(len(pool)) if own.likelihood.unit_scale else precision[split:]
    weight = count * slope**2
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


def _graded(prior: JointPrior, task: TaskDesign, known: Dataset, pool: Dataset) -> tuple[np.ndarray, ...]:
    """The pool's covariance given the known labels, each row's equivalent noise variance, and its slope."""
    likelihood, rest = task.likelihood.with_step(task.steps(pool.max_points)), prior.after(task, known)
    assert isinstance(likelihood, Graded)
    latent = rest.latent
    above, below = (likelihood.expected(latent._replace(mean=rest.mean + by)) for by in (NUDGE, -NUDGE))
    noise = latent.variance / likelihood.information(latent) - np.diag(rest.covariance)
    return rest.covariance, noise, (above - below) / (2 * NUDGE)


def at_most(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))
