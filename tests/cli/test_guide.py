import re
from pathlib import Path

from stsjax.sheets.files import read_table

GUIDE = (Path(__file__).parents[2] / "docs" / "grading.md").read_text(encoding="utf-8")


def test_the_instructors_guide_works_as_written(command):
    for name, text in re.findall(r"`(\S+)`\n\n```csv\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    for line in re.findall(r"^stsjax (\w+ \S+ -.*)", GUIDE, re.MULTILINE):
        command(line)
        if line.endswith("-o todo.csv"):
            Path("todo.csv").write_text(Path("todo.csv").read_text().replace(",\n", ",1\n"))
    graded = read_table("graded.xlsx")
    assert graded.numbers("Q1 points")[:3].to_list() == [5, 1.5, 0]
    assert graded.numbers("Q2 points").is_in([0.0, 0.5, 1.0, 1.5, 2.0]).sum() == 6
    assert not set(read_table("todo.csv").texts("answer")) & set(read_table("more.csv").texts("answer"))
    assert "The oldest item is removed first" in Path("report.html").read_text(encoding="utf-8")
