"""Time `stsjax grade` beside its imports and an earlier release, and `stsjax score` on ten times the rows.

    python scripts/bench_commands.py [--release /a/checkout/of/that/release]

Every command is a new process with a cache of its own. It needs the Mohler and STS data, and a Unix.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ANSWERS, GRADED = 600, 40


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:8.2f} s {self.cpu_seconds:8.2f} CPU s {self.megabytes:7.0f} MB"


def measure(arguments: list[str], cache: Path, **variables: str) -> Cost:
    """Return the wall time and peak memory of one Python process, run in the folder above its cache."""
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    log = cache.parent / "log.txt"
    with log.open("wb") as file:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=cache.parent,
            env=environment | {"STSJAX_CACHE": str(cache), **variables},
            stdout=file,
            stderr=file,
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(log.read_text())
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def write_inputs(folder: Path, rows: int) -> None:
    """Write a partly graded sheet, and files of STS pairs in which no text occurs twice."""
    import numpy as np
    import polars as pl

    from stsjax.data import corpora

    rng = np.random.default_rng(0)
    graded = pl.Series(rng.permutation(ANSWERS) < GRADED)
    answers = corpora.mohler_domains().head(ANSWERS).with_columns(label=pl.when(graded).then("label"))
    answers.drop("task", "question").write_csv(folder / "answers.csv")
    pairs = corpora.sts_domains().select("text_a", "text_b")
    for size in (10, rows, 10 * rows):
        drawn = pairs[rng.integers(pairs.height, size=size)]
        drawn.select(pl.all() + " " + pl.int_range(size).cast(pl.String)).write_csv(folder / f"{size}.csv")


def bench_grade(folder: Path, features: str, rounds: int, release: Path | None) -> None:
    grade = ["-m", "stsjax", "grade", "answers.csv", "--range", "0", "5", "-o", "graded.csv"]
    ours, cache = [*grade, "--features", features], folder / "grade"
    print(f"grade --features {features}: {ANSWERS} answers, {GRADED} graded")
    print(f"  nothing cached                     {(cold := measure(ours, cache))}", flush=True)
    if release:
        former = measure(grade, folder / "release", PYTHONPATH=str(release.resolve()))
        print(f"  the release, with its defaults     {former}")
        print(f"  nothing cached / release: {cold.seconds / former.seconds:.2f} (target: at most 3)")
    imports = ["-c", "import jax, numpyro, polars"]
    turns = [
        (measure(imports, cache), measure(ours, cache), measure([*ours, "--seed", str(turn + 1)], cache))
        for turn in range(rounds)
    ]
    floor, warm, refitted = (min(costs) for costs in zip(*turns, strict=True))
    print(f"  import jax, numpyro, polars        {floor}")
    print(f"  all cached                         {warm}")
    print(f"  all but the fit                    {refitted}")
    print(f"  all cached / imports: {warm.seconds / floor.seconds:.2f} (target: under 2)")
    print(f"  all but the fit / imports: {refitted.seconds / floor.seconds:.2f}", flush=True)


def bench_score(folder: Path, rows: int) -> None:
    """Time `score` after a small file has cached the compiled code, so that only the features are new."""
    score = "-m stsjax score {}.csv --range 0 5 --features light -o scored.csv"
    print("score --features light")
    costs = []
    for size in (rows, 10 * rows):
        measure(score.format(10).split(), folder / f"score {size}")
        costs.append(measure(score.format(size).split(), folder / f"score {size}"))
        print(f"  {f'{size:,} rows':35}{costs[-1]}", flush=True)
    slower, _, larger = (many / few for few, many in zip(*costs, strict=True))
    print(f"  time: {slower:.2f} times (target: at most 11); memory: {larger:.2f} times (at most 1.5)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--features", default="meaning", help="for grade")
    parser.add_argument("--release", type=Path, help="a checkout to time beside this one")
    parser.add_argument("--rounds", type=int, default=3, help="of the cached grade; the best counts")
    parser.add_argument("--rows", type=int, default=20_000, help="of the smaller file to score")
    parser.add_argument("--only", choices=("grade", "score"))
    parser.add_argument("--write-inputs", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write_inputs:
        write_inputs(args.write_inputs, args.rows)
        return
    with TemporaryDirectory() as name:
        # A child's peak memory counts what its parent had, so this process stays small.
        subprocess.run([sys.executable, __file__, *sys.argv[1:], "--write-inputs", name], check=True)
        if args.only != "score":
            bench_grade(Path(name), args.features, args.rounds, args.release)
        if args.only != "grade":
            bench_score(Path(name), args.rows)


if __name__ == "__main__":
    main()
