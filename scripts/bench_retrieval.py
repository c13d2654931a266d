"""Find a sentence's paraphrase among all of its set, on the paper's STS domains, and time one query.

stsjax data fetch && python scripts/bench_retrieval.py [--features light] [--only quality|time]
"""

import argparse
import os
import time
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import jax
import numpy as np
import polars as pl

from stsjax import Scorer
from stsjax.cli.runtime import set_up_jax
from stsjax.config import Settings
from stsjax.data import corpora
from stsjax.evaluation.metrics import reciprocal_rank
from stsjax.experiments.retrieval import paraphrases, pretrain_retrieval
from stsjax.features.lookup import sentence_vectors
from stsjax.scoring import retrieval
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.result import FitResult
from stsjax.sheets.ranking import to_ranking

QUERIES = 150  # at most, from each set
LABELLED = 30
SEEDS = 5
TOP = 10
ENTRIES = 300


def quality(features: str) -> None:
    """The prior learns only from sets that are not among these domains, in any year."""
    settings, tested = Settings(features=features), corpora.sts_domains()
    unrelated = corpora.sts().filter(~pl.col("family").is_in(tested["family"].unique().to_list()))
    pretrained = pretrain_retrieval(unrelated, Inputs.of(settings), jax.devices("cpu")[0])
    prior_only = retrieval.empty(settings, settings.prior_value.resolved({"retrieval": pretrained}))
    results = pl.DataFrame(
        {"domain": domain, **row}
        for (domain,), pairs in tested.group_by("domain", maintain_order=True)
        for row in splits(prior_only, pairs)
    )
    by_seed = results.drop("domain", "candidates").group_by("seed").mean().drop("seed")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(results.drop("seed").group_by("domain", maintain_order=True).mean())
        print(by_seed.describe(percentiles=None).filter(pl.col("statistic").is_in(["mean", "min", "max"])))
    for name in ("mrr_none", "mrr_labelled"):
        gain = (by_seed[name] - by_seed["mrr_cosine"]).to_numpy()
        print(f"{name} less the cosine's, over {SEEDS} seeds: {gain.min():+.3f} to {gain.max():+.3f}")


def splits(prior_only: FitResult, pairs: pl.DataFrame) -> Iterator[dict[str, float]]:
    """For each seed: the MRRs on the unlabelled queries, and their right entries, found and expected."""
    queries, candidates = paraphrases(pairs)
    queries, feature_set = queries[:QUERIES], prior_only.inputs.sets[0]
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(queries.height)
        labelled, test = queries[order[:LABELLED]], queries[order[LABELLED:]]
        fitted = retrieval.learn(prior_only, to_ranking(labelled, candidates))
        row: dict[str, float] = {"seed": seed, "candidates": len(candidates)}
        for name, result in (("none", prior_only), ("labelled", fitted)):
            ranked = retrieval.rank(result, to_ranking(test["text"], candidates), TOP)
            query = ranked["query_id"].cast(int).to_numpy() - 1
            right = (ranked["candidate"] == test["label"][query]).to_numpy().astype(float)
            row[f"mrr_{name}"] = reciprocal_rank(right, ranked["prediction"].to_numpy(), query).mean()
            row[f"expected_{name}"] = ranked["prediction"].to_numpy().sum() / test.height
        asked, offered = (sentence_vectors(ranked[s].to_list(), feature_set) for s in ("query", "candidate"))
        row["mrr_cosine"] = reciprocal_rank(right, np.vecdot(asked, offered), query).mean()
        yield row | {"found": right.sum() / test.height}


def latency(features: str) -> None:
    """Every query is new to the process and to the cache, as in a service."""
    pairs = corpora.sts().filter(domain="2014/headlines")
    entries = pairs["text_b"].unique(maintain_order=True)[:ENTRIES].to_list()
    scorer, seconds = Scorer(features=features), []
    with TemporaryDirectory() as empty:
        os.environ["STSJAX_CACHE"] = empty
        for query in pairs["text_a"].unique(maintain_order=True)[:101]:
            start = time.perf_counter()
            scorer.rank([query], entries, TOP)
            seconds.append(time.perf_counter() - start)
    median, slow = 1000 * np.quantile(seconds[1:], [0.5, 0.9])
    print(
        f"One query over {ENTRIES} entries: {median:.0f} ms (median), {slow:.0f} ms (90th percentile). "
        f"The first, which reads the entries: {seconds[0]:.1f} s."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", choices=("encoder", "light"), default="encoder")
    parser.add_argument("--only", choices=("quality", "time"))
    args = parser.parse_args()
    set_up_jax("cpu")
    if args.only != "time":
        quality(args.features)
    if args.only != "quality":
        latency(args.features)
