"""A spec and its rows, reduced to the arrays that the kernel reads.

Axes are padded with empty nodes, which change no other variable, so that a new data set seldom needs
a new compilation.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.model.spec import Level, LogNormal, ModelData, ModelSpec, Pooled, Uniform

BLOCK = 32


class Tier(NamedTuple):
    """A `Level` without its names, and with the features first."""

    parent: Int[Any, " node"]
    group: Int[Any, " node"]
    prior: Uniform | LogNormal  # feature, group, 1
    anchor: Float[Any, "feature feature+1 node 1"] | None


class Layout(NamedTuple):
    """What all lanes share."""

    tiers: tuple[Tier, ...]
    group: Int[Any, " leaf"]  # of the noise
    spreads: dict[str, Uniform | Pooled]  # the noise, and the amplitude if there is one
    block_leaf: Int[Any, " block"]


class Bands(NamedTuple):
    """Graded rows, rotated so that they are independent, and summed where their variance is the same.

    In a band each of `rows` rotated rows has variance noise**2 + amplitude**2 * eigenvalue. Without a
    smooth term there is one band, and `gram` is [X y]'[X y].
    """

    gram: Float[Any, "band feature+1 feature+1 leaf lane"]
    rows: Float[Any, "band leaf lane"]
    eigenvalue: Float[Any, "band leaf lane"]


class Blocks(NamedTuple):
    """Binary rows, in blocks that each belong to one leaf. Padding rows are zero."""

    features: Float[Any, "row feature block lane"]
    shift: Float[Any, "feature leaf lane"]  # X'(y - 1/2)


class SufficientStats(NamedTuple):
    """What each lane has of its own."""

    bands: Bands | None
    blocks: Blocks | None


def reduce(spec: ModelSpec, rows: ModelData) -> tuple[Layout, SufficientStats]:
    """The kernel's view of one fit, with one lane."""
    tiers = tuple(_tier(level) for level in spec.levels)
    leaves = len(tiers[-1].parent)
    group = block_leaf = np.zeros(0, int)
    spreads, bands, blocks = {}, None, None
    if (residual := spec.residual) is not None:
        group = _pad(residual.group)
        spreads = {name: _spread(prior) for name, prior in residual.priors.items()}
        bands = _bands(rows, leaves, smooth=residual.amplitude is not None)
    if rows.binary.any() or bands is None:
        block_leaf, blocks = _blocks(rows, leaves)
    return Layout(tiers, group, spreads, block_leaf), SufficientStats(bands, blocks)


def padded(size: int, bits: int = 3) -> int:
    """Round up to 1, or to an even number with `bits` significant bits: 2, 4, ..., 14, 16, 20, 24, ..."""
    step = 1 << max(size.bit_length() - bits, size > 1)
    return -(-size // step) * step


def members(leaf: Int[np.ndarray, " pair"], chosen: np.ndarray, leaves: int) -> list[np.ndarray]:
    """The indices of each leaf's chosen rows."""
    index = np.flatnonzero(chosen)
    index = index[np.argsort(leaf[index], kind="stable")]
    return np.split(index, np.searchsorted(leaf[index], np.arange(1, leaves)))


def _pad(array: np.ndarray) -> np.ndarray:
    """Repeat the last entry."""
    return array.take(np.arange(padded(len(array))), axis=0, mode="clip")


def _tier(level: Level) -> Tier:
    prior = type(level.prior)(*(_pad(part).T[..., None] for part in level.prior))
    anchor = None
    if level.anchor is not None:
        anchor = np.moveaxis(_pad(level.anchor), 0, -1)[..., None]
        anchor[:, :, level.nodes.size :] = 0
    return Tier(_pad(level.parent), _pad(level.group), prior, anchor)


def _spread(prior: Uniform | Pooled) -> Uniform | Pooled:
    if isinstance(prior, Uniform):
        return Uniform(_pad(prior.high)[:, None])
    # Padding groups get a pool of their own, or they would slow the mixing of a real one.
    typical = LogNormal(*(np.append(part, part[-1])[:, None] for part in prior.typical))
    pool = np.full(padded(len(prior.pool)), len(prior.typical.loc))
    pool[: len(prior.pool)] = prior.pool
    return prior._replace(typical=typical, pool=pool)


def _bands(rows: ModelData, leaves: int, smooth: bool) -> Bands:
    found = []
    for index in members(rows.leaf, ~rows.binary, leaves):
        table = np.column_stack([rows.features[index], rows.label[index]])
        basis = rows.basis[index] if smooth and rows.basis is not None else None
        found.append([(table, len(table), 0.0)] if basis is None else _rotate(table, basis))
    depth, width = -(-max(map(len, found)) // 4) * 4 if smooth else 1, rows.features.shape[1] + 1
    bands = Bands(np.zeros((depth, width, width, leaves, 1)), *np.zeros((2, depth, leaves, 1)))
    for leaf, leaf_bands in enumerate(found):
        for band, (table, count, eigenvalue) in enumerate(leaf_bands):
            bands.gram[band, ..., leaf, 0] = table.T @ table
            bands.rows[band, leaf], bands.eigenvalue[band, leaf] = count, eigenvalue
    return bands


def _rotate(table: np.ndarray, basis: np.ndarray) -> list[tuple[np.ndarray, int, float]]:
    """A leaf's rows along each eigenspace of its smooth term, starting with the null space."""
    eigenvalues, vectors = np.linalg.eigh(basis.T @ basis)
    kept = eigenvalues > 1e-9
    if not kept.any():
        return [(table, len(table), 0.0)]
    eigenvalues, directions = eigenvalues[kept], vectors[:, kept] / np.sqrt(eigenvalues[kept])
    rotated = directions.T @ (basis.T @ table)
    bands = [(table - basis @ (directions @ rotated), len(table) - len(rotated), 0.0)]
    edges = np.flatnonzero(np.diff(np.log(eigenvalues)) > 1e-7) + 1
    for part, values in zip(np.split(rotated, edges), np.split(eigenvalues, edges), strict=True):
        bands.append((part, len(part), values.mean()))
    return bands


def _blocks(rows: ModelData, leaves: int) -> tuple[np.ndarray, Blocks]:
    by_leaf = members(rows.leaf, rows.binary, leaves)
    cuts = [(leaf, ix[at : at + BLOCK]) for leaf, ix in enumerate(by_leaf) for at in range(0, len(ix), BLOCK)]
    block_leaf = np.zeros(padded(max(len(cuts), 1), bits=2), int)
    features = np.zeros((BLOCK, rows.features.shape[1], len(block_leaf), 1))
    for block, (leaf, index) in enumerate(cuts):
        block_leaf[block] = leaf
        features[: len(index), :, block, 0] = rows.features[index]
    shift = np.stack([(rows.label[index] - 0.5) @ rows.features[index] for index in by_leaf], axis=1)
    return block_leaf, Blocks(features, shift[..., None])
