"""Measure `duplicates` with no labels beside the cosine, on each source under a prior built without it.

stsjax data fetch && python scripts/bench_duplicates.py [--part dev] [--features light]
"""

import argparse
from collections.abc import Iterator

import jax
import numpy as np
import polars as pl
from sklearn.metrics import f1_score, precision_recall_curve

import stsjax
from stsjax.cli.runtime import set_up_jax
from stsjax.evaluation.calibration import reliability
from stsjax.experiments.pretraining.duplicates import SOURCES, lists_of, pretrain_duplicates
from stsjax.features.lookup import sentence_vectors
from stsjax.features.sets import FeatureSet
from stsjax.ranking.duplicates import LIKELY
from stsjax.ranking.near_pairs import YES_OR_NO
from stsjax.scoring.inputs import Inputs

PLAUSIBLE = 0.2  # Most scored pairs plainly differ, so the error is also given from this probability up.


def every_pair(listed: pl.DataFrame, scorer: stsjax.Scorer, feature_set: FeatureSet) -> pl.DataFrame:
    """Return each pair of a list with `same`, `cosine` and, if it was scored, `prediction`."""
    vectors, meaning = sentence_vectors(listed["text"].to_list(), feature_set), listed["meaning"].to_numpy()
    a, b = np.triu_indices(listed.height, 1)
    pairs = pl.DataFrame(
        {"id_a": a, "id_b": b, "same": meaning[a] == meaning[b], "cosine": (vectors @ vectors.T)[a, b]}
    )
    found = scorer.duplicates(listed.select(id=pl.int_range(pl.len()), text="text"), threshold=0)
    return pairs.join(found, ["id_a", "id_b"], how="left")


def figures(pairs: pl.DataFrame) -> Iterator[tuple[str, float]]:
    def best_f1(score: pl.Series) -> float:
        precision, recall, _ = precision_recall_curve(pairs["same"], score)
        return np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))

    prediction = pairs["prediction"].fill_null(-1)
    yield "duplicates", float(pairs["same"].sum())
    yield "share of them that is scored", (prediction >= 0).to_numpy()[pairs["same"]].mean()
    for least in (0, PLAUSIBLE):
        same, chance = pairs.filter(prediction >= least).select("same", "prediction").to_numpy().T
        yield f"from {least}: pairs", len(same)
        yield f"from {least}: calibration error", reliability(same, chance).error
        yield f"from {least}: mean probability less the true share", chance.mean() - same.mean()
    yield f"F1 at {LIKELY}", f1_score(pairs["same"], prediction >= LIKELY)
    yield "F1 at the best threshold", best_f1(prediction)
    yield "F1 of the cosine at its best threshold", best_f1(pairs["cosine"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", choices=("encoder", "light"), default="encoder")
    parser.add_argument("--part", choices=("dev", "test"), default="test")
    args = parser.parse_args()
    set_up_jax("cpu")
    feature_set, rows = FeatureSet(args.features), []
    for source in SOURCES:
        others = [other for other in SOURCES if other != source]
        pretrained = pretrain_duplicates(Inputs((feature_set,), ()), jax.devices("cpu")[0], others)
        prior = stsjax.Prior.named("shipped").resolved({YES_OR_NO.name: pretrained})
        scorer = stsjax.Scorer(features=args.features, prior=prior)
        pairs = pl.concat(every_pair(each, scorer, feature_set) for each in lists_of(source, args.part))
        rows += [(source, name, float(value)) for name, value in figures(pairs)]
    with pl.Config(tbl_rows=-1, fmt_str_lengths=60, float_precision=3):
        print(pl.DataFrame(rows, ["source", "figure", "value"], orient="row").pivot("source", values="value"))


if __name__ == "__main__":
    main()
