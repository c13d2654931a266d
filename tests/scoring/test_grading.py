"""Accepted grades and totals on a simulated class, whose true grades are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from stsjax import InputError, Scorer
from stsjax.grading.copula import LOADINGS, StudentEffects

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
STUDENTS, QUESTIONS = 130, 8


def simulate(seed):
    """Grades from 0 to 4. A student's ability is in all their answers, and the feature does not show it."""
    rng = np.random.default_rng(seed)
    student, question = np.divmod(np.arange(STUDENTS * QUESTIONS), QUESTIONS)
    quality, ability = rng.normal(size=len(student)), rng.normal(size=STUDENTS)
    latent = 2.5 + 2 * quality + 0.4 * ability[student] + 0.4 * rng.normal(size=len(student))
    columns = {
        "student": student,
        "domain": question.astype(str),
        "u": quality,
        "truth": latent.round().clip(0, 4),
    }
    return pl.DataFrame(columns).with_columns(label=pl.when(pl.col("student") < 30).then("truth"))


def fit(course):
    settings = {"chains": 2, "warmup": 100, "draws": 300}
    return Scorer(features=["u"], prior="weak", label_range=(0, 4), step=1, **settings).fit(course)


@pytest.fixture(scope="module")
def course():
    return simulate(0)


@pytest.fixture(scope="module")
def scorer(course):
    return fit(course)


@pytest.mark.parametrize(("tolerance", "risk"), [(0, 0.05), (0, 0.15), (1, 0.02)])
def test_the_accepted_grades_are_wrong_as_often_as_stated(scorer, course, tolerance, risk):
    graded = scorer.grade(course, accept=risk, tolerance=tolerance)
    assert graded["accepted"].is_null().equals(course["label"].is_not_null())
    kept = graded.filter("accepted")
    assert kept.height > 0.2 * graded["accepted"].count()
    assert kept["risk"].mean() <= risk
    assert ((kept["prediction"] - kept["truth"]).abs() > tolerance).mean() < 1.5 * risk


def test_a_total_is_the_sum_of_the_grades(scorer, course):
    totals = scorer.totals(course)
    sums = scorer.grade(course).group_by("student", maintain_order=True).agg(pl.sum("truth", "prediction"))
    assert totals["student"].equals(sums["student"])
    assert totals["total"].to_list() == sums["prediction"].to_list()
    assert (totals["lower"] == totals["upper"])[:30].all()


@pytest.mark.slow
def test_the_totals_intervals_allow_for_what_a_students_answers_share():
    covered = []
    for course in map(simulate, range(10)):
        totals, sums = (
            fit(course).totals(course),
            course.group_by("student").agg(pl.sum("truth")).sort("student"),
        )
        covered += sums["truth"].is_between(totals["lower"], totals["upper"])[30:].to_list()
    assert 0.85 < np.mean(covered) < 0.95


def test_the_students_share_of_the_noise_is_learned_from_their_labels(scorer, course):
    student = course["student"].to_numpy()[:240]
    shuffled = np.random.default_rng(0).permutation(student)
    own, unrelated = (StudentEffects.of(scorer.result_.held_out, each, 30) for each in (student, shuffled))
    assert own.loading @ LOADINGS**2 == pytest.approx(0.5, abs=0.25)
    assert unrelated.loading @ LOADINGS**2 < 0.15


def test_a_question_that_is_passed_or_failed_has_only_those_grades(scorer, course):
    table, two_grades = course[-16:], np.arange(16) % 2 == 0
    marks = scorer.grades(table).marks
    stepped, mixed = (
        marks.probabilities,
        replace(marks, pairs=replace(marks.pairs, pass_fail=two_grades)).probabilities,
    )
    assert mixed[4] == pytest.approx(stepped[4] + two_grades * (stepped[2] + stepped[3]))
    assert mixed[0] == pytest.approx(stepped[0] + two_grades * stepped[1])
    assert sum(mixed.values()) == pytest.approx(1)


def test_bad_arguments_are_named(scorer, course):
    with pytest.raises(InputError, match="between 0 and 1"):
        scorer.grade(course, accept=5)
    with pytest.raises(InputError, match="from 0 up"):
        scorer.grade(course, accept=0.05, tolerance=-1)
    with pytest.raises(InputError, match="`step`"):
        Scorer.of(replace(scorer.result_, settings=scorer.result_.settings.changed(step=None))).grade(
            course, accept=0.05
        )
    with pytest.raises(InputError, match="student"):
        scorer.totals(course, by="students")


@pytest.mark.filterwarnings("ignore::stsjax.Notice")
def test_a_suspicion_stays_only_on_an_answer_that_gets_marks():
    answers = pl.DataFrame(
        {
            "text_a": "Enzymes lower the activation energy of a reaction",
            "text_b": [
                "My uncle sold his bicycle last summer",
                "Enzymes lower the thermal energy of a reaction",
                "I do not know",
            ],
        }
    )
    scorer = Scorer(task="sas", features="light", label_range=(0, 1), step=1)
    predicted, graded = scorer.predict(answers)["review"], scorer.grade(answers)
    assert graded["prediction"].to_list() == [0, 1, 0]
    assert predicted[0].startswith("unrelated to the question")
    assert graded["review"][0] == predicted[0].partition("; ")[2]
    assert graded["review"][1:].to_list() == [predicted[1].replace(" it;", ' it ("thermal");'), predicted[2]]
    assert "or changes it" in predicted[1] and "gives no answer" in predicted[2]
