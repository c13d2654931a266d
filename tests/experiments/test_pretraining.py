"""How fits on several courses or sources become one prior."""

import numpy as np
import polars as pl
import pytest

import stsjax
from stsjax.data.example import example
from stsjax.experiments.pretraining.courses import pool_courses
from stsjax.experiments.pretraining.matching import evenly, mixed, rescaled
from stsjax.scoring import shipped

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")


def scores(prior, values):
    """The mean and the variance of each row's score."""
    x = np.column_stack([np.ones(len(values)), (values - prior["centre"]) / prior["width"]])
    return x @ prior["mean"], np.vecdot(x @ prior["covariance"], x)


def test_a_rescaled_prior_gives_the_same_scores():
    prior, rng = shipped.read("light")["sts"]["prior"], np.random.default_rng(0)
    centre, width, *values = 0.1 + rng.random((7, len(prior["columns"])))
    for before, after in zip(
        scores(prior, np.array(values)), scores(rescaled(prior, centre, width), np.array(values)), strict=True
    ):
        assert after == pytest.approx(before)


def test_mixed_log_normals_have_the_moments_of_their_draws():
    rng = np.random.default_rng(0)
    logs = np.concatenate([rng.normal(-2, 0.3, 100_000), rng.normal(-1, 0.5, 300_000)])
    found = mixed([[-2, 0.3], [-1, 0.5]], np.array([0.25, 0.75]))
    assert found == pytest.approx([logs.mean(), logs.std()], abs=0.005)


def test_a_cap_keeps_small_groups_whole_and_spreads_over_large_ones():
    kept = evenly(pl.Series("group", list("a" * 12 + "bb")), 3)
    assert np.flatnonzero(kept).tolist() == [0, 4, 8, 12, 13]


@pytest.mark.parametrize("name", shipped.SETS)
def test_the_shipped_prior_is_its_courses_pooled(name):
    file = shipped.read(name)["sas"]
    assert [each["name"] for each in file["courses"]] == ["mohler", "beetle", "scientsbank", "saf"]
    assert pool_courses(file["courses"])["mean"] == pytest.approx(file["prior"]["mean"], abs=1e-4)


@pytest.mark.parametrize("name", shipped.SETS)
def test_a_left_out_course_is_no_surprise_to_the_others(name):
    courses = shipped.read(name)["sas"]["courses"]
    for course in courses:
        prior = pool_courses([each for each in courses if each is not course])
        prior = prior["pass_fail"] if course["pass_fail"] else prior
        average_answer = np.array([course["fit"]["centre"]])
        [mean], [variance] = scores(prior, average_answer)
        assert abs(course["fit"]["mean"][0] - mean) < 2.5 * np.sqrt(variance), course["name"]


def test_with_no_labels_a_pass_fail_scale_is_stricter():
    answers = example().filter(domain="biology").drop("label", "domain")

    def mean_share(high, step):
        scorer = stsjax.Scorer(features="light", label_range=(0, high), step=step)
        return scorer.predict(answers)["prediction"].mean() / high

    assert mean_share(1, 0.25) == pytest.approx(mean_share(4, 1))
    assert mean_share(1, None) < mean_share(4, 1) - 0.1
    assert mean_share(4, 4) < mean_share(4, 1) - 0.1
