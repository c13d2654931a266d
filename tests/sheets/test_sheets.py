import polars as pl
import pytest

from stsjax.errors import InputError, Notice
from stsjax.io.write import write_table
from stsjax.sheets.load import read_sheet
from stsjax.sheets.write_back import with_results

KEY = """Question,Question text,Reference,Reference 2,Max points
1,What is a stack?,LIFO,last in first out,5
2,What is a queue?,FIFO,,2
2,,first in first out,,
"""


def join_key(table, key, **options):
    return read_sheet(table, key=key, **options).whole


@pytest.fixture
def key(load):
    return load(KEY, "key.csv")


@pytest.mark.parametrize(
    "header",
    [
        "Name,Q1,Q1 points,Q2,Grade Q2",
        "Name,Answer 1,Score 1,Question 02,Question 02 (marks)",
        "Name,Q1,Q1 pts,Q2,Q2 points (2)",
        "Name,Q1,Points (2),Q2,Q2 score [out of 2]",
        "Name,What is a stack?,Points,2. What is a queue?,Points",
    ],
)
def test_a_wide_sheet_gives_one_pair_for_each_answer(load, key, header):
    sheet = join_key(load(f"{header}\nAl,pile,0,line,\nBo,,,row,2\n"), key)
    assert sheet.pairs.select("row", "question", "text_a", "text_b", "label", "max_points").rows() == [
        (0, "1", "LIFO", "pile", 0, 5),
        (0, "2", "FIFO", "line", None, 2),
        (1, "1", "LIFO", "", None, 5),
        (1, "2", "FIFO", "row", 2, 2),
    ]
    assert sheet.pairs["references"][:2].to_list() == [
        ["LIFO", "last in first out"],
        ["FIFO", "first in first out"],
    ]
    assert sheet.pairs["prompt"][1] == "What is a queue?"
    assert "line 3" in sheet.where(2)


def test_results_go_back_into_the_wide_shape(load, key, tmp_path):
    with pytest.warns(Notice, match="not read as grades: 'Score'"):
        sheet = join_key(load("Name;Q1;Q1 points;Q2;Score\nAl;pile;4,0;line;9\nBo;heap;;row;\n"), key)
    assert str(sheet).startswith("answers in 'Q1' graded in 'Q1 points', 'Q2'; in the key")
    table = with_results(sheet, pl.DataFrame({"review": ["a", "b", "c", None]}), grades=[1, 1.5, 2.5, 0])
    write_table(table, tmp_path / "out.csv", inputs=[])
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "Name;Q1;Q1 points;Q2;Score;Q2 grade;Q1 review;Q2 review",
        "Al;pile;4,0;line;9;1,5;a;b",
        "Bo;heap;2,5;row;;0;c;",
    ]


def test_a_long_sheet_names_its_questions_by_id_or_text(load, key):
    sheet = join_key(load("Question,Answer,Grade\nQ2,line,1\nwhat is a stack,pile,\n"), key)
    assert sheet.pairs.select("question", "text_b", "label").rows() == [("2", "line", 1), ("1", "pile", None)]
    table = with_results(sheet, pl.DataFrame({"prediction": [1.5, 3.0]}), grades=[1.5, 3])
    assert table.cells.select("Grade", "prediction").rows() == [("1", 1.5), ("3", 3.0)]


def test_levels_tell_questions_of_one_name_apart(load):
    key = load("Assignment,Question,Answer\nA,1,LIFO\nB,1,FIFO\nB,1.1,both\nB,11,none\n", "key.csv")
    table = load("assignment,question,answer\nb,1,line\nA,1,pile\nB,1.1,x\n")
    pairs = join_key(table, key, levels=["assignment", "question"]).pairs
    assert pairs.select("assignment", "text_a").rows() == [("b", "FIFO"), ("A", "LIFO"), ("B", "both")]


def test_questions_on_one_side_only_are_pointed_out(load, key):
    with pytest.warns(Notice) as notices:
        assert join_key(load("Name,Q1,Q3\nAl,a,b\n"), key).pairs.height == 1
    assert [str(notice.message).rpartition(": ")[2] for notice in notices] == ["2.", "Q3."]


@pytest.mark.parametrize(
    ("sheet", "key", "message"),
    [
        ("question,answer\n3,a\n", KEY, "line 2, column 'question'.* has no question '3'"),
        ("Name,First,Second\nAl,a,b\n", KEY, "head each column of answers"),
        ("Q1,Q2,Q2 grade\na,b,3\n", KEY, "line 2, column 'Q2 grade': 3 is above the question's maximum of 2"),
        ("Q1,Answer 1,Q2\na,b,c\n", KEY, "both 'Q1' and 'Answer 1'"),
        ("Name,Q1,Q2,Q2 grade\nAl,a,b,1\nAverage,,,1\n", KEY, "line 3.*not a student"),
        ("Q1,Q2\na,b\n", KEY + "1,Why?,because,,\n", "line 5, column 'Question text'.*another value"),
        ("Q1,Q2\na,b\n", "Question,Antwort\n1,LIFO\n", "no column for the reference answer"),
        ("Q1,Q2\na,b\n", KEY + "3,Why?,because,,\n", "line 5, column 'Max points'.*above zero"),
    ],
)
def test_a_sheet_and_key_that_do_not_fit_are_refused(load, sheet, key, message):
    with pytest.raises(InputError, match=message):
        join_key(load(sheet), load(key, "key.csv"))


def test_domains_tell_questions_apart_without_being_named_as_a_level(load):
    key = load("Domain,Question,Reference\nbio,1,a cell\ncs,1,a stack\n", "key.csv")
    pairs = join_key(load("domain,question,answer\ncs,1,pile\nbio,1,a stack\n"), key).pairs
    assert pairs.select("domain", "references").rows() == [("cs", ["a stack"]), ("bio", ["a cell"])]


def test_a_forgotten_level_does_not_merge_questions(load):
    key = load("Assignment,Question,Reference\nA,1,LIFO\n,1,a pile\nB,1,FIFO\n", "key.csv")
    with pytest.raises(InputError, match=r"line 4, column 'Assignment'.*--levels .Assignment"):
        join_key(load("assignment,question,answer\nB,1,line\n"), key)
    alone = join_key(load("question,answer\n1,line\n"), key)
    assert alone.pairs["references"].to_list() == [["LIFO", "a pile", "FIFO"]]


def test_a_long_sheet_may_hold_its_own_maximum_points(load):
    table = load("Question,Reference,Response,Points,Out of\n1,LIFO,pile,4,10\n2,FIFO,line,,2\n")
    key, off = load("Question,Reference\n1,LIFO\n2,FIFO\n", "key.csv"), {"max_points": ""}
    assert read_sheet(table).pairs.table["max_points"].to_list() == [10, 2]
    assert join_key(table, key).pairs["max_points"].to_list() == [10, 2]
    assert "max_points" not in read_sheet(table, columns=off).whole.roles
    assert join_key(table, key, columns=off).pairs["max_points"].to_list() == [None, None]


def test_plain_points_belong_to_the_answer_before_them(load, key):
    with pytest.warns(Notice, match=r"not read as grades: 'Total points'\."):
        sheet = join_key(load("Q1,Points,Q2,Comment,Points,Total points\npile,4,line,good,2,6\n"), key)
    assert sheet.pairs["label"].to_list() == [4, 2]
