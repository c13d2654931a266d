"""The files of release 0.2.0 (commit ab544b1) open, and give the answers that `record.py` recorded."""

import pytest

import stsjax
from stsjax.text.encoder import ModelDownloadError
from tests.release.cases_0_2 import CASES, FOLDER, MODELS, STAMP, contents, model_file
from tests.release.compare import differences, recorded
from tests.release.environment import rounds_as

RULES = "format2/overruled.rules"
REDRAWN = (
    "format2/sas_censored.update"  # The latent scores draw from other random streams than the release's.
)
pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")


@pytest.fixture(scope="module")
def same_environment():
    return rounds_as(STAMP)


def check(ask, name, same_environment):
    try:
        answer = ask()
    except ModelDownloadError as error:
        pytest.skip(str(error))
    # An encoder computes in float32, whose rounding depends on the CPU.
    tolerance = 1e-4 if name == "format2/meaning" else 1e-6
    same_draws = (same_environment and name != REDRAWN) or not CASES[name].sampled
    wrong = list(differences(answer, recorded(name), same_draws=same_draws, tolerance=tolerance))
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", [name for name in CASES if name != RULES])
def test_the_answer_is_the_releases(name, same_environment, tmp_path):
    check(lambda: CASES[name].answer(tmp_path), name, same_environment)


def test_labels_still_overrule_the_rules_and_a_refusal_gets_its_measured_probability(tmp_path):
    found, old = CASES[RULES].answer(tmp_path), recorded(RULES)
    # The instructor graded the reference itself and a reversal against the rules. The last answer is blank.
    for name in ("prediction", "lower", "upper"):
        assert [found[name][row] for row in (0, 1, 3)] == pytest.approx([old[name][row] for row in (0, 1, 3)])
    assert found["prediction"][2] == pytest.approx(old["prediction"][2] * (1 - 0.98) / (1 - 0.85))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_that_is_saved_again_gives_the_releases_answer(name, same_environment, tmp_path):
    def ask():
        stsjax.load(model_file(name)).save(tmp_path / "again.stsjax")
        return contents(stsjax.load(tmp_path / "again.stsjax"), name)

    check(ask, f"format2/{name}", same_environment)


@pytest.mark.parametrize("name", MODELS)
def test_the_recorded_labels_are_all_that_the_model_was_given(name):
    held, given = recorded(f"format2/{name}")["labels"], MODELS[name].labelled
    assert held["count"] == given.height
    if name not in ("ranked_list", "sas_ordinal"):  # whose labels are entries, and points of several scales
        assert sorted(held["values"]) == pytest.approx(given["label"].sort().to_list())


def test_every_fixture_has_its_case():
    assert {path.stem for path in FOLDER.glob("*.stsjax")} == set(MODELS)
    assert {f"format2/{path.stem}" for path in FOLDER.glob("*.json") if path != STAMP} == set(CASES)
