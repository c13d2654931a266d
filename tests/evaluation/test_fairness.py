import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_1samp

from stsjax.cli import evaluate
from stsjax.data.label_range import LabelRange
from stsjax.evaluation.fairness import by_group


def measured(error, person, group):
    scored = pl.DataFrame({"prediction": 2.5 + error}).with_columns(
        task=pl.lit("sas"), label=2.5, max_points=pl.lit(None, pl.Float64)
    )
    return by_group(scored, pl.DataFrame({"group": group, "person": person}), LabelRange(0, 5))["sas"]


def test_one_persons_answers_do_not_narrow_the_interval():
    error = np.random.default_rng(0).normal(0.5, 0.5, 30)
    found = measured(np.repeat(error, 4), np.repeat(np.arange(30), 4), ["a"] * 120)["a"]
    assert found["bias_interval"] == pytest.approx(ttest_1samp(error, 0).confidence_interval())
    assert (found["n"], found["people"], found["bias"]) == (120, 30, pytest.approx(error.mean()))


def test_the_intervals_of_the_error_hold_the_truth():
    error = np.random.default_rng(0).normal(0, 0.5, 40_000)
    groups = measured(error, np.arange(40_000), (np.arange(40_000) // 100).astype(str))
    covered = [lower < 0.5 < upper for lower, upper in (own["rmse_interval"] for own in groups.values())]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.035)


def test_a_biased_group_and_a_small_one_are_named():
    error = np.tile([-0.2, 0.2], 45) - np.repeat([0, 1, 0], 30)
    groups = measured(error, [*range(60), *[60, 61] * 15], np.repeat(["even", "low", "pair"], 30))
    assert (groups["pair"]["too_small"], groups["pair"]["bias_interval"]) == (True, None)
    _, _, even, low, pair, note = "\n".join(evaluate._group_lines(groups, "Language")).splitlines()
    assert even.endswith(")") and low.endswith("predicted too low") and pair.endswith("too small to tell")
    assert "1 of 3 groups" in note
