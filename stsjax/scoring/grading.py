"""Scoring answers as a course does: against several references, in each question's own points, and fairly.

Pairs are in working form, with `max_points` (null where the scorer's own scale applies) and, if they come
from a key, `references`. A question's scale runs from the scorer's lowest label to its maximum points.
"""

import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import QUESTION
from stsjax.scoring import insight
from stsjax.scoring.scorer import Scorer

NUMBERS = ("prediction", "lower", "upper")
SAME = "(same)"
DECIMALS = 2  # of a grade, where no step is given


def for_scorer(scorer: Scorer, pairs: pl.DataFrame) -> pl.DataFrame:
    """The pairs with each answer's best reference as `text_a`, and with labels on the scorer's scale."""
    if pairs["max_points"].count():
        scale = insight.scale(scorer)
        pairs = pairs.with_columns(label=from_points(pl.col("label"), scale).clip(scale.low, scale.high))
    if "references" not in pairs.columns or (pairs["references"].list.len() == 1).all():
        return pairs
    pairs = pairs.with_columns(pl.col("references").list.first().alias(QUESTION))
    each = pairs.with_row_index("(pair)").with_columns(text_a="references").explode("text_a")
    likeness = pl.lit(insight.likeness(scorer, each))
    best = each.with_columns(likeness.alias("(likeness)")).group_by("(pair)", maintain_order=True)
    return pairs.with_columns(best.agg(pl.col("text_a").get(pl.col("(likeness)").arg_max()))["text_a"])


def stretch(scale: LabelRange) -> pl.Expr:
    """The points of a row's question that one unit of the scale is worth."""
    return ((pl.col("max_points") - scale.low) / (scale.high - scale.low)).fill_null(1.0)


def from_points(points: pl.Expr, scale: LabelRange) -> pl.Expr:
    return (scale.low + (points - scale.low) / stretch(scale)).round(12)


def to_points(score: pl.Expr, scale: LabelRange) -> pl.Expr:
    return (scale.low + (score - scale.low) * stretch(scale)).round(12)


def predict(scorer: Scorer, pairs: pl.DataFrame, interval: float) -> pl.DataFrame:
    """The pairs with their best references and the scorer's results, in each question's points."""
    scored = scorer.predict(for_scorer(scorer, pairs), interval).with_columns(pairs["label"])
    return scored.with_columns(to_points(pl.col(name), insight.scale(scorer)).alias(name) for name in NUMBERS)


def rounded(scored: pl.DataFrame, scale: LabelRange, step: float) -> pl.DataFrame:
    """Round graded predictions to the nearest step above the lowest label, halves up, within their scales."""
    steps = ((pl.col("prediction") - scale.low) / step + 0.5 + 1e-9).floor()
    grade = (scale.low + step * steps).round(10)
    if scale.bounded:
        grade = grade.clip(scale.low, pl.col("max_points").fill_null(scale.high))
    graded = pl.when(pl.col("task") != "asr").then(grade).otherwise("prediction")
    return scored.with_columns(prediction=graded).with_columns(
        lower=pl.min_horizontal("lower", "prediction"), upper=pl.max_horizontal("upper", "prediction")
    )


def grade(scorer: Scorer, pairs: pl.DataFrame, interval: float, step: float | None) -> pl.DataFrame:
    """A grade for each pair, as `prediction`, `lower`, `upper` and `review`.

    A given grade stands, with no interval around it. Answers to one question that differ only in case and
    spacing get one grade: the one given to such an answer, or else the mean of their predictions.
    """
    scored, label = predict(scorer, pairs, interval).with_columns(_sameness(scorer, pairs)), pl.col("label")
    precedent = label.mean().over(SAME)
    disputed = label.drop_nulls().n_unique().over(SAME) > 1
    scored = scored.with_columns(
        prediction=pl.coalesce(precedent, pl.col("prediction").mean().over(SAME)),
        lower=pl.col("lower").mean().over(SAME).round(DECIMALS),
        upper=pl.col("upper").mean().over(SAME).round(DECIMALS),
        review=pl.when(disputed)
        .then(pl.lit("the same answer was given different grades"))
        .when(precedent.is_not_null())
        .then(pl.lit(""))
        .otherwise(
            pl.col("review").str.replace("text_a", "the reference").str.replace("text_b", "the answer")
        ),
    )
    scored = rounded(scored, insight.scale(scorer), step or 10**-DECIMALS)
    return scored.select(*(pl.coalesce(label, name).alias(name) for name in NUMBERS), "review")


def suggest(scorer: Scorer, pairs: pl.DataFrame, n: int) -> list[int]:
    """The row numbers of the pairs most worth labelling. Answers that `grade` treats as one count as one."""
    spelling = pl.col("text_b").sort_by(pl.col("label").is_null(), maintain_order=True).first().over(SAME)
    pairs = pairs.with_columns(_sameness(scorer, pairs)).with_columns(text_b=spelling)
    return scorer.suggest(for_scorer(scorer, pairs).with_row_index("(pair)"), n)["(pair)"].to_list()


def parts(scorer: Scorer, scored: pl.DataFrame) -> list[dict[str, float]]:
    """What makes up each prediction of `predict`, in its question's points."""
    found, scale = [], insight.scale(scorer)
    rows = scored.select("prediction", pl.col("text_b").str.strip_chars(), stretch(scale)).iter_rows()
    for (prediction, answer, factor), own in zip(rows, insight.parts(scorer, scored), strict=True):
        own = {name: part * factor for name, part in own.items()}
        if abs(rest := prediction - sum(own.values())) > 1e-9:
            own["clipping to the range" if answer else "blank answer"] = rest
        found.append(own)
    return found


def _sameness(scorer: Scorer, pairs: pl.DataFrame) -> pl.Expr:
    """A name that a question's answers share if they differ only in case and spacing."""
    reference = pl.col("references").list.first() if "references" in pairs.columns else pl.col("text_a")
    texts = [*map(pl.col, ["task", *insight.fitted(scorer).levels, "prompt", "text_b"]), reference]
    plain = [text.str.replace_all(r"\s+", " ").str.strip_chars().str.to_lowercase() for text in texts]
    # Blank answers stay apart, and so do rows that have numeric features and no text.
    apart = pl.when(pl.col("text_b").str.strip_chars() == "").then(pl.int_range(pl.len()))
    return pl.concat_str(*plain, apart, separator="\n", ignore_nulls=True).alias(SAME)
