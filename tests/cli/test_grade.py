import re
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from stsjax.data.label_range import LabelRange
from stsjax.data.points import rounded
from stsjax.sheets.files import read_table
from tests.cli.sheets import GRADED, HEADER, KEY, LONG, QUEUE, STACK, UNGRADED, as_csv, records


def save_workbook(name, rows):
    with xlsxwriter.Workbook(name, {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


def test_given_grades_stay_and_the_rest_are_filled_in(command):
    outcome = command("grade long.csv --range 0 5 --step 0.5 -o -")
    rows = records(outcome.out)
    assert [[row[name] for name in HEADER] for row in rows[:8]] == GRADED
    assert all(row["prediction"] == row["lower"] == row["upper"] == row["Points"] for row in rows[:8])
    good, poor, _ = (float(row["Points"]) for row in rows[8:])
    assert good > poor + 2
    for row in rows[8:]:
        assert 0 <= float(row["lower"]) <= float(row["Points"]) <= float(row["upper"]) <= 5
        assert float(row["Points"]) % 0.5 == 0
    assert outcome.err.startswith(
        "Read long.csv: 11 rows, 8 labelled, 1 domain, 2 questions; task sas; scale 0 to 5; "
        "text_a = 'Model answer', text_b = 'Student answer', label = 'Points'"
    )
    assert "for giving everyone the average" in outcome.err
    assert "no better" not in outcome.err


def test_the_step_chooses_the_likelihood_and_a_grade_off_it_is_named(command):
    assert "The likelihood is ordinal, since" in command("grade long.csv --range 0 5 --step 0.5 -o -").err
    refused = command("grade long.csv --range 0 5 --step 5 --likelihood ordinal -o -", code=2).err
    assert re.search(r"long\.csv.* \d+.*the label is 1\.5.*in steps of 5", refused)


def test_a_wide_sheet_is_graded_in_each_questions_points(command):
    rows = {row["Name"]: row for row in records(command("grade wide.csv --key key.csv -o -").out)}
    assert rows["Ben"]["Q1 points"] == "1.5"
    assert float(rows["Cy"]["Q1 points"]) > 4  # it matches the second reference alone
    assert rows["Cy"]["Q1 points"] == rows["Ed"]["Q1 points"]
    assert (rows["Di"]["Q1 points"], rows["Di"]["Q1 review"]) == ("0", "the answer is empty")
    assert rows["Hal"]["Q1 points"] == rows["Flo"]["Q1 points"] == "0"
    assert 1 < float(rows["Di"]["Q2 points"]) <= float(rows["Di"]["Q2 upper"]) <= 2


def test_references_of_a_question_with_no_text_share_its_node(command):
    Path("key.csv").write_text(f"Question,Reference,Max\n1,{STACK},5\n1,A pile of plates,5\n2,{QUEUE},2\n")
    command("fit wide.csv --key key.csv -o my.model")
    rows = records(command("score wide.csv --key key.csv --model my.model -o -").out)
    assert not any("new question" in row["Q1 review"] for row in rows)
    command("report my.model")
    assert "question_text" not in Path("my.model.html").read_text(encoding="utf-8")


def test_a_saved_model_grades_the_next_class_in_its_own_points(command):
    command("fit wide.csv --key key.csv -o my.model")
    Path("key.csv").write_text(KEY.replace("structure,5", "structure,10"))
    Path("next.csv").write_text("Name,Q1,Q2\nIda,The last item added is removed first,A kind of tree\n")
    [row] = records(command("grade next.csv --key key.csv --model my.model --step 1 -o -").out)
    assert (float(row["Q1 grade"]), float(row["Q2 grade"])) == (pytest.approx(10, abs=1), 0)
    Path("next.csv").write_text(f"Question,Reference,Answer,Grade\n1,{STACK},A pile,5\n")
    assert "works in percent" in command("grade next.csv --model my.model -o -", 2).err


def test_grades_that_teach_nothing_are_called_no_better_here_and_in_the_report(command):
    Path("long.csv").write_text(as_csv([HEADER, *([*row[:3], "4"] for row in GRADED), *UNGRADED]))
    assert "no better than the average" in command("grade long.csv --range 0 5 -o out.csv").out
    command("fit long.csv --range 0 5 -o my.model")
    command("report my.model -o page.html")
    assert "no better than predicting the average" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("low", "most", "step", "predictions", "grades"),
    [
        (0, None, 1, [0.5, 1.5, 2.5, 2.49], [1, 2, 3, 2]),
        (0, None, 0.1, [0.15, 0.35, 0.7], [0.2, 0.4, 0.7]),
        (1, None, 2, [1.9, 2, 4.5], [1, 3, 5]),
        (0, 2.5, 1, [2.5], [2.5]),
    ],
)
def test_steps_round_halves_up_within_the_range(low, most, step, predictions, grades):
    scored = pl.DataFrame(dict.fromkeys(("prediction", "lower", "upper"), predictions), strict=False)
    scored = scored.with_columns(task=pl.lit("sas"), max_points=pl.lit(most, pl.Float64))
    assert rounded(scored, LabelRange(low, 5), step)["prediction"].to_list() == grades


def test_grades_survive_a_semicolon_file(command):
    rows = [[*row[:3], grade] for row, grade in zip(GRADED, ["3,5", "4\u3000", "0", *"55050"], strict=True)]
    Path("in.csv").write_text(as_csv([HEADER, *rows, *UNGRADED], ";"), encoding="utf-8")
    graded = records(command("grade in.csv --range 0 5 -o -").out, ";")
    assert [row["Points"] for row in graded[:3]] == ["3,5", "4\u3000", "0"]
    assert [row["prediction"] for row in graded[:3]] == ["3,5", "4", "0"]
    assert all(row["Points"] and "." not in row["Points"] + row["lower"] for row in graded[8:])

    Path("in.csv").write_text(as_csv([HEADER, *rows, [*UNGRADED[0][:3], "abc"]], ";"), encoding="utf-8")
    assert "in.csv, line 10, column 'Points': 'abc'" in command("grade in.csv --range 0 5 -o -", 2).err


def test_untidy_exports_get_the_same_grades(command):
    rows = [[*HEADER[:2], "Student\nanswer", "Points"], *GRADED]
    rows += [["10", STACK, "The last plate\nin the café", ""], ["11", QUEUE, "The line at a café", ""]]
    save_workbook("in.xlsx", rows)
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        Path(f"{encoding}.csv").write_bytes(as_csv(rows).encode(encoding))
    results = []
    for name in ("in.xlsx", "utf-8-sig.csv", "cp1252.csv", "utf-16.csv"):
        assert command(f"grade {name} --range 0 5 -o out.jsonl").err.startswith(f"Read {name}: 10 rows")
        results.append(pl.read_ndjson("out.jsonl").select("Student\nanswer", "prediction").rows()[8:])
    assert [answer for answer, _ in results[0]] == [row[2] for row in rows[-2:]]
    assert results == results[:1] * 4


def test_text_is_never_taken_for_a_missing_value_or_a_formula(command):
    odd = list(zip(["007", "7", "a", "b", "c"], ["NULL", "None", "NA", 42, "=1+1"], strict=True))
    save_workbook("in.xlsx", [HEADER, *GRADED, *([name, STACK, answer] for name, answer in odd)])
    command("grade in.xlsx --range 0 5 -o out.xlsx")
    cells = read_table("out.xlsx").cells[8:]
    assert cells.select("id", "Student answer").rows() == [(name, str(answer)) for name, answer in odd]
    assert cells["Points"].null_count() == 0
    assert not any("empty" in (reason or "") for reason in cells["review"])
    with zipfile.ZipFile("out.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


def test_headers_that_mean_something_else_pass_through_and_the_scale_is_never_guessed(command):
    rows = [["B", "2", *row[1:3], row[3] and min(float(row[3]), 3)] for row in LONG[1:]]
    Path("in.csv").write_text(as_csv([["Group", "Task", "Answer", "Student answer", "Points"], *rows]))
    assert "--range 0 5" in command("grade in.csv -o out.csv", 2).err
    outcome = command("grade in.csv --range 0 5 -o -")
    assert "scale 0 to 5; text_a = 'Answer', text_b = 'Student answer', label = 'Points'.\n" in outcome.err
    graded = records(outcome.out)
    assert {(row["Group"], row["Task"]) for row in graded} == {("B", "2")}
    assert float(graded[8]["upper"]) > 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "long.csv --range 0 4 -o out.csv",
            "long.csv, line 2, column 'Points': 5 is outside the range 0 to 4",
        ),
        ("long.csv --range 5 0 -o out.csv", "lowest first"),
        (
            "long.csv --task asr -o out.csv --column text_a='Model answer' --column text_b=id",
            "line 2, column",
        ),
        ("long.csv --range 0 5 -o long.csv", "would overwrite the input"),
        ("wide.csv --key key.csv -o key.csv", "would overwrite the input"),
        ("absent.csv --range 0 5 -o out.pdf", "gives no format"),
        ("wide.csv --key key.csv --range 0 5 -o out.csv", "Leave --range out"),
        ("long.csv --range 0 5 --features ligth -o out.csv", "Did you mean 'light'?"),
        ("long.csv --range 0 5 --levels class -o out.csv", "'class'"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(command, line, message):
    assert message in command(f"grade {line}", 2).err
    assert sorted(path.name for path in Path().iterdir()) == ["key.csv", "long.csv", "wide.csv"]
    assert Path("key.csv").read_text() == KEY


def test_an_overlong_reference_is_named_by_its_own_line(command):
    Path("in.csv").write_text(as_csv([["Biology"], [], *LONG, [], ["13", "word " * 5000, STACK, ""]]))
    error = command("grade in.csv --range 0 5 -o out.csv", 2).err
    assert "in.csv, line 16, column 'Model answer': the text has 25,000 characters" in error


def test_case_43_an_overlong_answer_is_left_ungraded_and_comes_back_whole(command):
    Path("in.csv").write_text(as_csv([*LONG, ["13", STACK, "word " * 5000, ""]]))
    assert "3 predicted, 1 with no grade" in command("grade in.csv --range 0 5 -o out.csv").out
    *others, last = records(Path("out.csv").read_text())
    assert all(row["Points"] for row in others) and not last["Points"]
    assert last["Student answer"] == "word " * 5000 and "over 20,000 characters" in last["review"]


@pytest.mark.parametrize(
    ("cells", "flag", "message"),
    [
        ("3,2", "", "line 3, column 'Points': 3 is outside the range 0 to 2"),
        ("1,", "", "line 3, column 'Max points': the maximum points must be a number above zero"),
        ("1,2", "--range 0 10", "Leave --range out, or correct the column 'Max points'"),
        ("1,2", "--column max_points=", "The scale is unknown"),
    ],
)
def test_a_long_sheets_maximum_points_set_its_scale(command, cells, flag, message):
    Path("own.csv").write_text(f"Reference,Response,Points,Max points\nLIFO,pile,9,10\nFIFO,line,{cells}\n")
    assert message in command(f"grade own.csv {flag} -o out.csv", 2).err


@pytest.mark.parametrize(("second", "disputed"), [("Bo", False), ("ann", True), ("", True)])
def test_two_named_graders_may_differ(command, second, disputed):
    rows = ["a pile,4,Ann", f"A pile,2,{second}", "a pile,,", "a line,0,Ann"]
    Path("two.csv").write_text("\n".join(["Reference,Answer,Grade,Grader", *(f"a stack,{r}" for r in rows)]))
    command("grade two.csv --range 0 5 -o out.csv")
    graded = pl.read_csv("out.csv")
    # Of one named grader's two grades, one is a slip and is not copied.
    assert graded["Grade"].to_list() == [4, 2, 2 if second == "ann" else 3, 0]
    assert graded["review"].fill_null("").str.contains("different grades").to_list() == [
        *[disputed] * 3,
        False,
    ]
