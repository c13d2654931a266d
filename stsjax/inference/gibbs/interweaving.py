"""The interweaving step (Yu and Meng 2011), in which latent scores move together with their parameters.

Latent scores constrain the noise, the amplitude and the weights far more tightly than the labels do,
especially when most labels lie at one end of the range. Updates that condition on the scores therefore take
tiny steps. This update conditions instead on *ancillary* coordinates of the scores, whose distribution
hardly depends on the parameters (see `Bounds.to_ancillary`). Alternating the two updates mixes well.

The update is one Hamiltonian step on the noise, the amplitude, the graders' variables and the weights (see
`weight_moves`). It can therefore raise all scores together, or stretch them together with their noise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import hamiltonian, residual, rows, streams
from stsjax.inference.gibbs.hamiltonian import Position
from stsjax.inference.gibbs.messages import Vectors
from stsjax.inference.gibbs.residual import ResidualLayout, ResidualState, ResidualTuning, Variance
from stsjax.model.spec import Pooled

EFFECT_SHARE = 0.6  # About this share of the text effect's variance differs between the rows of a leaf.
# One row gives about this much Fisher information about the logarithm of its standard deviation, if its
# score stays fixed in this step and if it moves.
FIXED_INFORMATION, MOVING_INFORMATION = 2.0, 0.5
LEAPFROGS = 12
JITTER = 0.35  # The step size varies at random by up to this share, so that no trajectory is periodic.
# Integration errors add up over variables. An array with more entries than this therefore has its step size
# divided by the fourth root of the ratio.
FEW_VARIABLES = 36
# This maps each variable's name to its value and the information about it, which scales its step size.
# A variable with infinite information does not move.
Variables = dict[str, tuple[Array, Array]]


class Weights(NamedTuple):
    """The weights of every level, and the log scales of the leaves."""

    by_level: tuple[Vectors, ...]
    leaf_log_scale: Float[Array, "feature group lane"]


class WeightMove(NamedTuple):
    """The variables that move the weights, and a function from their values to (log prior, weights)."""

    variables: Variables
    move: Callable[[Position], tuple[Float[Array, " lane"], Weights]]


class Ancillary(NamedTuple):
    """An augmentation's latent variables as a function of the parameters, at fixed ancillary coordinates.

    Attributes:
        move: Maps the variances, the leaves' weights and the values of `variables` to the log density,
            including its Jacobian, and to the new latent variables.
        variables: The augmentation's own parameters, which the step moves too.
        layout: The layout of the rows.
        information: The information that each leaf's rows give about their log standard deviation.
        retained_share: The share of the scores' information about the weights that remains in this step.
    """

    move: Callable[[Variance, Vectors, Position], tuple[Float[Array, " lane"], Any]]
    variables: Variables
    layout: rows.RowLayout
    information: Float[Array, "leaf lane"]
    retained_share: Float[Array, " lane"]


def score_variances(layout: rows.RowLayout, variance: Variance) -> list[Float[Array, "leaf lane"]]:
    """Return, for each block, the approximate variance of a latent score around X w."""
    return [rows.block_variance(block, variance, EFFECT_SHARE) for block in layout.blocks]


def information(
    lower: np.ndarray, upper: np.ndarray, group: np.ndarray, size: int
) -> Float[np.ndarray, "group 1"]:
    """Estimate from the rows' bounds the information about each group's log standard deviation."""
    by_row = np.where(np.isinf(upper - lower), MOVING_INFORMATION, FIXED_INFORMATION)
    return np.bincount(group, by_row, size).astype(float)[:, None]


def residual_variables(
    state: ResidualState, tuning: ResidualTuning, layout: ResidualLayout, ancillary: Ancillary
) -> Variables:
    """Return the log noise and the log amplitude, each with the information about it in this step.

    Scores that move with these variables give less information about them than fixed scores do.
    """
    size, found = ancillary.layout.size, {}
    share = jnp.minimum(ancillary.information / (FIXED_INFORMATION * jnp.maximum(size.sum(axis=0), 1)), 1.0)
    from_rows = residual.information(layout, tuning, share * size, ancillary.layout.eigenvalue)
    for name, prior in layout.priors.items():
        # Under a uniform prior, a group without rows stays fixed, since it would often cross the upper bound.
        from_uniform = jnp.where(from_rows[name] > 0, 1.0, jnp.inf)
        from_prior = prior.scatter**-2 if isinstance(prior, Pooled) else from_uniform
        found[name] = state.logs[name], from_prior + from_rows[name]
    return found


def update(
    key: streams.Key,
    layout: ResidualLayout,
    deviations: Variables,
    ancillary: Ancillary,
    weight_move: WeightMove,
    log_step_size: Float[Array, " lane"],
) -> tuple[ResidualState, Weights, Any, Float[Array, " lane"]]:
    """Return the residual state, the weights, the latent variables and the acceptance probability of a step.

    `deviations` is the result of `residual_variables`. The step size is measured in the standard deviations
    that each variable's information implies.
    """

    def evaluate(position: Position) -> tuple[Float[Array, " lane"], Position, Weights, Any]:
        logs, (prior, weights) = {name: position[name] for name in deviations}, weight_move.move(position)
        variance = partial(residual.band_variance, layout, logs)
        density, latent = ancillary.move(variance, weights.by_level[-1], position)
        return density + prior + residual.log_prior(layout, logs), logs, weights, latent

    variables = deviations | ancillary.variables | weight_move.variables
    uniform_key, typical_key, *momentum_keys = streams.split(key, 2 + len(variables))
    jitter, u = streams.uniform(uniform_key, (2, len(key)))
    size, position, sizes, momenta = jnp.exp(log_step_size) * (1 + JITTER * (2 * jitter - 1)), {}, {}, {}
    for momentum_key, (name, (value, precision)) in zip(momentum_keys, variables.items(), strict=True):
        crowding = max(value[..., 0].size / FEW_VARIABLES, 1) ** 0.25
        position[name], sizes[name] = value, size / crowding * lax.rsqrt(precision)
        momenta[name] = streams.normal(momentum_key, value.shape)
    end, acceptance = hamiltonian.step(lambda at: evaluate(at)[0], position, momenta, sizes, LEAPFROGS, u)
    _, logs, weights, latent = evaluate(end)
    state = residual.draw_typical(streams.split(typical_key, len(logs)), layout, logs)
    return state, weights, latent, acceptance
