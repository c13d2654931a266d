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


def reduce(spec: ModelSpec, data: ModelData) -> tuple[Layout, SufficientStats]:
    """The kernel's view of one fit, with one lane."""
    below, stats = leaves.reduce(spec, data)
    return Layout(tuple(_tier(level) for level in spec.levels), below), stats


def _tier(level: Level) -> Tier:
    prior = type(level.prior)(*(pad(part).T[..., None] for part in level.prior))
    anchor = None
    if level.anchor is not None:
        anchor = np.moveaxis(pad(level.anchor), 0, -1)[..., None]
        anchor[:, :, level.nodes.size :] = 0
    return Tier(pad(level.parent), pad(level.group), prior, anchor)
