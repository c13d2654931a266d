import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stsjax
from stsjax.cli.main import main
from stsjax.data.example import example
from stsjax.evaluation.calibration import reliability
from stsjax.features.reader import unit
from stsjax.features.sets import FeatureSet
from stsjax.ranking import near_pairs
from stsjax.scoring import shipped
from tests.text.downloads import downloaded

FAQ = pl.read_csv(Path(__file__).parents[1] / "faq" / "faq.csv")
MORE = {
    "again": "how do i  reset my password?",
    "parcel": "Where can I track my parcel online?",
    "cancel": "How do I cancel my order?",  # a second wording, and so no duplicate
    "blank": "",
    "empty": "",
}
LIST = pl.concat([FAQ, pl.DataFrame({"id": MORE.keys(), "question": MORE.values()})])


def test_the_neighbours_are_those_of_a_full_comparison(monkeypatch):
    monkeypatch.setattr(near_pairs, "TEXTS_PER_BLOCK", 7)
    vectors = unit(np.random.default_rng(0).normal(size=(40, 5)))
    cosines = (vectors @ vectors.T - 2 * np.eye(40))[:, :30]  # The last ten texts are not on the list.
    nearest, found = near_pairs.nearest_others(vectors, 30)
    assert (np.sort(nearest) == np.sort(np.argsort(-cosines)[:, : near_pairs.NEIGHBOURS])).all()
    assert found == pytest.approx(np.take_along_axis(cosines, nearest, axis=1))


@pytest.mark.parametrize("features", shipped.SETS)
def test_case_61_a_retyped_question_is_near_one_and_one_about_another_thing_is_low(features):
    cat = "Can I bring my cat to the shop?"
    texts = [*FAQ["question"][:5], cat, cat.rstrip("?"), cat.replace("cat", "dog")]
    scorer = stsjax.Scorer(features=features)
    found = downloaded(partial(scorer.duplicates, threshold=0), texts).filter(text_a=cat)
    assert found.filter(text_b=texts[-2])["prediction"].item() > 0.95
    assert found.filter(text_b=texts[-1])["prediction"].item() < 0.35


def test_case_61_rewordings_in_other_words_are_scored_and_the_probabilities_hold():
    reworded = pl.read_csv(Path(__file__).parents[1] / "faq" / "labelled.csv")
    texts, entries = [*FAQ["question"], *reworded["query"]], [*FAQ["id"], *reworded["right entry"]]
    entry = dict(zip(texts, entries, strict=True))
    found = stsjax.Scorer(features="light").duplicates(texts, threshold=0)
    same = np.array([entry[a] == entry[b] for a, b in found.select("text_a", "text_b").iter_rows()])
    assert same.sum() == reworded.height
    assert reliability(same.astype(float), found["prediction"].to_numpy()).error < 0.1


@pytest.mark.parametrize("name", shipped.SETS)
def test_the_prior_was_learned_on_the_features_of_the_other_priors(name):
    file = json.loads(
        (Path(stsjax.__file__).parent / "model/shipped" / name / "duplicates.json").read_bytes()
    )
    assert file["fingerprint"] == shipped.read(name)["sts"]["fingerprint"]


def test_the_prior_follows_the_scale_of_another_encoder(monkeypatch):
    feature_set = FeatureSet("light")
    usual, sts = shipped.for_duplicates(feature_set), shipped.priors(feature_set)["sts"]
    halved = {
        "centre": [0.5 + each / 2 for each in sts["centre"]],
        "width": [each / 2 for each in sts["width"]],
    }
    monkeypatch.setattr(shipped, "priors", lambda _: {"sts": sts | halved})
    own, at = shipped.for_duplicates(feature_set), usual["columns"].index("cosine")
    assert own["centre"][at] == pytest.approx(0.5 + usual["centre"][at] / 2)
    assert own["width"][at] == pytest.approx(usual["width"][at] / 2)


def test_labels_may_name_texts_off_the_list_and_a_repeated_pair_takes_its_last_label():
    track, parcel = FAQ.filter(id="track")["question"].item(), MORE["parcel"]
    rows = [(track, parcel, 1), ("Is it raining?", "Does it rain?", 1), (parcel, track, 0)]
    labels = pl.DataFrame(rows, ["text_a", "text_b", "label"], orient="row")
    found, again = (
        stsjax.Scorer(features="light").duplicates(LIST, each, threshold=0) for each in (labels, labels[1:])
    )
    assert found.filter(id_a="track", id_b="parcel")["prediction"].item() == 0
    assert_frame_equal(found, again)


def test_a_fitted_model_of_similarity_scores_on_its_own_scale():
    pairs = example().filter(task="sts").select("text_a", "text_b", "label")
    found = stsjax.Scorer(features="light", label_range=(0, 5)).fit(pairs).duplicates(LIST)
    assert found.row(0, named=True)["prediction"] == 5
    assert found["prediction"].min() >= 4


def test_repeats_and_rewordings_are_found_with_no_labels():
    scorer = stsjax.Scorer(features="light")
    found = scorer.duplicates(LIST)
    assert found.columns == ["id_a", "id_b", "text_a", "text_b", "prediction"]
    assert found.select("id_a", "id_b").rows()[:2] == [("password", "again"), ("track", "parcel")]
    assert (found["prediction"][2:] < 0.6).all()
    assert scorer.duplicates(["alone"]).schema == found.schema


def test_labels_stand_and_teach_the_other_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    things = ["lamp", "bicycle", "piano", "kettle", "sofa", "camera", "ladder"]
    texts = [f"How much does a {kind} {thing} cost?" for thing in things for kind in ("large", "big")]
    pl.DataFrame({"text": texts}).write_csv("list.csv")
    Path("labels.csv").write_text("id_a,id_b,same\n" + "".join(f"{n},{n + 1},no\n" for n in range(1, 13, 2)))
    line = ["duplicates", "list.csv", "--features", "light", "--threshold", "0", "-o"]
    assert main([*line, "before.csv"]) == main([*line, "after.csv", "--labels", "labels.csv"]) == 0
    before, after = (pl.read_csv(f"{name}.csv") for name in ("before", "after"))
    assert after.filter(id_a=1, id_b=2)["prediction"].item() == 0
    assert (
        after.filter(id_a=13, id_b=14)["prediction"].item()
        < before.filter(id_a=13, id_b=14)["prediction"].item() - 0.1
    )


def test_a_label_is_yes_or_no():
    with pytest.raises(stsjax.InputError, match="row 1, column 'label': write 1 for the same"):
        stsjax.Scorer().duplicates(LIST, pl.DataFrame({"text_a": ["a"], "text_b": ["b"], "label": [4]}))
