import pytest

from stsjax.errors import InputError, Notice
from stsjax.sheets.chunk import Request
from stsjax.sheets.load import read_sheet
from stsjax.sheets.sheet import Sheet
from tests.io.chunks import read_chunks

SHEET = """id,Name,Reference,Answer,Grade
007,Ada,a stack,a pile,
7,Ben,a stack,1/2,
8,Cy,a stack,a pile,
9,Di,a queue,a pile,
10,Ed,a queue,a line,4
"""


@pytest.fixture
def merge(save, load):
    """The labels of SHEET, read two rows at a time, with those of some files."""
    path = save(SHEET, "sheet.csv")

    def merge(*texts):
        files = [load(text, f"{number}.csv") for number, text in enumerate(texts)]
        loaded = Sheet(lambda: read_chunks(path, 2), Request(labels=files))
        return [label for chunk in loaded.chunks() for label in chunk.pairs["label"]]

    return merge


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("id,label\n7,1\n007,2\n", [2, 1, None, None]),
        ("id,Name,Reference,Answer,Grade\n7,Ada,a stack,a pile,0\n", [0, None, None, None]),
        ("id,Name,Reference,Answer,Grade\n7,Ben,a stack,02-Jan,3\n", [None, 3, None, None]),
        ("Name,Reference,Answer,Grade\nCy,a stack,a pile,3\n", [None, None, 3, None]),
        ("reference,answer,points\nA stack,a  pile,\nA stack,a pile,3\n", [None, None, 3, None]),
        ("Reference,Answer,Grade\na queue,a line,4\na queue,a pile,1\nnew,row,\n", [None, None, None, 1]),
    ],
    ids=["ids alone", "zeros lost", "text became a date", "by name", "by occurrence", "agreeing label"],
)
def test_a_label_finds_its_row(merge, text, labels):
    assert merge(text) == [*labels, 4]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["id,label\n8,1\n11,1\n"], r"0.csv, line 3, column 'label': this row matches no row"),
        (["Answer,label\na pile,1\n"], "matches several rows"),
        (["id,label\n10,3\n"], r"0.csv, line 2, .*: 3 contradicts the 4 in .*sheet.csv, line 6"),
        (["id,label\n8,3\n", "id,label\n8,2\n"], r"1.csv, line 2, .*: 2 contradicts the 3 in .*0.csv"),
        (["id,label\n8,3\n8,2\n"], "line 3, .* contradicts"),
        (["id,remark\n8,good\n"], "no column of labels"),
        (["number,label\n8,3\n"], "shares no column"),
    ],
)
def test_a_label_that_does_not_fit_is_refused(merge, texts, message):
    with pytest.raises(InputError, match=message):
        merge(*texts)


def test_a_file_that_was_not_filled_in_gets_a_notice(merge):
    with pytest.warns(Notice, match="no labels in its column 'Grade'"):
        assert merge("id,Grade\n8,\n") == [None, None, None, None, 4]


def test_rows_of_a_wide_sheet_may_come_back_wide(load):
    key = load("Question,Reference\n1,a stack\n2,a queue\n", "key.csv")
    sheet = load("Name,Q1,Q1 points,Q2,Q2 points\nAda,a,,b,\nBen,a,,c,\n")
    returned = load("Name,Q1,Q1 points,Q2,Q2 points\nBen,a,2,c,1\n", "labels.csv")
    merged = read_sheet(sheet, key=key, labels=[returned])
    assert merged.pairs.table["label"].to_list() == [None, None, 2, 1]
