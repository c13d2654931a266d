"""A random projection of each answer's embedding, which is all that a model keeps of it.

An embedding holds a plain sum of public word vectors, from which the words can be solved for. The projection
roughly preserves the angles between the answers to one question. Its matrix is derived from the question's
text, which no model holds, so the model's file alone cannot be inverted. Rows with no question's text, such
as those of STS, have a matrix that anyone can derive.
"""

import hashlib
from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.fitting.dataset import Dataset
from stsjax.scoring.digests import question_texts


def sketched(dataset: Dataset, pairs: pl.DataFrame, dimensions: int | None) -> Dataset:
    """Project the embeddings of these pairs to unit vectors. With no `dimensions` they stay whole."""
    if dataset.embedding is None or dimensions is None:
        return dataset
    projected = np.empty((len(dataset), dimensions))
    questions = pl.DataFrame({"question": question_texts(pairs)}).with_row_index()
    for question, rows in questions.group_by("question").agg("index").iter_rows():
        projected[rows] = dataset.embedding[rows] @ _signs(question, dataset.embedding.shape[1], dimensions)
    lengths = np.linalg.norm(projected, axis=1, keepdims=True)
    return replace(dataset, embedding=(projected / np.where(lengths > 0, lengths, 1)).astype(np.float32))


def _signs(question: str, width: int, dimensions: int) -> Float[np.ndarray, "width dimensions"]:
    """Make a question's matrix of random signs. A hash gives the same one under every version of NumPy."""
    stream = hashlib.shake_256(question.casefold().encode()).digest(width * dimensions)
    return 2.0 * (np.frombuffer(stream, np.uint8).reshape(width, dimensions) % 2) - 1
