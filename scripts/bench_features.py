"""Time `stsjax score --features light` on new rows, beside an earlier stsjax and on one core and on all.

    git worktree add ../release 94dac63
    python scripts/bench_features.py ../release

Each run is a new process, whose cache holds the compiled code and no features. "Version 1" applies a model
that the earlier stsjax fitted, and so computes the same values. It needs the public data, and Linux.
"""

import argparse
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from bench_commands import measure

from stsjax.data import corpora, courses

HERE = Path(__file__).resolve().parents[1]
LABELLED = 30


def new_rows(task: str, count: int) -> pl.DataFrame:
    """Return public pairs in order. When they run out, repeat them with one more word in each text."""
    pairs = corpora.sts() if task == "sts" else pl.concat([courses.scientsbank(), courses.beetle()])
    texts = ["text_a", "text_b"] if task == "sts" else ["text_b"]
    pairs = pairs.select("task", "text_a", "text_b", *{"prompt"} & set(pairs.columns), "label")
    pairs = pairs.unique(["text_a", "text_b"], maintain_order=True)
    rounds, rows = np.divmod(np.arange(count), pairs.height)
    words = pairs["text_b"].str.extract(r"\b([a-z]{6,})\b").drop_nulls().unique(maintain_order=True)
    more = pl.concat([pl.Series([""]), " " + words])[rounds]
    return pairs[rows].with_columns(pl.col(texts) + more)


def run(command: str, code: Path, folder: Path, cores: set[int]) -> float:
    os.environ["PYTHONPATH"] = str(code)
    os.sched_setaffinity(0, cores)
    for kind in ("features", "signs"):
        shutil.rmtree(folder / "cache" / kind, ignore_errors=True)
    return measure(["-m", "stsjax", *command.split()], folder / "cache").seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="a folder that holds the earlier package")
    parser.add_argument("--task", choices=("sts", "sas"), default="sts")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--tenfold", action="store_true", help="also time ten times the rows")
    args = parser.parse_args()
    release, cores = args.release.resolve(), os.sched_getaffinity(0)
    one = {min(cores)}
    with TemporaryDirectory() as name:
        folder, rows = Path(name), new_rows(args.task, args.rows * (10 if args.tenfold else 1))
        rows.head(LABELLED).write_csv(folder / "labelled.csv")
        for file, count in {"few": LABELLED, "rows": args.rows, "tenfold": rows.height}.items():
            rows.head(count).drop("label").write_csv(folder / f"{file}.csv")
        score = "score {}.csv --range 0 5 --features light -o scored.csv"
        run("fit labelled.csv --range 0 5 --features light -o old.model", release, folder, cores)
        for code in (release, HERE):
            run(score.format("few"), code, folder, cores)
        cases = {
            "the earlier stsjax, one core": (score.format("rows"), release, one),
            "version 1, one core": ("score rows.csv --model old.model -o scored.csv", HERE, one),
            "version 2, one core": (score.format("rows"), HERE, one),
            f"version 2, {len(cores)} cores": (score.format("rows"), HERE, cores),
        }
        if args.tenfold:
            cases["the same, ten times the rows"] = (score.format("tenfold"), HERE, cores)
        times = []
        for case, (command, code, allowed) in cases.items():
            times.append(run(command, code, folder, allowed))
            print(f"{case:32}{times[-1]:7.1f} s {times[0] / times[-1]:6.2f} times the first", flush=True)


if __name__ == "__main__":
    main()
