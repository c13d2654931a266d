"""Compare suggested labels with random ones, on Mohler's five assignments.

    python scripts/bench_suggest.py [--seeds 20] [--features encoder]

Each seed holds out a third of every assignment. Labels come from the rest: in each assignment one batch
of 30 suggested before any label is seen, or 30 or 50 at random. All are judged on the held-out rows. The
prior is the shipped recipe on the other seven assignments.
"""

import argparse
import warnings
from dataclasses import replace

import jax
import numpy as np

from stsjax import Notice
from stsjax.config import Settings
from stsjax.data.corpora import MOHLER_DOMAINS
from stsjax.evaluation.compare import paired_differences
from stsjax.experiments import datasets, results
from stsjax.experiments.folds import Fold, run_folds
from stsjax.experiments.pretraining.recipes import pretrain_without
from stsjax.fitting.peers import NO_PEERS
from stsjax.fitting.suggest import suggest
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.training import empty_fit

SUGGESTED, RANDOM = 30, (50, 30)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--features", default="encoder")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    settings, device = Settings(features=args.features), jax.devices("cpu")[0]
    inputs = Inputs.of(settings)
    corpus = datasets.public("mohler_domains").corpus(inputs)
    pretrained = {"sas": pretrain_without("sas", corpus.pairs, inputs, device)}
    settings = settings.resolved(corpus.label_range, pretrained)
    prior = settings.prior_value
    dataset = corpus.for_model(np.arange(len(corpus.dataset)), prior).unlabelled()
    peers = NO_PEERS.with_answers(dataset) if prior.uses_peers else NO_PEERS
    unlabelled_fit = replace(empty_fit(settings, dataset), peers=peers)

    def suggested(pool: np.ndarray) -> np.ndarray:
        return pool[suggest(unlabelled_fit, dataset[pool], SUGGESTED)]

    folds = []
    for seed in range(args.seeds):
        rng = np.random.default_rng(seed)
        shuffled = [rng.permutation(corpus.where(domain=domain)) for domain in MOHLER_DOMAINS]
        held_out = np.concatenate([rows[: len(rows) // 3] for rows in shuffled])
        pools = [rows[len(rows) // 3 :] for rows in shuffled]
        picks = {f"{size} random": [pool[:size] for pool in pools] for size in RANDOM}
        picks[f"{SUGGESTED} suggested"] = [suggested(pool) for pool in pools]
        folds += [
            Fold(name, None, seed, "", corpus, np.concatenate(rows), held_out, settings)
            for name, rows in picks.items()
        ]
    folds.sort(key=lambda fold: fold.model)
    by_task = results.score(run_folds(folds, 0, device))[0].filter(metric="rmse")
    for name, mean, sd in results.summarise(by_task).select("model", "mean", "sd").iter_rows():
        print(f"{name}: RMSE {mean:.4f} (sd {sd:.4f})")
    differences = paired_differences(by_task, f"{SUGGESTED} suggested")
    for baseline, *numbers in differences.select("rival", "difference", "lower", "upper").iter_rows():
        print("suggested minus {}: {:+.4f} (95% interval {:+.4f} to {:+.4f})".format(baseline, *numbers))


if __name__ == "__main__":
    main()
