"""Measure whether accepted grades keep to their stated risk, and whether totals' intervals cover.

    python scripts/bench_accept.py [PART ...] [--seeds 20] [--courses beetle mohler] [--features encoder]

Each seed hides all but some of a course's grades. The prior has not learned from the course. The parts are:

random     10 random grades a question. On Beetle it also measures the students' totals.
rival      The same pass/fail labels, for a logistic head whose probabilities are taken at face value.
suggested  One module of the course, less a random third. It gets 5 suggested grades a question, and 5 more.
few        Three questions, with 4, 8 or 12 random grades each.
simulated  Totals in simulated classes, where a student's ability does and does not show in the feature.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import jax
import numpy as np
import polars as pl

from stsjax import Notice, Prior, Scorer
from stsjax.config import Settings
from stsjax.data.pairs import Pairs
from stsjax.evaluation import baselines
from stsjax.experiments import datasets
from stsjax.experiments.pretraining.recipes import pretrain_without
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.grading.grades import Grades
from stsjax.grading.marks import Marks
from stsjax.grading.risk import Target, is_wrong, largest_set
from stsjax.grading.totals import totals_by
from stsjax.scoring import prediction
from stsjax.scoring.answers import with_support
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.reading import as_sheet
from stsjax.sheets.sheet import Sheet

RISK, LABELS, FEW = 0.05, 10, (4, 8, 12)
# Each course's data, its part, its step and its tolerance. Settings are chosen on `development` alone.
COURSES = {
    "scientsbank": ("scientsbank", "unseen_domains", 1.0, 0.0),
    "beetle": ("beetle", None, 1.0, 0.0),
    "mohler": ("mohler_domains", None, 0.5, 1.0),
    "development": ("scientsbank", "training", 1.0, 0.0),
}
Row = dict[str, object]


class Whole(NamedTuple):
    """This holds what is computed once for a course, and serves every seed."""

    fit: Fit  # It has seen the answers, and no label.
    sheet: Sheet
    pairs: Pairs
    dataset: Dataset
    to_learn: Dataset  # These are the answers that are not blank, in the form that a fit learns from.


@dataclass(frozen=True)
class Course:
    name: str
    answers: pl.DataFrame  # with each one's `truth`
    scorer: Scorer
    target: Target

    @classmethod
    def of(cls, name: str, features: str) -> "Course":
        data, part, step, tolerance = COURSES[name]
        loaded, inputs = datasets.public(data), Inputs.of(Settings(features=features))
        loaded = loaded.only(pl.col("part") == part) if part else loaded
        unseen = datasets.public("corpora").pairs.filter(task="sas") if name == "mohler" else loaded.pairs
        prior = Prior(pretrained={"sas": pretrain_without("sas", unseen, inputs, jax.devices("cpu")[0])})
        scorer = Scorer(
            task="sas",
            features=features,
            prior=prior,
            label_range=loaded.label_range[:2],
            step=step,
        )
        best = inputs.with_best_references(Pairs(loaded.pairs)).table
        answers = best.select(
            "domain", "prompt", "text_a", "text_b", "^student$", asked="question", truth="label"
        )
        return cls(name, answers, scorer, Target(RISK, tolerance, step))

    def grade(self, table: pl.DataFrame) -> Grades:
        return self.scorer.fit(table).grades(table, accept=self.target.risk, tolerance=self.target.tolerance)

    @cached_property
    def whole(self) -> Whole:
        fit = self.scorer.fit(with_labels(self.answers, 0, 0)).result_
        sheet = as_sheet(fit, with_labels(self.answers, self.answers.height, 0))
        pairs, dataset = prediction.read(fit, sheet.pairs)
        rows = Inputs.of_fit(fit).read_labelled(pairs)
        return Whole(fit, sheet, pairs, dataset, rows[~rows.is_blank])

    def grade_whole(self, table: pl.DataFrame) -> Grades:
        """Do what `grade` does for all of the course's answers, without computing their features again."""
        fit, sheet, pairs, dataset, rows = self.whole
        pairs = pairs.with_table(pairs.table.with_columns(table["label"]))
        fit = fit.refitted(rows[pairs.is_labelled[~dataset.is_blank]])
        dataset = with_support(
            replace(dataset, label=table["label"].to_numpy()), pairs.table, fit.label_range
        )
        return Grades(sheet, Marks(fit, pairs, fit.predict(dataset), self.target.step), self.target)


def with_labels(answers: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
    drawn = answers.with_columns(lot=np.random.default_rng(seed).permutation(answers.height))
    return drawn.with_columns(label=pl.when(pl.col("lot").rank().over("asked") <= count).then("truth"))


def judged(grades: Grades, table: pl.DataFrame) -> Row:
    marks, acceptance = grades.marks, grades.acceptance
    assert acceptance is not None
    accepted = acceptance.accepted
    wrong = is_wrong(marks.points, table["truth"].to_numpy(), acceptance.target.tolerance)
    return {
        "ungraded": marks.ungraded.sum(),
        "accepted": accepted.sum(),
        "wrong": wrong[accepted].sum(),
        "expected": acceptance.risk[accepted].sum(),
        "check_failed": acceptance.check.failed,
    }


def covered(marks: Marks, table: pl.DataFrame) -> Row:
    totals = totals_by(marks, table["student"])
    sums = table.group_by("student").agg(pl.sum("truth"), open=pl.col("label").is_null().any())
    both = totals.join(sums, "student").filter("open")
    return {"students": both.height, "covered": both["truth"].is_between(both["lower"], both["upper"]).sum()}


def random(course: Course, seed: int) -> Iterator[Row]:
    table = with_labels(course.answers, LABELS, seed)
    grades = course.grade_whole(table)
    totals = covered(grades.marks, table) if course.name == "beetle" else {}
    yield {"case": "random"} | judged(grades, table) | totals


def rival(course: Course, seed: int) -> Iterator[Row]:
    if course.target.tolerance:
        return
    label = with_labels(course.answers, LABELS, seed)["label"].to_numpy()
    dataset, ungraded = replace(course.whole.dataset, label=label), np.isnan(label)
    passes = baselines.by_question(baselines.logistic_head)(dataset[~ungraded], dataset[ungraded])
    accepted = largest_set(np.minimum(passes, 1 - passes), np.ones(len(passes), bool), RISK)
    wrong = (passes >= 0.5) != course.answers["truth"].to_numpy()[ungraded]
    yield {
        "case": "rival",
        "ungraded": len(passes),
        "accepted": accepted.sum(),
        "wrong": wrong[accepted].sum(),
    }


def suggested(course: Course, seed: int) -> Iterator[Row]:
    modules = course.answers["domain"].unique().sort()
    table = course.answers.filter(domain=modules[seed % len(modules)]).sample(fraction=2 / 3, seed=seed)
    table = table.with_row_index("number").with_columns(label=pl.lit(None, pl.Float64))
    for _ in range(2):
        chosen = course.scorer.fit(table).suggest(table, LABELS // 2 * table["asked"].n_unique())["number"]
        table = table.with_columns(
            label=pl.when(pl.col("number").is_in(chosen.to_list())).then("truth").otherwise("label")
        )
    yield {"case": "suggested"} | judged(course.grade(table), table)


def few(course: Course, seed: int) -> Iterator[Row]:
    questions = course.answers["asked"].unique().sort().sample(3, seed=seed).to_list()
    answers = course.answers.filter(pl.col("asked").is_in(questions)).drop("domain")
    for count in FEW:
        table = with_labels(answers, count, seed)
        yield {"case": f"{count * len(questions)} grades"} | judged(course.grade(table), table)


def simulated(seed: int, students: int = 100, questions: int = 8) -> Iterator[Row]:
    for top, hidden in product((1, 5), (0.0, 0.5)):  # the share of the noise that is the student's own
        rng = np.random.default_rng([seed, top, int(hidden > 0)])
        student, asked = np.divmod(np.arange(students * questions), questions)
        shown, own = rng.normal(size=(2, students))[:, student]
        feature, noise = 0.6 * shown + 0.8 * rng.normal(size=len(student)), rng.normal(size=len(student))
        level, slope = rng.normal([0.6, 0.3], [0.1, 0.05], (questions, 2))[asked].T
        score = level + slope * feature + 0.2 * (hidden**0.5 * own + (1 - hidden) ** 0.5 * noise)
        truth = (top * score.clip(0, 1)).round()
        answers = pl.DataFrame({"student": student, "asked": asked.astype(str), "x": feature, "truth": truth})
        table = with_labels(answers, 2 * LABELS, seed)
        scorer = Scorer(features=["x"], levels=["asked"], prior="weak", label_range=(0, top), step=1)
        marks = scorer.fit(table).grades(table).marks
        yield {"course": "simulated", "case": f"0 to {top}, hidden {hidden:g}"} | covered(marks, table)


def summary(rows: list[Row]) -> pl.DataFrame:
    """Return the percentages of each course and case, pooled over the seeds."""
    counts = ("ungraded", "accepted", "wrong", "expected", "check_failed", "students", "covered")
    table = pl.DataFrame(
        rows, {"course": pl.String, "case": pl.String} | dict.fromkeys(counts, pl.Float64), strict=False
    )

    def percent(part: str, whole: str) -> pl.Expr:
        return pl.when(pl.col(part).count() > 0).then(100 * pl.sum(part) / pl.sum(whole)).round(1)

    return table.group_by("course", "case", maintain_order=True).agg(
        seeds=pl.len(),
        accepted=percent("accepted", "ungraded"),
        wrong=percent("wrong", "accepted"),
        expected=percent("expected", "accepted"),
        worst_seed=(100 * pl.col("wrong") / pl.col("accepted")).fill_nan(None).max().round(1),
        checks_failed=pl.sum("check_failed"),
        covered=percent("covered", "students"),
    )


def main() -> None:
    parts = {each.__name__: each for each in (random, rival, suggested, few)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*parts, "simulated"], metavar="PART")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--courses", nargs="+", choices=COURSES, default=list(COURSES)[:-1])
    parser.add_argument("--features", default="meaning")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=140, tbl_formatting="ASCII_MARKDOWN")
    seeds, chosen = range(args.seeds), [parts[name] for name in args.parts if name != "simulated"]
    for name in args.courses if chosen else ():
        course = Course.of(name, args.features)
        for part in chosen:
            print(
                summary([{"course": name} | row for seed in seeds for row in part(course, seed)]), flush=True
            )
    if "simulated" in args.parts:
        print(summary([row for seed in seeds for row in simulated(seed)]))


if __name__ == "__main__":
    main()
