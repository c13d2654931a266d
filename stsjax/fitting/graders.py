"""This module numbers the graders who gave the labels, and the answers that the labels belong to."""

import numpy as np
import polars as pl
from jaxtyping import Int

from stsjax.fitting.dataset import QUESTION_ID, Dataset

GRADER = "grader"  # the posterior's dimension
UNNAMED = "(unnamed)"  # among several graders, the labels with no name count as one more grader's


def grader_names(labelled: Dataset) -> tuple[str, ...]:
    """Return the graders' names, ignoring case. The result is empty unless at least two are named."""
    spellings = {name.lower(): name for name in labelled.grader.unique().sort(descending=True)}
    if len(spellings.keys() - {""}) < 2:
        return ()
    return tuple(spellings[key] or UNNAMED for key in sorted(spellings))


def grader_numbers(labelled: Dataset, names: tuple[str, ...]) -> Int[np.ndarray, " pair"]:
    numbers = {name.lower(): number for number, name in enumerate(names)}
    return np.array([numbers[name.lower() or UNNAMED] for name in labelled.grader], int)


def answer_numbers(labelled: Dataset) -> Int[np.ndarray, " pair"]:
    """Number the answers from 0, in the order of their first labels.

    Labels belong to one answer if their rows have the same groups and the same features. Without an embedding
    the features may be few and coarse, so the rows' keys must agree as well. A grader's second label on such
    a row belongs to a second, identical answer.
    """
    numbers = labelled.columns.to_numpy()
    if labelled.embedding is not None:
        numbers = np.hstack([numbers, labelled.embedding])
    content = labelled.groups.select(pl.exclude(QUESTION_ID).str.to_lowercase())
    content = content.with_columns(pl.Series("(numbers)", [row.tobytes() for row in numbers], pl.Binary))
    if labelled.embedding is None and labelled.key is not None:
        content = content.with_columns(pl.Series("(key)", labelled.key))
    alike, row = content.columns, pl.int_range(pl.len())
    content = content.with_columns(labelled.grader.str.to_lowercase().alias("(grader)"), row.alias("(row)"))
    content = content.with_columns(row.over(*alike, "(grader)").alias("(repeat)"))
    first = content.select(pl.col("(row)").min().over(*alike, "(repeat)")).to_series().to_numpy()
    return np.unique(first, return_inverse=True)[1]
