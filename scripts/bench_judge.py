"""Measure the model with a judge's recorded verdicts, beside the judge alone and the model without it.

    python scripts/bench_judge.py [SET ...] [--seeds 10] [--prior KEY=VALUE ...]

The labels are drawn at random from the whole set, and the prior has not seen the set. `scaled` is the judge
with Platt scaling, or with a fitted line. `as a feature` passes the verdict as a numeric column. SciEntsBank
and DL21 are read from the folder `judged` of the public data, which `stsjax data fetch` does not fill.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from course import Course, unseen_prior
from sklearn.linear_model import LinearRegression, LogisticRegression

from stsjax import Notice, Prior
from stsjax.data import judged
from stsjax.files import data_folder
from stsjax.grading.marks import Marks

SIZES, ACCEPT_SIZE, RISK = (0, 50, 200), 100, 0.05
Row = dict[str, object]


def scientsbank(judge: str) -> pl.DataFrame:
    table = pl.read_csv(data_folder() / "judged" / "scientsbank" / f"{judge}_zero_shot.csv")
    texts = {"prompt": "question", "text_a": "reference_answer", "text_b": "student_answer"}
    return table.select(**texts, label=pl.col("label") == 0, verdict=pl.col("llm_label") == 0)


def dl21(judge: str) -> pl.DataFrame:
    table = pl.read_csv(data_folder() / "judged" / "dl21" / f"{judge}.csv")
    return table.select(
        domain="id", text_a="query", text_b="passage", label="nist_judgment", verdict="O_score"
    )


def spoiled(how: str) -> pl.DataFrame:
    verdict = pl.col("verdict")
    return judged.khan("GPT-4o").with_columns(verdict=verdict.shuffle(0) if how == "random" else 1 - verdict)


SETS = {
    "khan-gpt-4o": lambda: judged.khan("GPT-4o"),
    "khan-llama": lambda: judged.khan("Llama 3.1 8b"),
    "khan-random": lambda: spoiled("random"),
    "khan-reversed": lambda: spoiled("reversed"),
    "nq301-gpt-4": lambda: judged.nq301("GPT-4"),
    "scientsbank-gpt-4o": lambda: scientsbank("gpt-4o"),
    "scientsbank-gpt-5.2": lambda: scientsbank("gpt-5.2"),
    "dl21-gpt-4o": lambda: dl21("gpt-4o"),
}
DEVELOPMENT = {  # Settings are chosen with these other judges.
    "khan-sonnet": lambda: judged.khan("Claude 3.5 Sonnet"),
    "khan-o1": lambda: judged.khan("OpenAI o1"),
    "khan-flash": lambda: judged.khan("Gemini 1.5 Flash 8b"),
    "dl21-llama": lambda: dl21("llama3-8b"),
}


def scores(prediction: np.ndarray, truth: np.ndarray) -> Row:
    if truth.max() > 1:
        return {"rmse": np.sqrt(np.mean((prediction - truth) ** 2))}
    chance = np.clip(np.where(truth == 1, prediction, 1 - prediction), 1e-6, 1)
    return {"accuracy": np.mean((prediction > 0.5) == truth), "log_loss": -np.log(chance).mean()}


def scaled(verdict: np.ndarray, truth: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    x = verdict[:, None]
    if truth.max() > 1:
        return LinearRegression().fit(x[is_given], truth[is_given]).predict(x)
    # Platt's smoothed targets keep a judge with no error among the labels from becoming certain.
    own, ones = truth[is_given], truth[is_given].sum()
    target = np.where(own == 1, (ones + 1) / (ones + 2), 1 / (len(own) - ones + 2))
    model = LogisticRegression(C=1e6).fit(
        np.tile(x[is_given], (2, 1)), np.repeat([1, 0], len(own)), np.append(target, 1 - target)
    )
    return model.predict_proba(x)[:, 1]


def measure(name: str, seeds: int, changes: dict[str, object], only: list[str]) -> Iterator[Row]:
    table = (
        (SETS | DEVELOPMENT)[name]()
        .with_columns(pl.col("label", "verdict").cast(pl.Float64))
        .drop_nulls("verdict")
    )
    table, data = table.drop("question", "part", "student", strict=False), name.partition("-")[0]
    prior = Prior.named("shipped", **changes)
    if data == "scientsbank":
        prior = replace(unseen_prior(data, "meaning"), **changes)
    settings = {
        "task": "sts" if data == "dl21" else "sas",
        "prior": prior,
        "label_range": (0, table["label"].max()),
        "step": 1,
    }
    variants = {
        "with the judge": lambda: Course.of(table, **settings),
        "as a feature": lambda: Course.of(table, **settings, features=["meaning", "verdict"]),
        "without": lambda: Course.of(table.drop("verdict"), **settings),
    }
    courses = {model: make() for model, make in variants.items() if not only or model in only}
    verdict = table["verdict"].to_numpy()
    truth = table["label"].to_numpy()
    first = next(iter(courses.values()))
    for size in (50,) if name in ("khan-random", "khan-reversed") else SIZES:
        for seed in range(seeds if size else 1):
            is_given = first.at_random(size, seed, by_question=False)
            predictions = {"the judge alone": verdict} | (
                {"scaled": scaled(verdict, truth, is_given)} if size else {}
            )
            for model, course in courses.items():
                predictions[model] = course.marks(is_given).predictive.summary().prediction
            for model, prediction in predictions.items():
                yield {"labels": size, "model": model} | scores(prediction[~is_given], truth[~is_given])
    if name in ("khan-gpt-4o", "khan-sonnet", "khan-o1") and "with the judge" in courses:
        for seed in range(seeds):
            yield accepted(first, first.marks(first.at_random(ACCEPT_SIZE, seed, by_question=False)))


def accepted(course: Course, marks: Marks) -> Row:
    acceptance = course.grades(marks, RISK).acceptance
    assert acceptance is not None
    kept, row = acceptance.accepted, {"labels": ACCEPT_SIZE, "model": "accepted"}
    wrong = (marks.points != course.truth)[kept].sum() / max(kept.sum(), 1)
    return row | {
        "share": kept.sum() / marks.ungraded.sum(),
        "wrong": wrong,
        "flagged": marks.needs_review[marks.ungraded].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(SETS), metavar="SET")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--prior", nargs="*", default=[], metavar="KEY=VALUE")
    parser.add_argument("--only", nargs="*", default=[], metavar="MODEL")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_formatting="ASCII_MARKDOWN", tbl_hide_column_data_types=True)
    changes = {key: json.loads(value) for key, _, value in (each.partition("=") for each in args.prior)}
    for name in args.sets:
        rows = pl.DataFrame(list(measure(name, args.seeds, changes, args.only)), infer_schema_length=None)
        print(
            name,
            rows.group_by("labels", "model", maintain_order=True).agg(pl.all().mean().round(3)),
            flush=True,
        )


if __name__ == "__main__":
    main()
