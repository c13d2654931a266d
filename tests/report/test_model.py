from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from stsjax.report.answers import ExplainedAnswer, GradedAnswer, KeyPoint
from stsjax.report.model import ModelView, write_model_report
from stsjax.report.review import error_left

# The errors are 2, 0, 1 and 1. Predicting the average, 3, errs by 3, 1, 2 and 2.
HELD_OUT = pl.DataFrame(
    {"label": [0.0, 2, 5, 5], "prediction": [2.0, 2, 4, 4], "priority": [9.0, 5, 5, 1]}
).with_columns(lower=pl.col("prediction") - 1, upper=pl.col("prediction") + 1)


@pytest.fixture
def report(tmp_path, make_posterior, read_page):
    def write(**fields):
        posterior = make_posterior(features=["bias"])
        view = ModelView(title="Quiz", facts={"Task": "sas"}, posterior=posterior, **fields)
        return read_page(write_model_report(view, tmp_path / "model.html"))

    return write


@pytest.mark.parametrize("table", [HELD_OUT, HELD_OUT.reverse()])
def test_review_removes_errors_by_priority_and_shares_ties(table):
    assert error_left(table, np.linspace(0, 1, 5)) == pytest.approx([1, 0.5, 0.375, 0.25, 0])


def test_a_bare_model_shows_its_facts_and_weights(report):
    page = report(cross_validation=HELD_OUT.clear())
    assert "Task sas" in page.text
    assert [section["id"] for section in page.all("section")] == ["weights", "tree"]


def test_the_error_stands_beside_that_of_the_average(report):
    page = report(cross_validation=HELD_OUT)
    assert page.rows[1:3] == [["This model", "1.000", "1.225"], ["The average", "2.000", "2.121"]]
    assert ["At random", "1.000", "0.900", "0.750", "0.500"] in page.rows
    assert "held 75% of the labels" in page.text
    assert "Warning" not in page.text


def test_a_model_no_better_than_the_average_says_so(report):
    page = report(cross_validation=HELD_OUT.with_columns(prediction=3.0, lower=None, upper=None))
    assert "no better than predicting the average" in page.text
    assert "intervals held" not in page.text


ANSWER = ExplainedAnswer(
    reference="Use a tag",
    answer="<u>tag</u>",
    grade=1.5,
    full_marks=3.0,
    given=False,
    prediction=1.5,
    lower=0.0,
    upper=3.0,
    matched=["tag"],
    missed=["use"],
    parts={"negation": -0.5, "bias": 2.0},
    risk=0.25,
    probabilities={0.0: 0.001, 1.5: 0.75, 3.0: 0.249},
    similar=[GradedAnswer("A tag", 3.0)],
)


def test_every_answer_shows_its_words_neighbours_chances_and_parts(report):
    page = report(answers=[replace(ANSWER, question=f"Q{number}") for number in range(60, 0, -1)])
    assert page.text.count("risk 25% <u>tag</u>") == 60
    assert "Matched tag Missed use Most similar, of those graded by hand 3 A tag" in page.text
    assert "How likely each grade is 1.5 75% 3 25% Feature weights" in page.text
    assert "score, 1.50 (0.00 to 3.00). bias +2.00 negation −0.50" in page.text
    bars = [(span.get("class"), span["style"]) for span in page.all("span") if "style" in span]
    assert bars[2:4] == [(None, "--share:1.0"), ("down", "--share:-0.25")]
    assert "AllQ1Q2Q3" in page.text.replace(" ", "")


def test_what_people_wrote_stays_text(report):
    text = '"></option></script><script>alert(1)</script><img src=x>'
    texts = dict.fromkeys(["reference", "answer", "student", "question", "prompt", "review"], text)
    lists = {"similar": [GradedAnswer(text, 1.0, text)], "key_points": [KeyPoint(text, True)]}
    page = report(answers=[replace(ANSWER, **texts, **lists, parts={text: 1.0})])
    assert len(page.all("script")) == 1
    assert not any(image["src"] == "x" for image in page.all("img"))
    assert {"value": text} in page.all("option")
    assert f"found {text}" in page.text
