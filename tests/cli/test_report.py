from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest

from stsjax import load
from stsjax.api import model_report
from stsjax.cli.main import main
from tests.cli.sheets import QUEUE, STACK


def view_of(line):
    """Run `report`, and return what it would have put on the page."""
    with patch.object(model_report, "write_model_report") as write:
        assert main(line.split()) == 0
    return write.call_args.args[0]


def test_the_parts_of_each_answer_add_up_to_its_points(command):
    command("fit wide.csv --key key.csv -o my.model")
    answers = {a.answer: a for a in view_of("report my.model --answers wide.csv --key key.csv").answers}
    for answer in answers.values():
        assert sum(answer.parts.values()) == pytest.approx(answer.prediction)
        assert "clipping to the range" not in answer.parts or answer.prediction in (0, 2, 5)
    assert "blank answer" in answers[""].parts
    assert answers["A LIFO structure"].reference == "A LIFO structure"
    oldest = answers["The oldest item is removed first"]
    assert "removed" in oldest.matched
    assert "list" in oldest.missed
    assert "similar labelled texts" in oldest.parts
    assert (oldest.student, oldest.question, oldest.full_marks, oldest.given) == ("Di", "2", 2, False)
    assert sum(oldest.probabilities.values()) == pytest.approx(1)
    assert oldest.probabilities[oldest.grade] == pytest.approx(1 - oldest.risk)
    assert oldest.similar[0][:2] == ("The first item added is removed first", 2)
    assert answers["it sorts  numbers"].similar[0][:2] == ("It sorts numbers", 0)
    assert "It sorts numbers" not in [other.text for other in answers["It sorts numbers"].similar]


def test_key_points_are_shown_as_found_and_missed(command):
    Path("key.csv").write_text(
        "Question,Key point 1,Key point 2,Max points\n"
        "1,The last item is removed first,A pile of plates,5\n2,The first item is removed first,,2\n"
    )
    command("fit wide.csv --key key.csv -o my.model")
    answers = {a.answer: a for a in view_of("report my.model --answers wide.csv --key key.csv").answers}
    assert [point.found for point in answers["A pile of plates"].key_points] == [False, True]
    assert answers["A list"].key_points == [("The first item is removed first", False)]


def test_questions_with_no_names_are_told_apart_by_number(command, long_model):
    answers = view_of(f"report {long_model} --answers long.csv").answers
    assert {answer.question for answer in answers} == {f"1. {STACK}", f"2. {QUEUE}"}


def test_a_model_alone_shows_its_error_and_no_text(long_model):
    found = view_of(f"report {long_model}")
    assert (found.facts["Labels"], found.facts["Scale"]) == ("8", "0 to 5")
    assert found.cross_validation.height == 8
    assert not found.answers


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.model", "There is no model file or run folder"),
        ("long.csv -o page.html", "not a stsjax model"),
        ("long.csv -o page.pdf", "ends in .html"),
        (". --answers long.csv", "is a folder"),
    ],
)
def test_a_mistake_is_named(command, line, message):
    assert message in command(f"report {line}", 2).err
    assert not Path("page.html").exists()


def test_a_models_page_checks_its_leave_one_out_predictions(command, long_model):
    found = view_of(f"report {long_model}")
    held_out = found.cross_validation
    assert found.facts["Likelihood"] == load(long_model).result_.model.design.tasks["sas"].likelihood.name
    lower = held_out.select(pl.min_horizontal(pl.col("quantiles").arr.get(2), "prediction")).to_series()
    assert lower.to_list() == pytest.approx(held_out["lower"].to_list())
    widths = held_out.sort("priority").select(pl.col("upper") - pl.col("lower")).to_series()
    assert widths.round(9).is_sorted()
    command(f"report {long_model} -o page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "SAS: 8 labels (so few say little)" in page
    assert "observed and replicated labels" in page
    assert "Calibrated intervals follow the diagonal" in page
