"""A rule gives way to the instructor, where the instructor's labels have gone against it."""

from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import QUESTION, ROUNDING, Dataset


def find_precedents(labelled: Dataset, label_range: LabelRange) -> Dataset | None:
    """The rows whose labels go against their evidence, if there are any, with labels from 0 to 1."""
    lowest, highest = labelled.ends.T
    unit = label_range.to_unit(labelled.label)
    against = np.where(highest > lowest, unit < 1, (lowest > highest) & (unit > 0))
    return replace(labelled, label=unit)[against] if against.any() else None


def ends_after(precedents: Dataset | None, dataset: Dataset) -> Float[np.ndarray, "pair 2"]:
    """The dataset's `ends`, less what the precedents overrule.

    A precedent bears on the answers to its question that have its reason. It takes all evidence from those
    that have its features too, since a model holds no text to know the same answer by. If it got half marks
    or more, the others no longer lose theirs by rule, but stay flagged.
    """
    ends = dataset.ends
    if precedents is None:
        return ends
    keys = [
        part.groups.select(QUESTION).with_columns(part.evidence["reason"]).with_row_index(name)
        for name, part in (("new", dataset), ("old", precedents))
    ]
    linked: pl.DataFrame = keys[0].join(keys[1], [QUESTION, "reason"])
    new, old = linked.select("new", "old").to_numpy().T
    features = dataset.columns[new].to_numpy(), precedents.columns[old].to_numpy()
    spared = new[precedents.label[old] >= 0.5]
    ends[spared, 0] = 0.0
    ends[new[np.isclose(*features, rtol=0, atol=ROUNDING, equal_nan=True).all(axis=1)]] = 0.0
    return ends
