import datetime
import io
import sys
import tracemalloc

import polars as pl
import pytest
import xlsxwriter

from stsjax.errors import InputError, Notice
from stsjax.io import worksheet
from stsjax.sheets.files import read_table
from tests.io.chunks import read_chunks

ROWS = [("a cat", "one, two", "3"), ("007", "NA", None)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('text_a,text_b,label\na cat,"one, two",3\n007,NA,\n', [2, 3]),
        ("text_a;text_b;label\r\na cat;one, two;3\r\n007;NA;", [2, 3]),
        ("text_a|text_b|label\ra cat|one, two|3\r007|NA|\r", [2, 3]),
        ("sep=;\ntext_a;text_b;label\na cat;one, two;3\n007;NA;\n", [3, 4]),
        ("text_a\ttext_b\tlabel\t\na cat\tone, two\t3\t\n007\tNA\t\t\n", [2, 3]),
        ("text_a;text_b;label\na cat;one, two;3;\n007;NA;;\n", [2, 3]),
        ('text_a, text_b, label\na cat, "one, two", 3\n007, NA, \n', [2, 3]),
        ("Quiz 1, spring\nCourse;CS\n\ntext_a;text_b;label\n;;\na cat;one, two;3\n \n007;NA;\n\n", [6, 8]),
        (
            '{"text_a": "a cat", "text_b": "one, two", "label": 3}\n\n{"text_b": "NA", "text_a": "007"}',
            [1, 3],
        ),
    ],
)
def test_every_dialect_gives_the_same_cells(load, text, lines):
    table = load(text)
    assert table.cells.columns == ["text_a", "text_b", "label"]
    assert table.cells.rows() == ROWS
    assert table.lines == lines


def test_a_title_is_passed_over_without_usual_names(load):
    table = load("Results,2024,\n,,\nx,y,z\n1,2,3\n")
    assert table.cells.to_dicts() == [{"x": "1", "y": "2", "z": "3"}]


def test_a_column_beside_unnamed_row_numbers_keeps_its_header(load):
    assert load(",query\n0,Is it open?\n").texts("query") == ["Is it open?"]


def test_stray_quotes_in_a_sentence_tsv_merge_no_rows(load):
    table = load('sentence1\tsentence2\n"He said\tone\n"Hi"\t5" disk\nfoo bar"\tthree\n', "in.tsv")
    assert table.cells.rows() == [('"He said', "one"), ('"Hi"', '5" disk'), ('foo bar"', "three")]
    table = load('sentence1\tsentence2\n"He said\tone\nplain\ttwo\nfoo bar"\tthree\n', "in.tsv")
    assert table.texts("sentence1") == ['"He said', "plain", 'foo bar"']


def test_stray_quotes_in_a_csv_spoil_no_other_cell(load):
    table = load('a,b\n"He said,"x, y"\n"say "hi" now",5" disk\n"two\nlines",z\n"open,end\n')
    assert table.cells.rows() == [
        ('"He said', "x, y"),
        ('say "hi" now', '5" disk'),
        ("two\nlines", "z"),
        ('"open', "end"),
    ]


def test_quotes_that_may_enclose_whole_rows_are_pointed_out(load):
    with pytest.warns(Notice, match="lines 2 to 3 are read as one row"):
        assert load('a,b\n"He said,x\nbar",y\n').cells.rows() == [("He said,x\nbar", "y")]


def test_a_short_row_is_kept_and_pointed_out(load):
    with pytest.warns(Notice, match="line 3: 2 cells"):
        assert load("a,b,c\n1,2,3\n4,5\n").cells.row(1) == ("4", "5", None)


def test_one_column_is_not_split_at_its_commas(load):
    assert load('query\nHello, is it open?\n"a ""b"""\nthird\n').texts("query") == [
        "Hello, is it open?",
        'a "b"',
        "third",
    ]


def test_blank_and_repeated_headers_get_names_of_their_own(load):
    assert load(",answer,grade,grade\n0,a,1,2\n").cells.columns == [
        "column 1",
        "answer",
        "grade",
        "grade (2)",
    ]


@pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")
@pytest.mark.parametrize("form", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "xlsx"])
def test_untidy_exports_give_the_same_rows(save, save_workbook, form):
    rows = [("Name", "Student\nanswer"), ("Zoë", "at the\ncafé"), ("Al", "no")]
    text = 'Name,"Student\nanswer"\r\nZoë,"at the\ncafé"\r\nAl,no\r\n'
    table = read_table(save_workbook(Quiz=rows) if form == "xlsx" else save(text, encoding=form))
    assert [tuple(table.cells.columns), *table.cells.rows()] == rows
    assert table.lines == ([2, 3] if form == "xlsx" else [3, 5])


def test_an_unknown_encoding_is_asked_for(save):
    path = save("text,id\nпривет,1\n", encoding="cp1251")
    with pytest.raises(InputError, match=r"line 2.*--encoding"):
        read_table(path)
    assert read_table(path, encoding="cp1251").texts("text") == ["привет"]
    with pytest.raises(InputError, match="Unknown encoding"):
        read_table(path, encoding="russian")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"text_a,text_b\n", "no rows of data"),
        (b"text_a,text_b\nx,y\none, two,three\n", "line 3: 3 cells, but the header has 2"),
        (b'text_a,text_b,label\nx,y,1\nz,"cut sho', "line 3: 2 cells"),
        (b"text,id\n" + b"x" * 200_000 + b",1\n", "line 2, column 'text': over 100,000"),
        (b'{"a": 1}\n{"a": \n', "line 2: Expecting value"),
        (b'{"a": 1, "a": 2}\n', "line 1: a key stands twice"),
        (b'{"a": "\\ud83d"}\n', "line 1"),
        (b'[{"a": 1}]', "line 1: not an object"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0", "old xls"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "in.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"in\.csv.*{message}"):
        read_table(tmp_path / "in.csv")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.csv"):
        read_table(tmp_path / "gone.csv")


def test_workbook_cells_stay_as_written(save_workbook):
    answers = ["NULL", "None", "NA", 42, "=1+1", "true", "2024-03-05"]
    ids = ["007", "7", 1e-12, True, datetime.date(2024, 3, 5), 1 / 3, -1]
    rows = [[None, *row] for row in zip(ids, answers, strict=True)]
    table = read_table(save_workbook(Quiz=[[], [None, "Quiz 1"], [None, "id", "answer"], [], *rows]))
    assert table.texts("answer") == ["NULL", "None", "NA", "42", "=1+1", "true", "2024-03-05"]
    assert table.values("id") == ids
    assert table.values("answer") == answers
    assert table.where(0, "id").endswith("in.xlsx, row 5, column 'id'")


def test_a_formula_without_a_result_is_not_taken_for_a_blank_answer(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(1, 1, ["answer", "fine"])
        sheet.write_formula(3, 1, "=-stack", None, "#NAME?")
        sheet.write_formula(5, 1, "=1<2", None, "")
    assert read_table(tmp_path / "in.xlsx").texts("answer") == [
        "fine",
        "#NAME?",
        "#NO RESULT in in.xlsx, cell B6",
    ]


def test_the_sheet_is_chosen_only_where_one_holds_a_table(save_workbook):
    rows = [["id", "text"], [1, "a"]]
    with pytest.warns(Notice, match="only the sheet 'Data'"):
        assert read_table(save_workbook(Notes=[["Read me"]], Data=rows)).texts("text") == ["a"]
    path = save_workbook(One=rows, Two=[*rows, [2, "b"]])
    with pytest.raises(InputError, match=r"'One', 'Two'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="Two").texts("text") == ["a", "b"]


def test_workbooks_past_a_limit_are_refused(tmp_path, save_workbook, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(InputError, match="XFD1048576 it spans over"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(worksheet, "MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(InputError, match="unpacks to over 1 MB"):
        read_table(save_workbook(Big=[[f"{n}" + "x" * 30_000] for n in range(40)]))


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_parquet", "write_excel"])
def test_a_pipe_is_read_in_chunks(monkeypatch, writer):
    buffer = io.BytesIO()
    getattr(pl.DataFrame({"id": range(5), "text": list("abcde")}), writer)(buffer)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(buffer.getvalue())))
    chunks = list(read_chunks("-", 2))
    assert [chunk.texts("text") for chunk in chunks] == [["a", "b"], ["c", "d"], ["e"]]
    assert chunks[2].lines[0] - chunks[0].lines[0] == 4
    assert chunks[0].source == "standard input"


def test_chunks_share_a_key_that_comes_late(save):
    first, _ = read_chunks(save('{"a": 1}\n{"a": 2, "b": 3}\n', "in.jsonl"), 1)
    assert first.cells.rows() == [("1", None)]


def test_a_code_fence_is_not_read_as_a_row(load):
    with pytest.raises(InputError, match="line 1: this is a Markdown code fence"):
        load("```csv\nName,Q1\nAda,a pile\n```\n")


@pytest.mark.parametrize(
    ("place", "content", "lines"),
    [("XFD1048576", " ", [2]), ("B1048576", "far", [2, 1048576])],
)
def test_a_far_cell_costs_only_the_cells_in_use(tmp_path, place, content, lines):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["id", "text"])
        sheet.write_row("A2", [1, "near"])
        sheet.write(place, content)
    tracemalloc.start()
    try:
        table = read_table(tmp_path / "far.xlsx")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (table.cells.columns, table.lines) == (["id", "text"], lines)
    assert peak < 4_000_000  # bytes, which is less than one pointer for each row


def test_control_characters_and_durations_in_a_workbook_are_read_as_shown(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["answer", "one\r\ntwo\x0b"])
        sheet.write_column("A3", [1.5, 330 / 86400], book.add_format({"num_format": "[h]:mm:ss"}))
    assert read_table(tmp_path / "in.xlsx").texts("answer") == ["one\r\ntwo\x0b", "36:00:00", "00:05:30"]
