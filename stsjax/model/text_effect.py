"""The basis of the smooth term, by which similar texts in one leaf get similar labels.

The term is a Gaussian process with the kernel exp(2 (cos - 1)) on the texts' unit vectors, on a Nyström
basis of capped size. The basis is rescaled so that its eigenvalues on the labelled rows take only a few
distinct values: the fast kernel's cost follows that count, and not the rows or the rank.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

MAX_RANK = 320
BANDS = 7
Embedding = Float[np.ndarray, "pair dim"]


class Basis(NamedTuple):
    landmarks: Float[np.ndarray, "landmark dim"]
    projection: Float[np.ndarray, "landmark basis"]
    stretch: Float[np.ndarray, " basis"]
    reach: float  # the share of the kernel's variance that the basis holds on its own rows

    @classmethod
    def fit(cls, embedding: Embedding) -> "Basis":
        """The basis for a leaf's labelled rows, in time and memory linear in their number."""
        landmarks = embedding[np.linspace(0, len(embedding) - 1, min(len(embedding), MAX_RANK)).astype(int)]
        values, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
        projection = vectors[:, values > 1e-5] / np.sqrt(values[values > 1e-5])
        values = values[values > 1e-5]
        if len(landmarks) < len(embedding):
            whitened = kernel(embedding, landmarks) @ projection
            values, vectors = np.linalg.eigh(whitened.T @ whitened)
            projection = projection @ vectors
        return cls(
            landmarks, projection, np.sqrt(_banded(values) / values), float(values.sum() / len(embedding))
        )

    def __call__(
        self, embedding: Embedding
    ) -> tuple[Float[np.ndarray, "pair basis"], Float[np.ndarray, " pair"]]:
        """The rows' coordinates, and the variance that the basis misses on them beyond its own rows."""
        coordinates = kernel(embedding, self.landmarks) @ self.projection
        return coordinates * self.stretch, np.maximum(self.reach - np.sum(coordinates**2, axis=1), 0.0)


def kernel(a: Embedding, b: Embedding) -> Float[np.ndarray, "pair pair"]:
    """exp(-|a - b|**2), which is exp(2 (cos - 1)) on unit vectors and stays a kernel on zero ones."""
    a, b = a.astype(float), b.astype(float)
    return np.exp(2 * a @ b.T - np.sum(a**2, axis=1)[:, None] - np.sum(b**2, axis=1))


def _banded(values: np.ndarray) -> np.ndarray:
    """Ascending eigenvalues, each replaced by the geometric mean of its band. The largest stands alone."""
    if len(values) <= BANDS:
        return values
    logs = np.log(values)
    # A direction far below 0.1 is lost in the noise whatever its exact eigenvalue.
    edges = np.linspace(max(logs[0], min(np.log(0.1), logs[-2])), logs[-2], BANDS)[1:-1]
    band = np.append(np.searchsorted(edges, logs[:-1]), BANDS - 1)
    return np.exp(np.bincount(band, logs)[band] / np.bincount(band)[band])
