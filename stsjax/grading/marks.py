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
from stsjax.features.pair import Pair
from stsjax.fitting.fit import Fit
from stsjax.fitting.predictive import USUAL_INTERVAL, Predictive, Probabilities
from stsjax.flags import SETTLED_BY_LOWEST, STATED_BY_RISK, Flag
from stsjax.grading import consistency
from stsjax.grading.reasons import words_in_question
from stsjax.grading.record import Chances, Record, on_grid
from stsjax.grading.repeats import SAME, sameness
from stsjax.grading.risk import Calibration, is_wrong, risk_of
from stsjax.grading.usage import Usage, bounds, safest
from stsjax.model.likelihoods import Values
from stsjax.scoring.prediction import NUMBERS, in_points
from stsjax.sheets.earlier import KEPT
from stsjax.sheets.results import GIVEN, MODEL, Result

RISK_DECIMALS = 4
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
        step: The step between two marks. Without one, a predicted grade is the mean, to hundredths.
        interval: The probability between `lower` and `upper`.
        tolerance: A mark is wrong if it is off by more than this many points.
        later: The record with the grades that have been given since the fit, if there are any.
    """

    fit: Fit
    pairs: Pairs
    predictive: Predictive
    step: float | None = None
    interval: float = USUAL_INTERVAL
    tolerance: float = 0.0
    later: Record | None = None

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The table of pairs with three more columns: SAME, `slip` and `precedent`.

        SAME is a key that the repeats of an answer share. `slip` is the grade that nearly the same answers
        got, where they contradict a given one. `precedent` is the mean of the other grades that were given to
        an answer's repeats, or null if it has none.
        """
        table = self.pairs.table
        if SAME not in table.columns:
            table = table.with_columns(sameness(table, self.pairs.levels))
        given, expected = table["label"].to_numpy(), self._expected["prediction"].to_numpy()
        slips = consistency.find_slips(self.predictive.dataset, given, expected, self.spans)
        table = table.with_columns(slip=pl.Series(slips).fill_nan(None))
        return table.with_columns(
            precedent=pl.col("label").filter(pl.col("slip").is_null()).mean().over(SAME)
        )

    @cached_property
    def same(self) -> np.ndarray:
        """A number from 0 that the repeats of an answer share."""
        return self.answers[SAME].rank("dense").to_numpy().astype(int) - 1

    @property
    def spans(self) -> Values:
        """The points between each answer's lowest and highest mark."""
        return self.fit.label_range.spans(self.predictive.dataset.max_points)

    @cached_property
    def is_copy(self) -> Mask:
        """Which ungraded answers take the grade that was given to a repeat."""
        return self.answers["precedent"].is_not_null().to_numpy() & self.ungraded & ~self._is_unread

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
        texts = self.answers.select(Pair._fields)
        flags = flags.detailed(lambda row, flag: words_in_question(flag, Pair(*texts.row(row))))
        # A slip is flagged where it was given, and on the repeats that would have got its grade.
        slips = self.answers.select(
            pl.coalesce("slip", pl.when(pl.col("precedent").is_null()).then(pl.max("slip").over(SAME)))
        ).to_series()
        slipped = RowFlags.where(
            slips.is_not_null().to_numpy(), Flag.SLIP, [f"{each:g}" for each in slips.drop_nulls()]
        )
        return flags + RowFlags.where(is_disputed, Flag.DISPUTED) + slipped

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
        """Which answers have a flag that says more than their risk does."""
        flagged = self.flags.has_other_than(STATED_BY_RISK) | self.left
        # A review kept from an earlier run has no flags. If it differs from today's, any text is a flag.
        review = self.results["review"]
        return np.where(review == self.flags.words(*TEXT_NAMES), flagged, review != "")

    @cached_property
    def probabilities(self) -> Probabilities:
        """The probability of each mark for the ungraded answers, given the existing grades."""
        grid, chances = self.usage.grid, self._chances.copy()
        mark = np.abs(grid - np.nan_to_num(self.points)[:, None]).argmin(axis=1)
        repeat = chances[np.arange(len(mark)), mark]
        questions, usual = self.predictive.dataset.questions, self.fit.prior.regrade_chance
        afresh = consistency.regrade_chances(self.answers, questions, repeat, usual)
        rows = np.flatnonzero(self.is_copy)
        chances[rows] *= afresh[rows, None]
        chances[rows, mark[rows]] += 1 - afresh[rows]
        return dict(zip(grid.tolist(), chances.T, strict=True))

    @cached_property
    def record(self) -> Record:
        return self.later or Record.of(self.fit, self._step)

    @cached_property
    def usage(self) -> Usage:
        """How the grader uses the marks, with the probabilities that this gives the record."""
        return Usage.of(self.record, np.union1d(list(self.unadjusted), list(self.record.probabilities)))

    @cached_property
    def unadjusted(self) -> Probabilities:
        """The model's own probability of each mark, for each answer on its own."""
        return self.predictive.probabilities(self._step)

    @cached_property
    def held_out_marks(self) -> Values:
        """The mark that each row of the record would have got without its grade."""
        spans = self.fit.label_range.spans(self.record.rows.max_points)
        return safest(self.usage.grid, self.usage.held_out, spans, self.tolerance)

    @cached_property
    def held_out_flagged(self) -> Mask:
        """Which rows of the record would have had a flag about their text.

        Other grades can clear the flag UNSUPPORTED, so it does not count. That errs towards accepting less.
        """
        rows, marks = self.record.rows, self.held_out_marks
        lowest, highest = rows.verdicts.T
        flags = rows.text_flags
        flags += self.fit.model.design.judge_flags(rows) if self.fit.model else RowFlags.none(len(rows))
        flags = flags.cleared((lowest == 0) & (highest > 0))
        return flags.without(SETTLED_BY_LOWEST, marks == self.fit.label_range.low).has_other_than(
            [Flag.UNSUPPORTED, *STATED_BY_RISK]
        )

    @cached_property
    def calibration(self) -> Calibration:
        record, marks = self.record, self.held_out_marks
        chances = dict(zip(self.usage.grid, self.usage.held_out.T, strict=True))
        risk = risk_of(marks, chances, self.tolerance)
        return Calibration(risk, is_wrong(marks, record.points, self.tolerance), record.weight)

    @cached_property
    def raw_risks(self) -> Values:
        """The model's own probability that each mark is wrong."""
        return risk_of(self.points, self.probabilities, self.tolerance)

    @cached_property
    def risks(self) -> Values:
        """The probability that each mark is wrong, calibrated on the record.

        It is 0 for a blank answer, and NaN for one that has no grade.
        """
        risk = self.calibration.corrected(self.raw_risks).round(RISK_DECIMALS)
        return np.select([self.left, self.predictive.dataset.is_blank], [np.nan, 0.0], risk)

    def with_labels(self, labels: pl.Series, predictive: Predictive, record: Record) -> "Marks":
        """Return the marks of the same answers with these given grades, under this predictive."""
        table = self.pairs.table.with_columns(self.answers[SAME], label=labels)
        return replace(self, pairs=self.pairs.with_table(table), predictive=predictive, later=record)

    @property
    def _step(self) -> float:
        return self.step or self.spans.max() / FINE_STEPS

    @cached_property
    def _is_unread(self) -> Mask:
        return self.predictive.dataset.is_unread & self.ungraded

    @cached_property
    def _expected(self) -> pl.DataFrame:
        return in_points(self.fit, self.pairs, self.predictive, self.interval)

    @cached_property
    def _chances(self) -> Chances:
        """The probability of each mark before any grade is copied. Repeats get the same ones."""
        grid, number = self.usage.grid, self.same
        sums = np.zeros((number.max(initial=0) + 1, len(grid)))
        np.add.at(sums, number, on_grid(self.unadjusted, grid, len(number)))
        chances = self.usage.adjusted(sums[number], self.predictive.dataset)
        if self.pairs.pass_fail is not None:
            low, rows, spans = grid[0], np.flatnonzero(self.pairs.pass_fail), self.spans
            passes = np.sum(chances[rows] * (grid - low >= spans[rows, None] / 2), axis=1, keepdims=True)
            chances[rows] = (1 - passes) * (grid == low) + passes * np.isclose(grid, low + spans[rows, None])
        return chances

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        """Each answer's mark and interval. A repeat gets the grade that was given to the same answer."""
        scored = self.answers.with_columns(self._expected).with_columns(pl.col(NUMBERS).mean().over(SAME))
        if self.step and self.fit.label_range.bounded:
            grid, chances = self.usage.grid, self._chances
            marks = safest(grid, chances, self.spans, self.tolerance), *bounds(grid, chances, self.interval)
            scored = scored.with_columns(**dict(zip(NUMBERS, marks, strict=True)))
        else:
            scored = scored.with_columns(pl.col("lower", "upper").round(DECIMALS))
        scored = scored.with_columns(prediction=pl.coalesce("precedent", "prediction"))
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
