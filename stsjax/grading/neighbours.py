"""This module finds, for each answer, the most similar ones that a person has graded."""

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from stsjax.grading.marks import Marks
from stsjax.grading.repeats import SAME


def similar_graded(marks: Marks, count: int) -> list[list[int]]:
    """Return up to `count` other graded rows of each row's question, the nearest first, without repeats.

    The distance is between the embeddings or, where the features have none, between the standardised columns.
    """
    dataset, blank = marks.predictive.dataset, marks.predictive.dataset.is_blank
    place = dataset.embedding
    if place is None:
        columns = np.nan_to_num(dataset.columns.to_numpy().astype(float))
        place = columns / np.maximum(columns.std(axis=0), np.finfo(float).eps)
    examples = marks.answers.select(pl.struct(SAME, "label").is_first_distinct()).to_series().to_numpy()
    examples = examples & ~marks.ungraded & ~blank
    found: list[list[int]] = [[] for _ in range(len(dataset))]
    for rows in dataset.by_question(~blank):
        graded = rows[examples[rows]]
        nearest = graded[np.argsort(cdist(place[rows], place[graded]), kind="stable")[:, : count + 1]]
        for row, others in zip(rows, nearest, strict=True):
            found[row] = others[others != row][:count].tolist()
    return found
