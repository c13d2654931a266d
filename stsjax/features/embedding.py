"""Where a pair lies, for the model's term by which similar pairs get similar labels."""

import numpy as np
from jaxtyping import Float

from stsjax.features.comparison import Comparison
from stsjax.features.reader import unit

FREQUENCY = 6.0  # radians for each unit of a column


def embed(
    comparison: Comparison, columns: dict[str, float], answer: Float[np.ndarray, " dim"]
) -> Float[np.ndarray, " width"]:
    """A unit vector: `answer` for SAS, and for STS the texts' topic beside the columns. Zeros for ASR.

    A column x enters as (cos wx, sin wx), so a product of two vectors depends on the differences of their
    columns. That lets the term bend the linear fit.
    """
    angles = FREQUENCY * np.array(list(columns.values()))
    topic = unit(comparison.a.vector + comparison.b.vector)
    pair = np.concatenate([topic, unit(np.concatenate([np.cos(angles), np.sin(angles)]))])
    embedding = np.zeros(max(len(pair), len(answer)), np.float32)
    if not comparison.task.ranked:
        place = pair if comparison.task.symmetric else answer
        embedding[: len(place)] = unit(place)
    return embedding
