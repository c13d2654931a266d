"""For each answer, the most similar ones that a person has graded."""

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from stsjax.fitting.dataset import QUESTION_ID
from stsjax.scoring.grading import Grading
from stsjax.scoring.repeats import SAME


def similar_graded(grading: Grading, count: int) -> list[list[int]]:
    """Up to `count` other graded rows of each row's question, the nearest first, without repeats.

    Nearness is that of the texts' vectors or, where the features have none, of the standardised columns.
    """
    dataset, blank = grading.reading.dataset, grading.blank
    place = dataset.embedding
    if place is None:
        columns = np.nan_to_num(dataset.columns.to_numpy().astype(float))
        place = columns / np.maximum(columns.std(axis=0), np.finfo(float).eps)
    examples = grading.answers.select(pl.struct(SAME, "label").is_first_distinct()).to_series().to_numpy()
    examples = examples & ~grading.ungraded & ~blank
    found: list[list[int]] = [[] for _ in range(len(dataset))]
    question = dataset.groups.select(pl.exclude(QUESTION_ID).str.to_lowercase())
    for _, own in question.with_row_index("(row)").filter(~blank).group_by(question.columns):
        rows = own["(row)"].to_numpy()
        graded = rows[examples[rows]]
        nearest = graded[np.argsort(cdist(place[rows], place[graded]), kind="stable")[:, : count + 1]]
        for row, others in zip(rows, nearest, strict=True):
            found[row] = others[others != row][:count].tolist()
    return found
