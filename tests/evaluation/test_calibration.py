import numpy as np
import pytest
from scipy import stats

from stsjax.evaluation.calibration import central_coverage, reliability, replicate_binary, replicate_grades

ROWS, LEVELS = 20_000, np.linspace(0.1, 0.9, 9)
STANDARD = stats.norm.ppf((np.arange(50) + 0.5) / 50)
ERROR = 4 * np.sqrt(0.25 / ROWS)  # of a share
MARKS = {
    "continuous": lambda score: score,
    "piled up": lambda score: score.clip(0, 5),
    "half marks": lambda score: np.rint(2 * score.clip(0, 5)) / 2,
}


def simulated(mark, claimed_noise=1.0):
    """Labels whose noise is 1, and the quantiles of a model that claims another."""
    rng = np.random.default_rng(0)
    score = rng.normal(4, 1, ROWS)
    return mark(rng.normal(score)), mark(score[:, None] + claimed_noise * STANDARD).astype(np.float32)


@pytest.mark.parametrize("mark", MARKS.values(), ids=MARKS)
def test_a_right_model_is_calibrated_and_replicates_its_labels(mark):
    assert central_coverage(*simulated(mark), LEVELS) == pytest.approx(LEVELS, abs=ERROR)
    found = replicate_grades(*simulated(mark))
    assert found.expected == pytest.approx(found.observed, abs=ERROR)
    assert (found.observed.sum(), found.expected.sum()) == pytest.approx((1, 1))


def test_intervals_of_half_the_right_width_cover_what_a_normal_says():
    expected = 2 * stats.norm.cdf(stats.norm.ppf((1 + LEVELS) / 2) / 2) - 1
    found = central_coverage(*simulated(MARKS["continuous"], 0.5), LEVELS)
    assert found == pytest.approx(expected, abs=ERROR)


def test_bins_follow_the_grades_and_reach_as_far_as_the_model():
    found = replicate_grades(np.array([4.0, 4.5, 5, 5]), np.tile([3.1, 4.9], (4, 1)))
    assert found.value.tolist() == [3, 3.5, 4, 4.5, 5]
    assert found.observed.tolist() == [0, 0, 0.25, 0.25, 0.5]
    assert found.expected.tolist() == [0.5, 0, 0, 0, 0.5]
    assert found.upper[0] == pytest.approx(0.5 + 1.645 * 0.25, abs=1e-3)


@pytest.mark.parametrize("quantiles", [[5.0, 5.0], [0.0, 5.0], [-1e6, 1e6]])
@pytest.mark.parametrize("labels", [[5.0, 5.0], [4.999, 5.0]])
def test_labels_that_hardly_differ_get_few_bins(labels, quantiles):
    found = replicate_grades(np.array(labels), np.array([quantiles] * 2))
    assert len(found.value) <= 27
    assert found.observed.sum() == found.expected.sum() == 1


def test_reliability_by_hand():
    labels, chances = np.array([0.0, 0, 0, 1, 1]), np.array([0.12, 0.18, 0.9, 0.95, 1.0])
    found = reliability(labels, chances)
    assert (found.predicted, found.observed) == (pytest.approx([0.15, 0.95]), pytest.approx([0, 2 / 3]))
    assert found.error == pytest.approx((2 * 0.15 + 3 * (0.95 - 2 / 3)) / 5)
    wilson = stats.binomtest(2, 3).proportion_ci(0.9, "wilson")
    assert (found.lower[1], found.upper[1]) == pytest.approx(tuple(wilson))
    assert replicate_binary(labels, chances).expected == pytest.approx([0.37, 0.63])
