"""Whose each grade is, when an output is corrected and graded again, and answers that get no grade."""

import json
import shutil
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import stsjax
from stsjax.sheets.files import read_table
from tests.cli.sheets import GRADED, HEADER, LONG, UNGRADED, as_csv, records
from tests.sheets.test_gradebook import CASES

pytestmark = pytest.mark.filterwarnings("ignore::stsjax.Notice")
RESULTS = ["Points", "prediction", "lower", "upper", "review", "source"]


def edit(name, changes):
    """Change some cells of a CSV file, by their row below the header and their column."""
    rows = records(Path(name).read_text(encoding="utf-8"))
    for (row, column), text in changes.items():
        rows[row][column] = text
    Path(name).write_text(as_csv([rows[0], *(row.values() for row in rows)]), encoding="utf-8")
    return rows


def test_case_52_a_prediction_stays_the_models_until_it_is_changed_or_confirmed(command):
    command("grade long.csv --range 0 5 -o one.csv")
    first = edit("one.csv", {(9, "Points"): "4.5", (10, "review"): "wide interval"})
    assert [row["source"] for row in first] == ["given"] * 8 + ["model"] * 3
    assert "9 grades given, 2 predicted" in command("grade one.csv --range 0 5 -o two.csv").out
    second = edit("two.csv", {(8, "source"): "Given "})
    assert [second[9][name] for name in RESULTS] == ["4.5", "4.5", "4.5", "4.5", "", "given"]
    assert second[10] == first[10]
    assert "RMSE over 10 given" in command("grade two.csv --range 0 5 -o three.csv").out
    third = edit("three.csv", {})
    assert (third[8]["source"], third[8]["lower"], third[10]) == ("given", first[8]["Points"], first[10])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl", "out.parquet"])
@pytest.mark.parametrize("sheet", ["long.csv --range 0 5", "wide.csv --key key.csv"])
def test_case_52_no_route_learns_from_a_prediction(command, sheet, name):
    command(f"grade {sheet} -o {name}")
    original, key = sheet.split()[0], "key.csv" if "key" in sheet else None
    labels = stsjax.read_pairs(original, key=key)["label"]
    for pairs in (stsjax.read_pairs(name, key=key), stsjax.read_pairs(original, key=key, labels=name)):
        assert pairs["label"].equals(labels) and pairs["kept_prediction"].is_null().equals(
            labels.is_not_null()
        )


def test_case_52_other_commands_and_python(command):
    command("grade long.csv --range 0 5 -o out.csv")
    assert json.loads(command("evaluate out.csv --range 0 5 --json").out)["tasks"]["sas"]["n"] == 8
    command("suggest out.csv --range 0 5 -n 1 -o todo.csv")
    [asked] = edit("todo.csv", {})
    [agreed] = [row["Points"] for row in edit("out.csv", {}) if row["id"] == asked["id"]]
    edit("todo.csv", {(0, "Points"): agreed})
    assert stsjax.read_pairs("out.csv", labels="todo.csv")["label"].count() == 9
    written = pl.read_csv("out.csv")
    for table in (written, stsjax.read_pairs("out.csv")):
        scorer = stsjax.Scorer(features="light", label_range=(0, 5), seed=1).fit(table)
        again = scorer.grade(table)
        assert len(scorer.result_.labelled) == 8
        assert again.select("prediction", "lower", "source").equals(written["prediction", "lower", "source"])


@pytest.mark.parametrize(
    "typed", [lambda p: f"{p}/5", lambda p: f"{20 * p}%", lambda p: ["no", "yes"][p > 2]]
)
def test_case_52_typed_grades(command, typed):
    rows = [HEADER, *([*row[:3], typed(float(row[3]))] for row in GRADED), *UNGRADED]
    Path("in.csv").write_text(as_csv(rows), encoding="utf-8")
    command("grade in.csv -o one.csv")
    command("grade one.csv -o two.csv")
    assert edit("two.csv", {}) == edit("one.csv", {})


def test_case_52_an_output_with_no_source_column(command):
    added = [[row[3]] * 3 + [""] for row in GRADED] + [[4, 3, 5, ""], [0, 0, 0, "off topic"], [2, 1, 4, ""]]
    rows = [*GRADED, *([*row[:3], grade] for row, grade in zip(UNGRADED, [4, 0, 3], strict=True))]
    old = [[*HEADER, *RESULTS[1:5]], *(row + more for row, more in zip(rows, added, strict=True))]
    Path("old.csv").write_text(as_csv(old), encoding="utf-8")
    assert stsjax.read_pairs("old.csv")["label"][7:].to_list() == [0, None, None, 3]
    command("score long.csv --range 0 5 --step 0.5 -o scored.csv")
    assert stsjax.read_pairs("scored.csv")["label"].count() == 8


def test_a_column_source_of_the_users_own_is_kept(command):
    Path("in.csv").write_text(as_csv([[*HEADER, "source"], *([*row, "exam"] for row in LONG[1:])]))
    command("grade in.csv --range 0 5 -o out.csv")
    assert set(read_table("out.csv").texts("source")) == {"exam"}
    assert stsjax.read_pairs("out.csv")["label"].count() == 8


def test_case_49_an_upload_is_left_to_the_instructor(command):
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    inputs = "moodle-upload-responses.csv --labels moodle-upload-grades.csv --key key.csv"
    outcome = command(f"grade {inputs} --step 1 --accept 0.2 -o out.xlsx --totals totals.csv")
    assert "graded by hand, so their totals are left empty: S0 Pupil" in outcome.err
    table = read_table("out.xlsx")
    assert {*table.texts("Response 2 grade"), *read_table("totals.csv").texts("total")} == {""}
    assert set(table.texts("Response 2 accepted")) == {"FALSE"}
    assert all("upload" in reason for reason in table.texts("Response 2 review"))
    book = openpyxl.load_workbook("out.xlsx")
    book.active.cell(2, table.cells.columns.index("Response 2 grade") + 1).value = 3
    book.save("out.xlsx")
    command("grade out.xlsx --key key.csv --step 1 -o again.csv --totals final.csv")
    assert read_table("final.csv").texts("total")[:2] == ["8", ""]
    assert read_table("again.csv").texts("Response 1 risk") == table.texts("Response 1 risk")
    command(f"score {inputs} -o scored.csv")
    assert set(read_table("scored.csv").texts("Response 2 prediction")) == {""}


def test_case_49_the_zero_beside_an_upload_does_not_become_a_grade(command):
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    edit("canvas-fudge.csv", {(9, "7102: How does sweating cool the body?"): "sweat.pdf"})
    command("grade canvas-fudge.csv --key key.csv --missing 0 -o one.csv")
    command("grade one.csv --key key.csv -o two.csv --totals totals.csv")
    marks, totals = read_table("two.csv").numbers("2.0"), read_table("totals.csv").numbers("total")
    assert marks[9] is totals[9] is None and totals[2] == pytest.approx(1 + marks[2] + 3)


def test_case_46_a_perfect_score_and_its_bounds_are_the_quizs_maximum(command):
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    inputs = "moodle-rescaled-responses.csv --labels moodle-rescaled-grades.csv --key key.csv"
    command(f"grade {inputs} -o out.csv --totals totals.csv")
    totals = pl.read_csv("totals.csv")
    assert totals["total"][0] == totals["upper"].max() == 10 and totals["lower"].min() == 0


def test_case_54_labels_short_of_a_usual_top_give_no_scale(command):
    shutil.copy(CASES / "no-scale.csv", ".")
    for line in ("score no-scale.csv -o out.csv", "fit no-scale.csv -o my.model", "evaluate no-scale.csv"):
        assert "from 0 to 2, and the highest so far need not be full marks" in command(line, 2).err
    with pytest.raises(stsjax.InputError, match="label_range in Python"):
        stsjax.Scorer(features="light").fit(pl.read_csv("no-scale.csv"))


def test_case_54_a_model_keeps_its_scale(command):
    scorer = stsjax.Scorer(features="light").fit(table := pl.read_csv("long.csv"))
    assert scorer.update(table.with_columns(pl.col("Points").clip(0, 2))).label_range_[:2] == (0, 5)


def test_case_57_either_reference_earns_the_marks(command):
    right, wrong = records(command(f"grade {CASES / 'numbered-references.csv'} --range 0 5 -o -").out)
    assert float(right["grade"]) == 5 and float(wrong["grade"]) < 2.5


def test_a_column_of_the_users_own_is_never_replaced_by_a_result(command):
    rows = [[*row, "review" if row is LONG[0] else "mine"] for row in LONG]
    Path("own.csv").write_text(as_csv(rows), encoding="utf-8")
    command("grade own.csv --range 0 5 -o first.csv")
    assert "8 labelled" in command("grade first.csv --range 0 5 -o second.csv").err
    first, second = (records(Path(name).read_text(encoding="utf-8")) for name in ("first.csv", "second.csv"))
    assert first == second
    assert {(row["review"], row["stsjax source"]) for row in first} == {("mine", "given"), ("mine", "model")}
