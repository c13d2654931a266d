import math

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from stsjax.data.label_range import LabelRange
from stsjax.data.splits import answers
from stsjax.errors import Notice
from stsjax.evaluation.metrics import error_variance, prmse
from stsjax.evaluation.pairs import measure
from stsjax.sheets.load import read_sheet


def test_prmse_of_the_example_in_the_docs():
    labels, predictions, answer = np.array([1.0, 3, 4, 4, 7]), np.array([3.0, 3, 4, 4, 5]), [0, 0, 1, 1, 2]
    assert error_variance(labels, answer) == 1
    assert prmse(labels, predictions, answer) == pytest.approx(1 - 0.6 / 4.625)


@pytest.mark.parametrize("noise", [0.3, 1.0])
@pytest.mark.parametrize("chances", [[0, 1, 0], [0.8, 0.2, 0], [0.5, 0.2, 0.3]], ids=["two", "few", "mixed"])
def test_prmse_finds_the_error_against_known_true_scores(noise, chances):
    rng, gaps = np.random.default_rng(0), []
    for _ in range(100):
        true = rng.normal(3, 1, 1000)
        predicted = 0.8 + 0.8 * true + rng.normal(0, 0.4, len(true))
        answer = np.repeat(np.arange(len(true)), rng.choice([1, 2, 5], len(true), p=chances))
        found = prmse(rng.normal(true[answer], noise), predicted[answer], answer)
        gaps.append(found - (1 - np.mean((true - predicted) ** 2) / true.var()))
    assert np.mean(gaps) == pytest.approx(0, abs=4 * np.std(gaps) / np.sqrt(len(gaps)))
    assert np.std(gaps) < 0.15


@pytest.mark.parametrize(
    ("labels", "answer"),
    [([1, 2, 3], [0, 1, 2]), ([1, 2, 3], [0, 0, 0]), ([0, 5, 5, 0], [0, 0, 1, 1]), ([0.1] * 3, [0, 0, 1])],
    ids=["no second label", "one answer", "all error", "all equal"],
)
def test_prmse_is_undefined_where_the_labels_show_no_true_scores(labels, answer):
    assert math.isnan(prmse(np.array(labels, float), np.ones(len(labels)), answer))


def measured(rows, task="sas", scale=(0, 5), max_points=None):
    """Rows are an answer, its grader, the label and the prediction."""
    table = pl.DataFrame(rows, ["text_b", "grader", "label", "prediction"], orient="row")
    pairs = read_sheet(
        table.with_columns(text_a=pl.lit("a stack"), max_points=max_points), task=task
    ).pairs.table
    scored = pairs.with_columns(pl.col("prediction").cast(float), lower="prediction", upper="prediction")
    return measure(scored, [], LabelRange(*scale), None, 0.9)[task]


ANN, BO, PREDICTED = [0, 1, 3, 5, 4], [2, 1, 4, 5, 2], [0.6, 1.2, 3.4, 4.4, 3.0]
TWICE = [
    (f"answer {number}", name, labels[number], PREDICTED[number])
    for name, labels in {"Ann": ANN, "Bo": BO}.items()
    for number in range(5)
]


def test_two_graders_get_the_usual_figures_and_the_model_those_on_the_same_answers():
    found = measured([*TWICE, ("labelled once", "Bo", 0, 5.0)])["graders"]
    assert (found["n"], found["answers"], found["shared_answers"]) == (2, 6, 5)
    for name, labels, scores in ("between_graders", ANN, BO), ("model", ANN + BO, PREDICTED * 2):
        grades = np.rint(scores).astype(int)
        assert found[name] == pytest.approx(
            {
                "pearson": np.corrcoef(labels, scores)[0, 1],
                "quadratic_kappa": cohen_kappa_score(labels, grades, labels=range(6), weights="quadratic"),
                "exact_agreement": np.mean(labels == grades),
                "adjacent_agreement": np.mean(abs(labels - grades) <= 1),
            }
        )
    assert found["error_sd"] == pytest.approx(np.sqrt(np.mean(np.subtract(ANN, BO) ** 2) / 2))


def test_agreement_counts_steps_in_points_and_the_error_in_the_range():
    points, percent = measured(TWICE)["graders"], measured(TWICE, scale=(0, 100), max_points=5.0)["graders"]
    assert percent["model"] == pytest.approx(points["model"], abs=1e-6)
    assert percent["prmse"] == pytest.approx(points["prmse"])
    assert percent["error_sd"] == pytest.approx(20 * points["error_sd"])


def test_three_annotators_of_relevance_are_compared_two_by_two():
    rows = [
        ("x", "A", 1, 0.9),
        ("x", "B", 1, 0.9),
        ("x", "C", 0, 0.9),
        ("y", "A", 0, 0.2),
        ("y", "C", 0, 0.2),
    ]
    found = measured(rows, task="asr")["graders"]
    assert (found["between_graders"]["exact_agreement"], found["model"]["exact_agreement"]) == (2 / 4, 4 / 5)


def test_the_new_keys_need_an_answer_that_two_graders_labelled():
    assert "graders" not in measured([(text, "Ann", *numbers) for text, _, *numbers in TWICE])
    with pytest.warns(Notice, match="No sas answer has two graders' labels"):
        assert "graders" not in measured(TWICE[:3] + TWICE[8:])


def test_a_graders_second_label_on_the_same_text_is_of_another_answer():
    table = pl.DataFrame({"text_b": ["pile", "pile", " Pile", "line"], "grader": ["Ann", "ann", "Bo", "Bo"]})
    assert answers(read_sheet(table.with_columns(text_a=pl.lit("x"))).pairs.table, []).tolist() == [
        0,
        1,
        0,
        2,
    ]


def test_rows_with_no_text_are_told_apart_by_their_numbers_and_ids():
    table = pl.DataFrame(
        {"x": [1.0, 1, 1, 2], "id": ["a", "b", "a", "a"], "grader": ["Al", "Bo", "Bo", "Cy"]}
    )
    assert answers(read_sheet(table, numeric=["x"], need_texts=False).pairs.table, []).tolist() == [
        0,
        1,
        0,
        2,
    ]
