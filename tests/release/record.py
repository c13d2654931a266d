"""Write the fixtures of this folder from a release. From the repository's root:

    git worktree add ../release ab544b1    # or 94dac63, which is 0.1.0
    PYTHONPATH=../release python tests/release/record.py 0.2.0

To record today's fresh fits again, delete their answers and their stamp,
and run it with 0.1.0 and `--today`.

Only missing files are written. The saved models stand for files that users hold, so never record one again
to make a test pass. Where a fault of the release is mended, say so beside the case.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import stsjax

HERE = Path(__file__).resolve().parent
DIGITS = 9
CASE_MODULES = {"0.1.0": "cases", "0.2.0": "cases_0_2"}


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [rounded(part) for part in value]
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def as_json(value, indent=""):
    """JSON with a line for each key, so that a table has a line for each column."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value)
    lines = [f"{indent} {json.dumps(key)}: {as_json(part, indent + ' ')}" for key, part in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def record(release, today):
    from tests.release.environment import environment

    cases = import_module(f"tests.release.{CASE_MODULES[release]}")
    if not (stamp := cases.FRESH_STAMP if today else cases.STAMP).exists():
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(as_json(environment()) + "\n")
    if json.loads(stamp.read_text()) != environment():
        sys.exit(f"The other answers were recorded in another environment: see {stamp}.")
    for path, save in cases.STORED.items():
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            quiet = warnings.catch_warnings(action="ignore", category=stsjax.Notice)
            with tempfile.TemporaryDirectory() as folder, chdir(folder), quiet:
                save(path)
            print(path.name, flush=True)
    for name, case in cases.CASES.items():
        path, start = HERE / f"{name}.json", time.perf_counter()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory() as folder:
                path.write_text(as_json(rounded(case.answer(folder))) + "\n")
            print(f"{name}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Record the fixtures of the release that is on PYTHONPATH.")
    parser.add_argument("release", choices=CASE_MODULES)
    parser.add_argument("--today", action="store_true", help="record the code of this checkout")
    args = parser.parse_args()
    if not args.today and Path(stsjax.__file__).resolve().is_relative_to(HERE.parents[1]):
        sys.exit(f"{stsjax.__file__} is the code under test. Put a release's folder on PYTHONPATH.")
    sys.path.insert(0, str(HERE.parents[1]))  # for the cases; stsjax is already imported from the release
    with tempfile.TemporaryDirectory() as cache:
        os.environ["STSJAX_CACHE"] = cache
        record(args.release, args.today)
