"""Accepted grades and written marks in simulated classes whose grader the model cannot describe."""

import numpy as np
import polars as pl
import pytest

from stsjax import Notice, Scorer

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
STUDENTS, QUESTIONS, GRADED = 150, 4, 30


def course(seed, grader=None):
    rng = np.random.default_rng(seed)
    student, question = np.divmod(np.arange(STUDENTS * QUESTIONS), QUESTIONS)
    quality = rng.normal(size=len(student))
    truth = 1.0 * (quality + 0.25 * rng.normal(size=len(student)) > 0)
    truth = truth if grader is None else grader(truth, quality, question, rng)
    table = pl.DataFrame({"student": student, "domain": question.astype(str), "u": quality, "truth": truth})
    return table.with_columns(label=pl.when(pl.col("student") < GRADED).then("truth"))


def scorer(top=1):
    return Scorer(features=["u"], prior="weak", label_range=(0, top), step=1)


def grades_of(table, top=1, **keywords):
    return scorer(top).fit(table).grades(table, **keywords)


GRADERS = {
    "as modelled": None,
    "random on one question": lambda truth, _, question, rng: np.where(
        question == 0, rng.integers(2, size=len(truth)), truth
    ),
    "an unseen cause": lambda truth, _, question, rng: truth * (rng.random(len(truth)) > 0.3),
}


@pytest.mark.parametrize("name", GRADERS)
def test_the_accepted_grades_keep_to_the_limit(name):
    kept, shares = 0, []
    for table in (course(seed, GRADERS[name]) for seed in range(5)):
        grades = grades_of(table, accept=0.05)
        wrong = (grades.marks.points != table["truth"].to_numpy())[grades.acceptance.accepted]
        kept += len(wrong)
        shares.append(wrong.sum() / max(len(wrong), 1))
        assert grades.acceptance.expected <= min(0.05, grades.acceptance.upper)
    assert kept > 0.1 * 5 * (STUDENTS - GRADED) * QUESTIONS
    assert np.mean(shares) <= 0.05


@pytest.mark.parametrize("picked", [pl.col("truth") == 1, pl.col("u").abs() > 1, pl.col("u").abs() < 0.5])
def test_grades_that_were_picked_are_no_checks(picked):
    table = course(0).with_columns(label=pl.when(picked & (pl.col("student") < 80)).then("truth"))
    acceptance = grades_of(table, accept=0.1).acceptance
    assert (acceptance.checks.count, acceptance.accepted.sum()) == (0, 0)
    assert "not like a random sample" in str(acceptance) or "marked for review" in str(acceptance)


def test_only_the_rows_that_were_drawn_are_checks():
    table = course(0).with_columns(check=pl.when(pl.col("student") < GRADED).then(pl.col("student") < 2))
    acceptance = grades_of(table, accept=0.05).acceptance
    assert (acceptance.checks.count, acceptance.accepted.sum()) == (8, 0)
    assert acceptance.checks_needed >= 11
    assert f"about {acceptance.checks_needed} more random checks than the 8" in str(acceptance)


def test_a_skipped_check_counts_as_wrong():
    table = course(0).with_columns(check=pl.col("student") < 2 * GRADED)
    acceptance = grades_of(table, accept=0.05).acceptance
    assert not acceptance.accepted.any()
    assert "120 random checks have no grade" in str(acceptance)


def test_questions_with_one_answer_each_have_checks():
    table = course(0)[:300].with_columns(domain=pl.int_range(300).cast(pl.String), text_b=pl.lit("An answer"))
    table = table.with_columns(prompt="domain", text_a="domain").drop("domain")
    own = Scorer(task="sas", features=["u"], prior="weak", label_range=(0, 1), step=1)
    assert own.fit(table).grades(table, accept=0.1).acceptance.checks.count == 120
    table = table.with_columns(label=pl.when(pl.col("u").abs() > 1).then("truth"))
    assert own.fit(table).grades(table, accept=0.1).acceptance.checks.count == 0


def test_last_terms_checks_do_not_vouch_for_other_answers():
    fitted, later = scorer().fit(course(0).with_columns(check=True)), course(1).drop("label")
    assert fitted.grades(later, accept=0.1).acceptance.accepted.any()
    assert not fitted.grades(later.with_columns(pl.col("u") + 1), accept=0.1).acceptance.accepted.any()


def test_suggestions_come_back_as_checks():
    first, table = course(0)[:8].with_columns(check=False), course(0)[8:].drop("label")
    asked = scorer().fit(first).suggest(table, n=80).with_columns(label="truth")
    assert asked["check"].sum() == 60
    acceptance = scorer().fit(asked).grades(table, accept=0.1).acceptance
    assert acceptance.checks.count == 60
    assert acceptance.accepted.mean() > 0.5


def test_the_question_that_the_model_cannot_help_with_is_named():
    grades = grades_of(course(1, GRADERS["random on one question"]), accept=0.1)
    first, *others = grades.questions.rows(named=True)
    assert first["error"] > 0.3 and first["likely_accepted"] < 0.1
    assert all(each["error"] < each["commonest_error"] and each["likely_accepted"] > 0.5 for each in others)


def test_only_marks_that_the_grader_gives_are_written():
    table = course(
        0,
        lambda _, quality, __, rng: (
            8.0 * np.digitize(quality + 0.4 * rng.normal(size=len(quality)), [-0.5, 0.5])
        ),
    )
    grades = grades_of(table, top=16)
    for name in ("prediction", "lower", "upper"):
        assert grades.results[name].is_in([0.0, 8.0, 16.0]).mean() > 0.97
    assert (grades.results["prediction"] == table["truth"])[GRADED * QUESTIONS :].mean() > 0.65
    assert abs(grades.bias) < 0.3 * (STUDENTS - GRADED) * QUESTIONS


def test_each_answer_that_is_left_has_a_reason():
    grades = grades_of(course(0), accept=0.02)
    left = grades.results.filter(~pl.col("accepted"))
    assert 0 < left.height == grades.to_read
    assert left["review"].str.contains(r"could be \d or \d|probably \d").all()
    assert f"{left.height} answers" in str(grades)


def answers(*rows):
    reference = "Sweat evaporates and takes heat away from the skin"
    others = [("It is salty", 0), ("Evaporation removes heat", 2), ("The body shivers", 0), ("It is wet", 1)]
    table = pl.DataFrame([*rows, *others], {"text_b": pl.String, "label": pl.Float64}, orient="row")
    return table.with_columns(text_a=pl.lit(reference))


def graded(table, **keywords):
    return (
        Scorer(task="sas", features="light", label_range=(0, 2), step=1).fit(table).grades(table, **keywords)
    )


def test_a_slip_is_pointed_out_and_not_copied():
    good = "The sweat evaporates and that takes the heat away from your skin"
    table = answers((f"{good}.", 2), (f"{good}!", 2), (good, 0), (good, None))
    with pytest.warns(Notice, match="1 of your grades may be slips"):
        results = graded(table).results
    assert results["prediction"][2] == 0
    assert not graded(table).marks.is_copy[3]
    assert all("nearly the same answer got 2" in each for each in results["review"][2:4])


def test_a_repeats_risk_follows_how_the_grader_treats_repeats():
    texts = ["It makes you wet and cold", "Water leaves the body", "Pores open up", "Skin gets cooler"]

    def risk(second):
        table = answers(
            ("It cools", None), ("It cools", 1), *((text, mark) for text in texts for mark in (1, second))
        )
        return graded(table, accept=0.1).marks.raw_risks[0]

    assert 3 * risk(1) < risk(2)


def test_a_limit_below_the_graders_own_inconsistency_is_named():
    table = answers(*((text, mark) for text in ("It cools", "Pores open", "Water leaves") for mark in (0, 1)))
    with pytest.warns(Notice, match="even grading by hand would not meet it"):
        graded(table, accept=0.05)


def test_a_placeholder_that_many_left_is_one_answer_to_read():
    assert graded(answers(*[("Type your answer here", None)] * 30), accept=0.05).to_read == 1


def test_a_reason_names_the_number_in_question():
    table = pl.DataFrame({"text_a": "Water boils at 100 degrees", "text_b": ["Water boils at 90 degrees"]})
    review = Scorer(task="sas", features="light", label_range=(0, 2), step=1).grade(table)["review"][0]
    assert '"90" for "100"' in review
