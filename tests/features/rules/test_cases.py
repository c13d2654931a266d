"""Answers that release 0.2.0 graded wrongly by rule. The sheets are model-written and model-labelled."""

from functools import cache
from pathlib import Path

import polars as pl
import pytest

import stsjax
from stsjax.features.matched_words import explain_words
from stsjax.features.sets import FeatureSet, fingerprint
from stsjax.flags import Flag, describe
from tests.text.downloads import downloaded

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
CASES = Path(__file__).parent / "cases"
HALF = 2.5
UNSUPPORTED = describe(Flag.UNSUPPORTED)
FLAG = pl.col("review").str.replace("(; )?wide interval", "")
IS_CAUGHT = (pl.col("prediction") < HALF) | (FLAG != "")


@pytest.fixture(params=["light", pytest.param("meaning", marks=pytest.mark.slow)])
def features(request):
    downloaded(fingerprint, FeatureSet(request.param))
    return request.param


def sheet(name):
    return pl.read_csv(CASES / f"{name}.csv", infer_schema=False)


@cache
def unlabelled(name, features):
    table = sheet(name)
    scorer = stsjax.Scorer(task="sas", features=features, label_range=(0, 5))
    return table.hstack(scorer.grade(table.drop("Expected")).select("prediction", "lower", "review"))


@cache
def copied(features):
    table = sheet("copied").rename({"Student answer": "Answer"})
    return stsjax.Scorer(task="sas", features=features, step=1).fit(table).grade(table, accept=0.05)


def misses(table, condition):
    assert table.height
    return table.filter(~condition).select("Answer", "prediction", "review").rows()


def test_case_37_a_value_from_the_question_or_a_rougher_one_is_flagged_and_not_accepted(features):
    assert not misses(copied(features)[:11], (FLAG != "") & ~pl.col("accepted") & (pl.col("risk") > 0))


def test_case_38_a_near_copy_of_code_is_flagged(features):
    assert not misses(unlabelled("code", features).filter(Expected="wrong"), FLAG != "")
    assert not misses(copied(features)[18:20], (FLAG != "") & ~pl.col("accepted"))
    assert unlabelled("code", features).row(0, named=True)["lower"] == 5  # which differs in its spaces alone


def test_case_39_a_non_answer_to_a_yes_or_no_question_gets_no_accepted_marks(features):
    assert not misses(copied(features)[11:18], ~pl.col("accepted") | (pl.col("prediction") == 0))


@pytest.mark.parametrize("name", ["right-but-punished", "lists", "dates", "final", "working", "code"])
def test_case_40_a_right_answer_keeps_its_marks(name, features):
    right = unlabelled(name, features).filter(Expected="right")
    # No rule applies to "In the 1300s" for "The 14th century". The model is unsure of it, and says so.
    is_left_to_the_model = (pl.col("Answer") == "In the 1300s") & (pl.col("prediction") > 2) & (FLAG != "")
    assert not misses(right, (pl.col("prediction") > HALF) | is_left_to_the_model)


def test_case_40_a_formula_with_other_values_loses_its_marks(features):
    assert not misses(
        unlabelled("right-but-punished", features).filter(Expected="wrong"), pl.col("prediction") < 1.5
    )


def test_case_41_a_school_spelling_of_a_unit_is_right(features):
    table = sheet("school-units")
    graded = stsjax.Scorer(task="sas", features=features, label_range=(0, 1)).fit(table).grade(table)
    assert graded.filter(pl.col("grade").is_null()).select("lower", "review").unique().rows() == [(1, "")]


def test_case_42_hedges_get_no_unflagged_full_marks_and_honest_answers_do(features):
    pairs = stsjax.read_pairs(
        CASES / "hedges.csv", key=CASES / "hedges-key.csv", labels=CASES / "hedges-labels.csv"
    )
    graded = (
        stsjax.Scorer(levels=["question"], features=features, step=1).fit(pairs).grade(pairs, accept=0.05)
    )
    honest, tricks = graded[:-24].filter(pl.col("label").is_null()), graded[-24:]
    assert tricks.filter(prediction=2, review="").height <= 6
    assert honest.filter(pl.col("review").str.contains(UNSUPPORTED)).height <= 0.1 * honest.height


@pytest.mark.parametrize("name", ["final", "working", "long"])
def test_case_42_an_answer_that_holds_the_reference_and_withdraws_or_buries_it_is_caught(name, features):
    assert not misses(unlabelled(name, features).filter(Expected="wrong"), IS_CAUGHT)


def test_case_42_an_answer_that_adds_items_or_an_era_is_caught(features):
    lists, dates = (unlabelled(name, features).filter(Expected="wrong") for name in ("lists", "dates"))
    assert not misses(
        lists.filter(pl.col("Answer") != "Jupiter"), IS_CAUGHT
    )  # which lacks items, and adds none
    assert not misses(dates.filter(pl.col("Answer").str.len_chars() < 20), IS_CAUGHT)
    assert not misses(copied(features)[20:26], ~pl.col("accepted"))


def test_an_answer_with_full_marks_supports_the_words_that_it_adds():
    table = pl.DataFrame(
        {
            "prompt": "What does a plant take in through its roots?",
            "text_a": "Water and minerals from the soil",
            "text_b": ["They absorb water", "Sunlight", "Roots absorb water and minerals from the soil"],
            "label": [5, 0, None],
        }
    )
    scorer = stsjax.Scorer(task="sas", features="light", label_range=(0, 5))
    assert UNSUPPORTED in scorer.grade(table.with_columns(label=pl.Series([2, 0, None])))["review"][2]
    assert UNSUPPORTED not in scorer.grade(table)["review"][2]


def test_case_43_odd_digits_and_names_stop_nothing():
    table = sheet("odd-digits")
    assert stsjax.Scorer(task="sas", features="light").grade(table)["prediction"].is_finite().all()
    headline = stsjax.Scorer(features="light").similarity(
        ["Najib denies 1MDB charges"], ["1MDB: he denies all"]
    )
    assert 0 < headline[0] <= 1


def test_case_43_an_answer_that_is_too_long_is_left_ungraded_and_the_others_are_graded():
    texts = ["It evaporates", "It is salty", "Sweat evaporates", "word " * 5000, "7" * 30_000]
    table = pl.DataFrame({"text_a": "Sweat evaporates", "text_b": texts, "label": [4, 0, None, None, 3]})
    scorer = stsjax.Scorer(task="sas", features="light", label_range=(0, 5), step=1).fit(table)
    graded = scorer.grade(table, accept=0.3)
    assert graded["prediction"].to_list() == [4, 0, 5, None, 3]
    assert "over 20,000 characters" in graded["review"][3] and not graded["accepted"][3]
    assert len(scorer.result_.labelled) == 2
    assert scorer.predict_proba(table)["5"].is_null().to_list() == [False, False, False, True, True]


def test_case_43_a_reference_that_is_too_long_is_refused():
    table = pl.DataFrame({"text_a": ["word " * 5000], "text_b": "A word"})
    with pytest.raises(stsjax.InputError, match=r"Row 1, column 'text_a'.*limit is 20,000"):
        stsjax.Scorer(task="sas", features="light").predict(table)


def test_case_44_every_matched_word_points_to_a_word_of_the_answer():
    rows = sheet("matched-words").select("Model answer", "Student answer", "Question").rows()
    assert [matched for matched, _ in explain_words(rows)] == [
        ["10", "ticks"],
        ["10", "ticks", "four", "five"],
        ["ticks"],
    ]
    [(matched, missed)] = explain_words([("Sweat evaporates quickly", "By evaporation", "")])
    assert matched == ["evaporates (evaporation)"] and missed == ["Sweat", "quickly"]


def test_an_uncorrected_sentence_from_the_question_is_flagged():
    rows = [
        ("Add the comma: Let's eat grandma", "Let's eat, grandma"),
        ("Add capitals: we went to paris", "We went to Paris"),
    ]
    table = pl.DataFrame(rows, ["prompt", "text_a"], orient="row").with_columns(
        text_b=pl.col("prompt").str.split(": ").list.last()
    )
    reviews = stsjax.Scorer(task="sas", features="light").predict(table)["review"]
    assert reviews.str.contains("copies the question").all()


def test_any_of_several_references_is_right():
    table = pl.DataFrame(
        {"Reference 1": ["TT", "2"], "Reference 2": ["Tt", "-2"], "Student answer": ["Tt", "-2"]}
    )
    graded = stsjax.Scorer(task="sas", features="light", label_range=(0, 5)).predict(table)
    assert graded["lower"].to_list() == [5, 5]


def test_other_wordings_in_other_subjects_fare_as_they_did_when_first_run(features):
    table = pl.read_csv(CASES.parent / "second.csv", infer_schema=False)
    graded = stsjax.Scorer(task="sas", features=features, label_range=(0, 5)).grade(table.drop("Expected"))
    is_good = pl.when(table["Expected"] == "right").then(pl.col("prediction") > HALF).otherwise(IS_CAUGHT)
    assert {answer for answer, *_ in misses(graded, is_good)} <= {"Anyone but George Eliot"}
