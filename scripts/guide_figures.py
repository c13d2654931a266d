"""Run the code of docs/guides/research.md, which draws that page's figures again.

python scripts/guide_figures.py
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

import matplotlib

DOCS = Path(__file__).resolve().parents[1] / "docs"


def run_guide(folder: Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Run the page's blocks in order, in `folder`, and return their variables. Sweeps get the `overrides`."""
    matplotlib.use("agg")
    page, variables = (DOCS / "guides/research.md").read_text(encoding="utf-8"), dict[str, Any]()
    blocks = re.findall(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    sys.path.append(str(folder))
    with chdir(folder):
        for file, language, block in blocks:
            if file:
                Path(file).parent.mkdir(parents=True, exist_ok=True)
                Path(file).write_text(block, encoding="utf-8")
            elif language == "sh":
                command = shlex.split(block.replace("\\\n", ""))
                subprocess.run([sys.executable, "-m", *command, *overrides], check=True)
            else:
                exec(block, variables)
    return variables


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run_guide(Path(scratch))
        for figure in Path(scratch).glob("*.png"):
            shutil.copy(figure, DOCS / "figures")
