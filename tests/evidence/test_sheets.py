"""Answers that must not be misgraded with confidence. The sheets are model-written and model-labelled."""

from functools import cache
from pathlib import Path

import polars as pl
import pytest

from stsjax import Scorer

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
SHEET = pl.concat(
    pl.read_csv(path, infer_schema=False) for path in sorted(Path(__file__).parent.glob("*.csv"))
)
TABLE = SHEET.drop("Expected", "Kind")
HALF = 2.5
SLOW = pytest.mark.slow


@cache
def fitted(features):
    return Scorer(task="sas", features=features, label_range=(0, 5)).fit(TABLE)


@pytest.fixture(
    scope="module",
    params=[
        ("light", True),
        pytest.param(("light", False), marks=SLOW),
        pytest.param(("meaning", True), marks=SLOW),
        pytest.param(("meaning", False), marks=SLOW),
    ],
    ids=lambda case: f"{case[0]}-{'labels' if case[1] else 'no labels'}",
)
def graded(request):
    features, has_labels = request.param
    if has_labels:
        scored = fitted(features).grade(TABLE)
    else:
        scored = Scorer(task="sas", features=features, label_range=(0, 5)).predict(TABLE.drop("Points"))
    return SHEET.hstack(scored.select("prediction", "lower", "upper", "review"))


def misses(graded, expected, condition):
    rows = graded.filter(Expected=expected)
    assert rows.height
    return rows.filter(~condition).select("Model answer", "Student answer", "prediction", "review").rows()


def test_a_wrong_answer_loses_its_marks_or_is_flagged_with_a_wide_interval(graded):
    is_flagged = (pl.col("review").str.replace("wide interval", "") != "") & (pl.col("lower") == 0)
    assert misses(graded, "wrong", (pl.col("prediction") < HALF) | is_flagged) == []


def test_a_right_answer_keeps_its_marks(graded):
    assert misses(graded, "right", pl.col("prediction") > HALF) == []


def test_an_equal_value_gets_full_marks_and_no_flag(graded):
    exact = graded.filter(
        pl.col("Kind").is_in(["numbers", "operators", "units", "letter-case", "very-short"])
    )
    assert misses(exact, "right", (pl.col("prediction") > 4.75) & (pl.col("review") == "")) == []


def test_another_value_loses_its_marks(graded):
    exact = graded.filter(
        pl.col("Kind").is_in(["numbers", "operators", "units", "letter-case", "very-short"])
    )
    assert misses(exact, "wrong", pl.col("prediction") < HALF) == []


def test_markup_with_no_text_is_a_blank_answer(graded):
    assert misses(graded, "blank", pl.col("upper") == 0) == []
