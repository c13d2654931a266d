import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "docs" / "example"
SCRIPT, FORMULA = (
    "</div><script>window.hit = 1</script><img src=x onerror=window.hit=1>",
    "=2+5*cmd|' /C calc'!A0",
)


def true_mark(answer):
    """Mark as a grader would who looks for two ideas in each question."""
    return min(2, sum(word in answer.lower() for word in ("evapor", "heat", "water", "mineral")))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with the guide's export, in which two answers are payloads."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    quiz = Path("quiz.csv").read_text(encoding="utf-8")
    quiz = quiz.replace("They take in water and nutrients", SCRIPT, 1)
    quiz = quiz.replace("They absorb water and minerals", FORMULA, 1)
    assert SCRIPT in quiz and FORMULA in quiz
    Path("quiz.csv").write_text(quiz, encoding="utf-8")
    return tmp_path
