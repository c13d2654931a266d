import pandas as pd
import polars as pl
import pytest

from stsjax.data.pairs import graders
from stsjax.data.splits import folds, train_mask, units
from stsjax.errors import Notice
from stsjax.scoring.digests import units_of
from stsjax.sheets.load import load_pairs

SHEET = "Reference,Answer,Grade,{}\nLIFO,a pile,4, Ann  Lee\nLIFO,a pile,5,Bo\nLIFO,a line,,\n"
NAMED = ["Ann Lee", "Bo", ""]
KEY = "Question,Reference\nQ1,LIFO\n"


@pytest.mark.parametrize("read", [str, pl.read_csv, pd.read_csv])
@pytest.mark.parametrize("header", ["grader", "Rater", "MARKER", "annotator", "Graded by"])
def test_a_grader_is_found_by_a_usual_header(save, read, header):
    loaded = load_pairs(read(save(SHEET.format(header))))
    assert loaded.pairs["grader"].to_list() == NAMED
    assert f"grader = {header!r}" in str(loaded)
    assert load_pairs(loaded.pairs).pairs["grader"].to_list() == NAMED


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("Tutor", {}, [""] * 3),
        ("Tutor", {"columns": {"grader": "Tutor"}}, NAMED),
        ("Grader", {"columns": {"grader": ""}}, [""] * 3),
        ("Grader", {"levels": ["Grader"]}, [""] * 3),
        ("Rater", {"levels": ["who"], "columns": {"who": "Rater"}}, [""] * 3),
    ],
)
def test_the_user_says_which_column_names_the_grader(save, header, options, expected):
    assert load_pairs(save(SHEET.format(header)), **options).pairs["grader"].to_list() == expected


@pytest.mark.parametrize(
    "sheet",
    [
        "Question,Answer,Grade,Marker\nQ1,a pile,4,Al\nQ1,a pile,5,Bo\n",
        "Q1,Q1 points,Marker\npile,4,Al\nx,5,Bo\n",
    ],
)
def test_a_sheet_with_a_key_names_its_graders(save, sheet):
    loaded = load_pairs(save(sheet), key=save(KEY, "key.csv"))
    assert loaded.pairs["grader"].to_list() == ["Al", "Bo"]
    assert str(loaded).count("grader = 'Marker'") == 1


def test_a_level_or_a_feature_called_grader_keeps_that_meaning(save):
    path = save("grader,x,label\n1,0.5,1\n2,0.5,2\n")
    as_level = load_pairs(path, levels=["grader"], numeric=["x"], need_texts=False).pairs
    as_feature = load_pairs(path, numeric=["x", "grader"], need_texts=False).pairs
    assert (as_level["grader"].to_list(), as_feature["grader"].to_list()) == (["1", "2"], [1.0, 2.0])
    assert graders(as_level, ["grader"]).to_list() == graders(as_feature).to_list() == ["", ""]
    assert units(as_level, ["grader"]).tolist() == units(as_feature).tolist() == [0, 1]


def test_a_table_with_no_clear_grader_is_still_read(save):
    with pytest.warns(Notice, match="could be 'Rater' or 'Marker'"):
        loaded = load_pairs(save("Reference,Answer,Grade,Rater,Marker\nLIFO,a pile,4,Al,Bo\n"))
    listed = pl.DataFrame({"text_a": ["a"], "text_b": ["b"], "grader": [["Al", "Bo"]]})
    assert loaded.pairs["grader"].to_list() == load_pairs(listed).pairs["grader"].to_list() == [""]


@pytest.mark.parametrize(("header", "earlier"), [("Rater", NAMED[:2]), ("Remark", ["", ""])])
def test_a_returned_label_brings_its_grader(save, header, earlier):
    returned = save("Reference,Answer,Grade,Rater\nLIFO,a line,1,Cy\n", "back.csv")
    pairs = load_pairs(save(SHEET.format(header)), labels=[returned]).pairs
    assert pairs["label"].to_list() == [4, 5, 1]
    assert pairs["grader"].to_list() == [*earlier, "Cy"]


@pytest.mark.parametrize("keep_together", [True, False])
def test_the_labels_of_an_answer_with_no_text_stay_on_one_side(save, keep_together):
    rows = [("d", x / 10, x + extra, name) for x in range(10) for extra, name in enumerate(["Al", "Bo"])]
    table = pl.DataFrame(rows, ["domain", "x", "label", "rater"], orient="row")
    pairs = load_pairs(save(table.write_csv()), numeric=["x"], need_texts=False).pairs
    digests = units_of(pairs, ["domain"], ["x"])
    for side in train_mask(pairs, 8, 0, 0, keep_together), folds(pairs, ["domain"], 0), digests:
        assert list(side[::2]) == list(side[1::2])
        assert len(set(side)) > 1
