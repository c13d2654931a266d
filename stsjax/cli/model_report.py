"""What the page about a saved model shows, gathered from the model and, if they are given, from answers."""

import argparse
from pathlib import Path

import polars as pl

from stsjax.cli import flags
from stsjax.cli.source import read
from stsjax.errors import InputError
from stsjax.features.lookup import explain_words
from stsjax.report.model import MAX_ANSWERS, ExplainedAnswer, ModelView
from stsjax.scoring import grading, insight
from stsjax.scoring.scorer import Scorer


def view(args: argparse.Namespace) -> ModelView:
    path: Path = args.source
    scorer = flags.load_scorer(path, args) if args.input else insight.open_without_features(path)
    if (predictor := insight.fitted(scorer).predictor) is None:
        raise InputError(f"{path} has learned from no labels, so there is nothing to show. Fit it on some.")
    notes, answers = [], []
    if not predictor.posterior.diagnostics.converged:
        notes.append("The fit has not converged, so its scores and intervals may be off.")
    if args.input:
        pairs = read(args, scorer).sheet.pairs.filter(pl.col("task") != "asr")
        if pairs.is_empty():
            raise InputError("--answers explains grades and similarities, and these rows are for ranking.")
        answers = _explain(scorer, pairs)
        if pairs.height > len(answers):
            notes.append(
                f"The {len(answers)} answers of {pairs.height:,} that most need a look are explained."
            )
    if (held_out := insight.leave_one_out(scorer)) is not None:
        held_out = held_out.with_columns(priority=pl.col("upper") - pl.col("lower"))
    return ModelView(
        title=path.name,
        facts=insight.facts(scorer),
        posterior=predictor.posterior.to_tree(),
        notes=notes,
        cross_validation=held_out,
        answers=answers,
    )


def _explain(scorer: Scorer, pairs: pl.DataFrame) -> list[ExplainedAnswer]:
    """Unlabelled answers come first, and among them those marked for review, then the least certain."""
    scale, width = insight.scale(scorer), pl.col("upper") - pl.col("lower")
    order = [
        pl.col("label").is_not_null(),
        width == 0,
        pl.col("review") == "",
        -width / grading.stretch(scale),
    ]
    scored = grading.predict(scorer, pairs, 0.9).sort(order, maintain_order=True).head(MAX_ANSWERS)
    answers = []
    for row, parts in zip(scored.iter_rows(named=True), grading.parts(scorer, scored), strict=True):
        matched, missed = explain_words(row["text_a"], row["text_b"], row["prompt"])
        told = {name: row[name] for name in (*grading.NUMBERS, "prompt", "label", "review")}
        answers.append(
            ExplainedAnswer(
                reference=row["text_a"],
                answer=row["text_b"],
                matched=matched,
                missed=missed,
                parts=parts,
                **told,
            )
        )
    return answers
