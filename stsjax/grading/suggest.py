"""This module picks the rows of a table that are most worth labelling next."""

import numpy as np
import polars as pl

from stsjax.data.pairs import Pairs
from stsjax.errors import notify
from stsjax.fitting.fit import Fit
from stsjax.fitting.suggest import suggest
from stsjax.grading.repeats import in_one_spelling
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.prediction import read


def rows_to_label(fit: Fit, pairs: Pairs, n: int) -> list[int]:
    """Return the numbers of up to n unlabelled pairs, the most useful first. No two of them are repeats."""
    pairs, dataset = read(fit, pairs.with_table(in_one_spelling(pairs.table, pairs.levels)))
    wanted = ~pairs.is_labelled & ~dataset.is_blank
    if Inputs.of_fit(fit).sets and dataset.embedding is None:  # Only the texts can tell repeats then.
        content = pl.struct({*pairs.levels, "text_a", "text_b"})
        wanted &= pairs.table.select(content.is_first_distinct()).to_series().to_numpy()
    rows = np.flatnonzero(wanted)
    chosen = rows[suggest(fit, dataset[rows], n)].tolist()
    if len(chosen) < n:
        notify(f"Only {len(chosen)} distinct rows are left to label.")
    return chosen
