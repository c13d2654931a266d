from pathlib import Path

import numpy as np
import polars as pl
import pytest

import stsjax
from stsjax.cli.main import main
from stsjax.features.reader import unit
from stsjax.scoring import duplicates

FAQ = pl.read_csv(Path(__file__).parents[1] / "faq" / "faq.csv")
MORE = {
    "again": "how do i  reset my password?",
    "parcel": "Where can I track my parcel online?",
    "cancel": "How do I cancel my order?",  # a second wording, and so no duplicate
    "blank": "",
    "empty": "",
}
LIST = pl.concat([FAQ, pl.DataFrame({"id": MORE.keys(), "question": MORE.values()})])


def test_near_pairs_are_those_of_a_full_comparison(monkeypatch):
    monkeypatch.setattr(duplicates, "TEXTS_PER_BLOCK", 7)
    vectors = unit(np.random.default_rng(0).normal(size=(40, 5)))
    cosines = vectors @ vectors.T
    expected = {
        tuple(sorted((row, other)))
        for row in range(40)
        for other in np.argsort(-cosines[row])[1 : 1 + duplicates.NEIGHBOURS]
        if cosines[row, other] >= duplicates.LEAST_COSINE
    }
    assert sorted(map(tuple, duplicates.near_pairs(vectors))) == sorted(expected)


def test_repeats_and_rewordings_are_found_with_no_labels():
    scorer = stsjax.Scorer(features="light")
    found = scorer.duplicates(LIST)
    assert found.columns == ["id_a", "id_b", "text_a", "text_b", "prediction"]
    assert found.select("id_a", "id_b").rows() == [("password", "again"), ("track", "parcel")]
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
