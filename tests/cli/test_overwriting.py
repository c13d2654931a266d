"""An output replaces only an empty file or an unchanged output, unless --force is given."""

from pathlib import Path

import openpyxl
import pytest

from stsjax.errors import InputError
from stsjax.io.write import write_table
from stsjax.sheets.files import read_table

LINES = {
    "grade": ("grade wide.csv --key key.csv --model {model} -o", "out.csv"),
    "totals": ("grade wide.csv --key key.csv --model {model} -o - --totals", "out.csv"),
    "score": ("score long.csv --model {model} -o", "out.jsonl"),
    "suggest": ("suggest long.csv --model {model} -n 2 -o", "out.csv"),
    "rank": ("rank queries.csv faq.csv -o", "out.csv"),
    "trec": ("rank queries.csv faq.csv -o", "out.trec"),
    "suggest queries": ("suggest queries.csv faq.csv -o", "out.csv"),
    "duplicates": ("duplicates faq.csv -o", "out.csv"),
    "report": ("report {model} -o", "out.html"),
}


@pytest.mark.parametrize(("line", "name"), LINES.values(), ids=LINES)
def test_case_51_an_output_that_was_changed_is_replaced_only_by_force(command, long_model, line, name):
    Path("queries.csv").write_text("query\nlost my card\n")
    Path("faq.csv").write_text("question\nI lost my card\nI have lost my card\nWhen are you open?\n")
    line, path = f"{line.format(model=long_model)} {name}", Path(name)
    path.touch()
    command(line)
    written = path.read_bytes()
    command(line)
    path.write_bytes(changed := written + b"5\n")
    [error] = command(line, 2).err.splitlines()  # one line, so nothing has been read yet
    assert name in error and "another name" in error and "--force" in error
    assert path.read_bytes() == changed
    command(f"{line} --force")
    assert path.read_bytes() == written


def test_case_51_a_correction_in_a_workbook_survives_a_rerun(command, long_model):
    command(line := f"grade long.csv --model {long_model} -o graded.xlsx")
    command(line)
    book = openpyxl.load_workbook("graded.xlsx")
    book.active["A2"] = "corrected"
    book.save("graded.xlsx")
    command(line, 2)
    assert openpyxl.load_workbook("graded.xlsx").active["A2"].value == "corrected"


def test_case_51_force_never_replaces_an_input(command):
    before = Path("long.csv").read_bytes()
    assert "would overwrite the input" in command("grade long.csv --range 0 5 -o long.csv --force", 2).err
    assert Path("long.csv").read_bytes() == before


def test_case_51_a_change_made_while_the_output_is_written_is_kept(tmp_path):
    (tmp_path / "in.csv").write_text("text\na\n")
    table, path = read_table(tmp_path / "in.csv"), tmp_path / "out.csv"
    write_table(table, path, inputs=[])

    def chunks():
        yield table
        path.write_text("mine")

    with pytest.raises(InputError, match="--force"):
        write_table(chunks(), path, inputs=[])
    assert path.read_text() == "mine"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.csv", "out.csv"]
