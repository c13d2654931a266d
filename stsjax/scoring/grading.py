"""Grading as a course does: given grades stand, and answers that are the same get the same grade.

Pairs are as `load_pairs` gives them, and all numbers are in each question's own points.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.data.pairs import graders
from stsjax.data.points import rounded, to_nearer_end
from stsjax.errors import InputError, notify
from stsjax.features.rules.doubts import SETTLED_BY_LOWEST
from stsjax.fitting.fitted import Probabilities
from stsjax.scoring import tables
from stsjax.scoring.repeats import SAME, sameness
from stsjax.scoring.result import FitResult
from stsjax.scoring.review import NUMBERS, USUAL_INTERVAL
from stsjax.sheets.earlier import GIVEN, KEPT, MODEL, Result

DECIMALS = 2  # of a grade, where no step is given
FINE_STEPS = (
    100  # in the widest question's points: the grades that have probabilities, where no step is given
)
# How often a person grades a repeat of an answer afresh, and does not give the same grade again. In the
# development data about 3% of repeats got another grade, where a fresh grade differs about 20% of the time.
AFRESH = 0.2


@dataclass(frozen=True, eq=False)
class Grading:
    """The grades of a table that was read with its labels."""

    reading: tables.Reading
    step: float | None
    interval: float = USUAL_INTERVAL
    pass_or_fail: np.ndarray | None = None  # by pair: whether its grade can only be an end of its scale

    @classmethod
    def of(
        cls,
        state: FitResult | Settings,
        table: tables.Table,
        step: float | None,
        interval: float = USUAL_INTERVAL,
        pass_or_fail: np.ndarray | None = None,
    ) -> "Grading":
        reading = tables.read(state, table, read_labels=True)
        if any(task.ranked for task in reading.dataset.tasks):
            raise InputError("These rows are for ranking, and have no grades to fill in. Use `predict`.")
        return cls(reading, step, interval, pass_or_fail)

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The pairs, with a column SAME that repeats of an answer share, and the `precedent` given to it."""
        pairs = self.reading.pairs.with_columns(sameness(self.reading.pairs, self.reading.result.levels))
        return pairs.with_columns(precedent=pl.col("label").mean().over(SAME))

    @property
    def ungraded(self) -> np.ndarray:
        return self.answers["label"].is_null().to_numpy()

    @property
    def blank(self) -> np.ndarray:
        return self.reading.result.inputs.blank(self.reading.pairs)

    @property
    def left(self) -> np.ndarray:
        """Which rows have no grade at all, and are left to the instructor."""
        return self.results["prediction"].is_null().to_numpy()

    @cached_property
    def results(self) -> pl.DataFrame:
        """A grade for each pair, as `prediction`, `lower`, `upper`, `review` and `source`.

        A given grade stands, with no interval around it. Answers to one question that differ only in case and
        spacing get one grade: the one given to such an answer, or else the mean of their predictions.
        An earlier run's prediction stands too. An answer that the model cannot read gets no grade.
        """
        result, label = self.reading.result, pl.col("label")
        fresh = tables.results(self.reading, self.interval)
        scored, is_left = (
            self.answers.with_columns(fresh),
            fresh["prediction"].is_null() & pl.Series(self.ungraded),
        )
        disputed = pl.lit(_disputed(scored.select(SAME, label, graders(self.reading.pairs, result.levels))))
        scored = scored.with_columns(
            prediction=pl.coalesce("precedent", pl.col("prediction").mean().over(SAME)),
            lower=pl.col("lower").mean().over(SAME).round(DECIMALS),
            upper=pl.col("upper").mean().over(SAME).round(DECIMALS),
            review=pl.when(is_left)
            .then("review")
            .when(disputed)
            .then(pl.lit("the same answer was given different grades"))
            .when(pl.col("precedent").is_not_null())
            .then(pl.lit(""))
            .otherwise("review"),
        )
        if self.pass_or_fail is not None:
            scored = to_nearer_end(scored, result.config.label_range, self.pass_or_fail)
        scored = rounded(scored, result.config.label_range, self.step or 10**-DECIMALS)
        review = self._open_reasons().str.replace_many({"text_a": "the reference", "text_b": "the answer"})
        numbers = (pl.coalesce(label, pl.when(~is_left).then(name)).alias(name) for name in NUMBERS)
        source = pl.when(label.is_not_null()).then(pl.lit(GIVEN)).when(~is_left).then(pl.lit(MODEL))
        return self._with_kept(scored.select(*numbers, review=review, source=source))

    def _with_kept(self, results: pl.DataFrame) -> pl.DataFrame:
        """Put the results of an earlier run in place of the fresh ones, where its grade is unchanged."""
        answers = self.answers
        if f"{KEPT}prediction" not in answers.columns:
            return results
        is_kept = answers[f"{KEPT}prediction"].is_not_null() & pl.Series(self.ungraded)
        if outdated := (is_kept & (answers[f"{KEPT}prediction"] != answers["precedent"])).sum():
            notify(
                f"Some predicted grades ({outdated}) differ from the one that you gave to the same answer. "
                "They stay as they are. Empty their cells to have them filled in again."
            )
        kept = {name.removeprefix(KEPT): answers[name] for name in answers.columns if name.startswith(KEPT)}
        return results.with_columns(
            pl.when(is_kept).then(column).otherwise(name if name in results.columns else None).alias(name)
            for name, column in (kept | {"source": pl.lit(MODEL)}).items()
            if name in Result._fields
        )

    def _open_reasons(self) -> pl.Expr:
        """`review`, less a suspicion that the answer deserves the lowest grade, where it gets that grade."""
        is_suspected = self.reading.flags.is_in(SETTLED_BY_LOWEST)
        is_lowest = pl.col("prediction") == self.reading.result.config.label_range.low
        settled = pl.when(is_lowest & is_suspected).then(self.reading.flags)
        return pl.col("review").str.strip_prefix(settled.fill_null("")).str.strip_prefix("; ")

    @property
    def grades(self) -> np.ndarray:
        return self.results["prediction"].to_numpy()

    @cached_property
    def probabilities(self) -> Probabilities:
        """Of the grade that a person would give each ungraded row, who has given the other grades."""
        spans = self.reading.result.config.label_range.spans(self.reading.dataset.max_points)
        found = tables.probabilities(self.reading, self.step or spans.max() / FINE_STEPS)
        grades, names = np.array(list(found)), list(map(str, found))
        table = pl.DataFrame(dict(zip(names, found.values(), strict=True))).with_columns(self.answers[SAME])
        chances = table.select(pl.col(names).mean().over(SAME)).to_numpy(writable=True)
        if self.pass_or_fail is not None:
            low, rows = grades[0], np.flatnonzero(self.pass_or_fail)
            passes = np.sum(chances[rows] * (grades - low >= spans[rows, None] / 2), axis=1, keepdims=True)
            chances[rows] = (1 - passes) * (grades == low) + passes * np.isclose(
                grades, low + spans[rows, None]
            )
        repeats = np.flatnonzero(np.isfinite(self.answers["precedent"].to_numpy()) & ~self.left)
        chances[repeats] *= AFRESH
        chances[repeats, np.abs(grades - self.grades[repeats, None]).argmin(axis=1)] += 1 - AFRESH
        return dict(zip(found, chances.T, strict=True))


def _disputed(labels: pl.DataFrame) -> pl.Series:
    """Which answers were given different grades, other than by different named graders."""
    grader, differ = pl.col("grader").str.to_lowercase(), pl.col("label").drop_nulls().n_unique() > 1
    unnamed = pl.col("label").is_not_null() & (grader == "")
    faults = labels.select(SAME, fault=differ.over(SAME, grader) | (unnamed & differ.over(SAME)))
    return faults.select(pl.col("fault").any().over(SAME)).to_series()
