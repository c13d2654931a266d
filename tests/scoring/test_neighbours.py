"""The interfaces that users of other libraries expect: scikit-learn's, lists of strings, and own features."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import stsjax
from stsjax import InputError, Prior, Scorer, SimilarityRegressor
from stsjax.cli.main import main
from tests.scoring.conftest import simulate

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
ON_NUMBERS = {"features": ["u", "v"], "prior": "paper", "label_range": (0, 1), "likelihood": "gaussian"}
ROWS = simulate(["a"], 60).drop("domain")
X, Y = pd.DataFrame(ROWS.drop("label").to_dict(as_series=False)), ROWS["label"].to_numpy()


def length_ratio(text_a, text_b, power=1):
    return (len(text_b) / len(text_a)) ** power


def by_length():
    lengths = np.random.default_rng(0).integers(1, 20, 40)
    labels = lengths / 20 + np.random.default_rng(1).normal(0, 0.02, 40)
    return pl.DataFrame(
        {"text_a": "a" * 20, "text_b": ["b" * n for n in lengths], "label": labels.clip(0, 1)}
    )


def test_the_regressor_predicts_what_the_scorer_does_and_ignores_labels_in_x():
    regressor = clone(SimilarityRegressor(**ON_NUMBERS))
    assert regressor.get_params()["features"] == ["u", "v"]
    with pytest.raises(NotFittedError):
        regressor.predict(X)
    predicted = regressor.fit(X.assign(label=1 - Y, score=0), Y).predict(X)
    assert predicted == pytest.approx(Scorer(**ON_NUMBERS).fit(ROWS).predict(ROWS)["prediction"].to_numpy())


def test_cross_validation_a_search_and_a_pipeline_work():
    regressor = SimilarityRegressor(**ON_NUMBERS)
    assert cross_val_score(regressor, X, Y, cv=2).min() > 0.6
    priors = [Prior.named("paper", max_scale=1e-4), Prior.named("paper")]
    assert GridSearchCV(regressor, {"prior": priors}, cv=2).fit(X, Y).best_params_ == {"prior": priors[1]}
    pipeline = make_pipeline(StandardScaler(), clone(regressor).set_params(features=["x0", "x1"]))
    assert pipeline.fit(X, Y).score(X, Y) > 0.7


def test_the_regressor_takes_rows_of_two_texts_and_checks_y():
    table, regressor = by_length(), SimilarityRegressor(**ON_NUMBERS | {"features": length_ratio})
    pairs = table.drop("label").rows()
    assert regressor.fit(pairs, table["label"]).score(pairs, table["label"]) > 0.95
    with pytest.raises(InputError, match="each of the 40 rows"):
        regressor.fit(pairs, [1, 2])
    with pytest.raises(InputError, match="rows of two texts"):
        regressor.fit(["one text"], [1])


def test_only_the_regressor_needs_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; from stsjax import *; import stsjax; print(Scorer())"
    done = subprocess.run([sys.executable, "-c", f"{code}; stsjax.SimilarityRegressor"], capture_output=True)
    assert b"Scorer" in done.stdout and b"stsjax[sklearn]" in done.stderr


def test_similarity_is_the_prediction_pair_by_pair(grader, answers):
    table = answers.select("text_a", "text_b")
    found = grader.similarity(table["text_a"].to_list(), table["text_b"].to_numpy())
    assert isinstance(found, np.ndarray) and found == pytest.approx(grader.predict(table)["prediction"])
    assert grader.similarity([], []).shape == (0,)
    with pytest.raises(InputError, match="1 and 2 texts"):
        grader.similarity(["a"], ["b", "c"])
    with pytest.raises(InputError, match="`text_b` must be a list of strings"):
        grader.similarity(["a"], [None])


def test_similarity_needs_neither_a_fit_nor_the_levels():
    scorer = Scorer(features="light", levels=["course"], label_range=(0, 5))
    near, far = scorer.similarity(["A dog runs home"] * 2, ["The dog is running home", "Prices fell"])
    assert near > far + 1


def test_a_function_is_a_feature_and_is_passed_again_to_load(tmp_path):
    table, path = by_length(), tmp_path / "model"
    scorer = Scorer(**ON_NUMBERS | {"features": [length_ratio]}).fit(table)
    weight = scorer.posterior_.posterior["w_global"].sel(feature="length_ratio")
    assert weight.mean() == pytest.approx(1, abs=0.05)
    scorer.save(path)
    assert b"test_neighbours" not in path.read_bytes()
    with pytest.raises(InputError, match=r"features=\[length_ratio\]"):
        stsjax.load(path)
    for features in ([length_ratio], {"length_ratio": lambda a, b: len(b) / len(a)}):
        assert_frame_equal(stsjax.load(path, features=features).predict(table), scorer.predict(table))


@pytest.mark.parametrize("value", [float("nan"), "high", None, [1.0]])
def test_a_function_that_gives_no_number_names_its_row(value):
    table = by_length().with_columns(text_a=pl.int_range(40).cast(pl.String))
    odd = {"odd": lambda a, b: value if a == "6" else 1.0}
    with pytest.raises(InputError, match="Row 7: the feature 'odd' gave"):
        Scorer(features=odd, prior="weak").fit(table)


def test_a_config_names_a_function_with_its_keywords(tmp_path, capsys):
    by_length().write_csv(tmp_path / "pairs.csv")
    line = (
        f"run data=file data.path={tmp_path}/pairs.csv data.label_range=[0,1] features.name=null prior=paper "
        f"model=adaptive train_sizes=[10] splits=1 hydra.run.dir={tmp_path}/run "
        "+features.functions.ratio.power=1"
    ).split()
    assert main([*line, "+features.functions.ratio._target_=no_such.module"]) == 2
    assert "PYTHONPATH" in capsys.readouterr().err
    assert main([*line, f"+features.functions.ratio._target_={__name__}.length_ratio"]) == 0
    assert pl.read_csv(tmp_path / "run" / "summary.csv").filter(metric="pearson")["mean"][0] > 0.95
