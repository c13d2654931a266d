"""Linear algebra on the rows that have latent scores, which every sweep has to read again.

Given the latent scores z, a leaf's likelihood is Gaussian. With the text effect integrated out (see
`residual`), the residuals z - X w have the precision P = white I - U diag(drop) U'. Here `white` is
1 / noise**2, U holds the eigenvectors of B B', and `drop` is the precision lost along each of them.
X' P X does not depend on z, and is a sum over the bands of `gaussian`. Only X' P z needs the rows.

X and U belong to the layout, so a product with either is one small matrix product for all lanes of a leaf.
Fits with latent scores can therefore share a batch only if they have the same rows.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import compiler, gaussian
from stsjax.inference.gibbs.compiler import Matrices, add, barrier, padded, sum_rows, times
from stsjax.inference.gibbs.messages import Message, Vectors, gather
from stsjax.inference.gibbs.residual import SumsOfSquares, Variance
from stsjax.model.likelihoods import Gaussian
from stsjax.model.spec import ModelData, ModelSpec, members

BLOCK_COST = 100_000  # A further block is worth compiling only if it saves this many padded numbers.
ByRow = Float[Array, "row leaf lane"]
ByColumn = Float[Array, "column leaf lane"]


class Block(NamedTuple):
    """The matrices of leaves of similar size, each padded with zeros to the size of the largest.

    Attributes:
        leaves: The indices of the block's leaves.
        features: X, with the axes (row, feature).
        directions: U, with the axes (row, direction).
        eigenvalue: The eigenvalue of each direction.
        band: An indicator with the axes (band, direction), which is 1 where the direction is in the band.
    """

    leaves: Int[Any, " leaf"]
    features: Matrices
    directions: Matrices
    eigenvalue: Float[Any, "direction leaf 1"]
    band: Matrices


class RowLayout(NamedTuple):
    """The blocks of rows, and the sums over each band that do not depend on the latent scores.

    Attributes:
        blocks: The leaves, grouped by size.
        position: The index of each leaf among the concatenated leaves of all blocks.
        gram: X'X for each band.
        size: The number of rows in each band.
        eigenvalue: The eigenvalue of each band.
    """

    blocks: tuple[Block, ...]
    position: Int[Any, " leaf"]
    gram: Float[Any, "band feature feature leaf 1"]
    size: Float[Any, "band leaf 1"]
    eigenvalue: Float[Any, "band leaf 1"]


def reduce(spec: ModelSpec, data: ModelData) -> tuple[RowLayout, list[Int[np.ndarray, "row leaf"]]]:
    """Return the layout and, for each block, the row of `data` in each place, or -1 for padding."""
    _, bands = gaussian.reduce(Gaussian(), spec, data._replace(label=np.zeros(len(data.leaf))))
    by_leaf = members(data.leaf, np.ones(len(data.leaf), bool), padded(spec.levels[-1].nodes.size))
    text_effect = spec.residual is not None and spec.residual.amplitude is not None
    basis = data.basis if text_effect and data.basis is not None else np.zeros((len(data.leaf), 0))
    spectra = [gaussian.spectrum(basis[index]) for index in by_leaf]
    counts, ranks = np.array([len(index) for index in by_leaf]), np.array([len(each[0]) for each in spectra])
    position, blocks, places = np.zeros(len(by_leaf), int), list[Block](), []
    for group in _like_sizes(np.argsort(-counts, kind="stable"), counts, ranks + spec.features.size):
        position[group] = sum(len(block.leaves) for block in blocks) + np.arange(len(group))
        leaves = np.resize(group, padded(len(group)))
        height, width = (padded(max(int(sizes[group].max()), 1), bits=2) for sizes in (counts, ranks))
        shapes = (height, spec.features.size), (height, width), (len(bands.size), width)
        x, u, band = (np.zeros((len(leaves), *shape)) for shape in shapes)
        eigenvalue, place = np.zeros((width, len(leaves), 1)), np.full((height, len(leaves)), -1)
        for at, leaf in enumerate(group):
            index, own = by_leaf[leaf], np.arange(ranks[leaf])
            eigenvalue[own, at, 0], directions, edges = spectra[leaf]
            place[: len(index), at] = index
            x[at, : len(index)] = data.features[index]
            u[at, : len(index), : len(own)] = basis[index] @ directions
            band[at, 1 + np.searchsorted(edges, own, side="right"), own] = 1
        blocks.append(Block(leaves, Matrices.of(x), Matrices.of(u), eigenvalue, Matrices.of(band)))
        places.append(place)
    return RowLayout(tuple(blocks), position, bands.gram[:, :-1, :-1], bands.size, bands.eigenvalue), places


def placed(values: np.ndarray, place: Int[np.ndarray, "... leaf"]) -> Float[np.ndarray, "... leaf 1"]:
    """Arrange one value for each row as the `place` array of a block says, with zeros for padding."""
    return np.append(values, 0.0)[place, None]


def block_variance(block: Block, variance: Variance, eigenvalue: float) -> Float[Array, "leaf lane"]:
    """Return noise**2 + amplitude**2 * eigenvalue for each of a block's leaves."""
    return gather(variance(jnp.full((1, 1, 1), eigenvalue))[0], block.leaves)


def means(layout: RowLayout, w: Vectors) -> list[ByRow]:
    """Return the scores' means, X w, for each block."""
    return [times(block.features, gather(w, block.leaves)) for block in layout.blocks]


def message(layout: RowLayout, scores: Sequence[ByRow], variance: Variance) -> Message:
    """Return the likelihood of each leaf's weights given its scores z, which is X' P [X z]."""
    shifts = []
    for block, z in zip(layout.blocks, scores, strict=True):
        white, drop = _precision(block, variance)
        weighted = white * z - times(block.directions, drop * times(block.directions.T, z))
        shifts.append(times(block.features.T, weighted))
    precisions = barrier(1 / variance(layout.eigenvalue))
    precision = add(gram * own for gram, own in zip(layout.gram, precisions, strict=True))
    return jnp.concatenate([precision, _by_leaf(layout, shifts)[:, None]], axis=1)


def scan(
    block: Block, variance: Variance, mean: ByRow, scores: ByRow, draw: Callable, inputs: Any
) -> tuple[ByRow, Any]:
    """Update a block's scores row by row, each given the others. The cost of a row is linear in the rank.

    `draw(score, centre, variance, inputs)` receives a row's score, its conditional mean and variance, and the
    row's slice of `inputs`. It returns the new score and one further output. Both are returned for all rows.
    """
    white, drop = _precision(block, variance)

    def step(pull: Float[Array, "leaf lane direction"], row: tuple) -> tuple[Array, Any]:
        direction, score, residual, variance, own = row
        centre = score - variance * (white * residual - jnp.einsum("lk,lck->lc", direction, pull))
        new, kept = draw(score, centre, variance, own)
        return pull + drop_last * direction[:, None] * (new - score)[..., None], (new, kept)

    drop_last, pull = jnp.moveaxis(drop, 0, -1), drop * times(block.directions.T, scores - mean)
    variances = 1 / (white - compiler.product(block.directions.plain**2, drop))
    by_row = block.directions.plain.swapaxes(0, 1), scores, scores - mean, variances, inputs
    return lax.scan(step, jnp.moveaxis(pull, 0, -1), by_row)[1]


def squares(layout: RowLayout, scores: Sequence[ByRow], means: Sequence[ByRow]) -> SumsOfSquares:
    """Sum the squared residuals in each band. Band 0 holds the part that is orthogonal to all directions."""
    totals = []
    for block, score, mean in zip(layout.blocks, scores, means, strict=True):
        by_band = times(block.band, times(block.directions.T, score - mean) ** 2)
        rest = sum_rows((score - mean) ** 2) - sum_rows(by_band)
        totals.append(by_band.at[0].set(jnp.maximum(rest, 0.0)))  # Rounding can make it negative.
    return SumsOfSquares(*jnp.broadcast_arrays(_by_leaf(layout, totals), layout.size, layout.eigenvalue))


def log_density(
    layout: RowLayout, scores: Sequence[ByRow], means: Sequence[ByRow], variance: Variance
) -> Float[Array, " lane"]:
    """Return the log density of the scores, up to a constant.

    No sum of squares is negative, even after rounding. Otherwise a divergent trajectory could be accepted.
    """
    variances = variance(layout.eigenvalue)
    deviance = squares(layout, scores, means).total / variances + layout.size * compiler.log(variances)
    return -0.5 * compiler.sum_by_lane(deviance)


def _precision(block: Block, variance: Variance) -> tuple[Float[Array, "leaf lane"], ByColumn]:
    """Return the terms `white` and `drop` of the residuals' precision, as the module defines them."""
    noise, both = block_variance(block, variance, 0.0), block_variance(block, variance, 1.0)
    return barrier((1 / noise, 1 / noise - 1 / (noise + (both - noise) * block.eigenvalue)))


def _by_leaf(layout: RowLayout, parts: Sequence[ByColumn]) -> ByColumn:
    """Concatenate the blocks' values, and put them in the original order of the leaves."""
    return gather(jnp.concatenate(parts, axis=1), layout.position)


def _like_sizes(order: np.ndarray, counts: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Split the leaves, which `order` lists from the largest down, wherever that saves enough padding."""
    sizes = counts[order] * np.maximum.accumulate(widths[order][::-1])[::-1]
    savings = (sizes[0] - sizes) * np.arange(len(order), 0, -1)
    if savings.max() < BLOCK_COST:
        return [order]
    large, small = np.split(order, [savings.argmax()])
    return _like_sizes(large, counts, widths) + _like_sizes(small, counts, widths)
