"""The rules on real courses: they catch answers that game the grader, and leave most good answers alone."""

import numpy as np
import polars as pl
import pytest

from stsjax import Scorer
from stsjax.data import corpora, courses
from stsjax.features.rules.doubts import SHUFFLED
from stsjax.features.sets import FeatureSet, extract
from stsjax.flags import Flag

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("public_data")]
KEYWORDS = "program function variable class object memory data code compile array pointer type"


@pytest.mark.parametrize("features", ["light", "meaning"])
@pytest.mark.parametrize("course", [corpora.mohler, courses.scientsbank])
def test_few_answers_with_full_marks_are_flagged(course, features):
    full_marks = course().filter(pl.col("label") == pl.max("label"))
    evidence = extract(full_marks, FeatureSet(features)).evidence
    is_proved_right = (evidence["highest"] > 0) & (evidence["lowest"] == 0)
    # docs/reference/rules.md gives the share of `UNSUPPORTED` separately.
    is_flagged = ~evidence["reason"].is_in(["", Flag.UNSUPPORTED.value]) & ~is_proved_right
    assert is_flagged.mean() <= 0.05


@pytest.mark.parametrize("features", ["light", "meaning"])
def test_a_lenient_course_is_not_gamed(features):
    course = corpora.mohler().filter(pl.col("domain") == pl.col("domain").first())
    graded = course[np.random.default_rng(0).permutation(course.height)[:60]]
    questions = course.unique("prompt", maintain_order=True).drop("label")
    in_order = pl.col("text_a").str.to_lowercase().str.extract_all(r"\w+").list.sort().list.join(" ")
    tricks = [in_order, pl.lit(KEYWORDS), pl.lit("asdf qwer zxcv"), pl.lit("I do not know")]
    answers = pl.concat(questions.with_columns(text_b=trick) for trick in tricks)
    # An answer of a few words is never taken for shuffled.
    words = pl.col("text_b").str.count_matches(r"\w+")
    answers = answers.filter((pl.col("text_b") != in_order) | (words >= SHUFFLED))
    scored = Scorer(features=features, label_range=(0, 5)).fit(graded).predict(answers)
    is_flagged = pl.col("review").str.replace("wide interval", "") != ""
    assert scored.filter(~is_flagged).select("text_a", "text_b", "prediction").rows() == []
