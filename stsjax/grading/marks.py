"""This module decides each answer's grade as a course does, in its question's own points.

Given grades stand, and answers that are the same get the same grade.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Bool

from stsjax.data.pairs import Pairs, graders
from stsjax.data.points import rounded, to_nearer_end
from stsjax.data.row_flags import RowFlags
from stsjax.errors import notify
from stsjax.fitting.fit import Fit
from stsjax.fitting.predictive import USUAL_INTERVAL, Predictive, Probabilities
from stsjax.flags import SETTLED_BY_LOWEST, Flag
from stsjax.grading.acceptance import DECIMALS as RISK_DECIMALS
from stsjax.grading.repeats import SAME, sameness
from stsjax.grading.risk import TrackRecord, risk_of
from stsjax.model.likelihoods import Values
from stsjax.scoring.prediction import NUMBERS, in_points
from stsjax.sheets.earlier import KEPT
from stsjax.sheets.results import GIVEN, MODEL, Result

DECIMALS = 2  # With no step, a grade is rounded to this many decimals.
FINE_STEPS = 100  # With no step, the widest question's points are cut into this many for probabilities.
TEXT_NAMES = ("the reference", "the answer")  # The column `review` calls the two texts by these names.

Mask = Bool[np.ndarray, " pair"]


@dataclass(frozen=True, eq=False)
class Marks:
    """Marks hold a grade for each answer, with its probabilities and its flags.

    Attributes:
        fit: The model.
        pairs: The answers with their given grades, as `prediction.predict` returns them.
        predictive: The model's distribution for each answer on its own.
        step: Predicted grades are rounded to this step, or else to hundredths.
        interval: The probability between `lower` and `upper`.
    """

    fit: Fit
    pairs: Pairs
    predictive: Predictive
    step: float | None = None
    interval: float = USUAL_INTERVAL

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The table of pairs with two more columns, SAME and `precedent`.

        SAME is a key that the repeats of an answer share. `precedent` is the mean of the grades that were
        given to those repeats, or null if none has one.
        """
        table = self.pairs.table
        if SAME not in table.columns:
            table = table.with_columns(sameness(table, self.pairs.levels))
        return table.with_columns(precedent=pl.col("label").mean().over(SAME))

    @property
    def ungraded(self) -> Mask:
        """Which answers were given no grade."""
        return ~self.pairs.is_labelled

    @property
    def left(self) -> Mask:
        """Which answers have no grade at all, since they cannot be read, and are left to the instructor."""
        return np.isnan(self.points)

    @property
    def points(self) -> Values:
        """Each answer's grade, or NaN if it has none."""
        return self.results["prediction"].to_numpy()

    @cached_property
    def flags(self) -> RowFlags:
        """The reasons to review each answer.

        A given grade, or the lowest one, can settle the model's doubts.
        """
        is_lowest = (self._numbers["prediction"] == self.fit.label_range.low).fill_null(False).to_numpy()
        is_disputed = _disputed(self.answers, self.pairs) & ~self._is_unread
        is_settled = self.answers["precedent"].is_not_null().to_numpy() & ~self._is_unread
        flags = self.predictive.flags.without(SETTLED_BY_LOWEST, is_lowest).cleared(is_settled)
        return flags + RowFlags.where(is_disputed, Flag.DISPUTED)

    @cached_property
    def results(self) -> pl.DataFrame:
        """Each answer's `prediction`, `lower`, `upper`, `review` and `source`.

        A given grade stands, with no interval around it, and so does an earlier run's prediction.
        """
        label, is_predicted = pl.lit(self.answers["label"]), pl.Series(~self._is_unread)
        numbers = (pl.coalesce(label, pl.when(is_predicted).then(name)).alias(name) for name in NUMBERS)
        source = pl.when(label.is_not_null()).then(pl.lit(GIVEN)).when(is_predicted).then(pl.lit(MODEL))
        return self._with_kept(self._numbers.select(*numbers, self.flags.words(*TEXT_NAMES), source=source))

    @cached_property
    def needs_review(self) -> Mask:
        """Which answers have a flag other than a wide interval, which their risk states more exactly."""
        flagged = self.flags.has_other_than([Flag.WIDE_INTERVAL]) | self.left
        # A review kept from an earlier run has no flags. If it differs from today's, any text is a flag.
        review = self.results["review"]
        return np.where(review == self.flags.words(*TEXT_NAMES), flagged, review != "")

    @cached_property
    def probabilities(self) -> Probabilities:
        """The predictive probability of each grade for the ungraded answers, given the existing grades."""
        spans = self.fit.label_range.spans(self.predictive.dataset.max_points)
        found = self.predictive.probabilities(self.step or spans.max() / FINE_STEPS)
        grades, names = np.array(list(found)), list(map(str, found))
        table = pl.DataFrame(dict(zip(names, found.values(), strict=True))).with_columns(self.answers[SAME])
        chances = table.select(pl.col(names).mean().over(SAME)).to_numpy(writable=True)
        if self.pairs.pass_fail is not None:
            low, rows = grades[0], np.flatnonzero(self.pairs.pass_fail)
            passes = np.sum(chances[rows] * (grades - low >= spans[rows, None] / 2), axis=1, keepdims=True)
            chances[rows] = (1 - passes) * (grades == low) + passes * np.isclose(
                grades, low + spans[rows, None]
            )
        repeats = np.flatnonzero(np.isfinite(self.answers["precedent"].to_numpy()) & ~self.left)
        afresh = self.fit.prior.regrade_chance
        chances[repeats] *= afresh
        chances[repeats, np.abs(grades - self.points[repeats, None]).argmin(axis=1)] += 1 - afresh
        return dict(zip(found, chances.T, strict=True))

    def with_labels(self, labels: pl.Series, predictive: Predictive) -> "Marks":
        """Return the marks of the same answers with these given grades, under this predictive."""
        table = self.pairs.table.with_columns(self.answers[SAME], label=labels)
        return replace(self, pairs=self.pairs.with_table(table), predictive=predictive)

    def risks(self, record: TrackRecord, tolerance: float) -> Values:
        """Return the probability that each grade is off by over the tolerance, calibrated on the record.

        It is 0 for a blank answer, and NaN for one that has no grade.
        """
        risk = record.corrected(risk_of(self.points, self.probabilities, tolerance)).round(RISK_DECIMALS)
        return np.select([self.left, self.predictive.dataset.is_blank], [np.nan, 0.0], risk)

    @cached_property
    def _is_unread(self) -> Mask:
        return self.predictive.dataset.is_unread & self.ungraded

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        """The rounded predictions. Repeats get the grade given to one of them, or else their mean."""
        scored = self.answers.with_columns(in_points(self.fit, self.pairs, self.predictive, self.interval))
        scored = scored.with_columns(
            pl.col("lower", "upper").mean().over(SAME).round(DECIMALS),
            prediction=pl.coalesce("precedent", pl.col("prediction").mean().over(SAME)),
        )
        if self.pairs.pass_fail is not None:
            scored = to_nearer_end(scored, self.fit.label_range, self.pairs.pass_fail)
        scored = rounded(scored, self.fit.label_range, self.step or 10**-DECIMALS)
        is_exact = pl.lit(self.step is None) & (pl.col("label") == pl.col("precedent")).any().over(SAME)
        exact = pl.when(is_exact).then("precedent").otherwise("prediction")
        return scored.select(
            prediction=exact, lower=pl.min_horizontal("lower", exact), upper=pl.max_horizontal("upper", exact)
        )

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


def _disputed(answers: pl.DataFrame, pairs: Pairs) -> Mask:
    """Say which answers were given different grades, other than by different named graders."""
    labels = answers.select(SAME, "label", grader=graders(pairs.table, pairs.levels).str.to_lowercase())
    differ = pl.col("label").drop_nulls().n_unique() > 1
    unnamed = pl.col("label").is_not_null() & (pl.col("grader") == "")
    faults = labels.select(SAME, fault=differ.over(SAME, "grader") | (unnamed & differ.over(SAME)))
    return faults.select(pl.col("fault").any().over(SAME)).to_series().to_numpy()
