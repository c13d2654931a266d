from pathlib import Path

import polars as pl
import pytest

import stsjax
from stsjax.errors import InputError
from stsjax.sheets.files import read_table
from tests.sheets import quiz
from tests.sheets.quiz import saved


def test_an_export_gets_the_grades_of_a_clean_long_sheet(command):
    saved(quiz.KEY, "plain-key.csv")
    command(f"grade {saved(quiz.long_sheet())} --key plain-key.csv -o long.out.csv --totals long.totals.csv")
    saved(quiz.moodle_responses(), "european.csv")
    saved(quiz.moodle_grades(), "grades.xlsx")
    outcome = command("grade european.csv --labels grades.xlsx -o out.xlsx --totals totals.csv")
    assert outcome.err.startswith("Read european.csv as a Moodle export: 6 rows, 12 answers, 6 labelled")
    graded, long = read_table("out.xlsx"), read_table("long.out.csv").numbers("Points")
    assert graded.numbers("Response 2 grade").to_list() == long[::2].to_list()
    assert graded.numbers("Response 3 grade").to_list() == long[1::2].to_list()
    choice = pl.Series([mark for _, mark in quiz.CHOICE.answers])
    for name in ("total", "lower", "upper"):
        essays = read_table("long.totals.csv").numbers(name)
        assert read_table("totals.csv").numbers(name).to_list() == pytest.approx((essays + choice).to_list())


def test_a_model_holds_none_of_an_exports_text(command):
    saved(quiz.KEY, "plain-key.csv")
    command(f"fit {saved(quiz.new_quizzes())} --key plain-key.csv -o quiz.model")
    assert b"roots" not in Path("quiz.model").read_bytes().lower()


def test_moodles_responses_alone_say_where_the_scale_is(command):
    outcome = command(f"grade {saved(quiz.moodle_responses())} -o out.csv", code=2)
    assert "the report Grades: download it, and add it with --labels" in outcome.err


def test_a_scorer_asks_for_an_export_to_be_read_first():
    header, *rows = quiz.moodle_responses()
    table = pl.DataFrame(rows, schema=header, orient="row")
    with pytest.warns(stsjax.errors.Notice), pytest.raises(InputError, match=r"Moodle export.*read_pairs"):
        stsjax.Scorer(task="sas", features="light").fit(table)
