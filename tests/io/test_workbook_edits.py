import shutil
import subprocess
from datetime import date, datetime, time, timedelta

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from stsjax.errors import Notice
from stsjax.io.number_formats import shown
from stsjax.io.write import write_table
from stsjax.sheets.files import read_table
from stsjax.sheets.load import read_sheet
from stsjax.sheets.write_back import with_results

HEADER = ["Id", "Due", "Took", "Reference", "Response", "Grade", "Total"]


def make_workbook(path, extra=lambda book, sheet: None):
    with xlsxwriter.Workbook(path) as book:
        sheet, summary = book.add_worksheet("Answers"), book.add_worksheet("Summary")
        code = {
            each: book.add_format({"num_format": each}) for each in ("0.00", "d mmm yyyy", "[h]:mm:ss", "0%")
        }
        sheet.merge_range("A1:G1", "Quiz 3", book.add_format({"bold": True, "align": "center"}))
        sheet.write_row("A2", HEADER, book.add_format({"bg_color": "#CCCCCC", "bottom": 1}))
        for row, (answer, grade) in enumerate(
            [(0.21, 1), ("=1+1", 0.3), ("air", None), ("a fifth", None)], 2
        ):
            sheet.write_number(row, 0, row - 0.9, code["0.00"])
            sheet.write_datetime(row, 1, date(2026, 3, row), code["d mmm yyyy"])
            sheet.write_number(row, 2, 1.5, code["[h]:mm:ss"])
            sheet.write_string(row, 3, "21%")
            (sheet.write_string if isinstance(answer, str) else sheet.write_number)(
                row, 4, answer, code["0%"]
            )
            sheet.write(row, 5, grade, code["0%"])
            sheet.write_formula(row, 6, f"=10*F{row + 1}", None, 10 * (grade or 0))
        sheet.set_column("E:E", 40)
        sheet.freeze_panes(2, 0)
        sheet.write_comment("E3", "Ask about this")
        sheet.data_validation("F3:F6", {"validate": "decimal", "criteria": "<=", "value": 1})
        summary.write_formula("A1", "=SUM(Answers!G3:G6)", None, 13)
        extra(book, sheet)
    return path


def graded(path, output):
    sheet = read_sheet(path, sheet="Answers", label_range=(0, 100)).whole
    grades = pl.Series("prediction", [100, 30, 12.5, 80], pl.Float64)
    write_table(
        with_results(sheet, grades.to_frame().with_columns(review=pl.Series(["", "", "", "why"])), grades),
        output,
        inputs=[path],
    )
    return output


@pytest.fixture
def books(tmp_path):
    before = make_workbook(tmp_path / "in.xlsx")
    return before, graded(before, tmp_path / "out.xlsx")


def cells(path):
    return {
        (sheet.title, cell.coordinate): (cell.value, cell.data_type, cell.number_format, *map(repr, look))
        for sheet in openpyxl.load_workbook(path)
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None and (look := (cell.font, cell.fill, cell.border, cell.alignment))
    }


def test_an_answer_is_what_its_cell_shows_and_a_percentage_is_a_share(books):
    pairs = read_sheet(books[0], sheet="Answers", label_range=(0, 100)).pairs.table
    assert pairs.select("id", "text_b", "label").rows()[:2] == [("1.10", "21%", 100), ("2.10", "=1+1", 30)]


def test_only_our_cells_change(books):
    before, after = map(cells, books)
    assert before.items() <= after.items()
    assert {name: after[sheet, name][0] for sheet, name in after.keys() - before.keys()} == {
        "F5": 0.125,
        "F6": 0.8,
        "H2": "prediction",
        "I2": "review",
        "I6": "why",
        "H3": 100,
        "H4": 30,
        "H5": 12.5,
        "H6": 80,
    }
    sheet = openpyxl.load_workbook(books[1])["Answers"]
    assert (str(sheet.merged_cells), sheet.freeze_panes, sheet["E3"].comment.text) == (
        "A1:G1",
        "A3",
        "Ask about this",
    )
    assert (sheet["C3"].value, sheet["E4"].data_type) == (timedelta(hours=36), "s")
    assert sheet.column_dimensions["E"].width > 40 and sheet.data_validations.count == 1
    assert read_table(books[1], sheet="Answers").texts("Grade") == ["100%", "30%", "12.5%", "80%"]


def test_filled_in_and_flagged_cells_stand_out(books):
    sheet = openpyxl.load_workbook(books[1])["Answers"]
    given, filled, flagged, reason = (sheet[name] for name in ("F4", "F5", "F6", "I6"))
    assert len({cell.fill.fgColor.rgb for cell in (given, filled, flagged)}) == 3
    assert reason.fill.fgColor.rgb == flagged.fill.fgColor.rgb
    assert [(cell.font.i, cell.font.b) for cell in (given, filled, flagged)] == [(0, 0), (1, 0), (1, 1)]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_recalculates_the_totals(books, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        tmp_path / "again",
        books[1],
    ]
    subprocess.run(command, check=True, capture_output=True)
    book = openpyxl.load_workbook(tmp_path / "again" / "out.xlsx", data_only=True)
    assert [cell.value for cell in book["Answers"]["G"][2:]] == [10, 3, 1.25, 8]
    assert book["Summary"]["A1"].value == 22.25


def test_another_format_gets_the_cells_as_shown_and_no_outdated_total(books, tmp_path):
    with pytest.warns(Notice, match="formulas under 'Total' depend on what was filled in"):
        text = graded(books[0], tmp_path / "out.csv").read_text(encoding="utf-8")
    assert "1.10,2 Mar 2026,36:00:00,21%,21%,100%," in text
    assert """,12.5%,"#NO RESULT in in.xlsx, sheet 'Answers', cell G5",12.5""" in text


def test_what_cannot_be_kept_is_named(tmp_path):
    def extra(_, sheet):
        sheet.insert_textbox("K2", "Mark by Friday")
        sheet.add_sparkline("K9", {"range": "F3:F6"})

    with pytest.warns(Notice, match="Lost: shapes and text boxes; Sparkline"):
        graded(make_workbook(tmp_path / "in.xlsx", extra), tmp_path / "out.xlsx")


def test_results_pass_over_formulas_that_show_nothing(tmp_path):
    path = make_workbook(tmp_path / "in.xlsx", lambda _, sheet: sheet.write_formula("H4", '=""', None, " "))
    sheet = openpyxl.load_workbook(graded(path, tmp_path / "out.xlsx"))["Answers"]
    assert (sheet["H4"].value, sheet["I2"].value) == ('=""', "prediction")


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.215, "0%", "22%"),
        (7, "000", "007"),
        (1234.5, '#,##0.00 "kg"', "1,234.50 kg"),
        (-5, "$#,##0_);[Red]($#,##0)", "($5)"),
        (0.75, "# ?/?", "3/4"),
        (602e21, "0.00E+00", "6.02E+23"),
        (date(1945, 5, 8), "mmmm d, yyyy", "May 8, 1945"),
        (datetime(2026, 3, 3, 14, 5), "h:mm AM/PM", "2:05 PM"),
        (time(0, 3, 9), "mm:ss", "03:09"),
        (3, ";;;", "3"),
    ],
)
def test_number_formats(value, code, text):
    assert shown(value, code) == text
