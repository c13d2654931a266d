"""The basis of the text effect, by which similar texts in one leaf get similar labels.

The effect is a Gaussian process on the texts' unit vectors, approximated on a Nyström basis of capped size.
The basis is rescaled so that its eigenvalues on the labelled rows take only a few distinct values: the fast
kernel's cost follows that count, and not the rows or the rank.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.model.prior import Prior

RANK_TOLERANCE = 1e-5  # a smaller eigenvalue comes from repeated texts
FAINT = 0.1  # a direction with a much smaller eigenvalue is lost in the noise, whatever its exact value
Embedding = Float[np.ndarray, "pair dim"]


class Basis(NamedTuple):
    landmarks: Float[np.ndarray, "landmark dim"]
    projection: Float[np.ndarray, "landmark basis"]
    stretch: Float[np.ndarray, " basis"]
    reach: float  # the share of the kernel's variance that the basis holds on its own rows
    sharpness: float  # of the kernel

    @classmethod
    def fit(cls, embedding: Embedding, prior: Prior) -> "Basis":
        """The basis for a leaf's labelled rows, in time and memory linear in their number."""
        rank, sharpness = min(len(embedding), prior.text_rank), prior.text_sharpness
        landmarks = embedding[np.linspace(0, len(embedding) - 1, rank).astype(int)]
        values, vectors = np.linalg.eigh(kernel(landmarks, landmarks, sharpness))
        kept = values > RANK_TOLERANCE
        values, projection = values[kept], vectors[:, kept] / np.sqrt(values[kept])
        if len(landmarks) < len(embedding):
            whitened = kernel(embedding, landmarks, sharpness) @ projection
            values, vectors = np.linalg.eigh(whitened.T @ whitened)
            projection = projection @ vectors
        stretch = np.sqrt(_banded(values, prior.text_bands) / values)
        return cls(landmarks, projection, stretch, float(values.sum() / len(embedding)), sharpness)

    def __call__(
        self, embedding: Embedding
    ) -> tuple[Float[np.ndarray, "pair basis"], Float[np.ndarray, " pair"]]:
        """The rows' coordinates, and the variance that the basis misses on them beyond its own rows."""
        coordinates = kernel(embedding, self.landmarks, self.sharpness) @ self.projection
        return coordinates * self.stretch, np.maximum(self.reach - np.sum(coordinates**2, axis=1), 0.0)


def kernel(a: Embedding, b: Embedding, sharpness: float) -> Float[np.ndarray, "pair pair"]:
    """exp(-sharpness |a - b|**2 / 2). On unit vectors that is exp(sharpness (cos - 1))."""
    a, b = a.astype(float), b.astype(float)
    return np.exp(sharpness / 2 * (2 * a @ b.T - np.sum(a**2, axis=1)[:, None] - np.sum(b**2, axis=1)))


def _banded(values: np.ndarray, bands: int) -> np.ndarray:
    """Ascending eigenvalues, each replaced by the geometric mean of its band. The largest stands alone."""
    if len(values) <= bands:
        return values
    logs = np.log(values)
    edges = np.linspace(max(logs[0], min(np.log(FAINT), logs[-2])), logs[-2], bands)[1:-1]
    band = np.append(np.searchsorted(edges, logs[:-1]), bands - 1)
    return np.exp(np.bincount(band, logs)[band] / np.bincount(band)[band])
