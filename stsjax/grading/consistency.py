"""This module compares a grader with themselves, on answers that are the same or nearly so."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import softmax

from stsjax.fitting.dataset import Dataset
from stsjax.grading.repeats import SAME
from stsjax.grading.risk import SLACK
from stsjax.model.likelihoods import Values

NEARLY_SAME = 0.95  # the cosine from which two answers' embeddings count as nearly the same
FAR = 0.3  # Two grades contradict each other if they differ by more than this share of the range.
PRIOR_WEIGHT = 3  # The prior probability of a fresh grade is worth this many repeats.
REGRADES = (np.arange(100) + 0.5) / 100  # the grid of that probability


def are_nearly_same(rows: Dataset, cosine: float = NEARLY_SAME) -> np.ndarray:
    """Return a matrix that says which of one question's answers read nearly alike, and have the same flag."""
    if rows.embedding is None:
        return np.eye(len(rows), dtype=bool)
    vectors = rows.embedding / np.maximum(np.linalg.norm(rows.embedding, axis=1, keepdims=True), SLACK)
    flags = rows.evidence["reason"].rank("dense").to_numpy()
    return (vectors @ vectors.T >= cosine) & (flags[:, None] == flags)


def find_slips(dataset: Dataset, points: Values, expected: Values, spans: Values) -> Values:
    """Return the grade that nearly the same answers got, for each given grade that they contradict.

    It is NaN for every other row. Where just one grade stands against another, the model's `expected` grade
    decides which is the slip. Each grader is compared with their own grades alone.
    """
    found = np.full(len(dataset), np.nan)
    for rows in dataset.by_question(~np.isnan(points) & ~dataset.is_blank):
        own, graders = points[rows], dataset.grader[rows].str.to_lowercase().rank("dense").to_numpy()
        near = are_nearly_same(dataset[rows]) & (graders[:, None] == graders) & ~np.eye(len(rows), dtype=bool)
        against = near & (np.abs(own[:, None] - own) > FAR * spans[rows, None])
        for at in np.flatnonzero(against.any(axis=1)):
            other = np.quantile(own[against[at]], 0.5, method="lower")
            lead = 2 * against[at].sum() - near[at].sum() - 1
            is_nearer = abs(expected[rows[at]] - other) < abs(expected[rows[at]] - own[at])
            found[rows[at]] = other if lead > 0 or (lead == 0 and is_nearer) else np.nan
    return found


class Repeats(NamedTuple):
    """This counts the grades that were given to an answer which already had one, and those that differed."""

    graded: int
    differed: int


def count_repeats(answers: pl.DataFrame, tolerance: float) -> Repeats:
    """Compare each later grade of an answer with its first one."""
    gaps = answers.drop_nulls("label").select(
        (pl.col("label") - pl.first("label").over(SAME)).abs().filter(~pl.col(SAME).is_first_distinct())
    )["label"]
    return Repeats(len(gaps), int((gaps > tolerance + SLACK).sum()))


def regrade_chances(answers: pl.DataFrame, questions: np.ndarray, repeat: Values, usual: float) -> Values:
    """Return, for each row, the probability that a person grades a repeat afresh and does not copy its grade.

    An answer is either one that the grader always marks alike, or one that they grade afresh each time. The
    share of the second kind is learned from the answers that have several grades: first over the whole sheet,
    and then in each question.

    Args:
        answers: The rows, with their `label` and `SAME`.
        questions: Each row's question.
        repeat: The model's probability that a fresh grade of the row is the one that it was given.
        usual: The prior mean of that share.
    """
    table = answers.select(SAME, "label", question=pl.Series(questions, dtype=pl.String), repeat=repeat)
    graded = (
        table.drop_nulls("label")
        .group_by(SAME)
        .agg(
            pl.first("question"),
            agree=pl.col("label").n_unique() == 1,
            by_chance=pl.col("repeat").mean() ** (pl.len() - 1),  # that fresh grades would all have agreed
        )
        .filter(~pl.col("agree") | (pl.col("by_chance") < 1))
    )

    def posterior_mean(own: pl.DataFrame, mean: float) -> float:
        agree, by_chance = (own[name].to_numpy()[:, None] for name in ("agree", "by_chance"))
        likelihood = np.where(agree, 1 - REGRADES * (1 - by_chance), REGRADES)
        prior = (PRIOR_WEIGHT * mean - 1) * np.log(REGRADES) + (PRIOR_WEIGHT * (1 - mean) - 1) * np.log1p(
            -REGRADES
        )
        return float(softmax(prior + np.log(likelihood).sum(axis=0)) @ REGRADES) if own.height else mean

    overall = posterior_mean(graded, usual)
    shares = {
        name: posterior_mean(own, posterior_mean(graded.filter(pl.col("question") != name), usual))
        for (name,), own in graded.group_by("question")
    }
    share = pl.col("question").replace_strict(shares, default=overall, return_dtype=pl.Float64)
    afresh = share * pl.col("by_chance").fill_null(1.0)
    rows = table.join(graded.drop("question"), SAME, "left", maintain_order="left")
    return (
        rows.select(pl.when(~pl.col("agree")).then(1.0).otherwise(afresh / (afresh + 1 - share)))
        .to_series()
        .to_numpy()
    )
