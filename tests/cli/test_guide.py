import re
import shutil
from pathlib import Path

import openpyxl

from stsjax.sheets.files import read_table
from stsjax.sheets.load import read_pairs

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "guides" / "grading.md").read_text(encoding="utf-8")


def fill_in(name):
    """Label as a grader would who looks for two words."""
    book = openpyxl.load_workbook(name)
    for *_, answer, _, label in book.active.iter_rows(min_row=2):
        label.value = min(2, len(re.findall("evapor|heat|water|mineral", answer.value.lower())))
    book.save(name)


def test_the_instructors_guide_works_as_written(command):
    shutil.copytree(DOCS / "example", ".", dirs_exist_ok=True)
    assert Path("key.csv").read_text(encoding="utf-8") in GUIDE
    for line, shown in re.findall(r"^(?:\$ )?stsjax (\w+ \S+ -.*)\n(Read .*)?", GUIDE, re.MULTILINE):
        if line.startswith("mark"):  # The tests of the page run this one.
            continue
        assert command(line).err.startswith(shown)
        if line.endswith("-o todo.xlsx"):
            fill_in("todo.xlsx")
    graded, totals = read_table("graded.xlsx"), read_table("final.csv")
    points = graded.numbers("1.0") + graded.numbers("2.0") + graded.numbers("2.0 (2)")
    assert totals.numbers("total").to_list() == points.to_list()
    assert read_table("checked.xlsx").cells.equals(graded.cells)
    assert ",".join(totals.cells.columns) in GUIDE
    assert not set(read_table("todo.xlsx").texts("answer")) & set(read_table("more.xlsx").texts("answer"))
    assert "Sweat is made by glands" in Path("report.html").read_text(encoding="utf-8")


def test_the_guides_own_sheet_goes_with_its_key(tmp_path):
    for name, text in zip(
        ["sheet", "key"], re.findall(r"```csv\n(.*?)```", GUIDE, re.DOTALL)[-2:], strict=True
    ):
        (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
    pairs = read_pairs(tmp_path / "sheet.csv", key=tmp_path / "key.csv")
    assert pairs.select("label", "max_points").rows() == [(5, 5), (2, 2), (None, 5), (None, 2)]
