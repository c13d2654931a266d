"""Keys as people keep them, key points, and questions with no reference."""

import polars as pl
import pytest

from stsjax.data import key_points
from stsjax.data.key_points import KeyPoint
from stsjax.errors import InputError, Notice
from stsjax.sheets.load import read_pairs, read_sheet

ANSWERS = [["Name", "Q1", "Q2"], ["Al", "a pile", "a line"]]
RUN_ON = [["Q#", "Answer"], [1, "LIFO", "last in first out", "newest leaves first", "a pile"], [2, "FIFO"]]
REFERENCES = [["LIFO", "last in first out", "newest leaves first", "a pile"], ["FIFO"]]
POINTS = "Key point 1,Key point 1 points,Key point 2,Key point 2 points"


def as_text(rows, separator=",", width=0):
    return "".join(separator.join(map(str, [*row, *[""] * (width - len(row))])) + "\n" for row in rows)


@pytest.fixture
def answers(save):
    return save(as_text(ANSWERS))


def test_the_key_may_be_a_sheet_of_the_same_workbook(save_workbook):
    book = save_workbook(Key=RUN_ON, Answers=ANSWERS)
    for more in ({}, {"sheet": "Answers"}, {"key": book}):
        assert read_pairs(book, key_sheet="Key", **more)["references"].to_list() == REFERENCES


def test_a_key_sheet_that_cannot_be_read_is_refused(save_workbook, answers):
    book = save_workbook(Key=RUN_ON, A=ANSWERS, B=ANSWERS)
    for source, options, message in [
        (book, {"key_sheet": "Kye"}, "Key"),
        (book, {"key_sheet": "Key"}, "has the sheets 'A', 'B'"),
        (book, {"key_sheet": "Key", "sheet": "Key"}, "cannot hold both"),
        (answers, {"key_sheet": "Key"}, "is no workbook"),
        (pl.DataFrame({"Q1": ["a"]}), {"key_sheet": "Key"}, "needs its workbook's name"),
    ]:
        with pytest.raises(InputError, match=message):
            read_pairs(source, **options)


@pytest.mark.filterwarnings("ignore:.*cells, but the header has")
@pytest.mark.parametrize("header", [["Q#", "Answer"], ["#", "Accepted answers"], ["No.", "Solution"]])
@pytest.mark.parametrize(("separator", "width"), [(",", 0), (",", 5), (";", 0), ("\t", 5)])
@pytest.mark.parametrize("titles", [[], [["Quiz 3"]], [["Quiz 3", "Spring"], []]])
def test_accepted_answers_run_on_into_columns_with_no_header(save, answers, header, separator, width, titles):
    key = save(as_text([*titles, header, *RUN_ON[1:]], separator, width), "key.csv")
    assert read_pairs(answers, key=key)["references"].to_list() == REFERENCES


def test_a_sentence_that_lacks_its_quotes_is_not_two_answers(save, answers):
    with pytest.raises(InputError, match=r"line 2: 3 cells.*Put quotes"):
        read_pairs(answers, key=save("Q#,Answer\n1,last in, first out\n2,FIFO\n", "key.csv"))


def test_cells_with_no_header_that_are_not_read_are_pointed_out(save, answers):
    with pytest.warns(Notice, match="column 4 has no header"):
        read_pairs(answers, key=save("Q#,Answer,Points,\n1,LIFO,2,ask Jo\n2,FIFO,2,\n", "key.csv"))


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("Q#,Answer\n1,four\n2,none", ["Q1: What is 2 + 2?", "2) What is 2 - 2?"]),
        ("Question,Answer\nWhat is 2 + 2?,four\nWhat is 2 - 2?,none", ["what is 2 + 2", "7. What is 2 - 2?"]),
        ("Question,Answer\n1. Add them up,four\n2. Take one away,none", ["Q1", "Take one away."]),
        ("Q#,Question,Answer\n1,Add them,four\n2,Take one,none", ["2. Add them", "Question 2"]),
    ],
)
def test_questions_are_matched_by_number_or_by_text(save, key, names):
    sheet = pl.DataFrame({"Question": names, "Response": ["4", "0"]})
    assert read_pairs(sheet, key=save(key, "key.csv"))["text_a"].to_list() == ["four", "none"]


@pytest.mark.parametrize(
    "key",
    [
        f"Q#,{POINTS}\n1,adds on top,2,takes from the top,1\n2,FIFO,4,,\n",
        "Q#,Key point,Points\n1,adds on top,2\n1,takes from the top,1\n2,FIFO,4\n",
        "Q#,Key Point #1,Marks,Key Point #2,Marks\n1,adds on top,2,takes from the top,1\n2,FIFO,4,,\n",
    ],
)
def test_key_points_add_up_to_the_maximum(save, answers, key):
    pairs = read_pairs(answers, key=save(key, "key.csv"))
    assert key_points.of_pairs(pairs) == [[("adds on top", 2), ("takes from the top", 1)], [("FIFO", 4)]]
    assert pairs.select("text_a", "max_points").rows() == [
        ("adds on top. takes from the top.", 3),
        ("FIFO.", 4),
    ]


def test_a_long_sheet_holds_its_own_key_points(save):
    path = save(f"{POINTS},Student answer,Points\nadds on top,2,takes from the top,1,a pile,1\n")
    pairs = read_pairs(path)
    assert pairs.select("task", "label", "max_points").row(0) == ("sas", 1, 3)
    assert key_points.of_pairs(pairs) == key_points.of_pairs(read_pairs(pl.read_csv(path))) != [[]]
    assert key_points.of_pairs(read_pairs(pairs)) == key_points.of_pairs(pairs)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (f"Q#,{POINTS}\n1,a,1,,2\n", "line 2, column 'Key point 2': no key point for the 2"),
        (f"Q#,{POINTS}\n1,a,-1,b,2\n", "line 2, column 'Key point 1 points'.*more than zero"),
        (f"Q#,{POINTS}\n1,a,one,b,2\n", "'one' is not a number"),
        ("Q#,Key point 1,Key point 2 points\n1,a,1\n", "none for that key point's text"),
    ],
)
def test_faulty_key_points_are_refused(save, answers, key, message):
    with pytest.raises(InputError, match=message):
        read_pairs(answers, key=save(key, "key.csv"))


@pytest.mark.parametrize(
    ("points", "most", "shares"),
    [
        ([3, 1], None, [0.75, 0.25]),
        ([None, None], 5, [0.5, 0.5]),
        ([3, None, None], 5, [0.6, 0.2, 0.2]),
        ([1, 1, 1], 2, [0.5, 0.5, 0.5]),
        ([1, 1], 10, [0.5, 0.5]),
    ],
)
def test_each_key_point_has_its_share_of_full_marks(points, most, shares):
    assert key_points.shares([KeyPoint("a", each) for each in points], most) == pytest.approx(shares)


def test_a_key_may_lack_some_references_or_all(save, answers):
    with pytest.warns(Notice, match="no reference for the question 'Why', so"):
        some = read_pairs(answers, key=save("Q#,Question,Answer\n1,What,LIFO\n2,Why,\n", "key.csv"))
    with pytest.warns(Notice, match="no reference for the question '1' and 1 more"):
        none = read_pairs(answers, key=save("Q#,Max points\n1,5\n2,2\n", "key.csv"))
    assert (some["text_a"].to_list(), none["text_a"].to_list()) == (["LIFO", ""], ["", ""])


@pytest.mark.parametrize(
    "text", ["Question,Response\nWhy?,a\nHow?,b\n", "Q#,Reference,Response\n1,,a\n2,LIFO,b\n1,,c\n"]
)
def test_a_long_sheet_may_lack_references(save, text):
    with pytest.warns(Notice, match="no reference for the question"):
        loaded = read_sheet(save(text))
    assert loaded.pairs.table["text_a"][0] == "" and "2 questions" in str(loaded)


@pytest.mark.parametrize("last", ["Why?,,b", ",,Total"])
def test_a_merged_reference_is_not_taken_for_none(save, last):
    with pytest.raises(InputError, match="line 3, column 'Reference': no reference answer"):
        read_pairs(save(f"Question,Reference,Response\nWhy?,because,a\n{last}\n"))


def test_ids_that_were_saved_as_floats_are_still_the_questions(save, answers):
    key = save("Q#,Answer\n1.0,LIFO\n2.0,FIFO\n", "key.csv")
    assert read_pairs(answers, key=key)["text_a"].to_list() == ["LIFO", "FIFO"]


def test_a_header_with_a_number_and_a_text_finds_a_question_that_has_only_the_number(save):
    sheet = save("Name,1. What is a stack?,Q1 points (out of 5),Q2: What is a queue?\nAl,a pile,4,a line\n")
    pairs = read_pairs(sheet, key=save("Q#,Answer\n1,LIFO\n2,FIFO\n", "key.csv"))
    assert pairs.select("text_a", "text_b").rows() == [("LIFO", "a pile"), ("FIFO", "a line")]
