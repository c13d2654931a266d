"""Today's code gives the answers of release 0.1.0 (commit 94dac63). `record.py` recorded them."""

from dataclasses import replace

import pytest
from huggingface_hub import hf_hub_download

import stsjax
from stsjax import InputError
from stsjax.features.sets import SETS, FeatureSet, recipe_of
from stsjax.model.prior import PRIORS
from stsjax.scoring import shipped
from tests.release.cases import CASES, HERE, MODELS, STAMP, model_file
from tests.release.compare import differences, recorded
from tests.release.environment import rounds_as

ENCODER = "format1/default_encoder"
SLOW = ("runs/nuts", "runs/metropolis")


@pytest.fixture(scope="module")
def same_environment():
    return rounds_as(STAMP)


@pytest.fixture(autouse=True)
def prior_of_the_release(monkeypatch):
    """The shipped prior may improve. So a fresh fit gets the release's, which its saved models hold."""
    priors = {}
    for name in ("no_labels", "ranked_list"):
        priors |= stsjax.load(model_file(name)).prior_.pretrained
    monkeypatch.setattr(shipped, "priors", lambda _: priors)


@pytest.fixture(autouse=True)
def features_of_the_release(monkeypatch):
    """Likewise, a fresh fit gets the version of `light` that the release had."""
    monkeypatch.setitem(SETS, "light", recipe_of(FeatureSet("light", version=1)))


@pytest.fixture(autouse=True)
def embeddings_of_the_release(monkeypatch):
    """Likewise, a fresh fit keeps its embeddings whole."""
    for name, prior in PRIORS.items():
        monkeypatch.setitem(PRIORS, name, replace(prior, text_dimensions=None))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in SLOW else [])
        for name in CASES
        if name != ENCODER
    ],
)
def test_the_answer_is_the_releases(name, same_environment, tmp_path):
    case = CASES[name]
    same_draws = same_environment or not case.sampled
    wrong = list(differences(case.answer(tmp_path), recorded(name), same_draws=same_draws))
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
