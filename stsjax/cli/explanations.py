"""What a model's page says of each answer in a file."""

import argparse
from collections.abc import Sequence

import numpy as np
import polars as pl

from stsjax.errors import InputError
from stsjax.evaluation.held_out import usual_step
from stsjax.features.matched_words import explain_words
from stsjax.fitting.fitted import GRADE_DECIMALS, Probabilities
from stsjax.fitting.risk import TrackRecord, with_risk
from stsjax.model.likelihoods import Bernoulli
from stsjax.report.answers import ExplainedAnswer, GradedAnswer, KeyPoint
from stsjax.scoring import tables
from stsjax.scoring.acceptance import risks
from stsjax.scoring.answers import found_and_missed
from stsjax.scoring.grading import Grading
from stsjax.scoring.neighbours import similar_graded
from stsjax.scoring.result import FitResult
from stsjax.scoring.review import NUMBERS, WIDE_INTERVAL
from stsjax.sheets.manner import Manner
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import writers
from stsjax.tasks import having

MAX_ANSWERS = 10_000  # a browser is slow to open a page with more
SIMILAR = 3  # graded answers beside each one
LONGEST_NAME = 60  # characters of a question's text, where that names it


def explain(result: FitResult, sheet: Sheet, args: argparse.Namespace) -> tuple[list[ExplainedAnswer], str]:
    """The answers, with those that most need a look first, and a note on how to read them."""
    graded = ~sheet.pairs["task"].is_in(having("ranked"))
    pairs = sheet.pairs.filter(graded)
    if pairs.is_empty():
        raise InputError("--answers explains grades and similarities, and these rows are for ranking.")
    scale, step, tolerance = result.config.label_range, args.step or _step(result), args.tolerance or 0.0
    pass_or_fail = Manner(sheet).pass_or_fail()[graded.to_numpy()] | _has_two_grades(result)
    grading = Grading.of(result, pairs, step, pass_or_fail=pass_or_fail)
    scored, parts = tables.explained(grading.reading)
    rows = scored.select(
        *NUMBERS,
        "prompt",
        reference="text_a",
        answer="text_b",
        full_marks=pl.col("max_points").fill_null(scale.high),
        given=pl.col("label").is_not_null(),
        grade=grading.results["prediction"],
        review=grading.results["review"].str.replace(f"(; )?{WIDE_INTERVAL}", "").str.strip_prefix("; "),
        student=pl.Series(writers(sheet), dtype=pl.String).filter(graded),
        question=_question_names(pairs, result.levels),
        risk=pl.lit(None, pl.Float64),
    )
    notes = [f"Grades are rounded to steps of {step:g}."]
    probabilities: Probabilities = {}
    if scale.bounded:
        risk = risks(grading, TrackRecord.of(result.held_out, step, tolerance), tolerance)
        probabilities = with_risk(grading.grades, grading.probabilities, tolerance, risk)
        rows = rows.with_columns(risk=pl.when(~pl.col("given")).then(pl.Series(risk).fill_nan(None)))
        wrong = f"is off by more than {tolerance:g}" if tolerance else "is not the one that you would give"
        notes.append(f"A risk is the probability that the grade {wrong}.")
    if grading.ungraded.all():
        notes.append("To see the most similar answers that you graded, pass your grades with --labels.")
    if rows.height > MAX_ANSWERS:
        notes.append(f"Only the first {MAX_ANSWERS:,} of {rows.height:,} answers are here.")

    similar, told = similar_graded(grading, SIMILAR), rows.to_dicts()
    key_points = found_and_missed(grading.reading.pairs, result.inputs.sets)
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


def _has_two_grades(result: FitResult) -> bool:
    return result.model is not None and result.model.design.choice.name == Bernoulli.name


def _step(result: FitResult) -> float:
    """The model's own, or else the one that its labels lie on."""
    assert result.model is not None
    known, scale = result.labelled.graded(), result.config.label_range
    points = scale.low + scale.spans(known.max_points) * scale.to_unit(known.label)
    narrowest = scale._replace(high=np.nanmin([*known.max_points, scale.high]))
    return result.model.design.choice.step or usual_step(points.round(GRADE_DECIMALS), narrowest)


def _question_names(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.Series:
    """The names of a row's levels and of its question, or else the start of the question's text."""
    named = [name for name in dict.fromkeys([*levels, "question", "question_id"]) if name in pairs.columns]
    columns = [pairs[name].cast(pl.String) for name in named]
    if "question" not in named and (pairs["question_id"] == "").all():
        text = pl.when(pl.col("prompt") != "").then("prompt").otherwise("text_a")
        texts = pairs.select(pl.when(pl.col("task").is_in(having("has_prompt"))).then(text)).to_series()
        # The number keeps apart questions that start alike.
        distinct = enumerate(texts.drop_nulls().unique(maintain_order=True), 1)
        columns.append(texts.replace({text: f"{number}. {_start(text)}" for number, text in distinct}))
    return pl.Series([" / ".join(dict.fromkeys(filter(None, row))) for row in zip(*columns, strict=True)])


def _start(text: str) -> str:
    return text if len(text) <= LONGEST_NAME else f"{text[:LONGEST_NAME].rstrip()}…"
