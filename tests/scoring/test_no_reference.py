"""Grading from the question and the labels alone."""

import numpy as np
import polars as pl
import pytest

import stsjax
from stsjax import Scorer
from stsjax.errors import Notice
from stsjax.fitting.standardizer import Standardizer
from stsjax.grading.repeats import sameness
from stsjax.sheets.load import read_pairs

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
UNGUIDED = "no reference and no labels"


@pytest.fixture(scope="module")
def mixed(answers):
    """The first two of the four questions have no reference."""
    return answers.with_columns(text_a=pl.when(pl.int_range(48) < 24).then(pl.lit("")).otherwise("text_a"))


@pytest.fixture(scope="module")
def scorer(mixed):
    return Scorer(task="sas", features="light", label_range=(0, 5)).fit(mixed)


def test_with_no_labels_either_it_says_so_and_is_unsure(answers):
    with pytest.warns(Notice, match="no reference, no key points and no labels"):
        found = Scorer(task="sas", features="light", label_range=(0, 5)).predict(answers.drop("text_a"))
    assert found["review"].str.contains(UNGUIDED).all()
    guessed = found.filter(~pl.col("review").str.contains("gives no answer"))
    assert guessed.height == 46 and (guessed["upper"] - guessed["lower"]).min() > 3.5


def test_labels_alone_tell_good_answers_from_bad(scorer, mixed):
    found = scorer.predict(mixed.head(24).drop_nulls("label"))
    assert np.corrcoef(found["prediction"], found["label"])[0, 1] > 0.8
    assert not found["review"].str.contains(f"{UNGUIDED}|text_a").any()


def test_a_new_question_is_a_guess_only_if_it_has_no_reference(scorer, answers):
    new = answers.head(12).with_columns(prompt=pl.lit("What does a leaf do?"))
    given, hidden = scorer.predict(new), scorer.predict(new.drop("text_a"))
    assert hidden["review"].str.contains(UNGUIDED).all()
    assert not given["review"].str.contains(UNGUIDED).any()
    assert hidden["prediction"].std() < given["prediction"].std()
    attempts = hidden.filter(~pl.col("review").str.contains("gives no answer"))
    assert attempts.height == 11 and (attempts["upper"] - attempts["lower"]).min() > 3.5


def test_blank_and_copied_answers_are_still_told(scorer, mixed):
    prompt = mixed["prompt"][0]
    blank, copy = scorer.predict(pl.DataFrame({"prompt": prompt, "text_b": ["", prompt]})).to_dicts()
    assert blank["prediction"] == 0
    assert "copies the question" in copy["review"]


def test_a_saved_model_gives_the_same_grades(scorer, mixed, tmp_path):
    scorer.save(tmp_path / "model.stsjax")
    assert stsjax.load(tmp_path / "model.stsjax").predict(mixed).equals(scorer.predict(mixed))


def test_a_column_that_a_row_lacks_is_taken_at_the_mean_of_the_others():
    columns = pl.DataFrame({"some": [1.0, np.nan, 3.0], "none": [np.nan] * 3})
    assert Standardizer.fit(columns)(columns).tolist() == [[-1, 0], [0, 0], [1, 0]]


def test_one_answer_to_two_questions_that_have_only_ids_is_not_the_same():
    table = pl.DataFrame({"question id": ["Q1", "Q2", "Q1"], "answer": "It rises"})
    first, second, third = sameness(read_pairs(table, task="sas"), [])
    assert first == third != second
