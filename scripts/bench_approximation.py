"""Hold the sampler `ep` to `gibbs` on real courses, under each likelihood.

    python scripts/bench_approximation.py [CASE ...] [--seeds 3] [--features meaning]

Both fit the same random labels of the first 20 questions of a course, and predict its other answers. The
difference is the mean absolute one between their predictions, as a share of the label range.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import polars as pl

from stsjax import Notice, Scorer
from stsjax.data import corpora, courses, sources

QUESTIONS, LABELS = 20, 10
HALF_MARKS: dict[str, Any] = {"task": "sas", "label_range": (0, 5), "step": 0.5}


def two_graders() -> pl.DataFrame:
    """Return Mohler's first three assignments, with a row for each of their two graders."""
    table = corpora.mohler().filter(pl.col("domain").is_in([f"assignment {number}" for number in (1, 2, 3)]))
    folder = sources.require("mohler") / "ShortAnswerGrading_v2.0/data/scores"
    questions = table["question"].unique(maintain_order=True)
    return pl.concat(
        table.with_columns(
            grader=pl.lit(name),
            label=np.concatenate([np.loadtxt(folder / each / name) for each in questions]),
        )
        for name in ("me", "other")
    )


CASES: dict[str, tuple[Any, dict[str, Any]]] = {
    **{
        name: (corpora.mohler, HALF_MARKS | {"likelihood": name})
        for name in ("gaussian", "censored", "ordinal")
    },
    "graders": (two_graders, HALF_MARKS | {"likelihood": "ordinal"}),
    "bernoulli": (courses.beetle, {"task": "sas", "label_range": (0, 1), "likelihood": "bernoulli"}),
    "logistic": (lambda: corpora.trecqa().filter(part="train"), {"task": "asr"}),
}


def measured(scorer: Scorer, train: pl.DataFrame, test: pl.DataFrame) -> dict[str, Any]:
    start = time.process_time()
    scorer.fit(train)
    seconds = time.process_time() - start
    found, probabilities = scorer.predict(test), scorer.predict_proba(test)
    grade = np.abs(np.array(probabilities.columns, float) - test["label"].to_numpy()[:, None]).argmin(axis=1)
    covered = found["label"].is_between(found["lower"], found["upper"]).mean()
    return {
        "seconds": seconds,
        "log_loss": -np.log(probabilities.to_numpy()[np.arange(test.height), grade]).mean(),
        "r": np.corrcoef(found["prediction"], found["label"])[0, 1],
        "coverage": None if scorer.task == "asr" else covered,
        "share": found["prediction"].to_numpy() / scorer.label_range_.high,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--features", default="meaning")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    for name in args.cases:
        read, settings = CASES[name]
        table = read().select("^(domain|prompt|grader)$", "text_a", "text_b", "label")
        table = table.filter(
            pl.col("text_a").is_in(table["text_a"].unique(maintain_order=True)[:QUESTIONS].implode())
        )
        rows = []
        for seed in range(args.seeds):
            is_given = pl.int_range(pl.len()).shuffle(seed=seed).over("text_a") < LABELS
            train, test = table.filter(is_given), table.filter(~is_given)
            Scorer(features=args.features, **settings).fit(train)  # This caches the features.
            found = {
                each: measured(Scorer(features=args.features, sampler=each, **settings), train, test)
                for each in ("ep", "gibbs")
            }
            difference = np.abs(found["ep"].pop("share") - found["gibbs"].pop("share")).mean()
            rows += [{"sampler": each, "difference": difference, **own} for each, own in found.items()]
        for row in pl.DataFrame(rows).group_by("sampler", maintain_order=True).mean().iter_rows(named=True):
            print(
                name,
                *(
                    f"{key} {value:.4f}" if isinstance(value, float) else value
                    for key, value in row.items()
                    if value
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
