"""Run the code of docs/guides/research.md, which draws that page's figures again.

python scripts/guide_figures.py
"""

import re
from contextlib import chdir
from pathlib import Path
from typing import Any

import matplotlib

DOCS = Path(__file__).resolve().parents[1] / "docs"


def run_guide(folder: Path) -> dict[str, Any]:
    """Run the page's Python blocks in order, in `folder`, and return their variables."""
    matplotlib.use("agg")
    page, variables = (DOCS / "research.md").read_text(encoding="utf-8"), dict[str, Any]()
    with chdir(folder):
        for block in re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
            exec(block, variables)
    return variables


if __name__ == "__main__":
    run_guide(DOCS / "figures")
