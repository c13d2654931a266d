"""A label that is taken in at once gives nearly what a new fit does."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stsjax import InputError, Scorer
from stsjax.data.example import example
from stsjax.grading import grades as grades_module

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
ANSWERS = example().filter(task="sas").select("prompt", "text_a", "text_b", truth=pl.col("label").round())
ROW = pl.int_range(pl.len())
MORE = [1, 14, 28, 41, 55, 70]


def graded(rows=()):
    table = ANSWERS.with_columns(label=pl.when((ROW % 3 == 0) | ROW.is_in(list(rows))).then("truth"))
    return (
        Scorer(features="light", task="sas", label_range=(0, 5), step=1).fit(table).grades(table, accept=0.3)
    )


def given(grades, rows):
    for row in rows:
        grades = grades.with_label(row, ANSWERS["truth"][row])
    return grades


@pytest.fixture(scope="module")
def start():
    return graded()


def test_conditioning_moves_the_predictions_as_a_new_fit_does(start):
    quick, refitted = given(start, MORE), graded(MORE)
    assert quick.marks.fit is start.marks.fit
    before, ours, theirs = (
        each.marks.predictive.summary().prediction[quick.marks.ungraded] for each in (start, quick, refitted)
    )
    assert np.abs(ours - theirs).mean() < 0.5 * np.abs(before - theirs).mean()
    assert quick.results["source"].equals(refitted.results["source"])
    assert quick.results["prediction"][MORE].equals(ANSWERS["truth"][MORE])
    assert quick.marks.calibration.labels == start.marks.calibration.labels + len(MORE)
    assert (quick.results["risk"] - refitted.results["risk"]).abs().mean() < 0.05


def test_a_fit_that_is_due_equals_one_on_all_the_labels(start, monkeypatch):
    monkeypatch.setattr(grades_module, "MIN_PENDING", len(MORE) - 1)
    monkeypatch.setattr(grades_module, "PENDING_SHARE", 0)
    ours, theirs = (each.marks.predictive.summary().prediction for each in (given(start, MORE), graded(MORE)))
    assert np.abs(ours - theirs).max() < 0.05  # The labels come in another order, which moves the draws.


def test_a_label_can_be_changed_and_taken_back(start):
    changed = start.with_label(1, 0).with_label(1, 5)
    assert (
        changed.results["prediction"][1] == 5
        and len(changed.marks.fit.labelled) == len(start.marks.fit.labelled) + 1
    )
    assert_frame_equal(changed.with_label(1, None).results, start.results)


def test_rows_and_grades_may_be_any_kind_of_number(start):
    grades = start.with_label(np.int64(1), 3).with_label(14, np.float32(2.5))
    assert grades.results["prediction"][[1, 14]].to_list() == [3, 2.5]


def test_a_repeat_gets_the_given_grade_to_its_last_digit():
    table = pl.concat([ANSWERS, ANSWERS.head(1)]).with_columns(label=pl.when(ROW == 0).then(4.125))
    grades = Scorer(features="light", task="sas", label_range=(0, 5)).fit(table).grades(table)
    assert grades.results["prediction"][-1] == 4.125


@pytest.mark.parametrize(
    ("row", "grade", "words"),
    [
        (999, 1, "no answer 999"),
        (1, 6, "outside the range"),
        (1, "4", "a number"),
        (0, 1, "already holds a grade"),
    ],
)
def test_an_impossible_label_is_refused(start, row, grade, words):
    with pytest.raises(InputError, match=words):
        start.with_label(row, grade)
