"""Which filled-in grades can be kept at a stated risk, and what the given grades say of that claim."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtrc

from stsjax.errors import InputError
from stsjax.fitting.forecast import labels_needed
from stsjax.fitting.risk import Target, TrackRecord, largest_set, risk_of
from stsjax.scoring.grading import Grading
from stsjax.scoring.repeats import SAME
from stsjax.scoring.review import WIDE_INTERVAL

DECIMALS = 4  # of a risk
UNLIKELY = 0.05  # a check fails if so many wrong grades have less than this probability at the stated risk


def checked_target(risk: object, tolerance: object, step: float | None) -> Target:
    if not isinstance(risk, Real) or not 0 < float(risk) < 1:
        raise InputError(f"`accept` is a share between 0 and 1, such as 0.05, and not {risk!r}.")
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < np.inf:
        raise InputError(f"`tolerance` is a number of points from 0 up, such as 0.5, and not {tolerance!r}.")
    if step is None:
        raise InputError(
            "`accept` needs to know which grades are possible. Give the scorer a `step`, such as 0.5."
        )
    return Target(float(risk), float(tolerance), step)


def risks(grading: Grading, record: TrackRecord, tolerance: float) -> np.ndarray:
    """Of each row's grade, if it was not given. A blank answer's grade is certain, and none is NaN."""
    risk = record.corrected(risk_of(grading.grades, grading.probabilities, tolerance))
    return np.select([grading.left, grading.blank], [np.nan, 0.0], risk.round(DECIMALS))


class Check(NamedTuple):
    """The given grades that were as safe as the accepted ones, when each was graded from the others."""

    rows: int
    wrong: int
    failed: bool


@dataclass(frozen=True, eq=False)
class Acceptance:
    grading: Grading
    target: Target

    @cached_property
    def record(self) -> TrackRecord:
        return TrackRecord.of(self.grading.reading.result.held_out, self.target.step, self.target.tolerance)

    @cached_property
    def risk(self) -> np.ndarray:
        return risks(self.grading, self.record, self.target.tolerance)

    @cached_property
    def flagged(self) -> np.ndarray:
        """A wide interval alone flags no row, since the risk says the same more exactly."""
        return ~self.grading.results["review"].is_in(["", WIDE_INTERVAL]).to_numpy() | self.grading.left

    @cached_property
    def accepted(self) -> np.ndarray:
        return largest_set(self.risk, self.grading.ungraded & ~self.flagged, self.target.risk)

    @property
    def results(self) -> pl.DataFrame:
        """The grading's, with `risk` and `accepted`, which are null where the grade was given."""
        ungraded, accepted = (pl.lit(pl.Series(each)) for each in (self.grading.ungraded, self.accepted))
        return self.grading.results.with_columns(
            review=pl.when(accepted).then(pl.lit("")).otherwise("review"),
            risk=pl.when(ungraded).then(pl.Series(self.risk).fill_nan(None)),
            accepted=pl.when(ungraded).then(accepted),
        )

    @property
    def check(self) -> Check:
        risk = self.record.corrected(self.record.risk).round(DECIMALS)
        wrong = self.record.wrong[risk <= self.risk[self.accepted].max(initial=0.0)]
        chance = bdtrc(wrong.sum() - 1, len(wrong), self.target.risk)
        return Check(len(wrong), int(wrong.sum()), bool(chance < UNLIKELY))

    def labels_needed(self) -> int:
        """About how many more answers a person must grade, before all the others can be accepted."""
        result, _, dataset, own_flags = self.grading.reading
        if (self.accepted | self.grading.blank | self.grading.left)[self.grading.ungraded].all():
            return 0
        answers = self.grading.answers.with_columns(copies=pl.len().over(SAME))
        fresh = answers.select(pl.col(SAME).is_first_distinct() & pl.col("precedent").is_null()).to_series()
        # Labels can lift the model's reasons for review, but not those that lie in an answer's text.
        copies, flagged, needed = answers["copies"].to_numpy(), (own_flags != "").to_numpy(), 0
        wanted = np.flatnonzero(fresh.to_numpy() & ~self.grading.blank & ~self.grading.left)
        for task, own in dataset[wanted].by_task():
            rows, known = wanted[own], result.labelled[result.labelled.rows_of(task)]
            pool = dataset[rows], copies[rows], flagged[rows]
            seed = result.settings.seed
            needed += labels_needed(result.model_of(task), known, *pool, self.target, self.record, seed)
        return max(needed, 1)
