"""Grading against key points that add up."""

import numpy as np
import polars as pl
import pytest

import stsjax
from stsjax import Prior, Scorer
from stsjax.errors import Notice
from stsjax.features.sets import FeatureSet
from stsjax.scoring import answers as answer_features
from stsjax.sheets.load import read_pairs

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
QUESTION = "Why do we have seasons?"
POINTS = ["The axis of the Earth is tilted", "One orbit takes a year", "Direct sunlight gives more heat"]
TILT, YEAR, HEAT = "The Earth's axis has a tilt.", "An orbit takes one year.", "Direct sunlight heats more."
PADDING = "We read about this in class. My favourite month is June, when the holidays begin."


def sheet(answers, points=POINTS, worth=(), question=QUESTION):
    key = {f"Key point {number}": text for number, text in enumerate(points, 1)}
    key |= {f"Key point {number} points": each for number, each in enumerate(worth, 1)}
    return pl.DataFrame({"question": question, "answer": answers, **key})


def matches(table, features="light"):
    return answer_features.found_and_missed(read_pairs(table, task="sas"), [FeatureSet(features)], Prior())


def found(table, features="light"):
    return [[point["found"] for point in row] for row in matches(table, features).to_list()]


def test_each_point_is_matched_to_its_own_part_of_a_paragraph():
    [row] = matches(sheet([f"{HEAT} {PADDING} {TILT}"])).to_list()
    assert [point["part"] for point in row if point["found"]] == [TILT, HEAT]
    assert [point["text"] for point in row if not point["found"]] == [POINTS[1]]


def test_a_point_that_is_denied_or_has_another_number_is_missed():
    table = sheet(
        ["The axis is not tilted. An orbit takes 300 days."],
        ["The axis is tilted", "An orbit takes 365 days"],
    )
    assert found(table) == [[False, False]]


def test_one_sentence_may_list_several_short_points():
    answers = ["Iron, nickel and cobalt", "cobalt, copper, zinc", "", "Name three magnetic metals."]
    table = sheet(answers, ["iron", "nickel", "cobalt"], question=answers[-1])
    assert found(table) == [[True] * 3, [False, False, True], [False] * 3, [False] * 3]


def test_with_no_labels_the_points_add_up():
    answers = [PADDING, YEAR, f"{TILT} {TILT} {PADDING}", f"{YEAR} {TILT}", f"{HEAT} {YEAR} {TILT}"]
    graded = Scorer(task="sas", features="light").predict(sheet(answers, worth=(4, 2, 4)))
    assert graded["prediction"].to_numpy() == pytest.approx([0, 2, 4, 6, 10], abs=1.2)


def test_any_two_of_three_points_may_earn_full_marks():
    table = sheet([TILT, f"{TILT} {YEAR}", f"{TILT} {YEAR} {HEAT}"], worth=(1, 1, 1)).with_columns(
        max_points=2
    )
    _, coverage = answer_features.read(read_pairs(table, task="sas"), [FeatureSet("light")], Prior())
    assert coverage == pytest.approx([0.5, 1, 1], abs=0.12)


def test_features_that_cannot_match_key_points_say_so():
    with pytest.warns(Notice, match="read them as one reference"):
        assert matches(sheet([TILT]), "paper") is None


def test_key_points_stand_beside_references_in_a_fit_and_in_its_file(answers, tmp_path):
    texts = [" ".join(np.compress([n & 1, n & 2, n & 4], [TILT, YEAR, HEAT])) or PADDING for n in range(8)]
    own = sheet(texts).rename({"question": "prompt", "answer": "text_b"})
    own = own.with_columns(label=pl.Series([0, 1.5, 1.5, None, 1.5, 3.5, None, 5.0], strict=False))
    table = pl.concat([own, answers.head(36)], how="diagonal")
    scorer = Scorer(task="sas", features="light", label_range=(0, 5)).fit(table)
    scorer.save(tmp_path / "model.stsjax")
    explained, _ = stsjax.load(tmp_path / "model.stsjax").explain(table)
    assert explained["prediction"].equals(scorer.predict(table)["prediction"])
    assert explained["prediction"][[3, 6]].to_numpy() == pytest.approx(3.4, abs=0.6)
    assert explained["matches"].list.len().to_list() == [3] * 8 + [0] * 36
    assert b"tilted" not in (tmp_path / "model.stsjax").read_bytes()


def test_evidence_costs_only_its_own_point():
    answers = [f"I do not know, sorry. I have no idea. {TILT}", "I do not know, sorry."]
    [features], coverage = answer_features.read(
        read_pairs(sheet(answers), task="sas"), [FeatureSet("light")], Prior()
    )
    assert coverage == pytest.approx([1 / 3, 0], abs=0.1)
    assert features.evidence["reason"].to_list() == ["", "refusal"]
