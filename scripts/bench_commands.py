"""Measure the CPU time of the commands, beside the imports and an earlier release.

    python scripts/bench_commands.py [PART ...] [--release /a/checkout/of/that/release]

cold     Ten answers with no labels, and the grading guide's three commands, each from an empty cache.
grade    600 answers with 60 labels: from an empty cache, and then a new fit with the features cached.
label    One more label, and the new grades and risks of 2,000 answers.
graders  700 and 7,000 answers, half of them repeats, each with three graders' pass/fail labels.
score    Ten times the rows.

Every command is a new process with a cache of its own. It needs the public data, and a Unix.
"""

import argparse
import csv
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ANSWERS, GRADED = 600, 60
EXAMPLE = Path(__file__).parents[1] / "docs" / "example"
GUIDE = (
    "suggest quiz.csv --key key.csv --step 1 -n 30 -o todo.csv",
    "grade quiz.csv --key key.csv --labels todo.csv --step 1 --accept 0.1 -o graded.csv --totals totals.csv",
    "grade graded.csv --key key.csv --step 1 -o checked.csv --totals final.csv",
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:8.2f} s {self.cpu_seconds:8.2f} CPU s {self.megabytes:7.0f} MB"


def measure(arguments: list[str], cache: Path, **variables: str) -> Cost:
    """Return the wall time and peak memory of one Python process, run in the folder above its cache."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "OPENBLAS_"))
    }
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

    from stsjax.data import corpora, courses

    rng = np.random.default_rng(0)
    graded = pl.Series(rng.permutation(ANSWERS) < GRADED)
    answers = corpora.mohler_domains().head(ANSWERS).with_columns(label=pl.when(graded).then("label"))
    answers.drop("task", "question").write_csv(folder / "answers.csv")
    answers.drop("task", "question", "label").head(10).write_csv(folder / "ten.csv")
    course = courses.scientsbank().filter(part="training").select("prompt", "text_a", "text_b", "label")
    some = pl.when(pl.int_range(pl.len()).shuffle(seed=0).over("prompt") < 5).then("label")
    course.head(2000).with_columns(label=some).write_csv(folder / "course.csv")
    for size in (700, 7000):  # Each grader differs from the course's own label on 8% of the answers.
        own = course.unique(["prompt", "text_b"], maintain_order=True).head(size // 2)
        own = pl.concat([own, own[rng.integers(own.height, size=size // 2)]]).with_row_index("id")
        pl.concat(
            own.with_columns(grader=pl.lit(name), label=(pl.col("label") - (rng.random(size) < 0.08)).abs())
            for name in ("Ann", "Bo", "Cy")
        ).write_csv(folder / f"graders {size}.csv")
    pairs = corpora.sts_domains().select("text_a", "text_b")
    for size in (10, rows, 10 * rows):
        drawn = pairs[rng.integers(pairs.height, size=size)]
        drawn.select(pl.all() + " " + pl.int_range(size).cast(pl.String)).write_csv(folder / f"{size}.csv")


def command(line: str, cache: Path, release: Path | None = None) -> Cost:
    code = release or Path(__file__).parents[1]
    return measure(["-m", "stsjax", *shlex.split(line)], cache, PYTHONPATH=str(code.resolve()))


def import_time(folder: Path) -> float:
    """Return the CPU time that importing JAX, NumPyro and Polars takes, at the best of three."""
    return min(measure(["-c", "import jax, numpyro, polars"], folder / "none").cpu_seconds for _ in range(3))


def fill_in(path: Path) -> None:
    """Label the suggested answers as a grader would who looks for two words."""
    header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    marks = (min(2, len(re.findall("evapor|heat|water|mineral", row[-2].lower()))) for row in rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [header, *([*row[:-1], mark] for row, mark in zip(rows, marks, strict=True))]
        )


def bench_cold(folder: Path, release: Path | None) -> None:
    for name, code in {"this checkout": None, **({"the release": release} if release else {})}.items():
        ten = command(f"grade ten.csv --range 0 5 -o 'ten, {name}.csv'", folder / f"ten, {name}", code)
        own = shutil.copytree(EXAMPLE, folder / name)
        guide = [command(GUIDE[0], own / "cache", code)]
        fill_in(own / "todo.csv")
        guide += [command(line, own / "cache", code) for line in GUIDE[1:]]
        steps = " + ".join(f"{each.cpu_seconds:.1f}" for each in guide)
        print(f"{name}: ten answers {ten.cpu_seconds:.1f} CPU s; the guide {steps} CPU s", flush=True)


def bench_grade(folder: Path) -> None:
    line, cache = "grade answers.csv --range 0 5 -o graded.csv", folder / "grade"
    print(f"grade, {ANSWERS} answers, nothing cached: {command(line, cache)}", flush=True)
    cached = min(command(f"{line} --seed {seed}", cache).cpu_seconds for seed in (1, 2, 3))
    print(f"features cached: {cached:.2f} CPU s; the imports: {import_time(folder):.2f}", flush=True)


def bench_label(folder: Path) -> None:
    import stsjax

    scorer = stsjax.Scorer(task="sas", features="light", label_range=(0, 1), step=1)
    sheet = scorer.read(folder / "course.csv")
    grades, times = scorer.fit(sheet).grades(sheet, accept=0.05), []
    for row in grades.marks.ungraded.nonzero()[0][::80].tolist():
        start = time.process_time()
        grades = grades.with_label(row, row % 2)
        accepted = grades.results["accepted"].sum()
        times.append(time.process_time() - start)
    print(
        f"one more label: {statistics.median(times):.3f} CPU s at the median, {times[0]:.3f} for the first, "
        f"with {accepted} accepted; the imports: {import_time(folder):.2f}"
    )


def bench_graders(folder: Path) -> None:
    for size in (700, 7000):
        line = f"grade 'graders {size}.csv' --range 0 1 --features light -o 'graded {size}.csv'"
        print(f"{size:,} answers, three graders: {command(line, folder / f'graders {size}')}", flush=True)
    print(f"the imports: {import_time(folder):.2f} CPU s")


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
    parser.add_argument(
        "parts", nargs="*", default=["cold", "grade", "label", "graders", "score"], metavar="PART"
    )
    parser.add_argument("--release", type=Path, help="a checkout to time beside this one")
    parser.add_argument("--rows", type=int, default=20_000, help="of the smaller file to score")
    parser.add_argument("--write-inputs", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write_inputs:
        write_inputs(args.write_inputs, args.rows)
        return
    with TemporaryDirectory() as name:
        # A child's peak memory counts what its parent had, so this process stays small.
        subprocess.run([sys.executable, __file__, *sys.argv[1:], "--write-inputs", name], check=True)
        parts = {"grade": bench_grade, "label": bench_label, "graders": bench_graders}
        parts |= {
            "cold": lambda at: bench_cold(at, args.release),
            "score": lambda at: bench_score(at, args.rows),
        }
        for part in args.parts:
            parts[part](Path(name))


if __name__ == "__main__":
    main()
