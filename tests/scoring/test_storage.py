import json
from dataclasses import fields, replace
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stsjax
from stsjax import InputError, Prior, Scorer
from stsjax.features import sets
from stsjax.fitting.grouping import Grouping
from stsjax.fitting.standardizer import Standardizer
from stsjax.model.prior import PRIORS
from stsjax.model.text_effect import Basis
from stsjax.model.tree import Tree
from stsjax.scoring import storage
from stsjax.scoring.storage import format1

FIXTURES = Path(__file__).parent / "saved"


@pytest.fixture
def saved(grader, tmp_path):
    grader.save(tmp_path / "model.stsjax")
    return tmp_path / "model.stsjax"


def test_a_loaded_model_gives_the_same_numbers_and_posterior(grader, answers, saved):
    loaded = stsjax.load(saved)
    assert_frame_equal(loaded.predict(answers), grader.predict(answers), abs_tol=1e-10)
    assert loaded.posterior_.posterior.equals(grader.posterior_.posterior)


def test_the_file_holds_none_of_the_text(answers, saved):
    content = saved.read_bytes()
    for text in answers.select(pl.concat_list("prompt", "text_a", "text_b")).to_series().explode().unique():
        assert len(text) < 8 or json.dumps(text)[1:-1].encode() not in content


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"text_a,text_b\na,b\n",
        lambda content: content[:-100],
        lambda content: content[:-100] + bytes([content[-100] ^ 1]) + content[-99:],
        lambda content: content.replace(b"adaptive", b"adaptivf"),
    ],
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match=r"model.stsjax is damaged"):
        stsjax.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"stsjax":"2"', b'"stsjax":"9"'))
    with pytest.raises(InputError, match=r"format 9.*Upgrade"):
        stsjax.load(saved)


def test_a_file_over_the_limit_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        stsjax.load(saved)


def test_features_from_another_extractor_are_refused(saved, monkeypatch):
    monkeypatch.setattr(sets.SETS["light"], "version", 99)
    with pytest.raises(InputError, match="no version 2 of the 'light' features"):
        stsjax.load(saved)


def check_scores(number):
    expected = pl.read_csv(FIXTURES / f"format{number}.csv")
    scored = stsjax.load(FIXTURES / f"format{number}.stsjax").predict(
        expected.select("domain", "prompt", "text_a", "text_b")
    )
    assert_frame_equal(scored.drop("review"), expected, abs_tol=1e-4)
    return scored


@pytest.mark.parametrize("number", storage.READERS)
def test_each_format_keeps_its_scores_and_its_prior_when_the_defaults_change(number, monkeypatch):
    path = FIXTURES / f"format{number}.stsjax"
    scores, prior = check_scores(number), stsjax.load(path).prior_
    changes = {"noise_floor": 0.3, "noise_scatter": 1.0, "text_sharpness": 9.0, "peers": False}
    for name in ("weak", "shipped"):
        monkeypatch.setitem(PRIORS, name, replace(PRIORS[name], **changes))
    assert Scorer().prior_value.noise_floor == 0.3
    assert_frame_equal(check_scores(number), scores, check_exact=True)
    assert stsjax.load(path).prior_ == prior


def test_format_1_leaves_no_number_to_a_default():
    assert {*format1.prior_fields("weak"), "pretrained"} == {field.name for field in fields(Prior)}


def test_a_format_1_model_saved_again_is_the_same_model(tmp_path):
    old, table = stsjax.load(FIXTURES / "format1.stsjax"), pl.read_csv(FIXTURES / "format1.csv")[:, :4]
    old.save(tmp_path / "model")
    assert_frame_equal(stsjax.load(tmp_path / "model").predict(table), old.predict(table), check_exact=True)


def test_a_format_1_model_finds_no_column_that_the_release_did_not():
    old = stsjax.load(FIXTURES / "format1.stsjax")
    table = pl.read_csv(FIXTURES / "format1.csv").select("domain", "text_a", "text_b", question="prompt")
    assert_frame_equal(
        old.predict(table.with_columns(max_score=10)).drop("question", "max_score"),
        old.predict(table.drop("question")),
    )


def test_loading_builds_nothing(grader, answers, saved, monkeypatch):
    for owner, name in [(Basis, "fit"), (Standardizer, "fit"), (Tree, "grow"), (Grouping, "of")]:
        monkeypatch.delattr(owner, name)
    assert_frame_equal(stsjax.load(saved).predict(answers), grader.predict(answers), check_exact=True)


def test_a_model_keeps_its_version_of_the_features(grader, answers, saved, monkeypatch):
    class Newer(sets.Recipe):
        version, previous = 3, sets.SETS["light"]

        def compute(self, pairs, feature_set):
            raise AssertionError("the model was fitted on version 2")

    expected = grader.predict(answers)
    monkeypatch.setitem(sets.SETS, "light", Newer())
    assert_frame_equal(stsjax.load(saved).predict(answers), expected)
