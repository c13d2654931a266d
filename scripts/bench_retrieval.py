"""Measure the time and memory of ranking a list and of `duplicates`, on Banking77 and CLINC150.

python scripts/bench_retrieval.py query [--entries 10000] [--labels 50] [--release COMMIT] [--peer PYTHON]
python scripts/bench_retrieval.py fit [--entries 150]        with 20 labels for each entry
python scripts/bench_retrieval.py list|duplicates [--entries 20000]

`query` times new queries one by one, as in a service. `--release` also times stsjax as it was at a commit.
The peer is a Python with sentence-transformers, which encodes, searches and reranks a shortlist of ten.
`fit`, `list` and `duplicates` start from an empty cache, so they include reading the texts.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from stsjax import Scorer
from stsjax.cli.runtime import set_up_jax
from stsjax.data.intents import INTENTS, clinc150
from stsjax.experiments.pretraining.lists import intent_trial, shuffled
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER, RERANKER

QUERIES, WARM_UP, LABELS = 100, 10, 20
ENTRIES = {"query": 10_000, "fit": 150, "list": 10_000, "duplicates": 20_000}
ROOT = Path(__file__).parents[1]
# Each contender runs in a process of its own, and prints the CPU seconds of each query.
STSJAX = """
import json, os, sys, tempfile, time, polars as pl, stsjax
(features, labels), entries, queries = json.load(sys.stdin)
scorer, seconds = stsjax.Scorer(features=features), []
table = pl.DataFrame({"text": entries}).with_row_index("id")
if labels:
    scorer.fit(table.head(labels).select(query=pl.col("text") + ", please", label="id"), table)
scorer.warm_up(table) if hasattr(scorer, "warm_up") else scorer.rank(["a first query"], table)
with tempfile.TemporaryDirectory() as os.environ["STSJAX_CACHE"]:
    for query in queries:
        start = time.process_time()
        scorer.rank([query], table)
        seconds.append(time.process_time() - start)
print(json.dumps(seconds))
"""
# The entries' vectors are random, since their values change no time.
PEER = """
import json, sys, time, torch
from sentence_transformers import CrossEncoder, SentenceTransformer
names, entries, queries = json.load(sys.stdin)
encoder, reranker = SentenceTransformer(names[0], device="cpu"), CrossEncoder(names[1], device="cpu")
vectors, seconds = torch.randn(len(entries), len(encoder.encode("width"))), []
for query in queries:
    start = time.process_time()
    nearest = (vectors @ encoder.encode(query, convert_to_tensor=True)).topk(10).indices.tolist()
    reranker.predict([(query, entries[row]) for row in nearest])
    seconds.append(time.process_time() - start)
print(json.dumps(seconds))
"""


def texts() -> list[str]:
    every = pl.concat(read() for read in INTENTS.values()).select("text").unique().sort("text")
    return shuffled(every, 0)["text"].to_list()


def one_query(args: argparse.Namespace, count: int) -> None:
    """Time single queries, each of which is new to the process and to the cache."""
    every = texts()

    def report(name: str, python: str, code: str, options: object, folder: str | Path = ROOT) -> None:
        job = json.dumps([options, every[:count], every[-QUERIES - WARM_UP :]])
        # With `-c`, Python imports stsjax from the working directory.
        printed = subprocess.check_output([python, "-c", code], input=job, text=True, cwd=folder)
        seconds = json.loads(printed.splitlines()[-1])[WARM_UP:]
        median, slow, worst = 1000 * np.quantile(seconds, [0.5, 0.9, 1])
        times = f"{median:.0f} (median), {slow:.0f} (90%), {worst:.0f} (slowest)"
        print(f"{name}, CPU ms for one query over {count:,} entries: {times}", flush=True)

    report("stsjax", sys.executable, STSJAX, (args.features, args.labels))
    if args.release:
        with TemporaryDirectory() as folder:
            archive = subprocess.check_output(["git", "archive", args.release, "stsjax"], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
            report(f"stsjax at {args.release}", sys.executable, STSJAX, (args.features, args.labels), folder)
    if args.peer:
        report("sentence-transformers", args.peer, PEER, (DEFAULT_ENCODER, RERANKER))


def whole(scorer: Scorer, job: str, count: int) -> None:
    every, trial = texts(), intent_trial(clinc150(), LABELS, "dev", 0)
    entries = trial.entries[:count]
    with TemporaryDirectory() as os.environ["STSJAX_CACHE"]:
        start, cpu = time.perf_counter(), time.process_time()
        if job == "fit":
            scorer.fit(trial.labelled.filter(pl.col("label").is_in(entries["id"].implode())), entries)
        elif job == "list":
            scorer.rank(every[-QUERIES:], every[:count])
        else:
            scorer.duplicates(every[:count])
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{job}, {count:,} entries: {seconds:.0f} s, {cpu:.0f} s of CPU, {peak:.2f} GB at the peak")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=ENTRIES)
    parser.add_argument("--entries", type=int)
    parser.add_argument("--features", choices=("encoder", "light"))
    parser.add_argument("--labels", type=int, default=0, help="labelled queries for `query` to fit first")
    parser.add_argument("--release", metavar="COMMIT")
    parser.add_argument("--peer", metavar="PYTHON")
    args = parser.parse_args()
    set_up_jax("cpu")
    if args.job == "query":
        one_query(args, args.entries or ENTRIES[args.job])
    else:
        whole(Scorer(features=args.features or "encoder"), args.job, args.entries or ENTRIES[args.job])
