"""Write the fixtures of this folder from a release. From the repository's root:

    git worktree add ../release 94dac63
    PYTHONPATH=../release python tests/release/record.py

Only missing files are written. The saved models stand for files that users hold, so never record one again
to make a test pass. Where a fault of the release is mended, say so beside the case.
"""

import json
import os
import shutil
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import stsjax

HERE = Path(__file__).resolve().parent
SHORT_CHAINS = {"gibbs": (200, 10), "mixed_hmc": (200, 10)}  # warm-up steps and draws; they keep files small
DIGITS = 9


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


def record():
    from stsjax.inference.sampling import LENGTHS
    from tests.release.cases import CASES, MODELS, SAVED_RUN, SAVED_RUN_OVERRIDES, model_file, run
    from tests.release.environment import environment

    stamp = HERE / "environment.json"
    if not stamp.exists():
        stamp.write_text(as_json(environment()) + "\n")
    if json.loads(stamp.read_text()) != environment():
        sys.exit(f"The other answers were recorded in another environment: see {stamp}.")
    for name, model in MODELS.items():
        if not model_file(name).exists():
            model_file(name).parent.mkdir(exist_ok=True)
            with patch.dict(LENGTHS, SHORT_CHAINS), warnings.catch_warnings():
                warnings.simplefilter("ignore", stsjax.Notice)
                model.fit().save(model_file(name))
            print(model_file(name).name, flush=True)
    if not SAVED_RUN.exists():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            run(SAVED_RUN_OVERRIDES)
            # Hydra's record of itself names folders of the recording machine.
            shutil.copytree("run", SAVED_RUN, ignore=shutil.ignore_patterns("hydra.yaml"))
    for name, case in CASES.items():
        path, start = HERE / f"{name}.json", time.perf_counter()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory() as folder:
                path.write_text(as_json(rounded(case.answer(folder))) + "\n")
            print(f"{name}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    if Path(stsjax.__file__).resolve().is_relative_to(HERE.parents[1]):
        sys.exit(f"{stsjax.__file__} is the code under test. Put a release's folder on PYTHONPATH.")
    sys.path.insert(0, str(HERE.parents[1]))  # for the cases; stsjax is already imported from the release
    with tempfile.TemporaryDirectory() as cache:
        os.environ["STSJAX_CACHE"] = cache
        record()
