"""This module gives each student's total, with an interval for the total that a person would give."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.predictive import GRADE_DECIMALS
from stsjax.grading.copula import StudentEffects, draw_grades, interval_around
from stsjax.grading.marks import DECIMALS, Marks
from stsjax.grading.repeats import SAME
from stsjax.scoring.digests import as_numbers, keys_of
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.students import point_out_open_totals

MAX_ANSWERS = 2000  # One student can have at most this many ungraded answers.
BATCH = 1000  # A covariance is computed for about this many answers, given at most this many labels.


def totals(
    marks: Marks, student: Int[np.ndarray, " pair"], count: int, weights: Float[np.ndarray, " pair"]
) -> pl.DataFrame:
    """Return `total`, `lower` and `upper` for the students numbered from 0 to `count` - 1.

    A total is the weighted sum of the grades as they are written. It is null if one of those grades is null.
    """
    fit, dataset = marks.fit, marks.predictive.dataset
    points, rng = weights * np.nan_to_num(marks.points), np.random.default_rng(fit.settings.seed % 2**32)
    total, given = (np.bincount(student, each, count) for each in (points, points * ~marks.ungraded))
    bounds = np.array([total, total])
    grades, chances = np.array(list(marks.probabilities)), np.array(list(marks.probabilities.values())).T
    effects = StudentEffects.of(fit.held_out, _students_of_held_out(marks, student), count)
    is_open = np.bincount(student, marks.left, count) > 0
    for batch in _batches(student, marks.ungraded & ~is_open[student]):
        covariance = _covariance(fit, dataset[batch], rng)
        for number in np.unique(student[batch]):
            own = student[batch] == number
            rows, effect = batch[own], effects.draw(number, rng)
            draws = weights[rows] @ draw_grades(
                grades, chances[rows], covariance[np.ix_(own, own)], effect, rng
            )
            bounds[:, number] = interval_around(float(total[number]), given[number] + draws, marks.interval)
    found = pl.DataFrame({"total": total.round(GRADE_DECIMALS), "lower": bounds[0], "upper": bounds[1]})
    # A bound that is not the total itself is an estimate, whose further digits mean nothing.
    lower, upper = (
        pl.when(pl.col(name).is_close("total")).then("total").otherwise(pl.col(name).round(DECIMALS))
        for name in ("lower", "upper")
    )
    found = found.with_columns(
        lower=pl.min_horizontal(lower, "total"), upper=pl.max_horizontal(upper, "total")
    )
    return found.select(pl.when(pl.Series(~is_open)).then(pl.all()))


def totals_by(marks: Marks, writers: pl.Series) -> pl.DataFrame:
    """Return each writer with their total and its interval, in the order of the writers' first rows.

    Rows that several graders have for one answer count as that one answer.
    """
    if writers.has_nulls():
        raise InputError(f"{writers.null_count():,} rows have no {writers.name!r}. Name one on every row.")
    people = writers.unique(maintain_order=True)
    student = writers.replace_strict(people, range(len(people)), return_dtype=pl.Int64)
    named = pl.lit(marks.predictive.dataset.grader != "")
    weights = marks.answers.select(pl.when(named).then(1 / pl.len().over(SAME, student)).otherwise(1.0))
    found = totals(marks, student.to_numpy(), len(people), weights.to_series().to_numpy())
    point_out_open_totals([str(person) for person in people.filter(found["total"].is_null())])
    return people.to_frame().hstack(found)


def _students_of_held_out(marks: Marks, student: Int[np.ndarray, " pair"]) -> Int[np.ndarray, " label"]:
    """Return the student who wrote each held-out answer, or -1 if the table lacks that answer."""
    fit, pairs = marks.fit, marks.pairs
    if fit.held_out is None:
        return np.empty(0, int)
    keys, graded = as_numbers(keys_of(pairs.table, pairs.levels, Inputs.of_fit(fit).own)), ~marks.ungraded
    writer = dict(zip(keys[graded], student[graded], strict=True))
    assert fit.held_out.rows.key is not None
    return np.array([writer.get(key, -1) for key in fit.held_out.rows.key])


def _batches(student: Int[np.ndarray, " pair"], wanted: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of the wanted rows in batches, each of which holds whole students."""
    sizes = np.bincount(student[wanted])
    if sizes.max(initial=0) > MAX_ANSWERS:
        raise InputError(
            f"One student has {sizes.max():,} ungraded answers, and a total can hold {MAX_ANSWERS:,}. "
            "Check which column names the students."
        )
    rows = np.flatnonzero(wanted)
    batch = (np.cumsum(sizes) // BATCH)[student[rows]]
    return (rows[batch == number] for number in np.unique(batch))


def _covariance(fit: Fit, pool: Dataset, rng: np.random.Generator) -> Float[np.ndarray, "pair pair"]:
    """Return the posterior covariance of the rows' latent scores, including their noise."""
    covariance = np.zeros((len(pool), len(pool)))
    for _, rows in pool.by_task():
        covariance[np.ix_(rows, rows)] = fit.joint(pool[rows], BATCH, rng).latent_covariance
    return covariance
