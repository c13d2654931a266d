"""This module finds the given grades that are a random sample, and lets them vouch for the other answers.

That is conformal selection (Jin and Candès, 2023), with each check left out in turn. It needs no right model.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Bool
from scipy.special import betaincinv, ndtri

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.labels import are_narrow
from stsjax.grading.risk import SLACK
from stsjax.model.likelihoods import Values

Mask = Bool[np.ndarray, " pair"]
# Grades that were picked at random are taken for picked ones this often, by each of two tests.
FALSE_ALARM = 0.01
POOLING = 5  # A question's weight is shrunk towards the usual one, as if it had this many more checks.
SMALL = 8  # The questions with fewer answers than this are tested together.
CONFIDENCE = 0.9


def are_random(fit: Fit, graded: Dataset, table: Dataset, is_ungraded: Mask) -> Mask:
    """Say which graded rows count as random checks on a table's ungraded rows.

    Those that `suggest` drew from this table do. The others to its questions that were not picked do too,
    unless their grades are all alike, or they differ from the ungraded rows in what the model sees.
    """
    is_eligible = np.isin(graded.questions, table.questions) & (graded.check != 0)
    has_earlier = len(graded) > np.sum(
        ~is_ungraded
    )  # Some grades are from another table, as last term's are.
    tested = is_eligible & (np.isnan(graded.check) | has_earlier)
    if tested.any() and (
        are_narrow(fit.label_range.to_unit(graded.label[tested]))
        or _differ(fit, graded[tested], table[is_ungraded & ~table.is_blank])
    ):
        return is_eligible & ~tested
    return is_eligible


def _differ(fit: Fit, first: Dataset, second: Dataset) -> bool:
    """Compare two sets of rows within each question, by van Elteren's rank test."""
    assert fit.model is not None
    design, both = fit.model.design, first + second
    features = design.features(both)
    score = features @ fit.model.posterior.means[f"w_{design.tree.levels[design.task_depth]}"].mean(axis=0)
    table = pl.DataFrame(np.column_stack([score, features[:, 1:]]).round(6), orient="row")
    _, number, sizes = np.unique(both.questions, return_inverse=True, return_counts=True)
    number = np.where(sizes[number] < SMALL, 0, number + 1)
    question, is_first = pl.lit(pl.Series(number)), np.arange(len(both)) < len(first)
    ranked = table.select((pl.all().rank() / (pl.len() + 1) - 0.5).over(question))
    ranked = ranked.select(pl.nth(0).abs().alias("spread"), pl.all())
    ranks = ranked.select(pl.all() - pl.all().mean().over(question)).to_numpy()
    size, drawn = np.bincount(number)[number], np.bincount(number, is_first)[number]
    variance = (drawn * (size - drawn) / (size * np.maximum(size - 1, 1))) @ ranks**2
    z = np.abs(is_first @ ranks) / np.sqrt(np.maximum(variance, SLACK))
    return any(part.max(initial=0) > -ndtri(FALSE_ALARM / 2 / max(len(part), 1)) for part in (z[:2], z[2:]))


@dataclass(frozen=True, eq=False)
class Checks:
    """These are the random checks, each as it fared when it was left out.

    Attributes:
        risk: The model's risk for each, which is infinite if a flag would have kept it from being accepted.
        wrong: Whether its mark was wrong.
        share: Its share of one check. The repeats of an answer count as one together.
        weight: How many ungraded answers it stands for.
        own_weight: For each ungraded answer, the weight that it would have as a check.
    """

    risk: Values
    wrong: Mask
    share: Values
    weight: Values
    own_weight: Values

    @classmethod
    def of(
        cls, risk: Values, wrong: Mask, share: Values, checked: np.ndarray, asked: np.ndarray, copies: Values
    ) -> Self:
        """Weigh the checks, so that those of one question do not vouch for another that has few.

        Args:
            risk, wrong, share: As the attributes.
            checked: Each check's question.
            asked: The question of each distinct ungraded answer.
            copies: How many rows each of those answers has.
        """
        names, number = np.unique(np.concatenate([checked, asked]), return_inverse=True)
        of_checks, of_answers = np.split(number, [len(checked)])
        checks = np.bincount(of_checks, share, len(names))
        answers = np.bincount(of_answers, copies, len(names))
        weight = (answers + POOLING * answers.sum() / max(checks.sum(), 1)) / (checks + POOLING)
        return cls(risk, wrong, share, share * weight[of_checks], weight[of_answers])

    @property
    def count(self) -> int:
        return round(self.share.sum())

    def vouched(self, risk: Values, allowed: Mask, copies: Values, limit: float) -> Mask:
        """Return the `allowed` answers that the Benjamini-Hochberg procedure selects at the limit.

        An answer's p-value is the share of the checks that looked at least as safe and were wrong, with the
        answer itself counted as one more of those. The riskiest answers may have been graded since the checks
        were drawn, so the same share must also be within the limit among just the checks that looked as safe.
        """
        wrong = self.own_weight + self._within(risk, self.wrong)
        p = wrong / (self.own_weight + self.weight.sum())
        usual = self.own_weight @ copies / max(copies.sum(), 1)
        holds = usual + self._within(risk, self.wrong) <= limit * (usual + self._within(risk, True)) + SLACK
        while True:
            order = np.flatnonzero(allowed)[np.argsort(p[allowed], kind="stable")]
            passes = p[order] <= limit * np.cumsum(copies[order]) / copies.sum() + SLACK
            selected = allowed & (p <= p[order][passes].max(initial=-1.0))
            allowed = selected & (risk <= risk[selected & holds].max(initial=-1.0))
            if np.array_equal(allowed, selected):
                return selected

    def more_needed(
        self, risk: Values, expected: Values, allowed: Mask, copies: Values, limit: float
    ) -> int | None:
        """Estimate how many more checks it takes to vouch for some `allowed` answers, or None if none would.

        Further checks are taken to be wrong as often as the `expected` risks of the answers say.
        """
        order = np.flatnonzero(allowed)[np.argsort(risk[allowed], kind="stable")]
        room = limit * np.cumsum(copies[order]) / copies.sum()  # the share of all checks that may be wrong
        gain = room - np.cumsum((copies * expected)[order]) / copies.sum()
        wrong = self.count * self._within(risk[order], self.wrong) / max(self.weight.sum(), SLACK)
        needed = (1 + wrong - room * (self.count + 1))[gain > 0] / gain[gain > 0]
        return max(math.ceil(needed.min() - SLACK), 1) if len(needed) else None

    def within(self, risk: float) -> tuple[int, int]:
        """Count the checks that looked at least this safe, and those of them that were wrong."""
        return round(self.share @ (self.risk <= risk)), round(self.share @ (self.wrong & (self.risk <= risk)))

    def upper_bound(self, risk: float, copies: Values) -> float:
        """Bound the share of wrong grades among accepted answers with these `copies`, at `CONFIDENCE`.

        It is a Clopper-Pearson bound from the checks that were as safe, widened for the chance in the answers
        themselves. One more check counts as wrong, since the selection stops just short of a wrong one.
        """
        weight, wrong = self.weight[self.risk <= risk], self.wrong[self.risk <= risk]
        if not (len(weight) and len(copies)):
            return 1.0
        checks = weight.sum() ** 2 / np.sum(weight**2 / self.share[self.risk <= risk])
        answers = copies.sum() ** 2 / np.sum(copies**2)
        share = (checks * np.average(wrong, weights=weight) + 1) / (checks + 1)
        size = 1 / (1 / checks + 1 / answers)
        return float(betaincinv(share * size + 1, max((1 - share) * size, SLACK), CONFIDENCE))

    def _within(self, risk: Values, counted: Mask | bool) -> Values:
        """Return the weight of the `counted` checks that looked at least as safe as each risk."""
        order = np.argsort(self.risk)
        totals = np.append(0, np.cumsum((self.weight * counted)[order]))
        return totals[np.searchsorted(self.risk[order], risk, "right")]
