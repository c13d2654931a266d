"""The basis of the text effect, which gives similar labels to similar texts within a leaf.

The effect is a Gaussian process on the texts' unit embedding vectors, in a Nyström approximation of limited
rank. The basis is rescaled so that its eigenvalues on the labelled rows take only a few distinct values.
The cost of the Gibbs sampler grows with the number of those values, and not with the rows or the rank.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.model.prior import Prior

RANK_TOLERANCE = 1e-5  # A smaller eigenvalue comes from repeated texts, and is dropped.
FAINT = 0.1  # Eigenvalues below this share one band, since the noise hides the differences between them.
Embedding = Float[np.ndarray, "pair dim"]


class Basis(NamedTuple):
    """The Nyström basis of one leaf's text effect.

    Attributes:
        landmarks: The embeddings of the inducing points.
        projection: The matrix that maps a text's kernel values at the landmarks to its coordinates.
        stretch: The factor on each coordinate that moves its eigenvalue to the value of its band.
        reach: The share of the kernel's variance that the basis captures on the rows it was fitted on.
        sharpness: The kernel's inverse squared length scale.
    """

    landmarks: Float[np.ndarray, "landmark dim"]
    projection: Float[np.ndarray, "landmark basis"]
    stretch: Float[np.ndarray, " basis"]
    reach: float
    sharpness: float

    @classmethod
    def fit(cls, embedding: Embedding, prior: Prior) -> "Basis":
        """Build the basis for a leaf's labelled rows, in time and memory linear in their number."""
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
        """Return the rows' coordinates, and how much less variance they capture than `reach`."""
        coordinates = kernel(embedding, self.landmarks, self.sharpness) @ self.projection
        return coordinates * self.stretch, np.maximum(self.reach - np.sum(coordinates**2, axis=1), 0.0)


def kernel(a: Embedding, b: Embedding, sharpness: float) -> Float[np.ndarray, "pair pair"]:
    """Return exp(-sharpness |a - b|**2 / 2), which for unit vectors equals exp(sharpness (cosine - 1))."""
    a, b = a.astype(float), b.astype(float)
    return kernel_of_cosines(
        1 + a @ b.T - (np.sum(a**2, axis=1)[:, None] + np.sum(b**2, axis=1)) / 2, sharpness
    )


def kernel_of_cosines(cosines: np.ndarray, sharpness: float) -> np.ndarray:
    """Return the kernel of unit vectors that have these cosines."""
    return np.exp(sharpness * (cosines - 1))


def _banded(values: np.ndarray, bands: int) -> np.ndarray:
    """Replace each ascending eigenvalue by the geometric mean of its band. The largest has its own band."""
    if len(values) <= bands:
        return values
    logs = np.log(values)
    edges = np.linspace(max(logs[0], min(np.log(FAINT), logs[-2])), logs[-2], bands)[1:-1]
    band = np.append(np.searchsorted(edges, logs[:-1]), bands - 1)
    return np.exp(np.bincount(band, logs)[band] / np.bincount(band)[band])
