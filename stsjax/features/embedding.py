"""Embed each pair as a vector, from which the text effect learns that similar pairs get similar labels."""

import numpy as np
from jaxtyping import Float

from stsjax.features.comparison import Comparison
from stsjax.features.reader import unit

FREQUENCY = 6.0  # radians for each unit of a column


def embed(
    comparison: Comparison, columns: dict[str, float], answer: Float[np.ndarray, " dim"]
) -> Float[np.ndarray, " width"]:
    """Return a unit vector of the same width for every task, or zeros for a ranked task.

    An answer to a prompt is placed by its own vector, `answer`. A symmetric pair is placed by the sum of its
    texts' vectors, and by its `columns`. A column x enters as (cos wx, sin wx), with w = `FREQUENCY`, so
    that it adds cos w(x - y) to the product of two pairs' vectors. Pairs with close columns are then
    neighbours, and the text effect can fit a curve where the weights fit only a line.
    """
    angles = FREQUENCY * np.array(list(columns.values()))
    topic = unit(comparison.a.vector + comparison.b.vector)
    pair = np.concatenate([topic, unit(np.concatenate([np.cos(angles), np.sin(angles)]))])
    embedding = np.zeros(max(len(pair), len(answer)), np.float32)
    if not comparison.task.ranked:
        place = pair if comparison.task.symmetric else answer
        embedding[: len(place)] = unit(place)
    return embedding


def set_apart(embedding: Float[np.ndarray, " width"]) -> Float[np.ndarray, " width"]:
    """Return the embedding of an answer in which a number, a formula or a symbol is not the reference's.

    Such an answer may read just like a right one, as `Co` does like `CO`. A cyclic shift of the coordinates
    is a rotation. It keeps the angles between such answers, and makes them nearly orthogonal to all others.
    """
    return np.roll(embedding, 1)
