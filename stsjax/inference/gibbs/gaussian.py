"""The Gibbs step of the Gaussian likelihood, which needs no latent variables.

The rows are reduced once to sufficient statistics, so the cost of a sweep does not grow with their number.
`leaves.Augmentation` describes this module's functions.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from stsjax.inference.gibbs import streams
from stsjax.inference.gibbs.compiler import add, barrier, padded
from stsjax.inference.gibbs.messages import Message, Vectors, cells
from stsjax.inference.gibbs.residual import SumsOfSquares, Variance
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, members

BAND_MULTIPLE = 4  # With a text effect, the number of bands is padded to a multiple of this.
ZERO_EIGENVALUE = 1e-9  # A smaller eigenvalue is rounding error, and counts as zero.
SAME_EIGENVALUE = 1e-7  # Eigenvalues share a band if their logarithms are this close.


class Bands(NamedTuple):
    """The Gram matrix [X y]'[X y], the number of rows and the eigenvalue of each band (see `residual`).

    Without a text effect, all rows of a leaf form one band.
    """

    gram: Float[Any, "band feature+1 feature+1 leaf lane"]
    size: Float[Any, "band leaf lane"]
    eigenvalue: Float[Any, "band leaf lane"]


def reduce(likelihood: Likelihood, spec: ModelSpec, data: ModelData) -> tuple[None, Bands]:
    """Compute the sufficient statistics of each leaf's bands. This likelihood needs no layout."""
    leaves, width = padded(spec.levels[-1].nodes.size), spec.features.size + 1
    text_effect = spec.residual is not None and spec.residual.amplitude is not None
    found = []
    for index in members(data.leaf, np.ones(len(data.leaf), bool), leaves):
        table = np.column_stack([data.features[index], data.label[index]])
        basis = data.basis[index] if text_effect and data.basis is not None else None
        found.append([(table, len(table), 0.0)] if basis is None else _rotate(table, basis))
    depth = math.ceil(max(map(len, found)) / BAND_MULTIPLE) * BAND_MULTIPLE if text_effect else 1
    bands = Bands(np.zeros((depth, width, width, leaves, 1)), *np.zeros((2, depth, leaves, 1)))
    for leaf, leaf_bands in enumerate(found):
        for band, (table, count, eigenvalue) in enumerate(leaf_bands):
            bands.gram[band, ..., leaf, 0] = table.T @ table
            bands.size[band, leaf], bands.eigenvalue[band, leaf] = count, eigenvalue
    return None, bands


def init(key: streams.Key, layout: None, stats: Bands) -> None:
    """Return no latent variables, since this likelihood has none."""


def message(layout: None, stats: Bands, latent: None, variance: Variance) -> Message:
    """Return the likelihood of each leaf's weights, which is X'[X y] / variance summed over its bands."""
    precisions = barrier(1 / cells(variance(stats.eigenvalue)))
    total = add(gram[:-1] * precision for gram, precision in zip(cells(stats.gram), precisions, strict=True))
    return total.reshape(-1, *stats.gram.shape[2:])


def update(
    key: streams.Key, layout: None, stats: Bands, latent: None, variance: Variance, w: Vectors
) -> tuple[None, SumsOfSquares]:
    """Compute each band's sum of squared residuals, |y - X w|**2, as v' gram v with v = [-w, 1]."""
    v = barrier(cells(jnp.concatenate([-w, jnp.ones_like(w[:1])])))
    gram, columns = cells(stats.gram), range(len(v))
    gram_v = add(gram[:, :, j] * v[j] for j in columns)
    total = jnp.maximum(add(gram_v[:, j] * v[j] for j in columns), 0.0)  # Rounding can make it negative.
    return None, SumsOfSquares(total.reshape(stats.size.shape), stats.size, stats.eigenvalue)


def spectrum(basis: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decompose B B' for a leaf's basis B, and return (eigenvalues, directions, edges).

    The eigenvalues are the positive ones, in ascending order, and B @ directions holds their eigenvectors.
    The edges are the indices at which a new band begins.
    """
    eigenvalues, vectors = np.linalg.eigh(basis.T @ basis)
    kept = eigenvalues > ZERO_EIGENVALUE
    eigenvalues, directions = eigenvalues[kept], vectors[:, kept] / np.sqrt(eigenvalues[kept])
    return eigenvalues, directions, np.flatnonzero(np.diff(np.log(eigenvalues)) > SAME_EIGENVALUE) + 1


def _rotate(table: np.ndarray, basis: np.ndarray) -> list[tuple[np.ndarray, int, float]]:
    """Split a leaf's table [X y] into bands, and return each band's rows, dimension and eigenvalue.

    The first band is the null space of the basis.
    """
    eigenvalues, directions, edges = spectrum(basis)
    if not len(eigenvalues):
        return [(table, len(table), 0.0)]
    rotated = directions.T @ (basis.T @ table)
    bands = [(table - basis @ (directions @ rotated), len(table) - len(rotated), 0.0)]
    for part, values in zip(np.split(rotated, edges), np.split(eigenvalues, edges), strict=True):
        bands.append((part, len(part), values.mean()))
    return bands
