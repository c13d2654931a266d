import itertools
import math

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score, root_mean_squared_error

from stsjax.errors import InputError, Notice
from stsjax.evaluation import metrics
from stsjax.evaluation.metrics import score_domains, score_tasks

pytestmark = pytest.mark.filterwarnings("error")


def scored(task, label, prediction, domain="d", **columns):
    return pl.DataFrame({"task": task, "domain": domain, "label": label, "prediction": prediction, **columns})


def values(table):
    return dict(table["metric", "value"].rows())


def test_correlations_and_rmse_match_scipy_and_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 6, 200) / 5
    p = (y + rng.normal(0, 0.3, 200)).round(1)
    assert metrics.pearson(y, p) == pytest.approx(stats.pearsonr(y, p).statistic)
    assert metrics.spearman(y, p) == pytest.approx(stats.spearmanr(y, p).statistic)
    assert metrics.rmse(y, p) == pytest.approx(root_mean_squared_error(y, p))


def test_intervals_include_their_ends_and_pay_for_misses():
    # Widths are 0.4; the misses of 0.1 and 0.3 cost 20 times as much at 90%, and 4 times at 50%.
    table = scored("sts", [0.1, 0.2, 0.6, 0.9], [0.1, 0.2, 0.3, 0.4], lower=0.2, upper=0.6)
    found = values(score_tasks(table))
    assert [found[name] for name in ("coverage", "width", "interval_score")] == pytest.approx([0.5, 0.4, 2.4])
    assert values(score_domains(table, interval=0.5))["interval_score"] == pytest.approx(0.8)
    assert set(values(score_domains(table.drop("lower", "upper")))) == {"pearson", "spearman", "rmse"}


def test_kappa_counts_grades_that_nobody_got():
    kappa = metrics.quadratic_kappa(np.array([0.0, 1, 5, 5]), np.array([0.0, 5, 5, 1]), 0, 5, 1)
    assert kappa == pytest.approx(0.229, abs=5e-4)


def test_kappa_matches_scikit_learn_on_a_scale_of_halves():
    rng = np.random.default_rng(1)
    halves = rng.choice([2, 3, 7, 10], 100)
    p = halves / 2 + rng.normal(0.3, 1, 100)
    expected = cohen_kappa_score(
        halves, (2 * p).round().clip(2, 10), labels=range(2, 11), weights="quadratic"
    )
    assert metrics.quadratic_kappa(halves / 2, p, 1, 5, 0.5) == pytest.approx(expected)
    assert math.isnan(metrics.quadratic_kappa(np.full(3, 0.3), np.full(3, 0.31), 0, 1, 0.1))


def test_agreement_rounds_predictions_and_never_labels():
    y, p = np.array([3.5, 3.0, 5.0, 0.0, 1.0]), np.array([3.6, 2.5, 7.0, 1.2, 3.0])
    assert metrics.exact_agreement(y, p, 0, 5, 1) == 2 / 5
    assert metrics.adjacent_agreement(y, p, 0, 5, 1) == 4 / 5
    assert metrics.exact_agreement(np.array([0.3]), np.array([0.29]), 0, 1, 0.1) == 1


def test_ranking_matches_trec_eval_without_ties():
    rng = np.random.default_rng(2)
    questions, y, p = rng.integers(0, 30, 300), 1.0 * (rng.random(300) < 0.2), rng.permutation(300) / 300
    truth, run = (
        {str(q): {str(i): kind(v[i]) for i in np.flatnonzero(questions == q)} for q in range(30)}
        for kind, v in ((int, y), (float, p))
    )
    judged = pytrec_eval.RelevanceEvaluator(truth, {"map", "recip_rank"}).evaluate(run)
    for metric, name in ((metrics.average_precision, "map"), (metrics.reciprocal_rank, "recip_rank")):
        assert metric(y, p, questions) == pytest.approx([judged[str(q)][name] for q in range(30)])


def over_all_tie_orders(candidates):
    results = []
    for order in itertools.permutations(candidates):
        ranks = [rank for rank, (right, _) in enumerate(sorted(order, key=lambda c: -c[1]), 1) if right]
        precisions = [found / rank for found, rank in enumerate(ranks, 1)]
        results.append((np.mean(precisions), 1 / ranks[0]) if ranks else (0, 0))
    return np.mean(results, axis=0)


@given(
    st.lists(
        st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=1, max_size=5), min_size=1, max_size=3
    )
)
def test_ties_score_the_mean_over_all_their_orders(lists):
    y, p = np.concatenate(lists).astype(float).T
    questions = np.repeat(range(len(lists)), [len(candidates) for candidates in lists])
    precision, reciprocal = np.transpose([over_all_tie_orders(candidates) for candidates in lists])
    assert metrics.average_precision(y, p, questions) == pytest.approx(precision)
    assert metrics.reciprocal_rank(y, p, questions) == pytest.approx(reciprocal)


@pytest.mark.parametrize("labels", [[1, 0, 0, 0], [0, 0, 0, 1]])
def test_ties_do_not_reward_input_order(labels):
    found = values(score_tasks(scored("asr", labels, 0.5, group="q")))
    assert (found["map"], found["mrr"]) == pytest.approx((25 / 48, 25 / 48))


def test_raw_and_clean_questions_are_both_counted():
    table = scored("asr", [1, 0, 0, 0, 0, 1], [0.9, 0.1] * 3, group=list("aabbcc"))
    assert values(score_tasks(table)) == pytest.approx(
        {"map": 0.5, "mrr": 0.5, "map_clean": 0.75, "mrr_clean": 0.75, "questions": 3, "questions_clean": 2}
    )


def test_a_question_belongs_to_its_domain_and_all_right_is_not_clean():
    table = scored("asr", [1, 1, 0, 1], [0.9, 0.1] * 2, domain=list("xxyy"), group="q")
    assert values(score_tasks(table))["map"] == pytest.approx(0.75)
    assert score_domains(table).filter(metric="map_clean")["value"].to_list() == [None, 0.5]


def test_weighted_and_pooled_correlations_have_their_own_names():
    found = values(score_tasks(scored("sts", [0, 1, 2, 3, 4, 5], [3, 4, 5, 0, 1, 2], list("AAABBB"))))
    assert (found["pearson"], found["pearson_pooled"]) == pytest.approx((1, -0.543), abs=5e-4)


def test_domains_weigh_by_their_labelled_rows_and_tasks_stay_apart():
    table = scored("sas", [0, 1, 2, 0, 1, None, None], [0, 1, 2, 1, 0, 3, None], list("AAABBBB"), group="q")
    table = pl.concat([table, scored("asr", [0, 1], [0, 1], "A", group="q")])
    assert score_tasks(table).filter(metric="pearson").rows() == [("sas", "pearson", pytest.approx(0.2))]
    assert score_domains(table)["task", "domain", "n_test"].unique(maintain_order=True).rows() == [
        ("sas", "A", 3),
        ("sas", "B", 2),
        ("asr", "A", 2),
    ]


@pytest.mark.parametrize(
    ("labels", "predictions", "reason"),
    [
        ([0.1] * 3, [0.1, 0.2, 0.3], "all labels are equal"),
        ([0.1, 0.2, 0.3], [0.1] * 3, "all predictions are equal"),
        ([0.1], [0.2], "fewer than two rows"),
    ],
)
def test_an_undefined_correlation_is_left_out_with_its_reason(labels, predictions, reason):
    flat = scored("sts", labels, predictions, "flat")
    table = pl.concat([scored("sts", [0.0, 1.0], [0.2, 0.7]), flat])
    assert score_domains(table).filter(metric="pearson")["value"].to_list() == [pytest.approx(1), None]
    with pytest.warns(Notice, match=rf"1 of 2 sts domains.*'flat' \({reason}\)"):
        assert values(score_tasks(table))["pearson"] == pytest.approx(1)
    with pytest.warns(Notice, match="1 of 1"):
        assert values(score_tasks(flat))["spearman"] is None


@pytest.mark.parametrize("gap", [None, math.nan])
def test_a_labelled_row_needs_a_prediction(gap):
    with pytest.raises(InputError, match="Row 2 has a label but no finite prediction"):
        score_tasks(scored("asr", [0, 1], [0.5, gap], group="q"))
