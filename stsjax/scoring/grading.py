"""Grading as a course does: given grades stand, and answers that are the same get the same grade.

Pairs are as `load_pairs` gives them, and all numbers are in each question's own points.
"""

import polars as pl

from stsjax.data.pairs import graders
from stsjax.data.points import rounded
from stsjax.scoring.review import NUMBERS
from stsjax.scoring.scorer import Scorer

SAME = "(same)"
DECIMALS = 2  # of a grade, where no step is given


def grade(scorer: Scorer, pairs: pl.DataFrame, interval: float, step: float | None) -> pl.DataFrame:
    """A grade for each pair, as `prediction`, `lower`, `upper` and `review`.

    A given grade stands, with no interval around it. Answers to one question that differ only in case and
    spacing get one grade: the one given to such an answer, or else the mean of their predictions.
    """
    scored, label = scorer.predict(pairs, interval).with_columns(_sameness(scorer)), pl.col("label")
    precedent = label.mean().over(SAME)
    disputed = pl.lit(_disputed(scored.select(SAME, label, graders(pairs, scorer.levels_))))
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
    scored = rounded(scored, scorer.label_range_, step or 10**-DECIMALS)
    return scored.select(*(pl.coalesce(label, name).alias(name) for name in NUMBERS), "review")


def suggest(scorer: Scorer, pairs: pl.DataFrame, n: int) -> list[int]:
    """The row numbers of the pairs most worth labelling. Answers that `grade` treats as one count as one."""
    spelling = pl.col("text_b").sort_by(pl.col("label").is_null(), maintain_order=True).first().over(SAME)
    pairs = pairs.with_columns(_sameness(scorer)).with_columns(text_b=spelling)
    return scorer.suggest(pairs.with_row_index("(pair)"), n)["(pair)"].to_list()


def _disputed(labels: pl.DataFrame) -> pl.Series:
    """Which answers were given different grades, other than by different named graders."""
    grader, differ = pl.col("grader").str.to_lowercase(), pl.col("label").drop_nulls().n_unique() > 1
    unnamed = pl.col("label").is_not_null() & (grader == "")
    faults = labels.select(SAME, fault=differ.over(SAME, grader) | (unnamed & differ.over(SAME)))
    return faults.select(pl.col("fault").any().over(SAME)).to_series()


def _sameness(scorer: Scorer) -> pl.Expr:
    """A name that a question's answers share if they differ only in case and spacing."""
    texts = map(pl.col, ["task", *scorer.levels_, "prompt", "text_b", "text_a"])
    plain = [
        text.str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars().str.to_lowercase()
        for text in texts
    ]
    # Blank answers stay apart, and so do rows that have numeric features and no text.
    apart = pl.when(pl.col("text_b").str.strip_chars() == "").then(pl.int_range(pl.len()))
    return pl.concat_str(*plain, apart, separator="\n", ignore_nulls=True).alias(SAME)
