"""Steps, probabilities, graders and narrow labels, as a user meets them."""

import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stsjax
from stsjax import InputError, Notice, Scorer
from stsjax.data import corpora

SEVERITY = {"Ann": 0.4, "Bo": 0.0, "Cy": -0.4}  # in points


def marks(count, seed=0, top=5.0, step=0.5):
    """Grades that follow the column `u`, and pile up at full marks."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(size=count)
    score = top * (0.1 + 1.3 * u + rng.normal(0, 0.08, count))
    label = np.clip(np.round(score / step) * step, 0, top)
    return pl.DataFrame({"id": np.arange(count) + 1000 * seed, "u": u, "score": score, "label": label})


def scorer(**settings):
    return Scorer(**{"features": ["u"], "prior": "weak", "label_range": (0, 5)} | settings)


@pytest.fixture(scope="module")
def stepped():
    with pytest.warns(Notice, match="The likelihood is ordinal, since grades come in steps of 0.5"):
        return scorer(step=0.5).fit(marks(80))


def test_probabilities_are_a_column_for_each_grade_and_their_mean_is_the_prediction(stepped):
    new = marks(300, seed=1)
    chances, scored = stepped.predict_proba(new), stepped.predict(new)
    assert stepped.likelihood_ == "ordinal"
    assert chances.schema == {f"{grade / 2:g}": pl.Float64 for grade in range(11)}
    assert_allclose(chances.sum_horizontal(), 1)
    assert_allclose(chances.to_numpy() @ np.arange(11) / 2, scored["prediction"])
    assert_allclose(stepped.predict_proba(new[7:8]), chances[7:8], atol=1e-12)
    assert scored.select(pl.col("label").is_between("lower", "upper").mean()).item() > 0.88
    clear, unclear = (scored.filter(rows) for rows in (pl.col("u") > 0.9, pl.col("u").is_between(0.3, 0.5)))
    assert clear["lower"].min() > 4.95 and (unclear["upper"] - unclear["lower"]).min() >= 1


def test_an_explanation_leads_from_the_latent_score_to_the_expected_grade(stepped):
    scored, [parts] = stepped.explain(pl.DataFrame({"u": [1.0]}))
    assert parts["bias"] + parts["u"] == pytest.approx(5 * (0.1 + 1.3), abs=0.6)
    assert list(parts)[-1] == "from the score to the expected grade"
    assert sum(parts.values()) == pytest.approx(scored["prediction"].item())


def test_a_saved_model_gives_the_same_probabilities_and_holds_no_draws_by_row(stepped, tmp_path):
    stepped.save(tmp_path / "model")
    loaded = stsjax.load(tmp_path / "model")
    assert loaded.step == 0.5 and loaded.predict_proba(marks(9)).equals(stepped.predict_proba(marks(9)))
    assert (tmp_path / "model").stat().st_size < 80 * 4000


def test_steps_are_in_each_questions_own_points():
    parts = [marks(40, seed, top, 1.0).with_columns(max_points=top) for seed, top in enumerate([2.0, 4.0])]
    table = pl.concat(parts)
    fitted = scorer(step=1, label_range=None).fit(table)
    chances = fitted.predict_proba(table)
    assert chances.columns == ["0", "1", "2", "3", "4"] and chances[:40, ["3", "4"]].to_numpy().max() == 0
    assert_allclose(chances.to_numpy() @ np.arange(5), fitted.predict(table)["prediction"])
    with pytest.raises(InputError, match=r"Row 42: the label is 2\.5"):
        off = pl.Series("label", [None] * 41 + [2.5] * 39)
        scorer(step=1, label_range=None, likelihood="ordinal").fit(table.with_columns(off))


def test_without_a_step_there_are_probabilities_only_for_pass_and_fail():
    table = marks(80).with_columns(pl.col("label") + 0.01 * (pl.col("label") < 5))
    with pytest.raises(InputError, match=r"step=0\.5"):
        scorer().fit(table).predict_proba(table)
    assert scorer(step=1).fit(table).predict_proba(table).columns == list("012345")
    passed = scorer(label_range=(0, 1)).fit(table.with_columns(label=(pl.col("label") > 3) * 1.0))
    assert passed.likelihood_ == "bernoulli"
    assert_allclose(passed.predict_proba(table)["1"], passed.predict(table)["prediction"])


@pytest.mark.parametrize("step", [0, -1, "0.5", True, float("inf")])
def test_a_step_is_a_number_above_zero(step):
    with pytest.raises(InputError, match="`step` must be a number above 0"):
        scorer(step=step)


def test_for_ranking_bernoulli_is_the_logistic_likelihood():
    table = marks(40).with_columns(label=(pl.col("label") > 3) * 1.0, group=pl.col("id") // 8)
    named, usual = (scorer(task="asr", likelihood=name).fit(table) for name in ("bernoulli", "auto"))
    assert named.predict(table).equals(usual.predict(table)) and usual.likelihood_ == "bernoulli"
    assert usual.predict_proba(table).columns == ["0", "1"]
    assert_allclose(usual.predict_proba(table)["1"], usual.predict(table)["prediction"])


def graded_by(name, table, seed):
    given = table["score"] - SEVERITY[name] + np.random.default_rng(seed).normal(0, 0.3, table.height)
    return table.with_columns(label=((2 * given).round() / 2).clip(0, 5), grader=pl.lit(name))


@pytest.mark.slow
def test_severities_are_recovered_and_predictions_are_for_the_average_grader():
    answers = marks(120)
    parts = [graded_by("Ann", answers, 1), graded_by("Bo", answers[:40], 2), graded_by("Cy", answers[80:], 3)]
    fitted = scorer(step=0.5).fit(pl.concat(parts[:2]))
    with warnings.catch_warnings():
        warnings.simplefilter("error", Notice)  # no label is replaced, and the likelihood is no news
        fitted.update(parts[2])
    severity = 5 * fitted.posterior_.posterior["severity"]
    assert severity["grader"].values.tolist() == list(SEVERITY) and len(fitted.result_.labelled) == 200
    assert_allclose(severity.mean(["chain", "draw"]), list(SEVERITY.values()), atol=0.15)
    new = marks(500, seed=4).filter(pl.col("u") < 0.5)
    assert abs((fitted.predict(new)["prediction"] - new["label"]).mean()) < 0.15
    with pytest.warns(Notice, match="40 of these rows were labelled before"):
        assert len(fitted.update(parts[1].with_columns(grader=pl.lit("bo"))).result_.labelled) == 200


def test_one_grader_changes_nothing(stepped):
    named = scorer(step=0.5).fit(marks(80).with_columns(grader=pl.lit("Ann")))
    assert named.predict(marks(9)).equals(stepped.predict(marks(9)))
    assert len(named.update(marks(80)).result_.labelled) == 80


@pytest.mark.parametrize(
    ("graded", "notice"),
    [
        (marks(200).filter(pl.col("label") >= 4.5).head(80), "or nearly all, are close to"),
        (marks(400).filter(pl.col("u") < 0.25).head(80).with_columns(label=0.0), "labels are 0"),
    ],
    ids=["only good answers", "all zero"],
)
def test_narrow_labels_get_a_notice_and_intervals_that_widen_away_from_them(graded, notice):
    with pytest.warns(Notice, match=notice):
        fitted = scorer().fit(graded)
    middle = graded["u"].median()
    scored = fitted.predict(pl.DataFrame({"u": [middle, 1 - middle]}))
    near, far = scored["upper"] - scored["lower"]
    assert near <= 0.5 and far > 2


@pytest.mark.slow
@pytest.mark.parametrize("zero", [False, True])
def test_on_mohler_sixty_narrow_grades_do_not_make_the_others_look_certain(public_data, zero):
    table = corpora.mohler().filter(pl.col("domain").is_in(["assignment 1", "assignment 2"])).drop("question")
    graded = table.filter(pl.col("label") <= 3 if zero else pl.col("label") >= 4.5).sample(60, seed=0)
    graded = graded.with_columns(label=0.0) if zero else graded
    with pytest.warns(Notice, match="All 60 sas labels"):
        fitted = Scorer(features="light", label_range=(0, 5)).fit(graded)
    own, others = (fitted.predict(rows) for rows in (graded, table.join(graded, "text_b", "anti")))
    near, far = ((scored["upper"] - scored["lower"]).median() for scored in (own, others))
    assert far > max(2 * near, 1)
    assert zero or others.select(pl.col("label").is_between("lower", "upper").mean()).item() > 0.85
