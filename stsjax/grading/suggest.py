"""This module picks the rows of a table to label next: the most informative ones, and random checks."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.data.pairs import Pairs
from stsjax.errors import notify
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.suggest import distinct, suggest
from stsjax.grading.repeats import in_one_spelling
from stsjax.scoring.digests import groups_of
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.prediction import read

# This share of all the labels should be random checks, since a low risk takes many of them.
CHECK_SHARE = 0.75


class Suggestion(NamedTuple):
    row: int
    is_check: bool


def rows_to_label(fit: Fit, pairs: Pairs, n: int) -> list[Suggestion]:
    """Return up to n unlabelled pairs with no repeats among them, with the checks spread evenly."""
    pairs, dataset = read(fit, pairs.with_table(in_one_spelling(pairs.table, pairs.levels)))
    wanted = ~pairs.is_labelled & ~dataset.is_blank
    if Inputs.of_fit(fit).sets and dataset.embedding is None:  # Only the texts can tell repeats then.
        content = pl.struct({*pairs.levels, "text_a", "text_b"})
        wanted &= pairs.table.select(content.is_first_distinct()).to_series().to_numpy()
    rows = np.flatnonzero(wanted)
    chosen = [Suggestion(int(rows[row]), is_check) for row, is_check in mixed(fit, dataset[rows], n)]
    if len(chosen) < n:
        notify(f"Only {len(chosen)} distinct rows are left to label.")
    return chosen


def in_order_of_questions(pairs: Pairs, chosen: list[Suggestion]) -> list[Suggestion]:
    """Sort suggestions by question, with the questions in the order in which the table first has them."""
    groups = groups_of(pairs.table, pairs.levels)
    first = groups.with_row_index("(row)").select(pl.first("(row)").over(groups.columns)).to_series()
    return sorted(chosen, key=lambda each: first[each.row])


def checks_due(given: np.ndarray, n: int) -> int:
    """Return how many of n further labels should be random checks, given the `check` of those so far."""
    return int(
        np.clip(round(CHECK_SHARE * (len(given) + n)) - np.sum(given == 1), 0, np.ceil(CHECK_SHARE * n))
    )


def in_random_order(copies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Order distinct answers as they would first come up among all their rows, shuffled."""
    return np.argsort(rng.exponential(1 / copies))


def mixed(fit: Fit, pool: Dataset, n: int) -> list[Suggestion]:
    """Return up to n rows of the pool: the most informative ones, and as many random checks as are due."""
    first, copies = distinct(fit.labelled, pool)
    n = min(n, len(first))
    is_graded = np.isin(first, pool.rows_of(*(task for task in pool.tasks if not task.ranked)))
    count = min(checks_due(fit.labelled.check, n), round(n * is_graded.mean())) if n else 0
    picked = suggest(fit, pool, n - count) if count < n else []
    # The checks come from what is left, so that they are a sample of the rows that they vouch for.
    rng = np.random.default_rng([fit.settings.seed % 2**32, len(fit.labelled)])
    is_free = is_graded & ~np.isin(first, picked)
    drawn = first[is_free][in_random_order(copies[is_free], rng)][:count].tolist()
    places = [
        (at / len(rows), Suggestion(row, rows is drawn))
        for rows in (picked, drawn)
        for at, row in enumerate(rows)
    ]
    return [each for _, each in sorted(places, key=lambda place: place[0])]
