"""A spec and its data, reduced to the arrays that the kernel reads."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.inference.gibbs import leaves
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.padding import pad
from stsjax.model.spec import Level, LogNormal, ModelData, ModelSpec, Uniform


class Tier(NamedTuple):
    """A `Level` without its names, padded, and with the features first."""

    parent: Int[Any, " node"]
    group: Int[Any, " node"]
    prior: Uniform | LogNormal  # feature, group, 1
    anchor: Float[Any, "feature feature+1 node 1"] | None


class Layout(NamedTuple):
    """What all lanes of a batch share. Fits with equal layouts can run side by side."""

    tiers: tuple[Tier, ...]
    leaves: leaves.Layout
    # By level, where there is interweaving: 1 for the nodes whose weights it shifts, and else 0.
    shifting: tuple[Float[Any, "node 1"], ...] | None = None


def reduce(spec: ModelSpec, data: ModelData) -> tuple[Layout, SufficientStats]:
    """The kernel's view of one fit, with one lane."""
    below, stats = leaves.reduce(spec, data)
    tiers = tuple(_tier(level) for level in spec.levels)
    return Layout(tiers, below, _shifting(spec, data, tiers) if stats.keys() & leaves.HOLD else None), stats


def _shifting(spec: ModelSpec, data: ModelData, tiers: tuple[Tier, ...]) -> tuple[np.ndarray, ...]:
    """Nodes shift if all their rows have latent scores, and a node with no rows follows its parent.

    The update sees no other rows, so nothing shifts if a leaf has both kinds.
    """
    latent, node = np.array([each.unit_scale for each in spec.likelihoods])[data.family], data.leaf
    apart, counts = not np.intersect1d(node[latent], node[~latent]).size, []
    for tier in reversed(tiers):
        counts.append([np.bincount(node[rows], minlength=len(tier.parent)) for rows in (latent, ~latent)])
        node = tier.parent[node]
    found = [np.zeros(1, bool)]
    for tier, (own, others) in zip(tiers, reversed(counts), strict=True):
        found.append(apart & (others == 0) & ((own > 0) | found[-1][tier.parent]))
    return tuple(each[:, None].astype(float) for each in found[1:])


def _tier(level: Level) -> Tier:
    prior = type(level.prior)(*(pad(part).T[..., None] for part in level.prior))
    anchor = None
    if level.anchor is not None:
        anchor = np.moveaxis(pad(level.anchor), 0, -1)[..., None]
        anchor[:, :, level.nodes.size :] = 0
    return Tier(pad(level.parent), pad(level.group), prior, anchor)
