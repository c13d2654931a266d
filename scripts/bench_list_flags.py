"""Count how often `rank` flags a development query of Banking77 or CLINC150, and how often it is then wrong.

stsjax data fetch && python scripts/bench_list_flags.py
"""

import warnings
from itertools import product

import polars as pl

import stsjax
from stsjax.cli.runtime import set_up_jax
from stsjax.data.intents import INTENTS
from stsjax.errors import Notice
from stsjax.evaluation.calibration import reliability
from stsjax.experiments.pretraining.lists import intent_trial, shuffled
from stsjax.flags import Flag, describe

LABELS, SEEDS = (0, 5), (0, 1)  # labelled queries for each entry, and draws of the list
QUERIES = 1500

if __name__ == "__main__":
    set_up_jax("cpu")
    warnings.simplefilter("ignore", Notice)  # of the short chains
    found = []
    for (name, read), labels, seed in product(INTENTS.items(), LABELS, SEEDS):
        trial = intent_trial(read(), labels, "dev", seed)
        scorer = stsjax.Scorer(chains=2, warmup=50, draws=200)
        if labels:
            scorer.fit(trial.labelled, trial.entries)
        asked = shuffled(trial.asked, 0)[:QUERIES]
        first = scorer.rank(asked["text"], trial.entries, top=1)
        first = first.with_columns(
            set=pl.lit(name), labels=labels, wrong=first["candidate_id"] != asked["label"]
        )
        found += [
            first.filter(pl.col("review").str.contains(flag)).with_columns(flag=pl.lit(flag or "any query"))
            for flag in ("", describe(Flag.NEGATED_QUERY), describe(Flag.OTHER_SUBJECT))
        ]
    rows = []
    for keys, first in (
        pl.concat(found).sort("flag", "set", "labels").group_by("flag", "set", "labels", maintain_order=True)
    ):
        right, chance = (~first["wrong"]).cast(pl.Float64).to_numpy(), first["prediction"].to_numpy()
        rows.append((*keys, first.height, 1 - right.mean(), chance.mean(), reliability(right, chance).error))
    header = ["flag", "set", "labels", "queries", "wrong", "mean probability", "calibration error"]
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(pl.DataFrame(rows, header, orient="row"))
