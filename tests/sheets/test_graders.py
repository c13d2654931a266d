import pandas as pd
import polars as pl
import pytest

from stsjax.data.pairs import graders
from stsjax.data.splits import folds, train_mask, units
from stsjax.errors import Notice
from stsjax.scoring.digests import units_of
from stsjax.sheets.load import read_sheet

SHEET = "Reference,Answer,Grade,{}\nLIFO,a pile,4, Ann  Lee\nLIFO,a pile,5,Bo\nLIFO,a line,,\n"
NAMED = ["Ann Lee", "Bo", ""]
KEY = "Question,Reference\nQ1,LIFO\n"


@pytest.mark.parametrize("read", [str, pl.read_csv, pd.read_csv])
@pytest.mark.parametrize("header", ["grader", "Rater", "MARKER", "annotator", "Graded by"])
def test_a_grader_is_found_by_a_usual_header(save, read, header):
    loaded = read_sheet(read(save(SHEET.format(header))))
    assert loaded.pairs.table["grader"].to_list() == NAMED
    assert f"grader = {header!r}" in str(loaded)
    assert read_sheet(loaded.pairs.table).pairs.table["grader"].to_list() == NAMED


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
    assert read_sheet(save(SHEET.format(header)), **options).pairs.table["grader"].to_list() == expected


@pytest.mark.parametrize(
    "sheet",
    [
        "Question,Answer,Grade,Marker\nQ1,a pile,4,Al\nQ1,a pile,5,Bo\n",
        "Q1,Q1 points,Marker\npile,4,Al\nx,5,Bo\n",
    ],
)
def test_a_sheet_with_a_key_names_its_graders(save, sheet):
    loaded = read_sheet(save(sheet), key=save(KEY, "key.csv"))
    assert loaded.pairs.table["grader"].to_list() == ["Al", "Bo"]
    assert str(loaded).count("grader = 'Marker'") == 1


def test_a_level_or_a_feature_called_grader_keeps_that_meaning(save):
    path = save("grader,x,label\n1,0.5,1\n2,0.5,2\n")
    as_level = read_sheet(path, levels=["grader"], numeric=["x"], need_texts=False).pairs.table
    as_feature = read_sheet(path, numeric=["x", "grader"], need_texts=False).pairs.table
    assert (as_level["grader"].to_list(), as_feature["grader"].to_list()) == (["1", "2"], [1.0, 2.0])
    assert graders(as_level, ["grader"]).to_list() == graders(as_feature).to_list() == ["", ""]
    assert units(as_level, ["grader"]).tolist() == units(as_feature).tolist() == [0, 1]


def test_a_table_with_no_clear_grader_is_still_read(save):
    with pytest.warns(Notice, match="could be 'Rater' or 'Marker'"):
        loaded = read_sheet(save("Reference,Answer,Grade,Rater,Marker\nLIFO,a pile,4,Al,Bo\n"))
    listed = pl.DataFrame({"text_a": ["a"], "text_b": ["b"], "grader": [["Al", "Bo"]]})
    assert (
        loaded.pairs.table["grader"].to_list() == read_sheet(listed).pairs.table["grader"].to_list() == [""]
    )


@pytest.mark.parametrize(("header", "earlier"), [("Rater", NAMED[:2]), ("Remark", ["", ""])])
def test_a_returned_label_brings_its_grader(save, header, earlier):
    returned = save("Reference,Answer,Grade,Rater\nLIFO,a line,1,Cy\n", "back.csv")
    pairs = read_sheet(save(SHEET.format(header)), labels=[returned]).pairs.table
    assert pairs["label"].to_list() == [4, 5, 1]
    assert pairs["grader"].to_list() == [*earlier, "Cy"]


@pytest.mark.parametrize("keep_together", [True, False])
def test_the_labels_of_an_answer_with_no_text_stay_on_one_side(save, keep_together):
    rows = [("d", x / 10, x + extra, name) for x in range(10) for extra, name in enumerate(["Al", "Bo"])]
    table = pl.DataFrame(rows, ["domain", "x", "label", "rater"], orient="row")
    pairs = read_sheet(save(table.write_csv()), numeric=["x"], need_texts=False).pairs.table
    digests = units_of(pairs, ["domain"], ["x"])
    for side in train_mask(pairs, 8, 0, 0, keep_together), folds(pairs, ["domain"], 0), digests:
        assert list(side[::2]) == list(side[1::2])
        assert len(set(side)) > 1
