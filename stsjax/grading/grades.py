"""This module defines `Grades`: a sheet's grades, which can be accepted, checked, totalled and written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.arguments import Number, Whole, checked, listed
from stsjax.data.pairs import CHECK, Pairs, checks
from stsjax.data.points import from_points
from stsjax.data.row_flags import RowFlags
from stsjax.errors import InputError, notify
from stsjax.evaluation.metrics import rmse
from stsjax.fitting.conditioning import Conditioned
from stsjax.fitting.fit import Fit
from stsjax.flags import Flag
from stsjax.grading import questions
from stsjax.grading.acceptance import SUGGEST, Acceptance
from stsjax.grading.consistency import count_repeats
from stsjax.grading.forecast import labels_needed
from stsjax.grading.marks import TEXT_NAMES, Marks
from stsjax.grading.repeats import SAME
from stsjax.grading.risk import Target, is_wrong
from stsjax.grading.totals import totals
from stsjax.io.table import Table
from stsjax.scoring import training
from stsjax.scoring.prediction import explained, predict
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.students import find_students
from stsjax.sheets.write_back import with_results

FEW = 15  # With fewer given grades than this, a cross-validated error says little.
MIN_PENDING, PENDING_SHARE = 10, 0.25  # A refit needs this many new labels, and this share of the old.
NOTABLE_BIAS = 0.005  # Totals that are biased by more than this share of full marks come with a notice.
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
    _since: "_Since | None" = None

    @cached_property
    def results(self) -> pl.DataFrame:
        """The columns of `Marks.results` and, if there is a target, each answer's `risk` and `accepted`."""
        if self.acceptance is None:
            return self.marks.results
        marks, acceptance = self.marks, self.acceptance
        ungraded, accepted = (pl.lit(pl.Series(each)) for each in (marks.ungraded, acceptance.accepted))
        has_reason = pl.lit(pl.Series(marks.needs_review | ~marks.ungraded))
        return marks.results.with_columns(
            review=pl.when(accepted)
            .then(pl.lit(""))
            .when(has_reason)
            .then("review")
            .otherwise(self._doubts()),
            risk=pl.when(ungraded).then(pl.Series(acceptance.risk).fill_nan(None)),
            accepted=pl.when(ungraded).then(accepted),
        )

    @cached_property
    def acceptance(self) -> Acceptance | None:
        """The grades that can be kept at the target's risk, and what is known about them."""
        return self.target and Acceptance(self.marks, self.target)

    @cached_property
    def is_to_read(self) -> np.ndarray:
        """Which ungraded answers a person should still read. A blank answer needs no reading."""
        marks = self.marks
        is_blank = marks.predictive.dataset.is_blank & ~marks.left
        return marks.ungraded & (self.results["review"] != "").to_numpy() & ~is_blank

    @property
    def to_read(self) -> int:
        """The number of answers that are still to read. The repeats of an answer count as one."""
        return self.marks.answers[SAME].filter(self.is_to_read).n_unique()

    @cached_property
    def questions(self) -> pl.DataFrame:
        """A table of each question's error beside that of its commonest mark, with a verdict."""
        return questions.verdicts(self.marks, self.acceptance)

    @property
    def bias(self) -> float:
        """The points by which the predicted marks together are expected to exceed a person's."""
        marks = self.marks
        expected = sum(mark * chances for mark, chances in marks.probabilities.items())
        return float(np.sum((marks.points - expected)[marks.ungraded & ~marks.left]))

    @cached_property
    def errors(self) -> tuple[float, float] | None:
        """The RMSE of the given grades, each predicted from the others, and that of their average."""
        if (held_out := self.marks.fit.held_out) is None:
            return None
        labels = held_out.rows.label
        return rmse(labels, held_out.predictive.summary().prediction), rmse(labels, labels.mean())

    def with_label(self, pair: int | Sequence[int], grade: float | None, *, check: bool = False) -> "Grades":
        """Return the grades after a person has given one more, or with None has taken that back.

        The model is conditioned on the label at once. It is fitted again only when the labels have grown by a
        quarter, or when one that it has used changes.

        Args:
            pair: The answer's row in `results`, from 0, or several rows. None may have a grade in the sheet.
            grade: The grade, in the question's points.
            check: Whether the answer was drawn at random from the ungraded ones.
        """
        rows = [checked("pair", each, Whole) for each in listed(pair)]
        grade = None if grade is None else float(checked("grade", grade, Number))
        marks, since = self.marks, self._since or _Since(self.marks.fit, {})
        on_range = {row: _checked_label(self.sheet, marks.fit, row, grade) for row in rows}
        added = {row: each for row, each in since.added.items() if row not in on_range}
        added |= {} if grade is None else dict.fromkeys(rows, (grade, check))
        labels = (
            self.sheet.pairs.table["label"].clone().scatter(list(added), [each for each, _ in added.values()])
        )
        is_due = since.pending >= max(MIN_PENDING, PENDING_SHARE * len(marks.fit.labelled))
        if grade is None or is_due or not marks.ungraded[rows].all() or len(self.sheet.tasks) > 1:
            return self._refitted(_Since(since.start, added), labels)
        conditioned, record = since.conditioned or Conditioned.of(marks.fit, marks.predictive), marks.record
        for row in {marks.same[row]: row for row in rows}.values():
            conditioned = conditioned.given(row, on_range[row])
            own = marks.predictive.dataset[np.array([row])]
            # An answer that repeats a graded one is no test of the model.
            if not own.is_blank.all() and marks.ungraded[marks.same == marks.same[row]].all():
                own = replace(own, label=np.array([on_range[row]]), check=np.array([float(check)]))
                record = record.with_label(
                    own, grade, {mark: each[row] for mark, each in marks.unadjusted.items()}
                )
        since = _Since(since.start, added, since.pending + len(rows), conditioned)
        return replace(self, marks=marks.with_labels(labels, conditioned.predictive, record), _since=since)

    def warn(self) -> None:
        """Give a notice of whatever in the given grades speaks against relying on the predicted ones."""
        if self.errors and self.errors[0] >= self.errors[1]:
            notify(" ".join(self._trust()))
        if slips := self.marks.answers["slip"].is_not_null().arg_true().to_list():
            notify(
                f"{len(slips):,} of your grades may be slips, such as that in "
                f"{self.sheet.whole.where(slips[0])}: nearly the same "
                f"answer got {self.marks.answers['slip'][slips[0]]:g}. They are marked for review, and are "
                "not copied."
            )
        if target := self.target:
            graded, differed = count_repeats(self.marks.answers, target.tolerance)
            if differed > max(1, target.risk * graded):
                notify(
                    f"Of {graded:,} grades for an answer that already had one, {differed:,} "
                    f"({differed / graded:.0%}) differ. The risk of {target.percent} is below that, so even "
                    "grading by hand would not meet it on such answers. Allow a larger --accept or "
                    "--tolerance."
                )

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
            needed += labels_needed(marks.fit, *pool, acceptance.target, marks.calibration)
        return min(max(needed + (acceptance.checks_needed or 0), 1), max(self.to_read, 1))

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
        left = "1 answer is" if self.to_read == 1 else f"{self.to_read:,} answers are"
        accepted = [str(self.acceptance)] if self.acceptance else []
        verdicts = questions.describe(self.questions) if self.marks.step and len(self.marks.record) else []
        return "\n".join([*self._trust(), *verdicts, *accepted, f"{left} left for you to read."])

    def _doubts(self) -> pl.Series:
        """Say for each answer which marks are in question, in case its risk is the only reason to read it."""
        marks, acceptance = self.marks, self.acceptance
        assert acceptance is not None
        grid, chances = np.array(list(marks.probabilities)), np.array(list(marks.probabilities.values())).T
        rival = grid[
            np.where(is_wrong(marks.points[:, None], grid, marks.tolerance), chances, -1).argmax(axis=1)
        ]
        is_allowed = acceptance.is_allowed
        both = zip(marks.points[~is_allowed], rival[~is_allowed], strict=True)
        flags = RowFlags.where(~is_allowed, Flag.UNSURE, [f"{mark:g} or {other:g}" for mark, other in both])
        flags += RowFlags.where(
            is_allowed, Flag.UNCHECKED, [f"{mark:g}" for mark in marks.points[is_allowed]]
        )
        return flags.words(*TEXT_NAMES)

    def _refitted(self, since: "_Since", labels: pl.Series) -> "Grades":
        pairs, fit = self.sheet.pairs, since.start
        if since.added:
            new = pl.when(pl.int_range(pl.len()).is_in(list(since.added))).then(labels)
            drawn = pl.Series(CHECK, checks(pairs.table)).fill_nan(None).cast(pl.Boolean)
            drawn.scatter(list(since.added), [check for _, check in since.added.values()])
            fit = training.update(fit, pairs.with_table(pairs.table.with_columns(drawn, label=new)))
        pairs, predictive = predict(fit, pairs.with_table(pairs.table.with_columns(label=labels)))
        return replace(
            self,
            marks=replace(self.marks, fit=fit, pairs=pairs, predictive=predictive, later=None),
            _since=since,
        )

    def _gradebook(self, attempts: str | None) -> Table:
        students = find_students(self.sheet.whole, attempts)
        if (
            self.marks.step
            and abs(bias := self.bias / students.count)
            > NOTABLE_BIAS * self.marks.spans.sum() / students.count
        ):
            notify(
                f"Each predicted mark is the safest one, so a total is on average {abs(bias):.2g} points "
                f"{'above' if bias > 0 else 'below'} the one that you would give. Its interval allows for "
                "that."
            )
        return students.table(totals(self.marks, students.of_pair, students.count, students.weights))

    def _trust(self) -> list[str]:
        """Describe the cross-validated error, beside that of giving everyone the average."""
        fit = self.marks.fit
        if fit.settings.has_own_model:
            return ["`evaluate` measures the error of a model of your own."]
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
        if (judged := fit.held_out.rows.judged) is not None and (has := ~np.isnan(judged)).any():
            alone = rmse(fit.held_out.rows.label[has], fit.label_range.from_unit(judged[has]))
            line += f" The judge alone has {factor * alone:.2f}."
        if model >= average:
            return [line, NO_BETTER]
        return [line, f"So few grades measure it only roughly. {SUGGEST}"] if count < FEW else [line]


class _Since(NamedTuple):
    """This holds the grades that `with_label` has added, and the state of the model that follows them."""

    start: Fit  # the fit with which the sheet was first graded
    added: dict[int, tuple[float, bool]]  # by row: each grade given since, and whether it is a check
    pending: int = 0  # how many of those the current fit has not seen
    conditioned: Conditioned | None = None


def _checked_label(sheet: Sheet, fit: Fit, pair: int, grade: float | None) -> float:
    """Refuse a grade that its answer cannot have, and return it on the model's label range."""
    if not 0 <= pair < len(sheet.pairs):
        raise InputError(f"There is no answer {pair}. They are numbered from 0 to {len(sheet.pairs) - 1}.")
    if sheet.pairs.is_labelled[pair]:
        raise InputError(
            f"{sheet.whole.where(pair)} already holds a grade. Change it there, and grade again."
        )
    if grade is None:
        return math.nan
    row = sheet.pairs.table[pair].with_columns(label=pl.lit(grade))
    low, high = fit.label_range.low, row["max_points"][0] or fit.label_range.high
    if not low <= grade <= high:
        raise InputError(f"The grade {grade:g} is outside the range {low:g} to {high:g}. Correct it.")
    with sheet.whole.locating_errors(first=pair):
        training.check_likelihood(Pairs(row), fit.label_range, fit.settings)
    return row.select(from_points(pl.col("label"), fit.label_range)).item()
