"""Count the kernels that one compiled sweep of the paper's model launches, in this and an earlier stsjax.

    git worktree add ../release 94dac63
    python scripts/bench_kernels.py ../release

It reads XLA's optimised code for a CPU, and counts a loop's kernels once for each of its turns.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parents[1]
FIT = """
import sys, numpy as np, polars as pl, stsjax
rng, columns = np.random.default_rng(0), int(sys.argv[1]) - 1
table = pl.DataFrame(rng.uniform(size=(675, columns)))
scorer = stsjax.Scorer(features=table.columns, prior="paper", label_range=(0, 1))
scorer.fit(table.with_columns(label=rng.uniform(size=675), domain=np.arange(675) % 9))
"""
NO_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}


def compiled(checkout: Path, weights: int) -> dict[str, list[str]]:
    """Return the instructions of each computation in the sampler's loop."""
    with TemporaryDirectory() as folder:
        flags = f"--xla_dump_to={folder} --xla_dump_hlo_module_re=jit__(chains|advance)"
        variables = os.environ | {"XLA_FLAGS": flags, "STSJAX_CACHE": folder}
        subprocess.run([sys.executable, "-c", FIT, str(weights)], cwd=checkout, env=variables, check=True)
        text = min(Path(folder).glob("*after_optimizations.txt")).read_text()
    found = re.findall(r"^(?:ENTRY )?%(\S+) \(.*?\{\n(.*?)\n\}", text, re.MULTILINE | re.DOTALL)
    return {name: body.splitlines() for name, body in found}


def launches(code: dict[str, list[str]], name: str) -> int:
    total = 0
    for line in code[name]:
        if inner := re.search(r" (?:while\(.*body|call\(.*to_apply)=%([\w.-]+)", line):
            turns = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
            total += launches(code, inner[1]) * (int(turns[1]) if turns else 1)
        else:
            total += re.findall(r" ([a-z-]+)\(", line)[0] not in NO_KERNEL
    return total


def in_a_sweep(code: dict[str, list[str]]) -> int:
    """Count the kernels in a sweep, which is the body of the largest loop."""
    bodies = re.findall(r"body=%([\w.-]+)", "\n".join(line for lines in code.values() for line in lines))
    return max(launches(code, body) for body in bodies)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path)
    release = parser.parse_args().release
    for weights in (3, 13):
        before, now = (in_a_sweep(compiled(checkout, weights)) for checkout in (release, HERE))
        print(f"{weights} weights: {before} kernels in the release, {now} now")
