"""The rows of likelihoods with a latent score, which a sweep reads anew each time.

Given the latent scores z a leaf is Gaussian. With the text effect integrated out (see `residual`), the
residuals z - X w have the precision P = white I - U diag(drop) U', where U holds the eigenvectors of B B'.
X' P X does not depend on z, and is a sum over the Gaussian half's bands. Only X' P z needs the rows.

X and U are part of the layout, so each product with them is one small matrix product for all of a leaf's
lanes. Fits therefore run side by side only if they have the same rows.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import gaussian, logarithm
from stsjax.inference.gibbs.messages import Message, Vectors, add, gather
from stsjax.inference.gibbs.padding import padded
from stsjax.inference.gibbs.products import Matrices, by_lane, product, times, total
from stsjax.inference.gibbs.residual import Squares, Variance
from stsjax.model.likelihoods import Gaussian
from stsjax.model.spec import ModelData, ModelSpec, members

BLOCK_COST = 100_000  # a further block must save this many padded numbers, to be worth compiling
ByRow = Float[Array, "row leaf lane"]
ByColumn = Float[Array, "column leaf lane"]


class Block(NamedTuple):
    """Leaves of like size, each padded with zeros to the largest."""

    leaves: Int[Any, " leaf"]
    features: Matrices  # X: row by feature
    directions: Matrices  # U: row by direction
    eigenvalue: Float[Any, "direction leaf 1"]
    band: Matrices  # band by direction: 1 for the band that a direction belongs to


class Layout(NamedTuple):
    blocks: tuple[Block, ...]
    position: Int[Any, " leaf"]  # of each leaf, with the blocks end to end
    # Of the bands.
    gram: Float[Any, "band feature feature leaf 1"]  # X'X
    size: Float[Any, "band leaf 1"]
    eigenvalue: Float[Any, "band leaf 1"]


def reduce(spec: ModelSpec, data: ModelData) -> tuple[Layout, list[Int[np.ndarray, "row leaf"]]]:
    """The layout, and which row of `data` is where in each block. -1 is padding."""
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
    return Layout(tuple(blocks), position, bands.gram[:, :-1, :-1], bands.size, bands.eigenvalue), places


def placed(values: np.ndarray, place: Int[np.ndarray, "... leaf"]) -> Float[np.ndarray, "... leaf 1"]:
    """Each row's value in its place in a block, as one lane. Padding gets zero."""
    return np.append(values, 0.0)[place, None]


def block_variance(block: Block, variance: Variance, eigenvalue: float) -> Float[Array, "leaf lane"]:
    """noise**2 + amplitude**2 * eigenvalue, for the block's leaves."""
    return gather(variance(jnp.full((1, 1, 1), eigenvalue))[0], block.leaves)


def means(layout: Layout, w: Vectors) -> list[ByRow]:
    """X w, for each block."""
    return [times(block.features, gather(w, block.leaves)) for block in layout.blocks]


def message(layout: Layout, scores: Sequence[ByRow], variance: Variance) -> Message:
    """X' P [X z]."""
    shifts = []
    for block, z in zip(layout.blocks, scores, strict=True):
        white, drop = _precision(block, variance)
        weighted = white * z - times(block.directions, drop * times(block.directions.T, z))
        shifts.append(times(block.features.T, weighted))
    precisions = lax.optimization_barrier(1 / variance(layout.eigenvalue))
    precision = add(gram * own for gram, own in zip(layout.gram, precisions, strict=True))
    return jnp.concatenate([precision, _by_leaf(layout, shifts)[:, None]], axis=1)


def scan(
    block: Block, variance: Variance, mean: ByRow, scores: ByRow, draw: Callable, inputs: Any
) -> tuple[ByRow, Any]:
    """Update the rows' scores one after the other, each given the rest. A row costs as much as the rank.

    `draw(score, centre, variance, inputs)` gets a row's score, its Gaussian given the other rows, and the
    row's part of `inputs`. It returns the new score, and anything else to keep.
    """
    white, drop = _precision(block, variance)

    def step(pull: Float[Array, "leaf lane direction"], row: tuple) -> tuple[Array, Any]:
        direction, score, residual, variance, own = row
        centre = score - variance * (white * residual - jnp.einsum("lk,lck->lc", direction, pull))
        new, kept = draw(score, centre, variance, own)
        return pull + drop_last * direction[:, None] * (new - score)[..., None], (new, kept)

    drop_last, pull = jnp.moveaxis(drop, 0, -1), drop * times(block.directions.T, scores - mean)
    variances = 1 / (white - product(block.directions.plain**2, drop))
    by_row = block.directions.plain.swapaxes(0, 1), scores, scores - mean, variances, inputs
    return lax.scan(step, jnp.moveaxis(pull, 0, -1), by_row)[1]


def squares(layout: Layout, scores: Sequence[ByRow], means: Sequence[ByRow]) -> Squares:
    """The residuals' sums of squares by band. Band 0 holds what no direction does."""
    totals = []
    for block, score, mean in zip(layout.blocks, scores, means, strict=True):
        by_band = times(block.band, times(block.directions.T, score - mean) ** 2)
        rest = total((score - mean) ** 2) - total(by_band)
        totals.append(by_band.at[0].set(jnp.maximum(rest, 0.0)))  # rounding can make it negative
    found = _by_leaf(layout, totals)
    return Squares(found, *(jnp.broadcast_to(part, found.shape) for part in (layout.size, layout.eigenvalue)))


def log_density(
    layout: Layout, scores: Sequence[ByRow], means: Sequence[ByRow], variance: Variance
) -> Float[Array, " lane"]:
    """Of the scores, up to a constant.

    No term is negative, even after rounding. Otherwise a trajectory that ran away could seem likely.
    """
    variances = variance(layout.eigenvalue)
    deviance = squares(layout, scores, means).total / variances + layout.size * logarithm.log(variances)
    return -0.5 * by_lane(deviance)


def _precision(block: Block, variance: Variance) -> tuple[Float[Array, "leaf lane"], ByColumn]:
    """`white` and `drop`."""
    noise, both = block_variance(block, variance, 0.0), block_variance(block, variance, 1.0)
    return lax.optimization_barrier((1 / noise, 1 / noise - 1 / (noise + (both - noise) * block.eigenvalue)))


def _by_leaf(layout: Layout, parts: Sequence[ByColumn]) -> ByColumn:
    """From the blocks to the leaves' own order."""
    return gather(jnp.concatenate(parts, axis=1), layout.position)


def _like_sizes(order: np.ndarray, counts: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Cut the leaves, which `order` lists from the largest down, wherever that saves enough padding."""
    sizes = counts[order] * np.maximum.accumulate(widths[order][::-1])[::-1]
    savings = (sizes[0] - sizes) * np.arange(len(order), 0, -1)
    if savings.max() < BLOCK_COST:
        return [order]
    return [
        group for part in np.split(order, [savings.argmax()]) for group in _like_sizes(part, counts, widths)
    ]
