from pathlib import Path

from tests.cli.sheets import HEADER, UNGRADED, as_csv, records


def test_suggested_answers_come_back_into_a_wide_sheet(command):
    command("suggest wide.csv --key key.csv -n 20 -o todo.csv")
    todo = records(Path("todo.csv").read_text())
    assert list(todo[0]) == [
        "Name",
        "question",
        "question text",
        "reference",
        "max points",
        "answer",
        "check",
        "label",
    ]
    # Neither the blank answer, nor a repeat of another or of a graded one.
    assert sorted((row["Name"], row["question"], row["label"]) for row in todo) == [
        ("Cy", "1", ""),
        ("Cy", "2", ""),
        ("Di", "2", ""),
        ("Hal", "2", ""),
    ]
    filled = [["mine", *list(row.values())[:-1], "1,25"] for row in reversed(todo) if row["Name"] == "Cy"]
    Path("todo.csv").write_text(as_csv([["Remark", *todo[0]], *filled], ";"), encoding="utf-16")
    outcome = command("grade wide.csv --key key.csv --labels todo.csv -o -")
    assert "10 labelled (2 from --labels)" in outcome.err
    rows = {row["Name"]: row for row in records(outcome.out)}
    assert [rows[name][column] for name in ("Cy", "Ed") for column in ("Q1 points", "Q2 points")] == [
        "1.25"
    ] * 4


def test_a_long_sheets_rows_go_out_as_they_are(command):
    command("suggest long.csv --range 0 5 -n 2 -o todo.csv")
    rows = records(Path("todo.csv").read_text())
    assert sorted(row.pop("check") for row in rows) == ["TRUE", "TRUE"]
    assert list(rows[0]) == HEADER
    assert len(rows) == 2
    assert all(list(row.values()) in UNGRADED for row in rows)


def test_a_returned_label_outside_the_scale_is_named_in_its_own_file(command):
    Path("todo.csv").write_text("Name,question,label\nDi,2,3\n")
    error = command("grade wide.csv --key key.csv --labels todo.csv -o out.csv", 2).err
    assert "todo.csv, line 2, column 'label': 3 is outside the range 0 to 2" in error
