import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors import safe_open

import stsjax
from stsjax import InputError, Prior, storage
from stsjax.features import sets
from stsjax.fitting import design
from stsjax.fitting.standardizer import Standardizer
from stsjax.model.prior import PRIORS
from stsjax.storage import format1, format2
from tests.release.cases_0_2 import DECIDED_BY_RULES, model_file, sas

PACKAGE = Path(stsjax.__file__).parent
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
    saved.write_bytes(saved.read_bytes().replace(b'"stsjax":"3"', b'"stsjax":"9"'))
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


@pytest.mark.parametrize("number", storage.DOCUMENTS)
def test_each_format_keeps_its_scores_and_its_prior_when_the_defaults_change(number, monkeypatch):
    path = FIXTURES / f"format{number}.stsjax"
    scores, prior = check_scores(number), stsjax.load(path).prior_
    changes = {"noise_floor": 0.3, "noise_scatter": 1.0, "text_sharpness": 9.0, "peers": False}
    for name in ("weak", "shipped"):
        monkeypatch.setitem(PRIORS, name, replace(PRIORS[name], **changes))
    assert Prior.named("shipped").noise_floor == 0.3
    assert_frame_equal(check_scores(number), scores, check_exact=True)
    assert stsjax.load(path).prior_ == prior


def test_the_migrations_leave_no_number_to_a_default():
    switches = {"name", "uniform", "use_pretrained", "standardize", "question_level", "text_effect"}
    assert {*switches, *format1.NUMBERS, *format2.in_format_3({"scale_log_sd": 1}), "pretrained"} == {
        f.name for f in fields(Prior)
    }
    assert format2.ADDED_TO_PRIOR["lists"].keys() == Prior().lists._asdict().keys()


def test_the_header_names_no_class(saved):
    source = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    with safe_open(saved, "numpy") as file:
        words = set(re.findall(r"\w+", file.metadata()["about"] + " ".join(file.keys())))
    assert not words & set(re.findall(r"^class (\w+)", source, re.MULTILINE))


PREDICT = """
import json, sys, warnings
import polars as pl
import stsjax

warnings.simplefilter("ignore")
for path in sys.argv[2:]:
    table, scorer = pl.read_json(sys.argv[1]), stsjax.load(path)
    found = scorer.grades(table, accept=0.3, step=1).results
    found = found.with_columns(mean=scorer.predict(table)["prediction"])
    print(json.dumps(found.to_dict(as_series=False)))
"""


@pytest.mark.filterwarnings("ignore::stsjax.Notice")
def test_renaming_classes_and_rewording_flags_changes_no_prediction(tmp_path, monkeypatch, capsys):
    copy = shutil.copytree(PACKAGE, tmp_path / "stsjax", ignore=shutil.ignore_patterns("__pycache__"))
    for path in copy.rglob("*.py"):
        renamed = r"\b(Dataset|TaskDesign|Standardizer|TreePosterior|Posterior|Peers|Choice|LabelRange)\b"
        text = re.sub(renamed, r"Renamed\1", path.read_text(encoding="utf-8"))
        path.write_text(re.sub(r'(?m)^(    Flag\.(\w+)): ".*",$', r'\1: "see \2",', text), encoding="utf-8")
    rows = pl.concat([sas(6, 8), DECIDED_BY_RULES], how="diagonal").drop("label", "id")
    rows.write_json(table := tmp_path / "rows.json")
    models = [*(FIXTURES / f"format{number}.stsjax" for number in storage.DOCUMENTS), model_file("overruled")]
    arguments = [str(each) for each in (table, *models)]

    command, environment = (
        [sys.executable, "-c", PREDICT, *arguments],
        os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    changed = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    monkeypatch.setattr(sys, "argv", ["", *arguments])
    exec(PREDICT, {})
    for new, old in zip(changed.stdout.splitlines(), capsys.readouterr().out.splitlines(), strict=True):
        new, old = (pl.DataFrame(json.loads(line)) for line in (new, old))
        assert_frame_equal(new.drop("review"), old.drop("review"))
        assert (new["review"] != old["review"]).equals(old["review"] != "") and new["review"].str.contains(
            "see "
        ).any()


def test_a_format_1_model_saved_again_is_the_same_model(tmp_path):
    old, table = stsjax.load(FIXTURES / "format1.stsjax"), pl.read_csv(FIXTURES / "format1.csv")[:, :4]
    old.save(tmp_path / "model")
    assert_frame_equal(stsjax.load(tmp_path / "model").predict(table), old.predict(table), check_exact=True)


def test_loading_makes_no_choice(grader, answers, saved, monkeypatch):
    for owner, name in [(Standardizer, "fit"), (design, "choose"), (design, "are_narrow")]:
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
