"""The ways in which the weights move in the interweaving step.

One common shift is added to the weights of all nodes that have only latent scores below them. The leaves'
weights and scales also move, in the non-centred parametrisation w = parent + scale * distance.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from stsjax.inference.gibbs import proposals
from stsjax.inference.gibbs.compiler import add, sum_by_lane
from stsjax.inference.gibbs.interweaving import Position, WeightMove, Weights
from stsjax.inference.gibbs.messages import Message, Vectors, collect, gather
from stsjax.inference.gibbs.problem import ModelLayout
from stsjax.model.spec import LogNormal

Square = Float[Array, "feature feature lane"]
LogScales = tuple[Float[Array, "feature group lane"], ...]  # This has one entry for each level.


class WeightInformation(NamedTuple):
    """The Fisher information that the latent scores give about the common shift and the leaves' distances.

    The information about the distances is a diagonal upper bound, which holds even for collinear features.
    """

    shift: Square
    distance: Vectors


def information(
    layout: ModelLayout, log_scales: LogScales, from_labels: Message, share: Float[Array, " lane"]
) -> WeightInformation:
    """Compute the information in the labels' message, and return the given `share` of it."""
    precision, scale = from_labels[:, :-1], gather(jnp.exp(log_scales[-1]), layout.levels[-1].group)
    bound = scale * add(jnp.abs(row) * own for row, own in zip(precision, scale, strict=True))
    return WeightInformation(share * jnp.sum(layout.shifting[-1] * precision, axis=2), share * bound)


def build(
    layout: ModelLayout, weights: tuple[Vectors, ...], log_scales: LogScales, known: WeightInformation
) -> WeightMove:
    """Define the variables that move the weights from their current values, scaled by `known`."""
    shifting, level = layout.shifting, layout.levels[-1]
    slope, precision = _shift_prior(layout, weights, log_scales)
    whitening = _whitening(precision + known.shift)
    variables = {"shift": (jnp.zeros_like(slope), jnp.ones_like(slope))}

    def move_together(position: Position) -> tuple[Float[Array, " lane"], Weights]:
        shift = jnp.sum(whitening * position["shift"], axis=1)
        prior = jnp.sum(shift * (slope - jnp.sum(precision * shift, axis=1) / 2), axis=0)
        moved = tuple(w + shifts * shift[:, None] for w, shifts in zip(weights, shifting, strict=True))
        return prior, Weights(moved, log_scales[-1])

    # The leaves move on their own only if they have parents, no anchor and a log-normal prior. Under a
    # uniform prior, a scale ranges too widely for any one step size.
    if len(weights) == 1 or level.anchor is not None or not isinstance(level.prior, LogNormal):
        return WeightMove(variables, move_together)

    def move_leaves_too(position: Position) -> tuple[Float[Array, " lane"], Weights]:
        (prior, ((*above, w), _)), log = move_together(position), position["scale"]
        change = gather(jnp.exp(log), level.group) * position["distance"] - gap
        prior += sum_by_lane(proposals.log_prior(level.prior, log))
        prior -= 0.5 * sum_by_lane(position["distance"] ** 2)
        return prior, Weights((*above, w + moves * change), log)

    # A leaf moves only if it shifts together with its parent, and a scale only if all its leaves move.
    moves = shifting[-1] * gather(shifting[-2], level.parent)
    gap = weights[-1] - gather(weights[-2], level.parent)
    on_distance = jnp.where(moves > 0, known.distance, jnp.inf)
    on_scale = level.prior.scale**-2 + collect(on_distance, level.group, log_scales[-1].shape[1])
    variables["distance"] = gap * gather(jnp.exp(-log_scales[-1]), level.group), 1 + on_distance
    variables["scale"] = log_scales[-1], on_scale
    return WeightMove(variables, move_leaves_too)


def _shift_prior(
    layout: ModelLayout, weights: tuple[Vectors, ...], log_scales: LogScales
) -> tuple[Float[Array, "feature lane"], Square]:
    """Return (slope, precision) such that a shift s changes the log prior by slope's - s' precision s / 2.

    A node that shifts together with its parent keeps its distance, so few terms of the prior change.
    """
    features, _, lanes = weights[0].shape
    slopes, diagonal, anchors = [], [], jnp.zeros((features, features, lanes))
    above, above_shifts = jnp.zeros((features, 1, lanes)), jnp.zeros((1, 1))
    for level, shifts, w, log in zip(layout.levels, layout.shifting, weights, log_scales, strict=True):
        precision = (shifts - gather(above_shifts, level.parent)) * gather(jnp.exp(-2 * log), level.group)
        slopes.append(jnp.sum(precision * (gather(above, level.parent) - w), axis=1))
        diagonal.append(precision.sum(axis=1))
        if level.anchor is not None:
            anchor = shifts * jnp.sum(level.anchor[:, :-1, None] * level.anchor[:, None], axis=0)
            slopes.append(jnp.sum(anchor[:, -1] - jnp.sum(anchor[:, :-1] * w, axis=1), axis=1))
            anchors += anchor[:, :-1].sum(axis=2)
        above, above_shifts = w, shifts
    return add(slopes), anchors + jnp.eye(features)[..., None] * sum(diagonal)


def _whitening(precision: Square) -> Square:
    """Return W with W W' = inv(precision). It is zero if the precision is singular, as when nothing moves."""
    factor = jnp.linalg.cholesky(jnp.moveaxis(precision, -1, 0))
    inverse = solve_triangular(factor, jnp.broadcast_to(jnp.eye(len(precision)), factor.shape), lower=True)
    return jnp.where(jnp.isfinite(inverse).all(axis=(1, 2)), inverse.T, 0.0)
