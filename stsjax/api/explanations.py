"""This module gathers what a model's page says about each answer of a sheet."""

from dataclasses import replace

import numpy as np
import polars as pl

from stsjax.data.label_range import usual_step
from stsjax.errors import InputError
from stsjax.features.matched_words import explain_words
from stsjax.fitting.fit import Fit
from stsjax.fitting.predictive import GRADE_DECIMALS, Probabilities
from stsjax.flags import Flag
from stsjax.grading.marks import TEXT_NAMES, Marks
from stsjax.grading.neighbours import similar_graded
from stsjax.grading.questions import question_names
from stsjax.grading.risk import with_risk
from stsjax.model.likelihoods import Bernoulli
from stsjax.report.answers import ExplainedAnswer, GradedAnswer, KeyPoint
from stsjax.scoring import prediction
from stsjax.scoring.prediction import NUMBERS
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import writers
from stsjax.tasks import having

MAX_ANSWERS = 10_000  # a browser is slow to open a page with more
SIMILAR = 3  # The page shows this many similar graded answers beside each answer.


def explain(
    fit: Fit, sheet: Sheet, step: float | None, tolerance: float
) -> tuple[list[ExplainedAnswer], str]:
    """Return the answers, with those that most need a look first, and a note on how to read them."""
    graded = ~sheet.pairs.is_ranked
    if not len(own := sheet.pairs.filter(graded)):
        raise InputError("--answers explains grades and similarities, and these rows are for ranking.")
    if fit.model is not None and fit.model.design.choice.name == Bernoulli.name:
        own = replace(own, pass_fail=np.ones(len(own), bool))
    scale, step, pairs = fit.label_range, step or _step(fit), own.table
    marks = Marks(fit, *prediction.predict(fit, own), step, tolerance=tolerance)
    scored, parts = prediction.explained(fit, marks.pairs, marks.predictive)
    rows = scored.select(
        *NUMBERS,
        "prompt",
        reference="text_a",
        answer="text_b",
        full_marks=pl.col("max_points").fill_null(scale.high),
        given=pl.col("label").is_not_null(),
        grade=marks.results["prediction"],
        review=marks.flags.without([Flag.WIDE_INTERVAL], np.ones(len(own), bool)).words(*TEXT_NAMES),
        student=pl.Series(writers(sheet.whole), dtype=pl.String).filter(graded),
        question=question_names(pairs, fit.levels),
        risk=pl.lit(None, pl.Float64),
        verdict=prediction.verdicts(fit, marks.predictive.dataset),
    )
    notes = [f"Grades are in steps of {step:g}."]
    probabilities: Probabilities = {}
    if scale.bounded:
        risk = marks.risks
        probabilities = with_risk(marks.points, marks.probabilities, tolerance, risk)
        rows = rows.with_columns(risk=pl.when(~pl.col("given")).then(pl.Series(risk).fill_nan(None)))
        wrong = f"is off by more than {tolerance:g}" if tolerance else "is not the one that you would give"
        notes.append(f"A risk is the probability that the grade {wrong}.")
    if marks.ungraded.all():
        notes.append("To see the most similar answers that you graded, pass your grades with --labels.")
    if rows.height > MAX_ANSWERS:
        notes.append(f"Only the first {MAX_ANSWERS:,} of {rows.height:,} answers are here.")

    similar, told = similar_graded(marks, SIMILAR), rows.to_dicts()
    key_points = scored.get_column("matches", default=None)
    asks = pairs["task"].is_in(having("has_prompt"))

    def explained(number: int, matched: list[str], missed: list[str]) -> ExplainedAnswer:
        row = told[number]
        chances = {} if row["risk"] is None else probabilities
        examples = [
            GradedAnswer(other["answer"], other["grade"], "" if asks[number] else other["reference"])
            for other in (told[each] for each in similar[number])
        ]
        points = [] if key_points is None else key_points[number]
        return ExplainedAnswer(
            **row,
            matched=matched,
            missed=missed,
            parts=parts[number],
            probabilities={grade: each[number] for grade, each in chances.items()},
            similar=examples,
            key_points=[KeyPoint(point["text"], point["found"]) for point in points],
        )

    width = pl.col("upper") - pl.col("lower")
    order = ["given", width == 0, pl.col("review") == "", -pl.col("risk"), -width]
    first = rows.with_row_index().sort(order, maintain_order=True)["index"].head(MAX_ANSWERS)
    words = explain_words(rows[first].select("reference", "answer", "prompt").rows())
    return [explained(number, *own) for number, own in zip(first, words, strict=True)], " ".join(notes)


def _step(fit: Fit) -> float:
    """Return the model's step between grades, or else the coarsest usual step that its labels lie on."""
    assert fit.model is not None
    known, scale = fit.labelled.graded(), fit.label_range
    points = scale.low + scale.spans(known.max_points) * scale.to_unit(known.label)
    narrowest = scale._replace(high=np.nanmin([*known.max_points, scale.high]))
    return fit.model.design.choice.step or usual_step(points.round(GRADE_DECIMALS), narrowest)
