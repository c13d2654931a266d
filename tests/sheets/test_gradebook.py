"""Every point of an export reaches the totals. The files in `cases` are model-written and model-labelled."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stsjax.errors import InputError, Notice
from stsjax.flags import Flag
from stsjax.io.write import write_table
from stsjax.sheets.labelling import to_label
from stsjax.sheets.layouts.exports.reconcile import unrounded
from stsjax.sheets.load import read_pairs, read_sheet
from stsjax.sheets.students import find_students
from stsjax.sheets.uploads import unread
from stsjax.sheets.write_back import with_results
from tests.sheets import quiz
from tests.sheets.quiz import saved
from tests.sheets.test_exports import GERMAN, changed, load_export

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
CASES = Path(__file__).parent / "cases"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(name):
    with (CASES / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def case(name, key="key", **options):
    if name.startswith("moodle"):
        options["labels"], name = [CASES / f"{name}-grades.csv"], f"{name}-responses"
    return read_sheet(CASES / f"{name}.csv", key=CASES / f"{key}.csv", **options).whole


def full_marks(sheet):
    """The grades of a model that gives every ungraded answer its maximum."""
    return sheet.pairs.select(pl.coalesce("label", "max_points")).to_series()


def totals(sheet, attempts=None):
    students = find_students(sheet, attempts)
    sums = np.bincount(students.of_pair, full_marks(sheet).to_numpy() * students.weights, students.count)
    return students.table(pl.DataFrame({"total": sums})).cells[:, -1].to_list()


def graded(sheet, name):
    """Write the sheet as `stsjax grade` does."""
    grades = full_marks(sheet)
    source = pl.Series(["model" if label is None else "given" for label in sheet.pairs["label"]])
    results = pl.DataFrame({"prediction": grades, "lower": grades, "upper": grades, "source": source})
    write_table(with_results(sheet, results, grades), name, inputs=[])
    return name


@pytest.mark.parametrize("name", ["canvas-partly-graded", "canvas-one-word", "canvas-fudge"])
def test_case_45_zeros_with_two_readings_stop_the_reading(name):
    with pytest.raises(InputError, match=r"line \d+, column '2.0.*--missing 0.*--zeros-are-grades"):
        case(name)


def test_case_45_each_flag_gives_its_reading():
    ungraded = case("canvas-partly-graded", missing=[0])
    assert ungraded.pairs[16:].filter(pl.col("text_b") != "")["label"].count() == 0
    assert totals(ungraded)[::9] == [5, 4, 4, 5, 5]
    assert totals(case("canvas-partly-graded", zeros_are_grades=True))[::9] == [5, 0, 0, 1, 1]
    with pytest.raises(InputError, match="the opposite"):
        case("canvas-partly-graded", missing=[0], zeros_are_grades=True)


def test_case_45_a_zero_in_a_file_of_labels_is_a_grade():
    todo = to_label(case("canvas-one-word", missing=[0]), [4], [False])
    write_table(todo.with_labels("label", [0]), "todo.csv", inputs=[])
    assert case("canvas-one-word", missing=[0], labels=["todo.csv"]).pairs["label"][4] == 0


def test_case_45_a_one_word_question_is_no_choice():
    assert case("canvas-one-word", missing=[0]).pairs["label"][::2].to_list() == [2, 2, *[None] * 8]
    assert totals(case("canvas-one-word", zeros_are_grades=True)) == [4, 4, *[2] * 8]


def test_case_46_rounded_marks_add_up_to_the_quizs_maximum():
    assert totals(case("moodle-rescaled"))[:6] == [10, 10, 0, 0, 10, 8.33]


@pytest.mark.parametrize("weights", [[1] * 30, [1] * 20 + [2] * 5, [1, 2, 4], [3, 3, 4]])
def test_case_46_unrounded_maxima_are_recovered(weights):
    exact = [10 * weight / sum(weights) for weight in weights]
    assert unrounded([round(most, 2) for most in exact], 10, 2) == pytest.approx(exact)


def test_case_46_a_total_that_moodle_has_is_kept():
    grades = changed(rows_of("moodle-rescaled-grades"), 7, {2: "5.00"})
    grades[3][8:] = ["0.83"] * 6
    sheet = read_sheet(CASES / "moodle-rescaled-responses.csv", labels=[saved(grades)]).whole
    assert totals(sheet)[2] == 5


def test_case_46_and_50_a_negative_mark_counts_and_no_total_is_negative():
    responses, grades = CASES / "moodle-negative-responses.csv", rows_of("moodle-negative-grades")
    sheet = read_sheet(responses, labels=[saved(changed(grades, 8, {3: "5.00"}))]).whole
    with pytest.warns(Notice, match="from 0 to 10"):
        assert totals(sheet)[2:4] == [0, 3.75]


@pytest.mark.parametrize(("score", "total"), [("4.0", 4), ("2.5", 2.5), ("2.0", 2)])
def test_case_47_fudge_points_count(score, total):
    rows = changed(rows_of("canvas-fudge"), "score", {0: score})
    with pytest.warns(Notice, match=r"fudge points.*\+3 in line 4"):
        assert totals(read_sheet(saved(rows), zeros_are_grades=True).whole)[:4] == [total, 3, 4, 1]


def test_case_47_a_gap_that_may_be_fudge_points_or_a_typed_mark_is_asked_about():
    path = saved(changed(rows_of("canvas-fudge"), "score", {0: "1.0"}))
    with pytest.raises(InputError, match=r"line 2.*total is 1.*add up to 3.*export_total="):
        read_sheet(path, zeros_are_grades=True)
    for column, first in [("", [3, 3, 1]), ("score", [1, 3, 4])]:
        sheet = read_sheet(path, zeros_are_grades=True, columns={"export_total": column}).whole
        assert totals(sheet)[:3] == first


def test_case_47_a_deleted_mark_is_not_taken_for_fudge_points():
    with pytest.raises(InputError, match=r"line 2.*total is 3.*add up to 1.*export_total="):
        read_sheet(saved(changed(rows_of("canvas-fudge"), "2.0", {0: ""})))


@pytest.mark.parametrize("name", ["moodle-lettered", "moodle-parts"])
def test_case_47_and_50_a_questions_number_is_free_text(name):
    assert totals(case(name))[:6] == [10, 10, 0, 0, 10, 6]


@pytest.mark.parametrize("numbers", [("1", "Bonus", "2(a)"), ("1(a)", "1(b)", "2"), ("A", "7", "Teil 2")])
@pytest.mark.parametrize("language", [(), GERMAN])
def test_case_47_in_any_language(language, numbers):
    def renumbered(rows):
        names = {f" {n}": f" {number}" for n, number in enumerate(numbers, 1)}
        parts = [header.partition(" /") for header in rows[0]]
        return [[a[:-2] + names.get(a[-2:], a[-2:]) + b + c for a, b, c in parts], *rows[1:]]

    grades = saved(renumbered(quiz.moodle_grades(*language)), "plain-grades.csv")
    sheet = read_sheet(saved(renumbered(quiz.moodle_responses(*language))), labels=[grades]).whole
    assert totals(sheet) == totals(load_export("Moodle").whole)


def test_case_47_questions_titled_by_numbers_count():
    assert totals(case("msforms-number-titles", "key2")) == [4, 4, 0, 0, 4, 2, 4, 4, 4, 4]


@pytest.mark.parametrize(
    ("tool", "rows", "column", "cell"),
    [
        ("Microsoft Forms", quiz.microsoft_forms(), "Total points", "11"),
        ("Google Forms", quiz.google_forms(), "Total score", "11.00 / 8"),
        ("Canvas New Quizzes", quiz.new_quizzes(), "OverallScore", "11"),
    ],
)
def test_case_47_a_gap_that_nothing_explains_stops_the_reading(tool, rows, column, cell):
    with pytest.raises(InputError, match=rf"line 2, column '{column}': the total is 11.*add up to 8\b"):
        load_export(tool, rows=changed(rows, column, {0: cell}))


def test_case_47_a_lost_question_stops_the_totals():
    responses = saved([row[:-3] for row in rows_of("moodle-lettered-responses")])
    grades = saved([row[:-1] for row in rows_of("moodle-lettered-grades")], "plain-grades.csv")
    with pytest.raises(InputError, match=r"out of 10.*worth 7\b"):
        totals(read_sheet(responses, labels=[grades]).whole)
    with pytest.raises(InputError, match=r"7101.*not followed by their marks"):
        read_sheet(saved(changed(rows_of("canvas-fudge"), "1.0", {-1: "mark"})))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl", "out.parquet"])
@pytest.mark.parametrize(
    ("export", "options"),
    [
        ("canvas-fudge", {"missing": [0]}),
        ("canvas-partly-graded", {"missing": [0]}),
        ("moodle-rescaled", {}),
        ("moodle-lettered", {}),
        ("moodle-negative", {}),
        ("msforms-number-titles", {"key": "key2"}),
        ("newquiz-equation", {"key": "key2"}),
    ],
)
def test_case_47_and_52_an_output_gives_the_same_labels_and_totals(export, options, name):
    sheet = case(export, **options)
    again = read_sheet(graded(sheet, name), key=CASES / f"{options.get('key', 'key')}.csv").whole
    assert again.pairs["label"].equals(sheet.pairs["label"]) and totals(again) == totals(sheet)


def test_case_52_a_mark_given_in_moodle_since_wins_over_the_prediction():
    newer = saved(changed(rows_of("moodle-cloze-grades"), 8, {6: "1.00"}))
    sheet = read_sheet(graded(case("moodle-cloze"), "out.csv"), labels=[newer]).whole
    assert sheet.pairs["label"][5:8].to_list() == [0, 1, None]
    assert read_pairs(graded(sheet, "again.csv"))["label"][5:8].to_list() == [0, 1, None]


def test_case_48_a_skipped_question_is_worth_nothing():
    sheet = case("moodle-cloze")
    assert set(sheet.pairs["prompt"]) == {"How does sweating cool the body?"}
    assert totals(sheet)[-2:] == [10, 5]


def test_case_49_an_upload_is_not_read():
    pairs = case("moodle-upload").pairs
    assert unread(pairs).to_list() == [None, Flag.UPLOAD] * 10 and set(pairs["text_b"][1::2]) == {""}


@pytest.mark.parametrize(
    ("answers", "reasons"),
    [
        (["my gland.heif", "scan.tiff", "a.psd", "b.svg"], [Flag.UPLOAD] * 4),
        (["Essay final.docx", "It cools.So we do"], [Flag.UPLOAD, None]),
        (["See the drawing.Anhänge: bild.png (1,2 MB)"], [Flag.UPLOAD]),
        (
            ['<p><img src="/files/7" alt="a > b"></p>', '<p>It cools <img src="/files/7"></p>'],
            [Flag.PICTURE, None],
        ),
        (['<p><img class="equation_image" src="/x" data-equation-content="x^2"></p>'], [None]),
    ],
)
def test_case_49_other_uploads_and_pictures(answers, reasons):
    pairs = load_export("Canvas", rows=changed(quiz.canvas(), 9, dict(enumerate(answers)))).pairs.table
    assert unread(pairs)[::2][: len(answers)].to_list() == reasons


def test_case_49_a_file_name_may_be_the_answer():
    rows = changed(quiz.canvas(), 9, dict.fromkeys(range(5), "setup.py"))
    key = saved(changed(quiz.KEY, "Reference", {0: "pyproject.toml"}), "plain-names.csv")
    assert unread(load_export("Canvas", rows=rows, key=key).pairs.table).count() == 0


@pytest.mark.parametrize("tool", ["Canvas", "Canvas New Quizzes"])
def test_case_50_headers_that_pandas_renamed(tool):
    rows = quiz.new_quizzes() if "New" in tool else changed(changed(quiz.canvas(), 8, {-1: 5}), 10, {-1: 5})
    expected = load_export(tool, rows=rows)
    pd.read_csv("plain.csv").to_csv("pandas.csv")
    assert read_sheet("pandas.csv", key="plain-key.csv").pairs.table.equals(expected.pairs.table)
    assert case("canvas-via-pandas").pairs["max_points"].to_list() == [2] * 80


@pytest.mark.parametrize(("rule", "total"), [("highest", 10), ("first", 10), ("latest", 0), ("average", 5)])
def test_case_50_the_user_says_which_attempt_counts(rule, total):
    assert totals(case("moodle-idnumber"), rule)[:4] == [total, 10, 0, 10]


@pytest.mark.parametrize("name", ["moodle-idnumber", "canvas-attempts"])
def test_case_50_attempts_that_differ_stop_the_totals(name):
    with pytest.raises(InputError, match=r"another attempt in line 2.*--attempts highest, latest"):
        find_students(case(name))


def test_case_50_the_latest_attempt_goes_by_its_time_and_not_its_row():
    header, *rows = changed(rows_of("canvas-attempts"), "score", {40: "0.0"})
    assert totals(read_sheet(saved([header, *reversed(rows)])).whole, "latest")[0] == 4
    doubtful = changed([header, *rows], "submitted", {0: "3/4/26 10:00", 40: "4/3/26 10:00"})
    with pytest.raises(InputError, match="which of these attempts came first"):
        find_students(read_sheet(saved(doubtful)).whole, "latest")


@pytest.mark.parametrize("columns", [{}, {"total": "Quiz 3"}])
def test_blackboards_totals_need_the_header_with_the_id(columns):
    with pytest.raises(InputError, match=r"Work Offline.*--column total="):
        find_students(load_export("Blackboard", columns=columns).whole)


@pytest.mark.parametrize("tool", ["Blackboard", "Canvas"])
def test_totals_under_the_gradebooks_header_have_no_bounds(tool):
    header = "Quiz 3 [Total Pts: 8] |664617"
    students = find_students(load_export(tool, columns={"total": header}).whole)
    table = students.table(pl.DataFrame(dict.fromkeys(["total", "lower", "upper"], [1.0] * 6)))
    assert table.cells.columns[-1] == header and not {"lower", "upper"} & set(table.cells.columns)


def test_case_57_numbered_references_in_a_long_sheet():
    pairs = read_pairs(CASES / "numbered-references.csv")
    assert pairs.select("task", "text_b", "references").row(0) == ("sas", "argon", ["helium", "argon"])
    rows = [["Model answer", "Model answer 2", "Response"], ["a", "", "x"], ["", "b", "y"], ["c", "d", "z"]]
    pairs = read_pairs(saved(rows))
    assert pairs.select("text_a", "references").rows() == [("a", ["a"]), ("b", ["b"]), ("c", ["c", "d"])]
    assert read_pairs(pairs)["references"].equals(pairs["references"])
