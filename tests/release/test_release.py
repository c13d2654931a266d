"""The files of release 0.1.0 (commit 94dac63) and fresh fits give the answers that `record.py` recorded."""

import pytest
from huggingface_hub import hf_hub_download

import stsjax
from stsjax import InputError
from stsjax.grading import suggest
from tests.release.cases import CASES, FRESH, FRESH_STAMP, HERE, MODELS, REDRAWN, STAMP, model_file
from tests.release.compare import differences, recorded
from tests.release.environment import rounds_as
from tests.release.inputs import FAQ, MORE_QUERIES

ENCODER = "format1/default_encoder"
SLOW = ("runs/nuts", "runs/metropolis")


@pytest.fixture(scope="module")
def same_environment():
    return rounds_as(STAMP)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in SLOW else [])
        for name in CASES
        if name != ENCODER
    ],
)
def test_the_answer_is_the_releases(name, same_environment, tmp_path, monkeypatch):
    case, old = CASES[name], recorded(name)
    if name not in FRESH:  # The release drew no random checks, and its most informative rows must remain.
        monkeypatch.setattr(suggest, "CHECK_SHARE", 0)
    if name == "commands/grade_model":  # The closing lines now count the answers that are left to read.
        old = {command: {"table": found["table"]} for command, found in old.items()}
    same_draws = (
        rounds_as(FRESH_STAMP) if name in FRESH else same_environment and name not in REDRAWN
    ) or not case.sampled
    wrong = list(differences(case.answer(tmp_path), old, same_draws=same_draws))
    assert not wrong, "\n".join(wrong)


def test_a_model_of_the_default_encoder_gives_the_releases_answer(same_environment, tmp_path):
    try:
        answer = CASES[ENCODER].answer(tmp_path)
    except InputError:
        if not encoder_is_within_reach():
            pytest.skip("the default encoder is not cached, and cannot be downloaded")
        raise
    # The encoder computes in float32, whose rounding depends on the CPU.
    wrong = list(differences(answer, recorded(ENCODER), tolerance=1e-6 if same_environment else 1e-4))
    assert not wrong, "\n".join(wrong)


def test_a_model_of_a_list_from_the_first_release_says_that_it_cannot_learn():
    with pytest.raises(InputError, match="start from no model"):
        stsjax.load(model_file("ranked_list")).update(MORE_QUERIES, FAQ)


def encoder_is_within_reach():
    try:
        hf_hub_download(
            "sentence-transformers/all-MiniLM-L6-v2",
            "model.safetensors",
            revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        )
    except OSError:
        return False
    return True


def test_every_fixture_has_its_case():
    assert {path.stem for path in HERE.glob("format1/*.stsjax")} == set(MODELS)
    answers = (path for path in HERE.glob("*/*.json") if path.parent.name != "format2")
    assert {f"{path.parent.name}/{path.stem}" for path in answers} == set(CASES)


@pytest.mark.parametrize(
    ("change", "noticed", "noticed_with_other_draws"),
    [
        ({"prediction": [4.0000001, 1.0]}, False, False),
        ({"prediction": [4.0, 1.00001]}, True, False),
        ({"prediction": [4.0, 1.5]}, True, True),
        ({"prediction": [4.0, float("nan")]}, True, True),
        ({"prediction": [4.0, None]}, True, True),
        ({"prediction": [4.0]}, True, True),
        ({"id": ["b", "a"]}, True, True),
        ({"stdout": "The error is 0.52 points."}, False, False),
        ({"stdout": "Error: 0.53"}, True, False),
    ],
)
def test_the_comparison_notices_a_change(change, noticed, noticed_with_other_draws):
    old = {"id": ["a", "b"], "prediction": [4.0, 1.0], "stdout": "Error: 0.52"}
    assert any(differences(old | change, old)) == noticed
    assert any(differences(old | change, old, same_draws=False)) == noticed_with_other_draws
