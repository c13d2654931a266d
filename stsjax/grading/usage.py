"""This module learns which of the possible marks a grader gives, and chooses the mark to write.

A grader who follows a rubric may give only 0, 8 and 16 out of 16. So each mark's probability is multiplied by
how often the question got that mark, over how often the model expected it. docs/model.md has the formula.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.grading.record import Chances, Grid, Record, on_grid
from stsjax.grading.risk import is_wrong
from stsjax.model.likelihoods import Values

# These are the prior strengths that are tried, in labels. The last leaves the probabilities as they are.
STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 1e9)
EVIDENCE = 2.0  # Any other strength must raise the held-out log likelihood by this much.
INEXACT = 0.25  # A mark that is within the tolerance, but is not the grader's, costs this share of an error.
TINY = 1e-12


class Tally(NamedTuple):
    """A tally counts, for each row, the marks that its group has got and those that the model expected."""

    given: Chances
    expected: Chances

    @classmethod
    def of(cls, own: "Tally", groups: np.ndarray, wanted: np.ndarray) -> Self:
        """Sum the rows' own counts within their `groups`, and return the sums for the `wanted` groups."""
        names, number = np.unique(np.concatenate([groups, wanted]), return_inverse=True)
        sums = np.zeros((len(names), 2, own.given.shape[1]))
        np.add.at(sums, number[: len(groups)], np.stack(own, axis=1))
        return cls(*sums[number[len(groups) :]].swapaxes(0, 1))

    def ratio(self, usual: Chances | float, strength: float) -> Chances:
        """Return the posterior mean of given / expected, under a gamma prior with the mean `usual`."""
        return (np.maximum(self.given, 0) + strength * usual) / (np.maximum(self.expected, 0) + strength)


class Usage(NamedTuple):
    """This holds what a record says about the use of the marks.

    Attributes:
        record: The given grades.
        grid: The possible marks.
        own: Each graded row's own counts.
        strengths: The prior's strength for questions with one maximum, and for one question.
        held_out: The record's probabilities, each adjusted by the other grades alone.
    """

    record: Record
    grid: Grid
    own: Tally
    strengths: tuple[float, ...]
    held_out: Chances

    @classmethod
    def of(cls, record: Record, grid: Grid) -> Self:
        """Choose the strengths under which the record's grades are best predicted from each other."""
        chances, weight = on_grid(record.probabilities, grid, len(record)), record.weight[:, None]
        is_given = np.abs(grid - record.points[:, None]).argmin(axis=1)[:, None] == np.arange(len(grid))
        own = Tally(weight * is_given, weight * chances)
        # A row's repeats were left out with it, and together they have the weight 1.
        others = [
            Tally(each.given - is_given, each.expected - chances)
            for each in _tallies(own, record.rows, record.rows)
        ]

        def score(strengths: tuple[float, ...]) -> float:
            likelihood = np.sum(_adjusted(chances, others, strengths) * is_given, axis=1)
            return record.weight @ np.log(likelihood + TINY) - EVIDENCE * sum(
                each < STRENGTHS[-1] for each in strengths
            )

        best = max(product(STRENGTHS, repeat=2), key=score)
        return cls(record, grid, own, best, _adjusted(chances, others, best))

    def adjusted(self, chances: Chances, rows: Dataset) -> Chances:
        """Return the probabilities of these rows' marks, given how the marks have been used."""
        return _adjusted(chances, _tallies(self.own, self.record.rows, rows), self.strengths)


def safest(grid: Grid, chances: Chances, spans: Values, tolerance: float) -> Values:
    """Return each row's mark with the least expected loss, which is mainly the probability of being wrong.

    Two smaller terms keep a tolerance from being gamed, as by a 4 for a perfect answer, and keep an end of a
    fine scale from winning just because it collects all the scores beyond it.
    """
    loss = chances @ is_wrong(grid, grid[:, None], tolerance) + INEXACT * (1 - chances)
    loss += chances @ np.abs(grid - grid[:, None]) / spans[:, None]
    return grid[np.where(chances > 0, loss, np.inf).argmin(axis=1)]


def bounds(grid: Grid, chances: Chances, interval: float) -> Float[np.ndarray, "2 pair"]:
    """Return the marks at which each row's central interval ends."""
    below = np.cumsum(chances[:, :-1], axis=1)
    return np.array([grid[np.sum(below < (1 + side * interval) / 2, axis=1)] for side in (-1, 1)])


def _tallies(own: Tally, graded: Dataset, rows: Dataset) -> list[Tally]:
    """Return the tallies of the questions that have each row's maximum, and of each row's own question."""
    return [
        Tally.of(own, *(np.nan_to_num(each.max_points) for each in (graded, rows))),
        Tally.of(own, graded.questions, rows.questions),
    ]


def _adjusted(chances: Chances, tallies: list[Tally], strengths: tuple[float, ...]) -> Chances:
    weighted = chances * tallies[1].ratio(tallies[0].ratio(1.0, strengths[0]), strengths[1])
    return weighted / np.maximum(weighted.sum(axis=1, keepdims=True), np.finfo(float).tiny)
