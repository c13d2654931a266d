"""How the weights move during interweaving.

One shift is added to the weights of all nodes that have only latent scores below them. Each leaf's weights
also move on their own, as w = parent + scale * distance, and so does that level's scale.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from stsjax.inference.gibbs import trials
from stsjax.inference.gibbs.hamiltonian import Position
from stsjax.inference.gibbs.interweaving import Motion, Weights
from stsjax.inference.gibbs.messages import Message, Vectors, add, collect, gather
from stsjax.inference.gibbs.problem import Layout
from stsjax.inference.gibbs.products import by_lane
from stsjax.model.spec import LogNormal

Shift = Float[Array, "feature lane"]
Square = Float[Array, "feature feature lane"]
Logs = tuple[Float[Array, "feature group lane"], ...]  # of each level's scales


class Information(NamedTuple):
    """What the latent scores say of the weights, if they stay where they are."""

    shift: Square
    distance: Vectors  # an upper bound, which holds however alike the features are

    @classmethod
    def zero(cls, features: int, leaves: int, lanes: int) -> "Information":
        return cls(jnp.zeros((features, features, lanes)), jnp.zeros((features, leaves, lanes)))

    @classmethod
    def of(cls, layout: Layout, logs: Logs, from_labels: Message) -> "Information":
        assert layout.shifting is not None
        precision, scale = from_labels[:, :-1], gather(jnp.exp(logs[-1]), layout.tiers[-1].group)
        bound = scale * add(jnp.abs(row) * own for row, own in zip(precision, scale, strict=True))
        return cls(jnp.sum(layout.shifting[-1] * precision, axis=2), bound)


def motion(layout: Layout, weights: tuple[Vectors, ...], logs: Logs, known: Information) -> Motion:
    assert layout.shifting is not None
    shifting, tier = layout.shifting, layout.tiers[-1]
    slope, precision = _shift_prior(layout, weights, logs)
    whitening = _whitening(precision + known.shift)
    variables = {"shift": (jnp.zeros_like(slope), jnp.ones_like(slope))}

    def shifted(position: Position) -> tuple[Float[Array, " lane"], Weights]:
        shift = jnp.sum(whitening * position["shift"], axis=1)
        prior = jnp.sum(shift * (slope - jnp.sum(precision * shift, axis=1) / 2), axis=0)
        moved = tuple(w + shifts * shift[:, None] for w, shifts in zip(weights, shifting, strict=True))
        return prior, Weights(moved, logs[-1])

    # Under a uniform prior a scale ranges too widely for any one step size.
    if len(weights) == 1 or tier.anchor is not None or not isinstance(tier.prior, LogNormal):
        return Motion(variables, shifted)

    def scattered(position: Position) -> tuple[Float[Array, " lane"], Weights]:
        (prior, ((*above, w), _)), log = shifted(position), position["scale"]
        change = gather(jnp.exp(log), tier.group) * position["distance"] - gap
        prior += by_lane(trials.log_prior(tier.prior, log)) - 0.5 * by_lane(position["distance"] ** 2)
        return prior, Weights((*above, w + moves * change), log)

    # Only a leaf that shifts along with its parent moves, and only the scales of groups of such leaves.
    moves, gap = (
        shifting[-1] * gather(shifting[-2], tier.parent),
        weights[-1] - gather(weights[-2], tier.parent),
    )
    on_distance = jnp.where(moves > 0, known.distance, jnp.inf)
    on_scale = tier.prior.scale**-2 + collect(on_distance, tier.group, logs[-1].shape[1])
    variables["distance"] = gap * gather(jnp.exp(-logs[-1]), tier.group), 1 + on_distance
    variables["scale"] = logs[-1], on_scale
    return Motion(variables, scattered)


def _shift_prior(layout: Layout, weights: tuple[Vectors, ...], logs: Logs) -> tuple[Shift, Square]:
    """The shift s has the log prior slope's - s' precision s / 2.

    A node and its parent that both shift keep their distance, so few terms of the prior change.
    """
    assert layout.shifting is not None
    features, _, lanes = weights[0].shape
    pull, diagonal, anchors = [], [], jnp.zeros((features, features, lanes))
    above, above_shifts = jnp.zeros((features, 1, lanes)), jnp.zeros((1, 1))
    for tier, shifts, w, log in zip(layout.tiers, layout.shifting, weights, logs, strict=True):
        precision = (shifts - gather(above_shifts, tier.parent)) * gather(jnp.exp(-2 * log), tier.group)
        pull.append(jnp.sum(precision * (gather(above, tier.parent) - w), axis=1))
        diagonal.append(precision.sum(axis=1))
        if tier.anchor is not None:
            anchor = shifts * jnp.sum(tier.anchor[:, :-1, None] * tier.anchor[:, None], axis=0)
            pull.append(jnp.sum(anchor[:, -1] - jnp.sum(anchor[:, :-1] * w, axis=1), axis=1))
            anchors += anchor[:, :-1].sum(axis=2)
        above, above_shifts = w, shifts
    return add(pull), anchors + jnp.eye(features)[..., None] * sum(diagonal)


def _whitening(precision: Square) -> Square:
    """W such that W W' is the inverse, or zero where there is none, as when no node may shift."""
    factor = jnp.linalg.cholesky(jnp.moveaxis(precision, -1, 0))
    inverse = solve_triangular(factor, jnp.broadcast_to(jnp.eye(len(precision)), factor.shape), lower=True)
    return jnp.where(jnp.isfinite(inverse).all(axis=(1, 2)), inverse.T, 0.0)
