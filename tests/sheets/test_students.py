import polars as pl
import pytest

from stsjax.errors import InputError, Notice
from stsjax.sheets.load import read_sheet
from stsjax.sheets.students import find_students

KEY = "Question,Reference,Max points\n1,LIFO,5\n2,FIFO,2\n"


def test_a_long_sheet_gathers_each_students_rows(load):
    text = "id,Student name,Reference,Response\n1,Al,LIFO,pile\n2,Bo,LIFO,heap\n3, al,FIFO,line\n"
    students = find_students(read_sheet(load(text)).whole)
    assert (students.names, students.of_pair.tolist()) == (["Al", "Bo"], [0, 1, 0])
    table = students.table(pl.DataFrame({"total": [3.0, 1.0], "lower": [2.0, 0.0]}))
    assert table.cells.rows() == [("Al", 3, 2), ("Bo", 1, 0)]


def test_namesakes_in_a_wide_sheet_keep_their_own_totals(load):
    sheet = read_sheet(load("Name,Q1,Q2\nAl,a,b\nAl,c,d\n"), key=load(KEY, "key.csv")).whole
    students = find_students(sheet)
    assert students.of_pair.tolist() == [0, 0, 1, 1]
    with pytest.warns(Notice, match="repeat an earlier student"):
        assert students.table(pl.DataFrame({"total": [3.0, 1.0]})).cells.height == 2


def test_an_answer_with_two_graders_counts_once(load):
    text = "Who,Reference,Response,Grade,Grader\nAl,LIFO,pile,4,x\nAl,LIFO,pile,5,y\nAl,FIFO,line,,\n"
    sheet = read_sheet(load(text), columns={"student": "who"}).whole
    assert find_students(sheet).weights.tolist() == [0.5, 0.5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,Reference,Response\n1,LIFO,pile\n2,FIFO,line\n", "--column student="),
        ("Name,Reference,Response\nAl,LIFO,pile\n,FIFO,line\n", "line 3, column 'Name': no student"),
        ("Name,Reference,Response\nAl,LIFO,pile\nAl,LIFO,heap\n", "line 3.*another answer"),
    ],
)
def test_students_who_cannot_be_told_apart_are_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        find_students(read_sheet(load(text)).whole)
