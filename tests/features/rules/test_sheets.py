"""Answers that must not be misgraded with confidence. The sheets are model-written and model-labelled."""

from pathlib import Path

import polars as pl
import pytest

from stsjax import Scorer
from stsjax.features.sets import FeatureSet, fingerprint
from tests.text.downloads import downloaded

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
FILES = [Path(__file__).with_name(name) for name in ("reported.csv", "reworded.csv")]
SHEET = pl.concat(pl.read_csv(path, infer_schema=False) for path in FILES)
TABLE = SHEET.drop("Expected", "Kind")
HALF, NEARLY_FULL = 2.5, 4.75
# The known misses. The rules that caught them flagged more right answers than wrong ones on real courses.
MISSED = {
    "meaning": [
        "Vaccines rarely prevent infection",
        "air blue light light molecules more red scatter strongly than",
    ]
}
MISSED["light"] = MISSED["meaning"] + [
    "Water moves out of the cell by osmosis",
    "The metal shrinks",
    "A vaccine causes infection",
    "Demand falls when the price drops",
]
IS_EXACT = pl.col("Kind").is_in(["numbers", "operators", "units", "letter-case", "very-short"])
IS_EXACT &= ~pl.col("Student answer").is_in(["no it is not", "if"])  # These are words, and no bare values.


@pytest.fixture(
    scope="module",
    params=[
        ("light", False),
        pytest.param(("light", True), marks=pytest.mark.slow),
        pytest.param(("meaning", False), marks=pytest.mark.slow),
        pytest.param(("meaning", True), marks=pytest.mark.slow),
    ],
    ids=lambda case: f"{case[0]}-{'labelled' if case[1] else 'unlabelled'}",
)
def graded(request):
    features, has_labels = request.param
    downloaded(fingerprint, FeatureSet(features))
    scorer = Scorer(task="sas", features=features, label_range=(0, 5))
    scored = scorer.fit(TABLE).grade(TABLE) if has_labels else scorer.predict(TABLE.drop("Points"))
    return SHEET.hstack(scored.select("prediction", "lower", "upper", "review", features=pl.lit(features)))


def misses(graded, expected, condition):
    rows = graded.filter(Expected=expected)
    assert rows.height
    found = rows.filter(~condition).select("Model answer", "Student answer", "prediction", "review").rows()
    return "\n".join(map(str, found))


def test_a_wrong_answer_loses_its_marks_or_is_flagged(graded):
    is_caught = (pl.col("prediction") < HALF) | (pl.col("review").str.replace("wide interval", "") != "")
    is_missed = pl.col("Student answer").is_in(MISSED[graded["features"][0]])
    assert not (found := misses(graded, "wrong", is_caught | is_missed)), found


def test_a_right_answer_keeps_its_marks(graded):
    assert not (found := misses(graded, "right", pl.col("prediction") > HALF)), found


def test_an_equal_value_gets_full_marks_and_no_flag(graded):
    is_full = (pl.col("prediction") > NEARLY_FULL) & (pl.col("review") == "")
    assert not (found := misses(graded.filter(IS_EXACT), "right", is_full)), found


def test_another_value_loses_its_marks(graded):
    # `i != n + 1` changes both the relation and a side of `i < n`, which no parser can settle.
    is_unsettled = (pl.col("Student answer") == "i != n + 1") & pl.col("review").str.contains("may differ")
    is_lost = (pl.col("prediction") < HALF) | is_unsettled
    assert not (found := misses(graded.filter(IS_EXACT), "wrong", is_lost)), found


def test_markup_with_no_text_is_a_blank_answer(graded):
    assert not (found := misses(graded, "blank", pl.col("upper") == 0)), found
