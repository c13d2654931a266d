"""The rows of likelihoods with a latent score, which a sweep reads anew each time.

Given the latent scores z a leaf is Gaussian. With the text effect integrated out (see `residual`), the
residuals z - X w have the precision P = white I - U diag(drop) U', where U holds the eigenvectors of B B'.
X' P X does not depend on z, and comes from the Gaussian half's bands. Only X' P z needs the rows.

X and U are part of the layout, so each product with them is one small matrix product for all of a leaf's
lanes. Fits therefore run side by side only if they have the same rows.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import gaussian
from stsjax.inference.gibbs.gaussian import Bands
from stsjax.inference.gibbs.messages import Message, Vectors, gather
from stsjax.inference.gibbs.padding import padded
from stsjax.inference.gibbs.residual import Squares, Variance
from stsjax.model.likelihoods import Gaussian
from stsjax.model.spec import ModelData, ModelSpec, members

BLOCK_COST = 100_000  # a further block must save this many padded numbers, to be worth compiling
ByRow = Float[Array, "row leaf lane"]
ByColumn = Float[Array, "leaf lane column"]


class Block(NamedTuple):
    """Leaves of like size, each padded with zeros to the largest."""

    leaves: Int[Any, " leaf"]
    features: Float[Any, "leaf row feature"]
    directions: Float[Any, "leaf row basis"]  # U
    eigenvalue: Float[Any, "leaf 1 basis"]
    band: Float[Any, "leaf basis band"]  # 1 for the band that a direction belongs to


class Layout(NamedTuple):
    blocks: tuple[Block, ...]
    position: Int[Any, " leaf"]  # of each leaf, with the blocks end to end


def reduce(spec: ModelSpec, data: ModelData) -> tuple[Layout, Bands, list[Int[np.ndarray, "row leaf"]]]:
    """The layout, the bands of zero labels, and which row of `data` is where in each block. -1 is padding."""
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
        shapes = (height, spec.features.size), (height, width), (1, width), (width, len(bands.size))
        block = Block(leaves, *(np.zeros((len(leaves), *shape)) for shape in shapes))
        place = np.full((height, len(leaves)), -1)
        for at, leaf in enumerate(group):
            index, (eigenvalues, directions, edges), own = (
                by_leaf[leaf],
                spectra[leaf],
                np.arange(ranks[leaf]),
            )
            place[: len(index), at] = index
            block.features[at, : len(index)] = data.features[index]
            block.directions[at, : len(index), : len(own)] = basis[index] @ directions
            block.eigenvalue[at, 0, own] = eigenvalues
            block.band[at, own, 1 + np.searchsorted(edges, own, side="right")] = 1
        blocks.append(block)
        places.append(place)
    return Layout(tuple(blocks), position), bands, places


def placed(values: np.ndarray, place: Int[np.ndarray, "... leaf"]) -> Float[np.ndarray, "... leaf 1"]:
    """Each row's value in its place in a block, as one lane. Padding gets zero."""
    return np.append(values, 0.0)[place, None]


def block_variance(block: Block, variance: Variance, eigenvalue: float) -> Float[Array, "leaf lane"]:
    """noise**2 + amplitude**2 * eigenvalue, for the block's leaves."""
    return gather(variance(jnp.full((1, 1, 1), eigenvalue))[0], block.leaves)


def means(layout: Layout, w: Vectors) -> list[ByRow]:
    """X w, for each block."""
    return [jnp.einsum("lrf,flc->rlc", block.features, gather(w, block.leaves)) for block in layout.blocks]


def shifted(layout: Layout, means: Sequence[ByRow], shift: Float[Array, "feature lane"]) -> list[ByRow]:
    """The means after one shift of all leaves' weights."""
    by_block = zip(layout.blocks, means, strict=True)
    return [mean + (block.features @ shift).swapaxes(0, 1) for block, mean in by_block]


def message(layout: Layout, bands: Bands, scores: Sequence[ByRow], variance: Variance) -> Message:
    """X' P [X z]."""
    shifts = []
    for block, z in zip(layout.blocks, scores, strict=True):
        white, drop = _precision(block, variance)
        weighted = white * z - _expand(block.directions, drop * _project(block.directions, z))
        shifts.append(_project(block.features, weighted))
    return gaussian.message(None, bands, None, variance).at[:, -1].set(_by_leaf(layout, shifts))


def scan(
    block: Block, variance: Variance, mean: ByRow, scores: ByRow, draw: Callable, inputs: Any
) -> tuple[ByRow, Any]:
    """Update the rows' scores one after the other, each given the rest. A row costs as much as the rank.

    `draw(score, centre, variance, inputs)` gets a row's score, its Gaussian given the other rows, and the
    row's part of `inputs`. It returns the new score, and anything else to keep.
    """
    white, drop = _precision(block, variance)

    def step(projected: ByColumn, row: tuple) -> tuple[ByColumn, Any]:
        direction, score, residual, variance, own = row
        centre = score - variance * (white * residual - jnp.einsum("lk,lck->lc", direction, drop * projected))
        new, kept = draw(score, centre, variance, own)
        return projected + direction[:, None] * (new - score)[..., None], (new, kept)

    variances = 1 / (white - _expand(block.directions**2, drop))
    by_row = block.directions.swapaxes(0, 1), scores, scores - mean, variances, inputs
    return lax.scan(step, _project(block.directions, scores - mean), by_row)[1]


def squares(layout: Layout, bands: Bands, scores: Sequence[ByRow], means: Sequence[ByRow]) -> Squares:
    """The residuals' sums of squares by band. Band 0 holds what no direction does."""
    totals = []
    for block, score, mean in zip(layout.blocks, scores, means, strict=True):
        by_band = _project(block.directions, score - mean) ** 2 @ block.band
        rest = jnp.sum((score - mean) ** 2, axis=0) - by_band.sum(axis=-1)
        totals.append(by_band.at[..., 0].set(jnp.maximum(rest, 0.0)))  # rounding can make it negative
    return Squares(_by_leaf(layout, totals), bands.size, bands.eigenvalue)


def log_density(
    layout: Layout, bands: Bands, scores: Sequence[ByRow], means: Sequence[ByRow], variance: Variance
) -> Float[Array, " lane"]:
    """Of the scores, up to a constant.

    No term is negative, even after rounding. Otherwise a trajectory that ran away could seem likely.
    """
    deviance = by_lane(bands.size * jnp.log(variance(bands.eigenvalue)))
    for block, score, mean in zip(layout.blocks, scores, means, strict=True):
        along, (noise, directed) = _project(block.directions, score - mean) ** 2, _variances(block, variance)
        rest = jnp.maximum(jnp.sum((score - mean) ** 2, axis=0) - along.sum(axis=-1), 0.0)
        deviance += by_lane(rest / noise + jnp.sum(along / directed, axis=-1))
    return -0.5 * deviance


def by_lane(values: Float[Array, "... lane"]) -> Float[Array, " lane"]:
    return values.sum(axis=tuple(range(values.ndim - 1)))


def _variances(block: Block, variance: Variance) -> tuple[Float[Array, "leaf lane"], ByColumn]:
    """Of the noise, and of the residuals along each direction."""
    noise = block_variance(block, variance, 0.0)
    amplitude = block_variance(block, variance, 1.0) - noise
    return noise, noise[..., None] + amplitude[..., None] * block.eigenvalue


def _precision(block: Block, variance: Variance) -> tuple[Float[Array, "leaf lane"], ByColumn]:
    """`white` and `drop`."""
    noise, directed = _variances(block, variance)
    return 1 / noise, 1 / noise[..., None] - 1 / directed


def _project(matrix: Float[Array, "leaf row column"], values: ByRow) -> ByColumn:
    return jnp.einsum("rlc,lrk->lck", values, matrix)


def _expand(matrix: Float[Array, "leaf row column"], values: ByColumn) -> ByRow:
    return jnp.einsum("lrk,lck->rlc", matrix, values)


def _by_leaf(layout: Layout, parts: Sequence[ByColumn]) -> Float[Array, "column leaf lane"]:
    return jnp.moveaxis(jnp.concatenate(parts)[layout.position], -1, 0)


def _like_sizes(order: np.ndarray, counts: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Cut the leaves, which `order` lists from the largest down, wherever that saves enough padding."""
    sizes = counts[order] * np.maximum.accumulate(widths[order][::-1])[::-1]
    savings = (sizes[0] - sizes) * np.arange(len(order), 0, -1)
    if savings.max() < BLOCK_COST:
        return [order]
    return [
        group for part in np.split(order, [savings.argmax()]) for group in _like_sizes(part, counts, widths)
    ]
