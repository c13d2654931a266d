"""A scorer as a Python object: its attributes, its copies, and the tables that it takes."""

import copy
import pickle
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpyro import distributions as dist
from polars.testing import assert_frame_equal

import stsjax
from stsjax import InputError, Prior, Scorer
from stsjax.cli.main import main
from stsjax.model.likelihoods import LIKELIHOODS, Gaussian
from tests.scoring.conftest import simulate

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")


def test_settings_are_attributes_and_a_change_counts_from_the_next_fit(numeric, numbers):
    assert (numeric.prior, numeric.features, numeric.label_range) == ("paper", ["u", "v"], (0, 1))
    assert numeric.levels is None and numeric.levels_ == ["domain"]
    changed = copy.copy(numeric)
    changed.seed = 1
    assert_frame_equal(changed.predict(numbers), numeric.predict(numbers))
    assert not changed.fit(numbers).predict(numbers).equals(numeric.predict(numbers))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_predicts_alike_and_learns_apart(grader, answers, clone):
    expected, twin = grader.predict(answers), clone(grader)
    assert_frame_equal(twin.predict(answers), expected, check_exact=True)
    twin.update(answers.with_columns(label=5 - pl.col("label")))
    assert_frame_equal(grader.predict(answers), expected, check_exact=True)


def test_predicting_changes_nothing(grader, answers):
    for scorer in (Scorer(task="sas", features="light", label_range=(0, 5)), grader):
        before = pickle.dumps(scorer)
        scorer.predict(answers)
        scorer.suggest(answers, 1)
        assert pickle.dumps(scorer) == before


@pytest.mark.slow
def test_an_unfitted_scorer_takes_each_tables_own_levels(answers):
    scorer = Scorer(task="sas", features="light", label_range=(0, 5))
    scorer.predict(answers)
    assert scorer.update(answers.with_columns(domain=pl.lit("a"))).levels_ == ["domain"]


def test_a_pandas_index_survives(numeric, numbers):
    table = pd.DataFrame(numbers.drop("label").to_dict(as_series=False))
    assert numeric.predict(table.iloc[[7, 3]])["index"].to_list() == [7, 3]
    named = table.set_index([pd.Index(range(100, 220), name="student"), "domain"], drop=False)
    scored = numeric.predict(named)
    assert scored.columns == ["domain", "u", "v", "student", "prediction", "lower", "upper", "review"]
    assert scored["student"].to_list() == list(range(100, 220))
    chosen = numeric.suggest(table, 3)
    assert table.loc[chosen["index"].to_list(), "u"].tolist() == chosen["u"].to_list()


@pytest.mark.parametrize(
    "keywords",
    [
        {"task": 1},
        {"levels": 3},
        {"levels": [None]},
        {"features": 1},
        {"features": [1.5]},
        {"encoder": None},
        {"cross_encoder": 1},
        {"model": ["adaptive"]},
        {"prior": {"noise": 1}},
        {"sampler": None},
        {"seed": "one"},
        {"draws": [1]},
        {"chains": 2.7},
        {"log_likelihood": "no"},
        {"device": 0},
        {"label_range": 5},
    ],
)
def test_a_keyword_of_the_wrong_type_is_an_input_error(keywords):
    with pytest.raises(InputError, match=next(iter(keywords)).replace("_", ".")):
        Scorer(**keywords)


def test_an_argument_of_the_wrong_type_is_an_input_error(numeric, numbers):
    calls = [
        lambda: numeric.predict("pairs.csv"),
        lambda: numeric.predict(numbers, interval="0.9"),
        lambda: numeric.suggest(numbers, n="3"),
        lambda: numeric.update({"u": [1]}),
        lambda: numeric.rank(["a"], ["b"], top=None),
        lambda: numeric.save(None),
        lambda: stsjax.load(3),
        lambda: stsjax.read_pairs(None),
        lambda: stsjax.read_pairs(numbers, task=3),
    ]
    for call in calls:
        with pytest.raises(InputError):
            call()


@pytest.mark.parametrize("header", ["score", "Label", "Points"])
def test_labels_under_a_usual_header_are_learned_from(grader, answers, header):
    scorer = Scorer(task="sas", features="light", label_range=(0, 5)).fit(answers.rename({"label": header}))
    assert_frame_equal(scorer.predict(answers), grader.predict(answers))


def test_side_columns_of_exactly_named_pairs_change_nothing(grader, answers):
    table = answers.select("text_a", "text_b")
    wider = table.with_columns(question=pl.int_range(48) // 12, score=1.0)
    assert_frame_equal(grader.predict(wider).drop("question", "score"), grader.predict(table))
    assert_frame_equal(grader.suggest(wider, 3).drop("question", "score"), grader.suggest(table, 3))


def test_a_named_level_must_be_in_the_table(numbers):
    scorer = Scorer(features=["u", "v"], levels="domain", prior="paper", label_range=(0, 1)).fit(numbers)
    with pytest.raises(InputError, match="level column 'domain'"):
        scorer.predict(numbers.drop("domain"))


def test_a_fitted_prior_gives_the_same_fit_again_also_as_a_subclass(grader, answers, numbers, tmp_path):
    class Mine(Prior):
        pass

    prior = Mine(**vars(grader.prior_))
    Scorer(task="sas", features="light", label_range=(0, 5), prior=prior).fit(answers).save(tmp_path / "m")
    assert_frame_equal(stsjax.load(tmp_path / "m").predict(answers), grader.predict(answers))
    with pytest.raises(InputError, match="pretrained on other features"):
        Scorer(features=["u"], label_range=(0, 1), prior=prior).fit(numbers)


def test_saving_spares_a_file_that_is_no_model(numeric, tmp_path):
    (path := tmp_path / "grades.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="not a stsjax model"):
        numeric.save(path)
    assert path.read_text() == "a,b\n1,2\n"


def test_a_question_in_a_script_without_spaces_is_no_id(answers):
    assert set(stsjax.read_pairs(answers.with_columns(item=pl.lit("光合作用是什么")))["question_id"]) == {""}


def test_python_and_the_commands_read_maximum_points_alike(answers, tmp_path):
    most = pl.when(pl.int_range(pl.len()) < 24).then(2).otherwise(10)
    sheet = answers.select(
        **{"Question text": "prompt", "Model answer": "text_a", "Student answer": "text_b"},
        **{"Max points": most, "Points": pl.col("label") * most / 5},
    )
    sheet.write_csv(path := tmp_path / "sheet.csv")
    assert main(["score", str(path), "--features", "light", "-o", str(tmp_path / "out.csv")]) == 0
    expected = pl.read_csv(tmp_path / "out.csv")["prediction"].to_numpy()
    for table in (sheet, stsjax.read_pairs(path)):
        scored = Scorer(features="light").fit(table).predict(table)
        assert scored["prediction"].to_numpy() == pytest.approx(expected)
    assert expected[:24].max() <= 2 < expected[24:].max()


def test_one_name_in_two_unicode_forms_is_one_domain():
    names = [unicodedata.normalize(form, "Café") for form in ("NFC", "NFD")]
    scorer = Scorer(features=["u", "v"], prior="paper", label_range=(0, 1)).fit(
        simulate([*names, "a", "b"], 30)
    )
    assert scorer.posterior_.posterior["domain"].to_numpy().tolist() == ["a", "b", names[0]]


def test_a_question_is_named_by_its_id(answers, tmp_path):
    table = answers.with_columns(pl.format("Q{}", pl.int_range(48) // 12).alias("Question ID"))
    Scorer(task="sas", features="light", label_range=(0, 5)).fit(table).save(tmp_path / "model")
    names = stsjax.load(tmp_path / "model").posterior_.posterior["question"].to_numpy()
    assert sorted(names) == ["Q0", "Q1", "Q2", "Q3"]


def test_a_number_of_the_prior_moves_the_posterior(answers):
    prior = Prior.named("shipped", noise=0.3, noise_log_sd=0.01)
    scorer = Scorer(task="sas", features="light", label_range=(0, 5), prior=prior).fit(answers)
    assert scorer.posterior_.posterior["noise_typical"].mean() == pytest.approx(0.3, rel=0.02)


def test_a_likelihood_from_outside_is_one_class_and_one_entry(monkeypatch, tmp_path):
    @dataclass(frozen=True)
    class Heavy(Gaussian):
        name = "heavy"

        def distribution(self, score, noise):
            return dist.StudentT(3.0, score, noise)

    monkeypatch.setitem(LIKELIHOODS, Heavy.name, Heavy)
    clean = simulate(["a"], 60, noise=0.02).drop("domain")
    spoilt = clean.with_columns(label=pl.when(pl.int_range(60) < 8).then(1.0).otherwise("label"))
    keywords = {"features": ["u", "v"], "prior": "weak", "label_range": (0, 1), "likelihood": "heavy"}
    for sampler in ("ep", "gibbs"):
        with pytest.raises(InputError, match="nuts"):
            Scorer(**keywords, sampler=sampler).fit(spoilt)
    Scorer(**keywords, chains=1, warmup=200, draws=200).fit(spoilt).save(tmp_path / "model")
    bias = np.mean((stsjax.load(tmp_path / "model").predict(clean)["prediction"] - clean["label"]).to_numpy())
    assert abs(bias) < 0.25 * (spoilt["label"] - clean["label"]).mean()  # which is a Gaussian's bias
