import warnings
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from stsjax.errors import InputError, Notice
from stsjax.io.write import write_table
from stsjax.sheets.chunk import Request
from stsjax.sheets.files import read_table, rereadable
from stsjax.sheets.labelling import to_label
from stsjax.sheets.load import read_sheet
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import find_students
from stsjax.sheets.write_back import with_results
from tests.sheets import quiz
from tests.sheets.quiz import saved

GERMAN = quiz.GERMAN_MOODLE, quiz.GERMAN_WORDS
EXPORTS = {
    "Moodle": quiz.moodle_responses(),
    "Moodle, German": quiz.moodle_responses(*GERMAN),
    "Canvas": quiz.canvas(),
    "Canvas New Quizzes": quiz.new_quizzes(),
    "Google Forms": quiz.google_forms(),
    "Google Forms, German": quiz.google_forms("Zeitstempel|Nutzername|Gesamtpunktzahl", "Punktzahl"),
    "Microsoft Forms": quiz.microsoft_forms(),
    "Microsoft Forms, German": quiz.microsoft_forms(
        "ID|Startzeit|Fertigstellungszeit|E-Mail|Name|Gesamtpunktzahl|Quizfeedback",
        ("Punkte \N{EN DASH} ", "Feedback \N{EN DASH} "),
    ),
    "Blackboard": quiz.blackboard(),
    "Blackboard, by question": quiz.blackboard_by_question(),
    "Blackboard, Spanish": quiz.blackboard(
        "Nombre de usuario|Apellidos|Nombre",
        "ID de pregunta|Pregunta|Respuesta|Puntos posibles|Puntuación automática|Puntuación manual",
    ),
}
BESIDE = {"Moodle": quiz.moodle_grades(), "Moodle, German": quiz.moodle_grades(*GERMAN)}
SAVINGS = ["plain.csv", "european.csv", "unicode.xls", "book.xlsx"]
SAME = ["question", "prompt", "text_a", "references", "text_b", "label", "max_points"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_export(tool, name="plain.csv", rows=None, **options):
    """Only Moodle's have references, so the others get a key."""
    if tool in BESIDE:
        options.setdefault("labels", [saved(BESIDE[tool], f"grades-{name}")])
    else:
        options.setdefault("key", saved(quiz.KEY, "plain-key.csv"))
    if tool.startswith("Blackboard"):
        options.setdefault("columns", {"total": "Quiz |664617"})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is read as cp1252")
        return read_sheet(saved(rows or EXPORTS[tool], name), **options)


def changed(rows, column, cells):
    """The rows with other cells in one column, by their row below the header."""
    at = rows[0].index(column) if isinstance(column, str) else column
    return [
        [cells.get(n, cell) if i == at else cell for i, cell in enumerate(row)]
        for n, row in enumerate(rows, -1)
    ]


def gradebook(sheet, attempts=None):
    students = find_students(sheet, attempts)
    points = sheet.pairs["label"].fill_null(0).to_numpy() * students.weights
    return students.table(
        pl.DataFrame({"total": [points[students.of_pair == n].sum() for n in range(students.count)]})
    )


@pytest.mark.parametrize("name", SAVINGS)
@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_gives_the_pairs_of_a_clean_long_sheet(tool, name):
    long = changed(quiz.long_sheet(), "Points", {10: 0} if tool == "Canvas" else {})  # its mark for a blank
    expected = read_sheet(saved(long, "plain-long.csv"), key=saved(quiz.KEY, "plain-key.csv"))
    loaded = load_export(tool, name)
    assert loaded.pairs.table.select(SAME).equals(expected.pairs.table.select(SAME))
    assert (loaded.levels, loaded.label_range) == (expected.levels, expected.label_range)
    assert f"as a {tool.split(',')[0]} export" in str(loaded)
    assert gradebook(loaded.whole).cells[:, -1].to_list() == [8, 2.5, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("tool", "top"),
    [
        ("Moodle", "Last name,First name,Email address,total\nByron,Ada,ada@example.org,8"),
        ("Canvas", "Student,ID,SIS User ID,SIS Login ID,Section,total\nAda Byron,70,000,,Bio,8"),
        ("Canvas New Quizzes", "Student,ID,SIS User ID,SIS Login ID,Section,total\nAda Byron,70,000,,Bio,8"),
        ("Google Forms", "Username,Your name,total\nada@example.org,Ada,8"),
        ("Microsoft Forms", "Email,Name,total\nada@example.org,Ada,8"),
        ("Blackboard", "Last Name,First Name,Username,Quiz |664617\nByron,Ada,ada,8"),
    ],
)
def test_totals_are_laid_out_for_the_gradebook(tool, top):
    write_table(gradebook(load_export(tool, "european.csv").whole), "totals.csv", inputs=[])
    text = Path("totals.csv").read_text(encoding="utf-8")
    assert text.startswith(top) and ",2.5\n" in text


@pytest.mark.parametrize("tool", EXPORTS)
def test_suggested_rows_come_back_to_their_answers(tool):
    sheet = load_export(tool).whole
    todo = to_label(sheet, [8, 5], [True, False])
    assert todo.texts("answer") == sheet.pairs["text_b"][[8, 5]].to_list()
    write_table(todo.with_labels("label", [0.5, 1.5]), "todo.xlsx", inputs=[])
    labels = ["todo.xlsx", *(["grades-plain.csv"] if tool in BESIDE else [])]
    assert load_export(tool, labels=labels).pairs.table["label"][[8, 5]].to_list() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("tool", "column", "cells"),
    [
        ("Moodle", "Response 2 grade", ["5", "2.5", "0", "1.5", "1.5", "1.5"]),
        ("Canvas", "5.0", ["5", "2.5", "0", "1.5", "1.5", "0"]),
        ("Canvas New Quizzes", "EarnedPoints (2)", ["5", "2.5", "0", "1.5", "1.5", "1.5"]),
        ("Google Forms", "Why do we sweat? [Score]", ["5.00 / 5", "2.50 / 5", "0.00 / 5", *["1.50 / 5"] * 3]),
        ("Blackboard", "Manual Score 2", ["5", "2.5", "0", "1.5", "1.5", "1.5"]),
    ],
)
def test_grades_go_where_the_tool_keeps_them(tool, column, cells):
    sheet = load_export(tool).whole
    grades = sheet.pairs["label"].fill_null(1.5)
    write_table(with_results(sheet, grades.to_frame("prediction"), grades), "out.csv", inputs=[])
    assert read_table("out.csv").texts(column) == cells
    assert ",'=SUM(A1)" in Path("out.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("tool", ["Canvas", "Google Forms", "Blackboard"])
def test_questions_and_maxima_need_no_key(tool):
    with pytest.warns(Notice, match="no reference"):
        pairs = load_export(tool, key=None).pairs.table
    assert pairs.select("prompt", "max_points").rows()[:2] == [(q.text, q.most) for q in quiz.ESSAYS]


def test_an_export_is_read_whole_even_in_chunks():
    request = Request(key=read_table(saved(quiz.KEY, "plain-key.csv")))
    with rereadable(saved(quiz.google_forms()), 1) as chunks:
        assert Sheet(chunks, request).pairs.table.equals(load_export("Google Forms").pairs.table)


def test_a_column_of_zeros_is_ungraded():
    rows = changed(quiz.canvas(), "5.0", dict.fromkeys(range(6), 0))
    with pytest.warns(Notice, match="every mark of 'Why do we sweat\\?' is 0"):
        sheet = load_export("Canvas", rows=rows).whole
    assert sheet.pairs["label"][::2].count() == 0
    assert with_results(sheet, pl.DataFrame({"p": [3] * 12}), [3] * 12).texts("5.0") == ["3"] * 6


def test_zeros_among_grades_are_read_as_the_user_says():
    rows = changed(quiz.canvas(), "5.0", {3: 0, 4: 0})
    with pytest.raises(InputError, match=r"3 in 'Why do we sweat\?'.*--missing 0.*--zeros-are-grades"):
        load_export("Canvas", rows=rows)
    real = load_export("Canvas", rows=rows, zeros_are_grades=True)
    assert set(real.pairs.table["prompt"]) == {"What do the roots of a plant do?"}
    loaded = load_export("Canvas", rows=rows, missing=[0])
    assert loaded.pairs.table["label"][::2].to_list() == [5, 2.5, None, None, None, 0]
    assert quiz.CHOICE.text not in loaded.pairs.table["prompt"]


def test_a_question_that_a_student_was_not_given_is_no_pair():
    rows = changed(quiz.canvas(), "5.0", {5: None})
    sheet = load_export("Canvas", rows=rows).whole
    assert sheet.rows == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5]
    assert with_results(sheet, pl.DataFrame({"p": [1] * 11}), [1] * 11).texts("5.0")[5] == ""


def test_anonymous_responses_are_not_one_student():
    rows = changed(quiz.microsoft_forms(), "Email", dict.fromkeys(range(6), "anonymous"))
    assert gradebook(load_export("Microsoft Forms", rows=rows).whole).cells.height == 6


def test_random_questions_go_by_their_text():
    header, first, *rows = quiz.blackboard()
    swapped = [*first[:9], *first[15:], *first[9:15]]
    pairs = load_export("Blackboard", rows=[header, swapped, *rows]).pairs.table
    assert (
        pairs.select(SAME)
        .sort(SAME[::4])
        .equals(load_export("Blackboard").pairs.table.select(SAME).sort(SAME[::4]))
    )
    by_number = saved([["Q#", "Reference"], [2, "Cooling"], [3, "Water"]], "plain-numbers.csv")
    with pytest.raises(InputError, match="not the same question for every student"):
        load_export("Blackboard", rows=[header, swapped, *rows], key=by_number)


def test_a_key_by_numbers_must_count_as_the_quiz_does():
    right = saved([["Q#", "Reference"], [2, "Cooling"], [3, "Water"]], "plain-right.csv")
    with pytest.warns(Notice, match="'2' is 'Why do we sweat"):
        assert load_export("Canvas", key=right).pairs.table["text_a"][:2].to_list() == ["Cooling", "Water"]
    shifted = saved([["Q#", "Reference"], [1, "Cooling"], [2, "Water"]], "plain-shifted.csv")
    with pytest.warns(Notice), pytest.raises(InputError, match="may count the questions otherwise"):
        load_export("Canvas", key=shifted)


@pytest.mark.parametrize("tool", ["Moodle", "Moodle, German"])
@pytest.mark.parametrize("dropped", [0, 2])
def test_moodle_may_leave_out_the_question_or_the_right_answer(tool, dropped):
    rows = [[cell for i, cell in enumerate(row) if i < 8 or (i - 8) % 3 != dropped] for row in EXPORTS[tool]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is no reference")
        pairs = load_export(tool, rows=rows).pairs.table
    kept = ["text_b", "label", "text_a" if dropped == 0 else "prompt"]
    assert pairs.select(kept).equals(load_export(tool).pairs.table.select(kept))


def test_moodles_attempts_are_joined_by_their_times():
    def again(rows):
        return [["Byron", "Ada", "ada@example.org", *row[3:]] if row[1] == "Bo" else row for row in rows]

    grades = saved(again(quiz.moodle_grades()), "plain-again.csv")
    rows = changed(again(quiz.moodle_responses()), "Started", dict.fromkeys(range(6), "03/03/2026 10:00"))
    assert load_export("Moodle", rows=rows, labels=[grades]).pairs.table.equals(
        load_export("Moodle").pairs.table
    )


def test_an_unfinished_attempt_is_left_out():
    with pytest.warns(Notice, match="no finished attempt"):
        sheet = load_export("Moodle", rows=changed(quiz.moodle_responses(), "Completed", {2: "-"})).whole
    assert 2 not in sheet.rows and gradebook(sheet).cells.height == 5


@pytest.mark.parametrize(
    ("rows", "grades", "message"),
    [
        (quiz.moodle_grades(), None, "has no answers.*--labels"),
        (quiz.moodle_grades(*GERMAN), None, "has no answers.*--labels"),
        (quiz.moodle_responses(), quiz.moodle_grades()[:4], "line 2.*no row for this student"),
        (quiz.moodle_responses(), [row[:-1] for row in quiz.moodle_grades()], "both reports of one quiz"),
        (
            quiz.moodle_responses(),
            changed(quiz.moodle_grades(), 10, {0: "B+"}),
            "what a letter is worth",
        ),
        (changed(quiz.canvas(), "5.0", {0: 7}), None, "line 2, column '5.0': 7 is outside"),
        (
            [["Name", "Question 1", "Question 2"], ["Ada", "It cools", "Water"]],
            None,
            "a column for each question",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:There is no reference")
def test_what_cannot_be_graded_is_refused_with_the_cause(rows, grades, message):
    with pytest.raises(InputError, match=message):
        sheet = read_sheet(
            saved(rows), default_task="sas", labels=[saved(grades, "plain-grades.csv")] if grades else []
        )
        sheet.check_labels(sheet.label_range)


@pytest.mark.parametrize(
    ("headers", "most"),
    [
        (["Q{} - User Response", "Q{} - Expected Response", "Q{} - Score"], None),
        (["Response {}", "Right answer {}", "Q. {} /5.00"], 5),
        (["Q{}", "Q{} model answer", "Q{} marks (out of 5)"], 5),
        (["Student answer {}", "Answer {}", "Points for question {}"], None),
    ],
)
def test_headers_with_more_words_are_read_as_meant(headers, most):
    rows = [["User", *(h.format(n) for n in (1, 2) for h in headers)], ["s0", "a", "A", 5, "b", "B", None]]
    pairs = read_sheet(saved(rows)).pairs.table
    assert pairs.select("text_b", "text_a", "label", "max_points").rows() == [
        ("a", "A", 5, most),
        ("b", "B", None, most),
    ]


@pytest.mark.parametrize(
    "headers",
    [["Q{} - User Response", "Q{} - Final Score"], ["Q{}", "Q. {} /5.00"], ["Q{} (5 points)", "Q{} mark"]],
)
def test_a_wide_sheet_with_a_key_may_have_wordy_headers_too(headers):
    rows = [["User", *(h.format(n) for n in (1, 2) for h in headers)], ["s0", "a", 5, "b", None]]
    key = saved([["Question", "Reference"], [1, "A"], [2, "B"]], "plain-key.csv")
    assert read_sheet(saved(rows), key=key).pairs.table.select("text_b", "text_a", "label").rows() == [
        ("a", "A", 5),
        ("b", "B", None),
    ]


@pytest.mark.parametrize("name", ["totals.csv", "totals.xlsx"])
def test_a_name_in_the_totals_is_never_a_formula(name):
    sheet = load_export("Canvas", rows=changed(quiz.canvas(), "name", {0: "=Ada()"})).whole
    write_table(gradebook(sheet), name, inputs=[])
    if name.endswith(".csv"):
        assert "\n'=Ada()," in Path(name).read_text(encoding="utf-8")
    else:
        assert openpyxl.load_workbook(name).active["A2"].data_type == "s"


def test_the_total_of_a_quiz_of_one_question_is_its_mark():
    rows = [[*row[:8], *row[11:14]] for row in changed(quiz.moodle_responses(), "Grade/8.00", {0: "6.00"})]
    pairs = read_sheet(saved(rows)).pairs.table
    assert pairs.select("label", "max_points").rows()[:2] == [(6, 8), (None, 8)]


def test_moodles_reports_are_joined_without_their_times_too():
    rows = [[*row[:3], *row[7:]] for row in quiz.moodle_responses()]
    assert load_export("Moodle", rows=rows).pairs.table.equals(load_export("Moodle").pairs.table)


def test_translated_canvas_still_names_its_students():
    header, *rows = quiz.canvas()
    sheet = load_export("Canvas", rows=[["nombre", "identificación", *header[2:]], *rows]).whole
    assert gradebook(sheet).cells.row(0)[:2] == ("Ada Byron", "70")


def test_an_item_with_no_points_that_the_key_lacks_is_left_out():
    header, *rows = quiz.microsoft_forms()
    rows = [
        [*header, "Tutor", "Points - Tutor", "Feedback - Tutor"],
        *([*row, "Kim", None, None] for row in rows),
    ]
    with pytest.warns(Notice, match="the key lacks them: 'Tutor'"):
        assert load_export("Microsoft Forms", rows=rows).pairs.table.height == 12


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [["Nom", "Question 2", "Réponse 2"], ["A", "Why?", "Heat"], ["B", "Why?", "Cold"]],
            "seems to hold the question",
        ),
        (
            [[str(cell).replace("Item", "Element") for cell in row] for row in quiz.new_quizzes()],
            "set to English",
        ),
    ],
)
def test_a_translation_that_a_key_would_misread_is_refused(rows, message):
    key = [
        ["Question", "Question text", "Reference"],
        *([n, q.text, q.reference] for n, q in enumerate(quiz.ESSAYS, 2)),
    ]
    with pytest.raises(InputError, match=message):
        read_sheet(saved(rows), key=saved(key, "plain-key.csv"))


@pytest.mark.parametrize(("tool", "column"), [("Canvas", 7), ("Google Forms", 6)])
def test_a_shortened_header_loses_no_points(tool, column):
    sheet = load_export(tool, rows=changed(EXPORTS[tool], column, {-1: "Gas"})).whole
    assert gradebook(sheet).cells["total"][0] == 8


def test_points_that_have_lost_their_question_are_refused():
    with pytest.raises(InputError, match="follow no column of answers"):
        load_export("Microsoft Forms", rows=changed(quiz.microsoft_forms(), 7, {-1: "Gas"}))


def test_a_question_with_neither_answers_nor_marks_is_left_to_the_instructor():
    rows = changed(changed(quiz.canvas(), 9, dict.fromkeys(range(6))), 10, dict.fromkeys(range(6), 0))
    pairs = load_export("Canvas", rows=rows).pairs.table[::2]
    assert (pairs["unread_reason"].count(), pairs["label"].count()) == (6, 0)
    assert load_export("Canvas", rows=rows, zeros_are_grades=True).pairs.table.height == 6
