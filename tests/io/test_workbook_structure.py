"""These tests cover formulas, Excel tables and merged cells in a workbook that is graded and read again."""

import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from stsjax.errors import InputError, Notice
from stsjax.io.write import write_table
from stsjax.sheets.files import read_table
from stsjax.sheets.load import read_sheet
from stsjax.sheets.ranking import to_ranking

WORKBOOKS = Path(__file__).parent / "workbooks"  # model-written
HEADER = ["Question", "Model answer", "Student answer", "Points"]
REFERENCE = "Light & <heat>"


def graded(path, output):
    """Give every ungraded answer one point, and add two columns."""
    table = read_table(path, sheet=openpyxl.load_workbook(path, read_only=True).sheetnames[0])
    ones = [1.0] * table.cells.height
    results = pl.DataFrame({"prediction": ones, "review": ["why"] * len(ones)})
    write_table(table.with_labels("Points", ones).with_results(results), output, inputs=[path])
    return output


def make_workbook(path, fill):
    """Write a workbook with two answers, of which the second is ungraded, and a key on a hidden sheet."""
    with xlsxwriter.Workbook(path) as book:
        sheet, key = book.add_worksheet("Answers"), book.add_worksheet("The key's")
        for row, cells in enumerate([HEADER, ["Why?", REFERENCE, "light", 2], ["Why?", REFERENCE, "cold"]]):
            sheet.write_row(row, 0, cells)
        key.add_table("A1:B2", {"name": "Key", "data": [["Why?", REFERENCE]]})
        key.hide()
        book.define_name("answers", "='The key''s'!$A$2:$B$2")
        fill(sheet)
    return path


def add_table(sheet, cells="A1:D3", **options):
    sheet.add_table(cells, {"name": "Marks", "columns": [{"header": each} for each in HEADER], **options})


def references(path):
    return read_sheet(path, label_range=(0, 2)).pairs.table["text_a"].to_list()


@pytest.mark.parametrize("saved_by_openpyxl", [False, True])
def test_case_55_a_linked_reference_is_read_from_the_graded_workbook(tmp_path, saved_by_openpyxl):
    output = graded(WORKBOOKS / "formula-ref.xlsx", tmp_path / "out.xlsx")
    if saved_by_openpyxl:  # which drops every stored result
        openpyxl.load_workbook(output).save(output)
    assert references(output) == references(WORKBOOKS / "formula-ref.xlsx")
    assert references(output)[0] == "Sweat evaporates and takes heat away from the skin"
    assert openpyxl.load_workbook(output)["Answers"]["C2"].value == "=Refs!$A$1"


@pytest.mark.parametrize(
    "formula",
    [
        "=VLOOKUP(A3,'The key''s'!A:B,2,FALSE)",
        "=VLOOKUP($A3,answers,2,FALSE)",
        "=VLOOKUP(Marks[[#This Row],[Question]],Key[#All],2,FALSE)",
    ],
)
def test_case_55_a_result_that_owes_nothing_to_the_new_grades_is_kept(tmp_path, formula):
    def fill(sheet):
        add_table(sheet)
        sheet.write_formula("B3", formula, None, REFERENCE)

    output = graded(make_workbook(tmp_path / "in.xlsx", fill), tmp_path / "out.xlsx")
    assert references(output) == [REFERENCE] * 2
    assert references(graded(output, tmp_path / "again.xlsx")) == [REFERENCE] * 2


@pytest.mark.parametrize("value", [2.5, True, "#N/A", "a\nb"])
def test_case_55_a_kept_result_has_its_type(tmp_path, value):
    path = make_workbook(tmp_path / "in.xlsx", lambda sheet: sheet.write_formula("A3", "=T(C3)", None, value))
    sheet = openpyxl.load_workbook(graded(path, tmp_path / "out.xlsx"), data_only=True)["Answers"]
    assert (sheet["A3"].value, type(sheet["A3"].value)) == (value, type(value))


@pytest.mark.parametrize(
    "formula", ["=SUM(D{0}:D{0})", '=INDIRECT("D{0}")', "=SUM(Marks[Points])", "=2*F{0}"]
)
def test_case_55_an_outdated_total_is_dropped_and_stops_only_its_own_use(tmp_path, formula):
    def fill(sheet):
        add_table(sheet)
        sheet.write_row("E1", ["Total", "Copy"])
        for row in (2, 3):
            sheet.write_formula(f"E{row}", formula.format(row), None, 7)
            sheet.write_formula(f"F{row}", f"=D{row}", None, 7)
        sheet.write_formula("E9", formula.format(9), None, " ")  # filled down past the data

    output = graded(make_workbook(tmp_path / "in.xlsx", fill), tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(output, data_only=True)["Answers"]["E3"].value is None
    assert read_sheet(output, label_range=(0, 2)).pairs.table["text_b"].to_list() == ["light", "cold"]
    assert read_table(output).texts("Copy") == ["2", "1"]
    with pytest.raises(InputError, match=r"out\.xlsx, sheet 'Answers', cell E2: .* no result"):
        read_sheet(output, label_range=(0, 9), columns={"label": "Total"})


@pytest.mark.parametrize(
    ("cell", "formula"),
    [("B1", "=UPPER(A1)"), ("B3", "=UPPER(B2)"), ("C3", "=A3&A3"), ("D3", "=1+1"), ("D3", "=D3")],
)
def test_case_55_a_formula_with_no_result_is_named_where_it_is_used(tmp_path, cell, formula):
    path = make_workbook(tmp_path / "in.xlsx", lambda sheet: sheet.write_formula(cell, formula, None, ""))
    with pytest.raises(InputError, match=f"cell {cell}: the workbook holds no result"):
        references(path)


def test_case_55_a_key_or_a_list_with_a_formula_that_has_no_result_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Question", "Reference", "Reference 2"])
    book.active.append(["Q1", "light", "=UPPER(B2)"])
    book.save(key := tmp_path / "key.xlsx")
    (tmp_path / "in.csv").write_text("Question,Answer,Points\nQ1,heat,1\n")
    with pytest.raises(InputError, match=r"key\.xlsx, cell C2: the workbook holds no result"):
        read_sheet(tmp_path / "in.csv", key=key, label_range=(0, 2))
    with pytest.raises(InputError, match=r"key\.xlsx, cell C2: the workbook holds no result"):
        to_ranking(["heat"], read_table(key), overrides={"text_b": "Reference 2"})


def test_case_56_the_table_grows_and_lost_pictures_are_named(tmp_path):
    with pytest.warns(Notice, match="Lost: .*pictures in headers and footers; background pictures"):
        output = graded(WORKBOOKS / "rich.xlsx", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(output)["Answers"]
    table = sheet.tables["Table1"]
    assert (table.ref, table.autoFilter.ref) == ("A1:H33", "A1:H33")
    assert table.column_names == [cell.value for cell in sheet[1]]
    assert table.column_names[-2:] == ["prediction", "review"]
    assert len({column.id for column in table.tableColumns}) == 8


def test_case_56_a_table_takes_in_the_columns_between_it_and_the_results(tmp_path):
    def fill(sheet):
        add_table(sheet)
        sheet.write_row("F1", [2026, "Review"])

    output = graded(make_workbook(tmp_path / "in.xlsx", fill), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(output)["Answers"]
    assert sheet.tables["Marks"].ref == "A1:I3"
    assert sheet.tables["Marks"].column_names == [cell.value for cell in sheet[1]]
    assert [cell.value for cell in sheet[1]][4:] == ["column 5", "2026", "Review", "prediction", "review "]


def test_case_56_a_filter_grows_too(tmp_path):
    path = make_workbook(tmp_path / "in.xlsx", lambda sheet: sheet.autofilter("A1:D3"))
    assert openpyxl.load_workbook(graded(path, tmp_path / "out.xlsx"))["Answers"].auto_filter.ref == "A1:F3"


def test_case_56_a_table_that_cannot_grow_is_named(tmp_path):
    def fill(sheet):
        add_table(sheet)
        sheet.merge_range("E2:E3", "")

    with pytest.warns(Notice, match="table Marks grow over E1:G3"):
        output = graded(make_workbook(tmp_path / "in.xlsx", fill), tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(output)["Answers"].tables["Marks"].ref == "A1:D3"


def test_case_56_merged_columns_cost_nothing_and_stay_merged(tmp_path):
    tracemalloc.start()
    try:
        output = graded(WORKBOOKS / "merged-columns.xlsx", tmp_path / "out.xlsx")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # an object for each of the three million merged cells takes over a gigabyte
    assert read_table(output).texts("prediction") == ["1"]
    assert b'<mergeCell ref="J1:L1048576"' in sheet_xml(output)


def test_case_56_a_link_on_a_whole_column_stays_one_link(tmp_path):
    book = openpyxl.load_workbook(make_workbook(tmp_path / "in.xlsx", lambda _: None))
    book["Answers"]["A1"].hyperlink = "notes.txt"
    book["Answers"]["A1"].hyperlink.ref = "A1:A1048576"
    book.save(tmp_path / "in.xlsx")
    output = graded(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert sheet_xml(output).count(b"<hyperlink ") == 1 and b'ref="A1:A1048576"' in sheet_xml(output)


def sheet_xml(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("xl/worksheets/sheet1.xml")
