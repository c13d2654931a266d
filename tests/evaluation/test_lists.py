import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from stsjax.evaluation.lists import auc, measure, precision_at, verdict

JUDGED = pl.DataFrame(
    {
        "right": [1, 1, 2, 2, 0],
        "answer": [0.9, 0.8, 0.9, 0.3, 0.4],
        "chosen": [1, 2, 2, 1, 1],
        "place": [1, 2, 1, 0, 0],
        "score": [0.9, 0.5, 0.8, 0.2, 0.3],
        "cosine_chosen": [1, 2, 1, 1, 1],
        "cosine_place": [1, 4, 2, 2, 0],
        "cosine_score": [0.7, 0.8, 0.6, 0.5, 0.1],
    }
)


def test_the_figures_are_those_worked_by_hand():
    found = measure(JUDGED, {1: "hours", 2: "refund"})
    ours, theirs = (
        [found[method][key] for key in ("top1", "mrr", "recall", "auc")] for method in ("model", "cosine")
    )
    assert (ours, theirs) == ([0.5, 0.625, 0.75, 0.75], [0.25, 0.5625, 1.0, 1.0])
    assert found["model"]["precision"] == {"0.25": 1.0, "0.5": 1.0, "0.75": 0.5, "1.0": 0.4}
    assert [tuple(each.values()) for each in found["confusions"]] == [
        ("hours", "refund", 1, 1),
        ("refund", "hours", 1, 2),
    ]


def test_one_more_right_query_does_not_make_a_model_better_and_five_do():
    assert "is no better than the plain cosine" in verdict(measure(JUDGED))
    assert "is better than the plain cosine" in verdict(measure(pl.concat([JUDGED] * 5)))


def test_what_the_labels_leave_open_is_undefined():
    assert measure(JUDGED[:4])["model"]["auc"] is None
    assert measure(JUDGED[4:])["model"]["top1"] is None


def test_ties_count_as_in_random_order():
    positive, score = np.array([1, 0, 1, 1, 0], bool), np.array([3.0, 3, 2, 1, 1])
    assert auc(positive, score) == pytest.approx(roc_auc_score(positive, score))
    assert precision_at(positive, score, np.array([0.2, 0.6])) == pytest.approx([0.5, 2 / 3])
