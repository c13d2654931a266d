"""This module defines `Grades`: a sheet's grades, which can be accepted, checked, totalled and written."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from stsjax.errors import InputError, notify
from stsjax.evaluation.metrics import rmse
from stsjax.grading.acceptance import SUGGEST, Acceptance
from stsjax.grading.forecast import labels_needed
from stsjax.grading.marks import Marks
from stsjax.grading.repeats import SAME
from stsjax.grading.risk import Target, TrackRecord
from stsjax.grading.totals import totals
from stsjax.io.table import Table
from stsjax.scoring.prediction import explained
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import find_students
from stsjax.sheets.write_back import with_results

FEW = 15  # With fewer given grades than this, a cross-validated error says little.
NO_BETTER = f"That is no better than the average: do not rely on the filled-in grades. {SUGGEST}"


@dataclass(frozen=True, eq=False)
class Grades:
    """Grades hold what `stsjax grade` works out for a sheet. `str` says how far they can be trusted.

    Attributes:
        sheet: The table that was graded.
        marks: Each answer's grade, probabilities and flags.
        target: The risk at which grades are accepted, if the user has stated one.
    """

    sheet: Sheet
    marks: Marks
    target: Target | None = None

    @cached_property
    def results(self) -> pl.DataFrame:
        """The columns of `Marks.results` and, if there is a target, each answer's `risk` and `accepted`."""
        if self.acceptance is None:
            return self.marks.results
        ungraded, accepted = (
            pl.lit(pl.Series(each)) for each in (self.marks.ungraded, self.acceptance.accepted)
        )
        return self.marks.results.with_columns(
            review=pl.when(accepted).then(pl.lit("")).otherwise("review"),
            risk=pl.when(ungraded).then(pl.Series(self.acceptance.risk).fill_nan(None)),
            accepted=pl.when(ungraded).then(accepted),
        )

    @cached_property
    def acceptance(self) -> Acceptance | None:
        """The grades that can be kept at the target's risk, and the check of that claim."""
        if (target := self.target) is None:
            return None
        marks = self.marks
        record = TrackRecord.of(marks.fit.held_out, target.step, target.tolerance)
        risk = marks.risks(record, target.tolerance)
        return Acceptance(target, record, risk, marks.ungraded & ~marks.left, marks.needs_review)

    @cached_property
    def errors(self) -> tuple[float, float] | None:
        """The RMSE of the given grades, each predicted from the others, and that of their average."""
        if (held_out := self.marks.fit.held_out) is None:
            return None
        labels = held_out.rows.label
        return rmse(labels, held_out.predictive.summary().prediction), rmse(labels, labels.mean())

    def warn(self) -> None:
        """Give a notice if the given grades say not to rely on the predicted or the accepted ones."""
        if self.errors and self.errors[0] >= self.errors[1]:
            notify(" ".join(self._trust()))
        if self.acceptance and self.acceptance.warning:
            notify(self.acceptance.warning)

    def labels_needed(self) -> int:
        """Estimate how many more answers a person must grade before all the others can be accepted."""
        if (acceptance := self.acceptance) is None:
            raise InputError("The labels that are needed depend on the risk. State it with `accept`.")
        marks, dataset = self.marks, self.marks.predictive.dataset
        if (acceptance.accepted | dataset.is_blank)[marks.ungraded].all():
            return 0
        is_fresh = pl.col(SAME).is_first_distinct() & pl.col("precedent").is_null()
        fresh, copies = marks.answers.select(fresh=is_fresh, copies=pl.len().over(SAME))
        # Labels can lift the model's reasons for review, but not those that lie in an answer's text.
        flagged, needed = (dataset.evidence["reason"] != "").to_numpy(), 0
        wanted = np.flatnonzero(fresh.to_numpy() & ~dataset.is_blank)
        for _, own in dataset[wanted].by_task():
            rows = wanted[own]
            pool = dataset[rows], copies.to_numpy()[rows], flagged[rows]
            needed += labels_needed(marks.fit, *pool, acceptance.target, acceptance.record)
        return max(needed, 1)

    def explain(self) -> tuple[pl.DataFrame, list[dict[str, float]]]:
        """Return the answers with the model's predictions, and the parts that add up to each prediction."""
        return explained(self.marks.fit, self.marks.pairs, self.marks.predictive)

    def totals(self, attempts: str | None = None) -> pl.DataFrame:
        """Return each student's total with its interval, in the columns that the sheet's gradebook takes.

        Args:
            attempts: Which of a student's attempts counts: "highest", "latest", "first" or "average".
        """
        return self._gradebook(attempts).cells

    def write(self, path: str | Path, *, force: bool = False) -> None:
        """Write the sheet in its own layout, with the grades filled in and the results beside them.

        Args:
            path: The file, whose extension gives its format. It can never be one of the sheet's inputs.
            force: Whether to replace a file that a person has changed.
        """
        self.sheet.write(
            with_results(self.sheet.whole, self.results, self.results["prediction"]), path, force
        )

    def write_totals(self, path: str | Path, attempts: str | None = None, *, force: bool = False) -> int:
        """Write the table of `totals` as `write` does the grades, and return the number of its students."""
        self.sheet.write(gradebook := self._gradebook(attempts), path, force)
        return gradebook.cells.height

    def __str__(self) -> str:
        return "\n".join([*self._trust(), *([str(self.acceptance)] if self.acceptance else [])])

    def _gradebook(self, attempts: str | None) -> Table:
        students = find_students(self.sheet.whole, attempts)
        return students.table(totals(self.marks, students.of_pair, students.count, students.weights))

    def _trust(self) -> list[str]:
        """Describe the cross-validated error, beside that of giving everyone the average."""
        fit = self.marks.fit
        if self.errors is None or fit.held_out is None:
            return [f"With fewer than two given grades, the error cannot be measured. {SUGGEST}"]
        (model, average), count = self.errors, len(fit.held_out.rows)
        unit, factor = "points", 1.0
        if self.sheet.summary.maxima - {fit.label_range.high}:
            unit, factor = "percent of a question's points", 100 / fit.label_range.high
        line = (
            f"Cross-validated error (RMSE over {count:,} given grades, each left out in turn): "
            f"{factor * model:.2f} {unit}, against {factor * average:.2f} for giving everyone the average."
        )
        if model >= average:
            return [line, NO_BETTER]
        return [line, f"So few grades measure it only roughly. {SUGGEST}"] if count < FEW else [line]
