"""Reduction of a model's spec and its data to the arrays that the Gibbs sampler reads."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.inference.gibbs import leaves
from stsjax.inference.gibbs.compiler import pad
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.model.spec import Level, LogNormal, ModelData, ModelSpec, Uniform


class LevelLayout(NamedTuple):
    """The arrays of one `Level` of the tree, padded and with the features as their first axis."""

    parent: Int[Any, " node"]
    group: Int[Any, " node"]
    prior: Uniform | LogNormal  # Its parameters have the axes (feature, group, 1).
    anchor: Float[Any, "feature feature+1 node 1"] | None


class ModelLayout(NamedTuple):
    """The arrays that all lanes of a batch share. Fits can run in one batch if their layouts are equal.

    Attributes:
        levels: The levels of the tree, from the roots down.
        leaves: The layout of the likelihoods, the noise and the amplitude.
        shifting: For each level, 1 for the nodes whose weights the interweaving step shifts, and 0 for the
            others. It is empty if the model has no latent scores.
    """

    levels: tuple[LevelLayout, ...]
    leaves: leaves.LeafLayout
    shifting: tuple[Float[Any, "node 1"], ...]


def reduce(spec: ModelSpec, data: ModelData) -> tuple[ModelLayout, SufficientStats]:
    """Reduce one fit to its layout and to statistics with a single lane."""
    leaf_layout, stats = leaves.reduce(spec, data)
    levels = tuple(_level_layout(level) for level in spec.levels)
    shifting = _shifting(spec, data, levels) if leaf_layout.latent_site else ()
    return ModelLayout(levels, leaf_layout, shifting), stats


def _shifting(spec: ModelSpec, data: ModelData, levels: tuple[LevelLayout, ...]) -> tuple[np.ndarray, ...]:
    """Mark the nodes whose rows all have latent scores. A node without rows is marked if its parent is.

    The interweaving step ignores all other rows, so no node is marked if any leaf has rows of both kinds.
    """
    latent, node = np.array([each.unit_scale for each in spec.likelihoods])[data.family], data.leaf
    disjoint, counts = not np.intersect1d(node[latent], node[~latent]).size, []
    for level in reversed(levels):
        counts.append([np.bincount(node[rows], minlength=len(level.parent)) for rows in (latent, ~latent)])
        node = level.parent[node]
    found = [np.zeros(1, bool)]
    for level, (own, others) in zip(levels, reversed(counts), strict=True):
        found.append(disjoint & (others == 0) & ((own > 0) | found[-1][level.parent]))
    return tuple(each[:, None].astype(float) for each in found[1:])


def _level_layout(level: Level) -> LevelLayout:
    prior = type(level.prior)(*(pad(part).T[..., None] for part in level.prior))
    anchor = None
    if level.anchor is not None:
        anchor = np.moveaxis(pad(level.anchor), 0, -1)[..., None]
        anchor[:, :, level.nodes.size :] = 0
    return LevelLayout(pad(level.parent), pad(level.group), prior, anchor)
