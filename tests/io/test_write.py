import csv
import datetime
import io
import json
import zipfile

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stsjax.errors import InputError, Notice
from stsjax.io.table import Dialect, Table
from stsjax.io.write import check_output, write_table
from stsjax.sheets.files import read_table
from tests.io.chunks import read_chunks

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.errors.Notice")


@pytest.fixture
def write(tmp_path):
    def write(tables, name="out.csv"):
        write_table(tables, tmp_path / name, inputs=[])
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
def test_the_output_has_the_dialect_of_the_input(load, write, encoding):
    text = 'sep=;\r\nQuiz\r\n\r\nid;grade;;x;x\r\n"café\nau lait"; 3,50;;;\r\n;;;;\r\nb;;;;\r\n'
    table = load(text, "in.csv", encoding).with_labels("grade", [1, 2.5])
    assert write(table.with_results(pl.DataFrame({"lower": [-0.5, None]}))).read_bytes() == (
        'sep=;\r\nQuiz\r\n\r\nid;grade;;x;x;lower\r\n"café\nau lait"; 3,50;;;;-0,5\r\n;;;;;\r\nb;2,5;;;;\r\n'
    ).encode(encoding)


def test_an_output_that_its_inputs_encoding_cannot_hold_becomes_utf_8(save, write):
    table = read_table(save("id,text\n1,café\n", "in.csv", "cp1252"), encoding="cp1252")
    with pytest.warns(Notice, match="The output is UTF-8"):
        path = write([table.with_results(pl.DataFrame({"reference": [each]})) for each in ("a", "Δ")])
    assert path.read_bytes() == "id,text,reference\n1,café,a\n1,café,Δ\n".encode("utf-8-sig")


def test_a_tsv_without_quoting_stays_so_unless_it_becomes_csv(load, write):
    text = 'text_a\ttext_b\n"He said\t5" disk, new\n"Hi"\tb\n'
    table = load(text, "in.tsv")
    assert write(table, "out.tsv").read_text() == text
    assert write(table).read_text() == 'text_a,text_b\n"""He said","5"" disk, new"\n"""Hi""",b\n'
    assert read_table(write(table.take([1]), "out.tsv")).cells.rows() == [('"Hi"', "b")]


def test_results_replace_columns_of_their_name(save_workbook, write):
    table = read_table(save_workbook(Quiz=[["prediction", "text"], [1, "a"]]))
    with pytest.warns(Notice, match="replaces.*prediction"):
        table = table.with_results(pl.DataFrame({"prediction": [2.5]}))
    assert read_table(write(table, "out.xlsx")).cells.rows() == [("2.5", "a")]


def test_no_text_becomes_a_formula(load, write):
    answers = ["=1+1", "+A1", "- a stack", "@SUM(A1)", "\t=1", "-3.5", "-"]
    table = load("=id,answer\n" + "".join(f"a,{answer}\n" for answer in answers))
    header, *rows = csv.reader(io.StringIO(write(table).read_text()))
    assert header == ["'=id", "answer"]
    assert [row[1] for row in rows] == ["'=1+1", "'+A1", "'- a stack", "'@SUM(A1)", "'\t=1", "-3.5", "-"]
    assert b"<f>" not in zipfile.ZipFile(write(table, "out.xlsx")).read("xl/worksheets/sheet1.xml")
    for name in "out.csv", "out.xlsx":
        assert read_table(write(table, name)).texts("answer") == answers


def test_a_workbook_keeps_its_types_and_rows(save_workbook, write):
    day = datetime.date(2024, 3, 5)
    rows = [["Quiz"], [], ["id", "answer", "grade"], ["007", 42, 3.5], [], ["7", "=1+1"], [day, True, "4"]]
    table = read_table(save_workbook(Quiz=rows)).with_labels("grade", [0, 2.5, 0])
    again = read_table(write(table, "out.xlsx"))
    assert [again.values(column) for column in again.cells.columns] == [
        ["007", "7", day],
        [42, "=1+1", True],
        [3.5, 2.5, "4"],
    ]
    assert (again.lines, again.dialect) == ([4, 6, 7], table.dialect)


def test_numbers_in_a_csv_become_numbers_in_a_workbook(load, write):
    text = "id;item;grade\n007;1,1;3,50\n1234567890123456789;1,10;-4\n"
    table = read_table(write(load(text), "out.xlsx"))
    assert table.values("id") + table.values("item") == ["007", "1234567890123456789", "1,1", "1,10"]
    assert table.values("grade") == [3.5, -4]


def test_a_cell_too_long_for_a_workbook_is_not_cut(load, write):
    with pytest.raises(InputError, match="Row 2, column 1"):
        write(load("text,id\n" + "x" * 40_000 + ",1\n"), "out.xlsx")


def test_json_values_pass_through(save, write):
    records = [{"id": 1, "tags": ["a", {"b": None}], "label": None}, {"id": "007", "tags": "", "label": 2}]
    path = save("".join(json.dumps(record) + "\n" for record in records), "in.jsonl")
    assert write(read_chunks(path, 1), "out.jsonl").read_text() == path.read_text()
    parquet = pl.read_parquet(write(read_chunks(path, 1), "out.parquet"))
    assert parquet.select("id", "label").rows() == [("1", None), ("007", 2)]


def test_parquet_columns_keep_their_types(tmp_path, write):
    frame = pl.DataFrame(
        {"when": [datetime.date(2024, 3, 5)] * 3, "list": [[1], [], None], "label": [1, None, 0]}
    )
    frame.write_parquet(tmp_path / "in [1].parquet")
    chunks = (chunk.with_labels("label", [0.5]) for chunk in read_chunks(tmp_path / "in [1].parquet", 1))
    assert pl.read_parquet(write(chunks, "out.parquet")).equals(
        frame.with_columns(label=pl.Series([1.0, 0.5, 0.0]))
    )


def test_a_dash_is_standard_output(load, capsysbinary):
    write_table(load("id;text\r\n1;é\r\n"), "-", inputs=[])
    assert capsysbinary.readouterr().out == "id;text\r\n1;é\r\n".encode()


def test_no_input_is_overwritten(save, tmp_path):
    path = save("text\na\n")
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for name in "in.csv", "soft.csv", "hard.csv":
        with pytest.raises(InputError, match="would overwrite the input"):
            write_table(read_table(path), tmp_path / name, inputs=["-", path])


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.xls", "gives no format"), ("dir.csv", "is a folder"), ("in.csv/o.csv", "not a folder")],
)
def test_a_bad_output_is_refused_before_the_work(save, tmp_path, name, message):
    (tmp_path / "dir.csv").mkdir()
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, [save("text\na\n")])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl", "out.parquet"])
def test_an_interrupted_write_leaves_the_earlier_output(load, save, write, tmp_path, name):
    def chunks():
        yield load("text\na\n")
        raise KeyboardInterrupt

    earlier = save("earlier", name)
    with pytest.raises(KeyboardInterrupt):
        write(chunks(), name)
    assert earlier.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", name}


PIECES = [*"a7é \t\r\n,;|\"'=+-@\\", "NA", "007", "3,5", "true", "<r>", "</r>", "_x000D_", "sep=", "answer"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
TABLES = st.lists(
    st.tuples(TEXTS, TEXTS, TEXTS).filter(lambda row: "".join(row).strip()), min_size=1, max_size=5
)
ENCODINGS = [("utf-8", False), ("utf-8", True), ("cp1252", False), ("utf-16-le", True), ("utf-16-be", False)]


@pytest.mark.parametrize(
    ("suffix", "separator"),
    [(".csv", ","), (".csv", ";"), (".csv", ", "), (".txt", "|"), (".tsv", "\t")]
    + [(suffix, ",") for suffix in (".xlsx", ".jsonl", ".parquet")],
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=TABLES,
    encoding=st.sampled_from(ENCODINGS),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    titles=st.sampled_from([(), (("Quiz 1, spring",), ())]),
    sep_line=st.booleans(),
    size=st.integers(1, 3),
)
def test_random_tables_come_back(write, suffix, separator, rows, encoding, newline, titles, sep_line, size):
    cells = pl.DataFrame(rows, schema=["text_a", "text_b", "note"], orient="row")
    dialect = Dialect("delimited", suffix, *encoding, newline, separator, sep_line, titles=titles)
    path = write(Table(cells, range(len(rows)), "random", dialect), f"first{suffix}")
    for found in read_table(path), read_table(write(read_chunks(path, size), f"second{suffix}")):
        assert found.cells.columns == cells.columns
        assert list(zip(*map(found.texts, cells.columns), strict=True)) == rows
        if suffix in (".csv", ".txt", ".tsv"):
            assert (found.dialect.separator, found.dialect.newline) == (separator, newline)
