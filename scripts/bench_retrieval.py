"""Measure the time and memory of ranking a list and of `duplicates`, on Banking77 and CLINC150.

python scripts/bench_retrieval.py query [--features light] [--peer PYTHON]    one query over 10,000 entries
python scripts/bench_retrieval.py fit [--entries 150]                        20 labels for each entry
python scripts/bench_retrieval.py list|duplicates [--entries 20000]

The peer is a Python with sentence-transformers, which encodes, searches and reranks a shortlist of ten.
`fit`, `list` and `duplicates` start from an empty cache, so they include reading the texts.
"""

import argparse
import json
import os
import resource
import subprocess
import time
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from stsjax import Scorer
from stsjax.cli.runtime import set_up_jax
from stsjax.data.intents import INTENTS, clinc150
from stsjax.experiments.pretraining.lists import intent_trial, shuffled
from stsjax.text.encoders.checkpoint import DEFAULT_ENCODER, RERANKER

QUERIES, WARM_UP, LABELS = 100, 30, 20
ENTRIES = {"query": 10_000, "fit": 150, "list": 10_000, "duplicates": 20_000}
# The entries' vectors are random, since their values change no time.
PEER = """
import json, sys, time, torch
from sentence_transformers import CrossEncoder, SentenceTransformer
names, entries, queries = json.load(sys.stdin)
encoder, reranker = SentenceTransformer(names[0], device="cpu"), CrossEncoder(names[1], device="cpu")
vectors, seconds = torch.randn(len(entries), len(encoder.encode("width"))), []
for query in queries:
    start = time.perf_counter()
    nearest = (vectors @ encoder.encode(query, convert_to_tensor=True)).topk(10).indices.tolist()
    reranker.predict([(query, entries[row]) for row in nearest])
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
"""


def texts() -> list[str]:
    every = pl.concat(read() for read in INTENTS.values()).select("text").unique().sort("text")
    return shuffled(every, 0)["text"].to_list()


def one_query(scorer: Scorer, count: int, peer: str | None) -> None:
    """Time single queries, each of which is new to the process and to the cache, as in a service."""
    every, seconds = texts(), []
    entries, queries = pl.DataFrame({"text": every[:count]}).with_row_index("id"), every[-QUERIES - WARM_UP :]
    scorer.rank([], entries)
    with TemporaryDirectory() as os.environ["STSJAX_CACHE"]:
        for query in queries:
            start = time.perf_counter()
            scorer.rank([query], entries)
            seconds.append(time.perf_counter() - start)
    times = {"stsjax": seconds}
    if peer:
        job = json.dumps([(DEFAULT_ENCODER, RERANKER), every[:count], queries])
        done = subprocess.run([peer, "-c", PEER], input=job, text=True, stdout=subprocess.PIPE, check=True)
        times["sentence-transformers"] = json.loads(done.stdout.splitlines()[-1])
    for name, each in times.items():
        median, slow = 1000 * np.quantile(each[WARM_UP:], [0.5, 0.9])
        print(f"{name}, one query over {count:,} entries: {median:.0f} ms (median), {slow:.0f} ms (90%)")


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
    parser.add_argument("--features", choices=("encoder", "light"), default="encoder")
    parser.add_argument("--peer", metavar="PYTHON")
    args = parser.parse_args()
    set_up_jax("cpu")
    if args.job == "query":
        one_query(Scorer(features=args.features), args.entries or ENTRIES[args.job], args.peer)
    else:
        whole(Scorer(features=args.features), args.job, args.entries or ENTRIES[args.job])
