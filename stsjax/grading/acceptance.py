"""This module says which predicted grades can be kept at a stated risk, and what is known about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.grading.checks import CONFIDENCE, Checks, Mask, are_random
from stsjax.grading.marks import Marks
from stsjax.grading.repeats import SAME
from stsjax.grading.risk import Target, largest_set
from stsjax.model.likelihoods import Values

SUGGEST = "`stsjax suggest` picks the answers to grade next."


class Check(NamedTuple):
    """A check counts the random checks that looked as safe as the accepted grades, and the wrong ones."""

    rows: int
    wrong: int


class Fresh(NamedTuple):
    """These are the distinct ungraded answers that repeat no graded one."""

    rows: np.ndarray  # the first row of each
    copies: Values
    number: np.ndarray  # each row's place among them, or -1


@dataclass(frozen=True, eq=False)
class Acceptance:
    """An acceptance holds the grades that both the model and the random checks allow. `str` words it."""

    marks: Marks
    target: Target

    @property
    def risk(self) -> Values:
        """For each row, the probability that its predicted grade is wrong."""
        return self.marks.risks

    @cached_property
    def accepted(self) -> Mask:
        """Which rows are accepted. A copy of a given grade needs enough checks, and a low risk of its own."""
        fresh, limit = self.fresh, self.target.risk
        # What only the judge can read has no second opinion, so it needs enough checks of its own kind.
        record, is_alone = self.marks.record, self.marks.predictive.dataset.is_judged_alone[fresh.rows]
        alike = record.weight[self._is_random & record.rows.is_judged_alone].sum()
        allowed = self.allowed & (~is_alone | (limit * (alike + 1) >= 1))
        vouched = self.checks.vouched(self._score, allowed, fresh.copies, limit)
        chosen = np.append(largest_set(self.risk[fresh.rows], vouched, limit, fresh.copies), False)
        has_checks = vouched.any() or limit * (self.checks.count + 1) >= 1 or not len(fresh.rows)
        return chosen[fresh.number] | (self.is_allowed & self.marks.is_copy & has_checks)

    @cached_property
    def allowed(self) -> Mask:
        """Which of the `fresh` answers the model's own risks allow."""
        rows, copies, _ = self.fresh
        return largest_set(
            self.risk[rows], ~self.marks.needs_review[rows] & ~self._is_skipped, self.target.risk, copies
        )

    @cached_property
    def is_allowed(self) -> Mask:
        """Which rows would be accepted if there were enough random checks to agree with the model."""
        is_safe_copy = self.marks.is_copy & (self.risk <= self.target.risk) & ~self.marks.needs_review
        return np.append(self.allowed, False)[self.fresh.number] | is_safe_copy

    @cached_property
    def fresh(self) -> Fresh:
        marks = self.marks
        rows = np.flatnonzero(self._is_predicted & ~marks.is_copy & ~marks.predictive.dataset.is_blank)
        # An earlier run may have left repeats with different marks.
        names = pl.DataFrame({SAME: marks.answers[SAME][rows], "mark": marks.points[rows]})
        ranks = names.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy()
        _, first, own, copies = np.unique(ranks, return_index=True, return_inverse=True, return_counts=True)
        number = np.full(len(marks.points), -1)
        number[rows] = own
        return Fresh(rows[first], copies.astype(float), number)

    @cached_property
    def checks(self) -> Checks:
        """The random checks. One that was skipped counts as wrong, since people skip the hard ones."""
        marks, record, questions = self.marks, self.marks.record, self.marks.predictive.dataset.questions
        own, outcomes, skipped = self._is_random, marks.calibration, self.fresh.rows[self._is_skipped]
        graded = np.where(marks.held_out_flagged, np.inf, outcomes.risk)[own]
        risk = np.append(graded, np.where(marks.needs_review, np.inf, marks.raw_risks)[skipped])
        wrong = np.append(outcomes.wrong[own], np.ones(len(skipped), bool))
        share = np.append(record.weight[own], np.ones(len(skipped)))
        checked = np.append(record.rows.questions[own], questions[skipped])
        return Checks.of(risk, wrong, share, checked, questions[self.fresh.rows], self.fresh.copies)

    @property
    def check(self) -> Check:
        return Check(*self.checks.within(self._highest_score))

    @property
    def expected(self) -> float:
        """The expected share of wrong grades among the accepted ones."""
        return float(self.risk[self.accepted].mean()) if self.accepted.any() else 0.0

    @cached_property
    def upper(self) -> float:
        """An upper bound on that share, at 90% confidence."""
        if not self.accepted.any():
            return 0.0
        copies = self.marks.answers[SAME].filter(self.accepted).unique_counts().to_numpy().astype(float)
        return max(self.checks.upper_bound(self._highest_score, copies), self.expected)

    @cached_property
    def checks_needed(self) -> int | None:
        """The further random checks that it takes to accept a fresh answer, or None if none would do."""
        rows, copies, _ = self.fresh
        if self.accepted[rows].any() or not len(rows):
            return 0
        return self.checks.more_needed(self._score, self.risk[rows], self.allowed, copies, self.target.risk)

    def __str__(self) -> str:
        skipped, lines = self._is_skipped.sum(), [self._summary()]
        if skipped:
            lines.append(f"{skipped:,} random checks have no grade, and count as wrong until you give one.")
        if self.checks.count > skipped + np.sum(~self.marks.ungraded):
            lines.append(
                "Some checks are earlier grades, which vouch for these answers only if they are alike."
            )
        return "\n".join(lines)

    def _summary(self) -> str:
        accepted, predicted, (rows, wrong) = self.accepted.sum(), self._is_predicted.sum(), self.check
        if not accepted and self.marks.predictive.dataset.is_blank[self._is_predicted].all():
            return "No written answer has a predicted grade, so there is none to accept."
        if not accepted:
            return f"Accepted none of {predicted:,} predicted grades. {self._why_no_more()}"
        what = f"off by more than {self.target.tolerance:g}" if self.target.tolerance else "wrong"
        return (
            f"Accepted {accepted:,} of {predicted:,} predicted grades at a risk of {self.target.percent}: "
            f"expect about {accepted * self.expected:,.1f} of them ({self.expected:.1%}) to be {what}, and "
            f"with {CONFIDENCE:.0%} confidence at most {self.upper:.1%}.\n"
        ) + (
            f"Check: of {self.checks.count:,} random checks, each left out in turn, {rows:,} looked as safe, "
            f"and {wrong:,} of those were {what}."
            if self.checks_needed == 0
            else f"All of them repeat answers that you graded. {self._why_no_more()}"
        )

    @property
    def _is_predicted(self) -> Mask:
        return self.marks.ungraded & ~self.marks.left

    @cached_property
    def _is_random(self) -> Mask:
        marks = self.marks
        return are_random(marks.fit, marks.record.rows, marks.predictive.dataset, marks.ungraded)

    @cached_property
    def _is_skipped(self) -> Mask:
        """Which of the `fresh` answers were drawn as checks, and have been left ungraded."""
        return np.isin(
            np.arange(len(self.fresh.rows)), self.fresh.number[self.marks.predictive.dataset.check == 1]
        )

    @property
    def _score(self) -> Values:
        return self.marks.raw_risks[self.fresh.rows]

    @property
    def _highest_score(self) -> float:
        return float(self.marks.raw_risks[self.accepted].max(initial=-1.0))

    def _why_no_more(self) -> str:
        target, count, free = self.target, self.checks.count, self._is_predicted & ~self.marks.needs_review
        if not free.any():
            return "Each is marked for review."
        said = []
        if picked := int(np.sum((self.marks.record.rows.check != 0) & ~self._is_random)):
            said.append(
                f"{picked:,} of your grades are not like a random sample of these answers, so they are no "
                "checks."
            )
        fewest = int(np.ceil(1 / target.risk - 1e-9)) - 1 - count
        if self.checks_needed or fewest > 0:
            more = f"about {self.checks_needed:,}" if self.checks_needed else f"at least {fewest:,}"
            said.append(
                f"A risk of {target.percent} takes {more} more random checks than the {count:,} that you "
                "have graded."
            )
        if not self.checks_needed and fewest <= 0:
            said.append(
                f"The safest has a risk of {self.risk[free].min():.1%}. Grade more answers, or allow a "
                "larger --accept or --tolerance."
            )
        return " ".join([*said, SUGGEST])
