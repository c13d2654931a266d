"""Each student's total, with an interval for the total that a person would have given."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from stsjax.errors import InputError
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import GRADE_DECIMALS
from stsjax.fitting.joint import Joint
from stsjax.fitting.suggest import at_most
from stsjax.fitting.totals import StudentEffects, draw_grades, interval_around
from stsjax.scoring.digests import as_numbers, keys_of
from stsjax.scoring.grading import DECIMALS, Grading
from stsjax.scoring.repeats import SAME
from stsjax.scoring.result import FitResult
from stsjax.sheets.students import point_out_open_totals

MAX_ANSWERS = 2000  # ungraded ones of one student
BATCH = 1000  # answers whose covariance is worked out together, and labels that it is conditioned on


def totals(
    grading: Grading, student: Int[np.ndarray, " pair"], count: int, weights: Float[np.ndarray, " pair"]
) -> pl.DataFrame:
    """`total`, `lower` and `upper`, for students numbered from 0 to `count` - 1.

    A total is the sum of the grades as they are written, each times its weight. It is null where a
    grade is.
    """
    result, _, dataset, _ = grading.reading
    points, rng = weights * np.nan_to_num(grading.grades), np.random.default_rng(result.settings.seed % 2**32)
    total, given = (np.bincount(student, each, count) for each in (points, points * ~grading.ungraded))
    bounds = np.array([total, total])
    grades, chances = np.array(list(grading.probabilities)), np.array(list(grading.probabilities.values())).T
    effects = StudentEffects.of(result.held_out, _students_of_held_out(grading, student), count)
    is_open = np.bincount(student, grading.left, count) > 0
    for batch in _batches(student, grading.ungraded & ~is_open[student]):
        covariance = _covariance(result, dataset[batch], rng)
        for number in np.unique(student[batch]):
            own = student[batch] == number
            rows, effect = batch[own], effects.draw(number, rng)
            draws = weights[rows] @ draw_grades(
                grades, chances[rows], covariance[np.ix_(own, own)], effect, rng
            )
            bounds[:, number] = interval_around(float(total[number]), given[number] + draws, grading.interval)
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


def totals_by(grading: Grading, writers: pl.Series) -> pl.DataFrame:
    """Each writer, in the order of their first rows, with their totals.

    Rows that several graders have for one answer count as that one answer.
    """
    if writers.has_nulls():
        raise InputError(f"{writers.null_count():,} rows have no {writers.name!r}. Name one on every row.")
    people = writers.unique(maintain_order=True)
    student = writers.replace_strict(people, range(len(people)), return_dtype=pl.Int64)
    named = pl.lit(grading.reading.dataset.grader != "")
    weights = grading.answers.select(pl.when(named).then(1 / pl.len().over(SAME, student)).otherwise(1.0))
    found = totals(grading, student.to_numpy(), len(people), weights.to_series().to_numpy())
    point_out_open_totals([str(person) for person in people.filter(found["total"].is_null())])
    return people.to_frame().hstack(found)


def _students_of_held_out(grading: Grading, student: Int[np.ndarray, " pair"]) -> Int[np.ndarray, " label"]:
    """Who wrote each answer that the model has a label of, or -1 if the table lacks it."""
    result, pairs, _, _ = grading.reading
    if result.held_out is None:
        return np.empty(0, int)
    keys, graded = as_numbers(keys_of(pairs, result.levels, result.inputs.own)), ~grading.ungraded
    writer = dict(zip(keys[graded], student[graded], strict=True))
    assert result.held_out.rows.key is not None
    return np.array([writer.get(key, -1) for key in result.held_out.rows.key])


def _batches(student: Int[np.ndarray, " pair"], wanted: np.ndarray) -> Iterator[np.ndarray]:
    """The wanted rows, in batches of whole students."""
    sizes = np.bincount(student[wanted])
    if sizes.max(initial=0) > MAX_ANSWERS:
        raise InputError(
            f"One student has {sizes.max():,} ungraded answers, and a total can hold {MAX_ANSWERS:,}. "
            "Check which column names the students."
        )
    rows = np.flatnonzero(wanted)
    batch = (np.cumsum(sizes) // BATCH)[student[rows]]
    return (rows[batch == number] for number in np.unique(batch))


def _covariance(result: FitResult, pool: Dataset, rng: np.random.Generator) -> Float[np.ndarray, "pair pair"]:
    """Of the rows' latent scores, given the labels."""
    covariance = np.zeros((len(pool), len(pool)))
    for task, rows in pool.by_task():
        model, known = (
            result.model_of(task),
            result.labelled[at_most(result.labelled.rows_of(task), BATCH, rng)],
        )
        prior = Joint(model, known + pool[rows].unlabelled()).given(slice(None))
        covariance[np.ix_(rows, rows)] = prior.after(model.design.tasks[task.name], known).latent_covariance
    return covariance
