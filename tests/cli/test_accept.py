from pathlib import Path

import polars as pl
import pytest

from tests.cli.sheets import WIDE, records

GRADE = "grade wide.csv --key key.csv --step 0.5"


def test_few_grades_accept_nothing_and_say_why(command):
    outcome = command(f"{GRADE} --accept 0.05 -o -")
    rows = {row["Name"]: row for row in records(outcome.out)}
    assert "Accepted none of 8 predicted grades." in outcome.err
    assert "takes at least 11 more random checks than the 8" in outcome.err
    assert (rows["Ada"]["Q1 risk"], rows["Ada"]["Q1 accepted"]) == ("", "")
    assert rows["Cy"]["Q1 accepted"].lower() == "false"
    assert rows["Cy"]["Q1 risk"] == rows["Ed"]["Q1 risk"]


def test_a_large_risk_accepts_rows_that_are_not_flagged(command):
    outcome = command(f"{GRADE} --accept 0.3 --tolerance 1 -o out.csv")
    table = pl.read_csv("out.csv")
    names = ("risk", "accepted", "review")
    rows = pl.concat(table.select(pl.col(f"{q} {name}").alias(name) for name in names) for q in ("Q1", "Q2"))
    kept = rows.filter("accepted")
    assert f"Accepted {kept.height} of 8" in outcome.out
    assert "Check: of 8 random checks" in outcome.out
    assert kept["risk"].mean() <= 0.3
    assert set(kept["review"].fill_null("")) == {""}
    assert rows.filter(review="the answer is empty")["accepted"].to_list() == [False]


def test_totals_are_the_sums_of_the_grades_written(command):
    Path("wide.csv").write_text(WIDE.replace("Cy,", "=1+1,"))
    assert "the totals of 8 students" in command(f"{GRADE} --totals totals.csv -o out.csv").out
    graded, totals = pl.read_csv("out.csv"), pl.read_csv("totals.csv")
    assert totals.columns == ["Name", "total", "lower", "upper"]
    assert totals["total"].to_list() == (graded["Q1 points"] + graded["Q2 points"]).to_list()
    assert totals.row(1) == ("Ben", 1.5, 1.5, 1.5)
    assert totals["Name"][4] == graded["Name"][4] == "'=1+1"
    assert 0 <= totals["lower"][4] <= totals["total"][4] <= totals["upper"][4] <= 7
    assert totals["lower"][4] < totals["upper"][4]


def test_suggest_says_how_many_labels_are_needed(command):
    said = command("suggest wide.csv --key key.csv --step 0.5 --accept 0.05 -n 2 -o todo.csv").out
    # Eight cells are ungraded: one is blank, one repeats a graded answer, and two repeat each other's.
    assert "0 of the 8 ungraded answers can be accepted now. About 4 more labels" in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--accept 0.05", "Add the step"),
        ("--step 1 --tolerance 1", "Add the risk"),
        ("--totals out.csv", "both name out.csv"),
        ("--totals long.csv", "would overwrite the input"),
        ("--totals totals.csv", "no column that names the students"),
    ],
)
def test_a_mistake_is_named_before_any_fit(command, flags, message):
    assert message in command(f"grade long.csv --range 0 5 {flags} -o out.csv", 2).err
    assert not Path("out.csv").exists()
