import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stsjax
from stsjax import InputError
from stsjax.features import sets
from stsjax.scoring import storage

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
    with pytest.raises(InputError, match="another version"):
        stsjax.load(saved)


def test_format_1_keeps_its_scores():
    expected = pl.read_csv(FIXTURES / "format1.csv")
    scored = stsjax.load(FIXTURES / "format1.stsjax").predict(
        expected.select("domain", "prompt", "text_a", "text_b")
    )
    assert_frame_equal(scored.drop("review"), expected, abs_tol=1e-4)
