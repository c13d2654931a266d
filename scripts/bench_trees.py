"""Time fits of many small domains, of many labels and of a deep tree, on STS pairs.

    python scripts/bench_trees.py [domains] [rows] [levels] [--features meaning]

The whole time starts from an empty cache. The fit's time leaves out the features and the compilation.
"""

import argparse
import os
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from clock import cpu_seconds

from stsjax import Notice, Scorer
from stsjax.data import corpora

SHAPES = {"domains": [(100, 3), (1000, 3)], "rows": [(10, 30), (10, 300)]}  # domains, and labels in each
DEEP_LABELS, LEVELS, BRANCHES = 300, 7, 3


def measure(name: str, table: pl.DataFrame, levels: list[str], features: str) -> None:
    scorer, start = Scorer(features=features, label_range=(0, 5), levels=levels), time.process_time()
    with TemporaryDirectory() as os.environ["STSJAX_CACHE"]:
        scorer.predict(table.drop("label"))  # puts the features in the cache
        _, seconds = cpu_seconds(lambda: scorer.fit(table))
        whole = time.process_time() - start
        scorer.save(path := Path(os.environ["STSJAX_CACHE"]) / "model.stsjax")
        megabytes = path.stat().st_size / 1e6
    assert scorer.result_.model is not None
    sampling = scorer.result_.model.posterior.diagnostics
    print(f"{name}: {whole:.0f} CPU s, {seconds:.1f} to fit, {sampling}, {megabytes:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*SHAPES, "levels"])
    parser.add_argument("--features", default="light")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    pairs = corpora.sts().drop_nulls("label").select("text_a", "text_b", "label").sample(3000, seed=0)
    for count, labels in (shape for part in args.parts for shape in SHAPES.get(part, [])):
        table = pairs.head(count * labels).with_columns(domain=pl.int_range(pl.len()) // labels)
        measure(f"{count:,} domains of {labels} labels", table, ["domain"], args.features)
    if "levels" in args.parts:
        rng = np.random.default_rng(0)
        levels = {f"level{depth}": rng.integers(0, BRANCHES, DEEP_LABELS) for depth in range(LEVELS)}
        table = pairs.head(DEEP_LABELS).with_columns(**levels)
        measure(f"{DEEP_LABELS} labels under {LEVELS} levels", table, list(levels), args.features)


if __name__ == "__main__":
    main()
