import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_pairs
from stsjax.data.splits import folds
from stsjax.errors import InputError
from stsjax.evaluation.pairs import measure
from tests.cli.sheets import HEADER, LONG, UNGRADED, as_csv, records


def test_a_model_is_measured_by_its_own_scores(command, long_model):
    labels = [5, 0, 2.5]
    Path("in.csv").write_text(as_csv([HEADER, *([*r[:3], y] for r, y in zip(UNGRADED, labels, strict=True))]))
    scores = [float(r["prediction"]) for r in records(command(f"score in.csv --model {long_model} -o -").out)]
    outcome = command(f"evaluate in.csv --model {long_model} --json")
    found = json.loads(outcome.out)["tasks"]["sas"]
    assert (found["n"], found["step"]) == (3, 0.5)
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(np.subtract(labels, scores) ** 2)))
    assert found["pearson"] == pytest.approx(np.corrcoef(labels, scores)[0, 1])
    assert "flatters" not in outcome.err


def test_cross_validation_does_not_flatter_as_a_models_own_rows_do(command, long_model):
    own = command(f"evaluate long.csv --model {long_model} --json")
    assert "has learned from 8 of these 8 rows" in own.err
    lines = command("evaluate long.csv --range 0 5 --likelihood gaussian").out.splitlines()
    assert lines[0] == "sas: 8 labels, on the scale 0 to 5, predicted by 5-fold cross-validation"
    found = dict(line.strip().rsplit(maxsplit=1) for line in lines[1:])
    assert json.loads(own.out)["tasks"]["sas"]["rmse"] < float(found["RMSE"])
    assert float(found["RMSE"]) < float(found["RMSE of the average label"])


def pairs_of(task, rows):
    table = pl.DataFrame(rows, ["text_a", "text_b"], orient="row")
    return as_pairs(table, task=task, levels=[], need_text=True)


def test_folds_keep_questions_and_repeats_together():
    ranking = folds(pairs_of("asr", [(f"q{q}", f"c{c}") for q in range(10) for c in range(3)]), [], 0)
    assert np.ptp(ranking.reshape(10, 3), axis=1).max() == 0
    assert np.bincount(ranking).tolist() == [6] * 5
    repeats = folds(pairs_of("sts", [("a cat", "dog"), ("Dog", "a  cat"), ("a cat", "cow")]), [], 0)
    assert repeats[0] == repeats[1] != repeats[2]
    with pytest.raises(InputError, match="two or more"):
        folds(pairs_of("asr", [("q", "a"), ("q", "b")]), [], 0)


def test_agreement_counts_steps_in_points_and_kappa_in_shares():
    # On one scale these shares are the grades 0, 1, 5, 5 against 0, 5, 5, 1.
    numbers = {"label": [0.0, 1, 10, 10], "prediction": [0.2, 4.9, 9.6, 2], "max_points": [5.0, 5, 10, 10]}
    scored = pl.DataFrame(numbers, strict=False).with_columns(
        task=pl.lit("sas"), group=pl.lit(""), lower="prediction", upper="prediction"
    )
    found = measure(scored, [], LabelRange(0, 100), None, 0.9)["sas"]
    assert found["quadratic_kappa"] == pytest.approx(0.229, abs=5e-4)
    assert (found["step"], found["exact_agreement"], found["adjacent_agreement"]) == (1, 0.5, 0.5)


def test_several_graders_stand_beside_the_model(command, long_model):
    labels = {"Ann": [5, 0, 2], "Bo": [5, 1, 4]}
    rows = [[*r[:3], y, name] for name in labels for r, y in zip(UNGRADED, labels[name], strict=True)]
    Path("in.csv").write_text(as_csv([[*HEADER, "Graded by"], *rows]))
    line = f"evaluate in.csv --model {long_model}"
    found = json.loads(command(f"{line} --json").out)["tasks"]["sas"]
    assert found["graders"]["model"]["pearson"] == pytest.approx(found["pearson_pooled"])
    table = command(line).out.partition("2 graders, on the 3 answers that have several labels\n")[2]
    rows = [row.split() for row in table.splitlines()]
    assert rows[4][-2:] == ["0.667", f"{found['adjacent_agreement']:.3f}"]
    assert rows[5] == ["PRMSE,", "over", "all", "3", "answers", f"{found['graders']['prmse']:.3f}"]
    assert "graders" not in json.loads(command(f"{line} --json --column grader=").out)["tasks"]["sas"]


def test_groups_of_people_get_their_own_errors(command, long_model):
    languages = ["Language", "Welsh", "welsh ", "Tamil", "", *["Tamil"] * 7]
    Path("groups.csv").write_text(as_csv([*row, own] for row, own in zip(LONG, languages, strict=True)))
    evaluate = f"evaluate groups.csv --model {long_model} --by"
    groups = json.loads(command(f"{evaluate} language --json").out)["tasks"]["sas"]["groups"]
    assert {name: own["n"] for name, own in groups.items()} == {"(blank)": 1, "Tamil": 5, "Welsh": 2}
    scored = records(command(f"score groups.csv --model {long_model} -o -").out)[3]
    assert groups["(blank)"]["bias"] == pytest.approx(float(scored["prediction"]) - 5, abs=1e-3)
    assert "too small to tell" in command(f"{evaluate} Language").out
    assert "Language" in command(f"{evaluate} Langage", 2).err
