"""Fits of many small domains and of a deep tree, with the `light` features on STS pairs.

    python scripts/bench_trees.py

Each time is that of `Scorer.fit`, from the end of its compilation, so with the features at hand.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from clock import cpu_seconds

from stsjax import Notice, Scorer
from stsjax.data import corpora

DOMAINS, LABELS = (100, 1000), 3  # in each domain
DEEP_LABELS, LEVELS, BRANCHES = 300, 7, 3


def measure(name: str, table: pl.DataFrame, levels: list[str]) -> None:
    scorer, seconds = cpu_seconds(
        lambda: Scorer(features="light", label_range=(0, 5), levels=levels).fit(table)
    )
    with tempfile.TemporaryDirectory() as folder:
        scorer.save(path := Path(folder) / "model.stsjax")
        megabytes = path.stat().st_size / 1e6
    sampling = scorer.result_.model.posterior.diagnostics
    print(f"{name}: {seconds:.1f} CPU seconds, {sampling}, saved in {megabytes:.1f} MB", flush=True)


def main() -> None:
    warnings.simplefilter("ignore", Notice)
    pairs = corpora.sts().drop_nulls("label").select("text_a", "text_b", "label")
    pairs = pairs.sample(max(DOMAINS) * LABELS, seed=0)
    for count in DOMAINS:
        table = pairs.head(count * LABELS).with_columns(domain=pl.int_range(pl.len()) // LABELS)
        measure(f"{count:,} domains of {LABELS} labels", table, ["domain"])
    rng = np.random.default_rng(0)
    levels = {f"level{depth}": rng.integers(0, BRANCHES, DEEP_LABELS) for depth in range(LEVELS)}
    table = pairs.head(DEEP_LABELS).with_columns(**levels)
    measure(f"{DEEP_LABELS} labels under {LEVELS} levels", table, list(levels))


if __name__ == "__main__":
    main()
