import polars as pl
import pytest

from stsjax.data.points import to_nearer_end
from stsjax.errors import InputError
from stsjax.io.write import write_table
from stsjax.sheets.labelling import to_label
from stsjax.sheets.load import read_pairs, read_sheet
from stsjax.sheets.students import find_students
from stsjax.sheets.write_back import with_results

KEY = "Question,Reference,Max points\n1,LIFO,5\n2,FIFO,2\n"


def sheet_of(*grades):
    return "Reference,Response,Grade\n" + "".join(f'LIFO,a{n},"{grade}"\n' for n, grade in enumerate(grades))


def filled(loaded, points):
    grades = loaded.pairs.table["label"].fill_null(points)
    return with_results(loaded.whole, grades.to_frame("prediction"), grades)


@pytest.mark.parametrize(
    ("typed", "stated", "labels", "high", "predicted", "written"),
    [
        (["3/5", "4.5/5"], None, [3, 4.5], 5, 2.5, "2.5/5"),
        (["4.00 / 5", "0.00 / 5"], None, [4, 0], 5, 2.5, "2.50 / 5"),
        (["3,5/5", "2,5/5"], (0, 5), [3.5, 2.5], 5, 1.5, "1,5/5"),
        (["3 out of 5", "4 out of 5"], None, [3, 4], 5, 2, "2 out of 5"),
        (["3/5", "4", "2"], None, [3, 4, 2], 5, 1, "1"),
        (["4 pts", "2 pts"], (0, 5), [4, 2], 5, 3, "3 pts"),
        (["80%", "35%"], None, [80, 35], 100, 62.5, "62.5%"),
        (["80%", "100%"], (0, 5), [4, 5], 5, 2.5, "50%"),
        (["0 %", "50 %"], (1, 5), [1, 3], 5, 4, "75 %"),
        (["Pass", "Fail"], None, [1, 0], 1, 0, "Fail"),
        (["YES", "YES"], (0, 2), [2, 2], 2, 0, "NO"),
        (["correct", "incorrect"], (0, 5), [5, 0], 5, 5, "correct"),
    ],
)
def test_grades_are_read_and_written_as_typed(load, typed, stated, labels, high, predicted, written):
    loaded = read_sheet(load(sheet_of(*typed, "")), label_range=stated)
    assert (loaded.pairs.table["label"].to_list(), loaded.label_range.high) == ([*labels, None], high)
    assert filled(loaded, predicted).texts("Grade") == [*typed, written]


@pytest.mark.parametrize(
    ("typed", "stated", "message"),
    [
        (["3/5", "1/2"], None, "line 3.*out of 2, but the question is out of 5"),
        (["4", "1/2"], (0, 5), "line 3.*Write a part of a point as in 0.5"),
        (["6/5"], None, "6 is outside the range 0 to 5"),
        (["3/0"], None, "above zero"),
        (["120%"], (0, 5), "outside the range"),
        (["80%", "4"], None, "line 3.*how 4 compares with the '80%'"),
        (["80%", "0.3"], (0, 100), "Write 30%"),
        (["pass", "3"], (0, 5), "how 3 compares with the 'pass'"),
        (["B+"], None, "what a letter is worth"),
        (["05-Mar"], None, "but a date"),
        (["3½"], None, "is not a number"),
        (["absent"], None, "--missing"),
        (["-1"], (0, 5), "--missing"),
    ],
)
def test_an_open_meaning_is_refused_with_the_cause(load, typed, stated, message):
    with pytest.raises(InputError, match=message):
        sheet = read_sheet(load(sheet_of(*typed)), label_range=stated)
        sheet.check_labels(sheet.label_range)


def test_a_value_that_means_ungraded_is_filled_in(load):
    loaded = read_sheet(
        load(sheet_of("-1", "3", "-1.0", "TBD", "0")), missing=[-1, "tbd"], label_range=(0, 5)
    )
    assert loaded.pairs.table["label"].to_list() == [None, 3, None, None, 0]
    assert filled(loaded, 2.0).texts("Grade") == ["2", "3", "2", "2", "0"]
    frame = pl.DataFrame({"text_a": ["a", "b"], "text_b": ["c", "d"], "label": [-1, 2]})
    assert read_pairs(frame, missing=-1)["label"].to_list() == [None, 2]


def test_each_question_has_its_own_maximum_and_manner(load):
    text = "Reference,Response,Grade\nLIFO,a,3/5\nLIFO,b,\nFIFO,c,pass\nFIFO,d,\n"
    loaded = read_sheet(load(text))
    assert loaded.pairs.table["max_points"].to_list() == [5, 5, 1, 1]
    assert filled(loaded, 0.0).texts("Grade") == ["3/5", "0/5", "pass", "fail"]
    with pytest.raises(InputError, match=r"line 6.*no grade tells this one's"):
        read_sheet(load(text + "Tree,e,\n"))


def test_a_share_is_of_the_keys_maximum(load):
    loaded = read_sheet(
        load("Name,Q1,Q1 points,Q2,Q2 points\nAl,a,80%,b,\nBo,c,,d,\n"), key=load(KEY, "key.csv")
    )
    assert loaded.pairs.table["label"].to_list() == [4, None, None, None]
    table = filled(loaded, 1.0)
    assert (table.texts("Q1 points"), table.texts("Q2 points")) == (["80%", "20%"], ["50%", "50%"])


def test_returned_labels_may_be_typed_too(load):
    labels = load("Response,Grade\na0,pass\na1,fail\n", "labels.csv")
    loaded = read_sheet(load(sheet_of("", "", "-")), labels=[labels], label_range=(0, 2), missing=["-"])
    assert (loaded.pairs.table["label"].to_list(), loaded.pairs.step) == ([2, 0, None], 2)
    assert filled(loaded, 2.0).texts("Grade") == ["pass", "fail", "pass"]


def test_a_word_stands_for_an_end_of_its_own_questions_scale(load):
    text = "Name,Q1,Q1 points,Q2,Q2 points\nAl,a,pass,b,1.5\nBo,c,,d,\n"
    loaded = read_sheet(load(text), key=load(KEY, "key.csv"))
    scored = loaded.pairs.table.with_columns(
        prediction=pl.Series([5, 1.5, 3, 0.5], dtype=float), lower=0.2, upper=3.0
    )
    ends = to_nearer_end(scored, loaded.label_range, loaded.pairs.pass_fail)
    assert ends.select("prediction", "lower", "upper").rows()[2:] == [(5, 0, 5), (0.5, 0.2, 3)]


def test_words_label_candidates(load):
    pairs = read_pairs(load("Query,Candidate,Relevant\nq,a,yes\nq,b,no\n"))
    assert pairs.select("label", "max_points").rows() == [(1, None), (0, None)]


@pytest.mark.parametrize("key", [None, KEY])
def test_each_graders_column_gives_pairs_of_its_own(load, tmp_path, key):
    rows = "Al,1,LIFO,pile,4/5,5/5\nBo,1,LIFO,heap,,2/5\nCy,1,LIFO,line,,\n"
    table, options = load("Name,Question,Reference,Response,G1,G2\n" + rows), {"columns": {"label": "G1, g2"}}
    loaded = read_sheet(table, key=key and load(key, "key.csv"), **options)
    assert loaded.pairs.table.select("text_b", "grader", "label").rows() == [
        ("pile", "G1", 4),
        ("pile", "G2", 5),
        ("heap", "G2", 2),
        ("line", "", None),
    ]
    assert find_students(loaded.whole).weights.tolist() == [0.5, 0.5, 1, 1]
    assert filled(loaded, 1.0).cells.select("G1", "grade", "prediction").rows() == [
        ("4/5", "4.5/5", 4.5),
        (None, "2/5", 2),
        (None, "1/5", 1),
    ]
    write_table(
        to_label(loaded.whole, [3], [False]).with_labels("label", [3]), tmp_path / "todo.csv", inputs=[]
    )
    again = read_sheet(table, key=key and load(key, "key.csv"), labels=[tmp_path / "todo.csv"], **options)
    assert again.pairs.table["label"].to_list() == [4, 5, 2, 3]


def test_a_graders_fault_is_named_by_its_own_column(load):
    table = load("Reference,Response,G1,G2\nLIFO,a,4,9\n")
    sheet = read_sheet(table, columns={"label": "G1,G2"}, label_range=(0, 5))
    with pytest.raises(InputError, match="line 2, column 'G2': 9 is outside"):
        sheet.check_labels(sheet.label_range)
