"""Measure whether accepted grades keep to their stated risk, and whether totals' intervals cover.

    python scripts/bench_accept.py [COURSE ...] [--seeds 20] [--features meaning]

Each seed hides all but some of a course's grades, and the prior has not seen the course. The labels are
drawn at random, or come from `suggest`. `misfit` is one module of SciEntsBank with graders whom the model
cannot describe, and `totals` is simulated classes. Settings are chosen on `development` alone.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from course import Course, unseen_prior

from stsjax import Notice, Scorer
from stsjax.experiments import datasets
from stsjax.grading.marks import Marks
from stsjax.grading.risk import is_wrong, largest_set
from stsjax.grading.totals import totals_by

LIMITS, LABELS = (0.05, 0.1), 10
NQ301_LABELS = 300  # Its questions have only five answers each, so this many labels are drawn in all.
# Each course's data, the rows that are kept, its highest mark, its step and its tolerances.
COURSES = {
    "scientsbank": ("scientsbank", pl.col("part") == "unseen_domains", 1, 1.0, [0.0]),
    "beetle": ("beetle", pl.lit(True), 1, 1.0, [0.0]),
    "mohler": ("mohler_domains", pl.lit(True), 5, 0.5, [1.0]),
    "khan": ("khan", pl.lit(True), 1, 1.0, [0.0]),
    "nq301": ("nq301", pl.lit(True), 1, 1.0, [0.0]),
    "saf": ("saf", pl.lit(True), 16, 1.0, [0.0, 3.0]),
    "misfit": (
        "scientsbank",
        (pl.col("part") == "unseen_domains") & (pl.col("domain") == "EV"),
        1,
        1.0,
        [0.0],
    ),
    "development": ("scientsbank", (pl.col("part") == "training") & (pl.col("domain") < "MS"), 1, 1.0, [0.0]),
}
Row = dict[str, object]


def load(name: str, features: str) -> Course:
    data, kept, top, step, _ = COURSES[name]
    loaded = datasets.public(data).only(kept)
    label = pl.col("label") * top / loaded.label_range.high
    answers = loaded.pairs.select(
        "domain",
        "prompt",
        "text_a",
        "text_b",
        "^(references|student)$",
        label=label.round() if name == "saf" else label,
    )
    prior = unseen_prior(data, features)
    return Course.of(answers, task="sas", features=features, prior=prior, label_range=(0, top), step=step)


def cases(name: str, course: Course, seed: int) -> Iterator[tuple[str, Course, Marks]]:
    """Yield each way of labelling, with the course's true labels and the marks that follow."""
    questions, rng = course.dataset.questions, np.random.default_rng(seed)
    count = NQ301_LABELS if name == "nq301" else LABELS * len(set(questions))
    graders = {"": course}
    if name == "misfit":
        is_random = questions == rng.choice(np.unique(questions))
        truths = {
            "random on one question, ": np.where(
                is_random, rng.integers(2, size=len(questions)), course.truth
            ),
            "an unseen cause, ": course.truth * (rng.random(len(questions)) > 0.25),
        }
        graders = {case: replace(course, truth=truth) for case, truth in truths.items()}
        good = np.flatnonzero(course.truth == 1)
        chosen = [*rng.choice(good, count * 4 // 5, replace=False), *rng.choice(len(questions), count // 5)]
        yield "mostly good answers", course, course.marks(np.isin(np.arange(len(questions)), chosen))
        yield (
            "only good answers",
            course,
            course.marks(np.isin(np.arange(len(questions)), chosen[: count * 4 // 5])),
        )
    drawn = course.at_random(count, seed, False) if name == "nq301" else course.at_random(LABELS, seed)
    suggested = course.suggested(count, seed)
    for case, own in graders.items():
        yield f"{case}at random", own, own.marks(drawn)
        yield f"{case}suggested", own, own.marks(*suggested)


def judged(course: Course, marks: Marks, limit: float, tolerance: float) -> Row:
    """Compare the accepted grades with the truth. The rival takes the model's own risks at face value."""
    grades = course.grades(marks, limit, tolerance)
    marks, acceptance, ungraded = grades.marks, grades.acceptance, marks.ungraded
    assert acceptance is not None
    accepted, wrong = acceptance.accepted, is_wrong(marks.points, course.truth, tolerance)
    alone = largest_set(marks.risks, ungraded & ~marks.needs_review, limit)
    return {
        "ungraded": ungraded.sum(),
        "kept": accepted.sum(),
        "errors": wrong[accepted].sum(),
        "upper": acceptance.upper,
        "alone": alone.sum(),
        "alone_errors": wrong[alone].sum(),
        "to_read": grades.to_read,
    }


def marking(course: Course, marks: Marks) -> Row:
    """Compare the written marks with the rounded mean, and with each question's commonest given mark."""
    truth, grid = course.truth, np.array(list(marks.probabilities))
    place, own = np.abs(grid - truth[:, None]).argmin(axis=1), marks.ungraded & ~marks.is_copy
    rounded = marks.step * np.round(marks.predictive.summary().prediction / marks.step)
    table = pl.DataFrame({"question": list(course.dataset.questions), "truth": truth, "mark": marks.points})
    table = table.with_columns(given=pl.when(pl.Series(~marks.ungraded)).then("truth"), rounded=rounded)
    commonest, used = pl.col("given").drop_nulls().mode().max().over("question"), pl.col("truth").implode()
    found = table.select(
        exact=pl.col("mark") == pl.col("truth"),
        exact_rounded=pl.col("rounded") == pl.col("truth"),
        exact_commonest=commonest == pl.col("truth"),
        used=pl.col("mark").is_in(used).over("question"),
        used_rounded=pl.col("rounded").is_in(used).over("question"),
        bias=pl.col("mark") - pl.col("truth"),
    )

    def log_loss(probabilities: dict[float, np.ndarray]) -> float:
        chances = np.array([probabilities.get(mark, 0 * truth) for mark in grid])[
            place, np.arange(len(truth))
        ]
        return -np.log(np.maximum(chances[own], 1e-6)).mean()

    losses = {"log_loss": log_loss(marks.probabilities), "log_loss_unadjusted": log_loss(marks.unadjusted)}
    return found.filter(marks.ungraded).mean().row(0, named=True) | losses


def covered(marks: Marks, students: pl.Series, truth: np.ndarray) -> Row:
    totals = totals_by(marks, students.alias("student"))
    table = pl.DataFrame({"student": students, "truth": truth, "open": marks.ungraded})
    both = totals.join(table.group_by("student").agg(pl.sum("truth"), pl.any("open")), "student").filter(
        "open"
    )
    return {"covered": both["truth"].is_between(both["lower"], both["upper"]).mean()}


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
        table = answers.with_columns(
            label=pl.when(pl.int_range(pl.len()).shuffle(seed).over("asked") < 2 * LABELS).then("truth")
        )
        scorer = Scorer(features=["x"], levels=["asked"], prior="weak", label_range=(0, top), step=1)
        marks = scorer.fit(table).grades(table).marks
        yield {"case": f"0 to {top}, hidden {hidden:g}"} | covered(marks, table["student"], truth)


def summary(rows: list[Row]) -> pl.DataFrame:
    """Return the percentages of each case. `mean` is over the seeds, with nothing accepted counted as 0."""
    share = (pl.col("errors") / pl.col("kept")).fill_nan(0)
    percentages = {
        "accepted": pl.sum("kept") / pl.sum("ungraded"),
        "mean": share.mean(),
        "error": share.std() / pl.len().sqrt(),
        "pooled": pl.sum("errors") / pl.sum("kept"),
        "bound": pl.col("upper").filter(pl.col("kept") > 0).mean(),
        "broken": (share > pl.col("upper")).mean(),
        "model_alone": pl.sum("alone") / pl.sum("ungraded"),
        "its_pooled": pl.sum("alone_errors") / pl.sum("alone"),
    }
    cells = pl.DataFrame(rows).group_by("case", "tolerance", "limit", maintain_order=True)
    return cells.agg(
        **{name: (100 * each).round(1) for name, each in percentages.items()}, to_read=pl.mean("to_read")
    )


def means(rows: list[Row]) -> pl.DataFrame:
    return pl.DataFrame(rows).group_by("case", maintain_order=True).agg(pl.all().mean().round(3))


def measure(name: str, features: str, seeds: range) -> None:
    whole, accepted, marked = load(name, features), [], []
    for seed in seeds:
        for case, course, marks in cases(name, whole, seed):
            for tolerance, limit in product(COURSES[name][-1], LIMITS):
                cell = {"case": case, "tolerance": tolerance, "limit": limit}
                accepted.append(cell | judged(course, marks, limit, tolerance))
            has_students = name == "beetle" and case == "at random" and seed < 3
            totals = covered(marks, course.pairs.table["student"], course.truth) if has_students else {}
            marked.append({"case": case} | marking(course, marks) | totals)
    print(name, summary(accepted), means(marked), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("courses", nargs="*", default=[*list(COURSES)[:-1], "totals"], metavar="COURSE")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--features", default="meaning")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=180, fmt_str_lengths=40, tbl_formatting="ASCII_MARKDOWN"
    )
    for name in args.courses:
        if name == "totals":
            print(means([row for seed in range(args.seeds) for row in simulated(seed)]))
        else:
            measure(name, args.features, range(args.seeds))


if __name__ == "__main__":
    main()
