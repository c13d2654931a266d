"""A second update in each sweep, in which the latent scores move along with what they depend on.

Latent scores pin the noise, the amplitude and the weights down far more tightly than their labels do, above
all where most labels sit at one end. So updates that hold the scores fixed take tiny steps. This one holds
fixed the scores' `Bounds.free` coordinates, and the two kinds together mix well (Yu and Meng 2011).

It is one Hamiltonian step on the noise, the amplitude, the graders and the weights (see `motion`). So it
can raise all scores together, or stretch them together with their noise.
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
from stsjax.inference.gibbs.residual import Variance
from stsjax.model.spec import Pooled

EFFECT_SHARE = 0.6  # of the text effect's variance: about what sets a row apart from the others in its leaf
# About what one row says of the logarithm of its standard deviation, as Fisher information.
FIXED_INFORMATION, MOVING_INFORMATION = 2.0, 0.5
JITTER = 0.35  # a step size is varied by up to this share, so that no trajectory is periodic
ACCEPTANCE, ADAPTATION = 0.8, 2.0  # warm-up's aim, and how fast it moves the step size's logarithm
# The steps of an array with more entries than this shrink by the fourth root, as their errors add up.
FEW_VARIABLES = 36
Variables = dict[str, tuple[Array, Array]]  # each one's value, and the information on it. Infinite: it stays.


class Weights(NamedTuple):
    by_level: tuple[Vectors, ...]
    log_scale: Float[Array, "feature group lane"]  # of the leaves


class Motion(NamedTuple):
    """The variables by which the weights move."""

    variables: Variables
    move: Callable[[Position], tuple[Float[Array, " lane"], Weights]]  # gives their log prior too


class Coordinates(NamedTuple):
    """A half's latent variables, held by their free coordinates."""

    # From the variances, the leaves' weights and `variables`: the log density with its Jacobian, and the
    # new latent variables.
    move: Callable[[Variance, Vectors, Position], tuple[Float[Array, " lane"], Any]]
    variables: Variables  # the half's own
    layout: rows.Layout
    information: Float[Array, "leaf lane"]  # of each leaf's rows, on the logarithm of their spread
    inertia: Float[Array, " lane"]  # the share of the scores' information on the weights that remains
    leapfrogs: int


def spreads(layout: rows.Layout, variance: Variance) -> list[Float[Array, "leaf lane"]]:
    """For each block, about the variance of a latent score around X w."""
    return [rows.block_variance(block, variance, EFFECT_SHARE) for block in layout.blocks]


def information(
    lower: np.ndarray, upper: np.ndarray, group: np.ndarray, size: int
) -> Float[np.ndarray, "group 1"]:
    """The information of each group's rows, from their bounds."""
    by_row = np.where(np.isinf(upper - lower), MOVING_INFORMATION, FIXED_INFORMATION)
    return np.bincount(group, by_row, size).astype(float)[:, None]


def update(
    key: streams.Key,
    layout: residual.Layout,
    state: residual.State,
    log_size: Float[Array, " lane"],
    held: Coordinates,
    motion: Motion,
    rate: Array,
) -> tuple[residual.State, Array, Weights, Any]:
    """The residual's new state, the new `log_size`, the weights and the half's latent variables.

    Warm-up adapts the step size, which is in standard deviations as the information gives them.
    """

    def moved(position: Position) -> tuple[Float[Array, " lane"], Weights, Any]:
        logs, (prior, weights) = {name: position[name] for name in state.logs}, motion.move(position)
        variance = partial(residual.band_variance, layout, logs)
        density, latent = held.move(variance, weights.by_level[-1], position)
        return density + prior + residual.log_prior(layout, logs), weights, latent

    variables = _deviations(layout, state, held) | held.variables | motion.variables
    jitter, u = streams.uniform(streams.fold(key, 0), (2, len(key)))
    size, position, sizes, momenta = jnp.exp(log_size) * (1 + JITTER * (2 * jitter - 1)), {}, {}, {}
    for number, (name, (value, own)) in enumerate(variables.items(), start=2):
        crowding = max(value[..., 0].size / FEW_VARIABLES, 1) ** 0.25
        position[name], sizes[name] = value, size / crowding * lax.rsqrt(own)
        momenta[name] = streams.normal(streams.fold(key, number), value.shape)
    position, gain = hamiltonian.step(lambda at: moved(at)[0], position, momenta, sizes, held.leapfrogs, u)
    chance = jnp.exp(jnp.minimum(jnp.nan_to_num(gain, nan=-jnp.inf), 0.0))
    log_size = jnp.minimum(log_size + ADAPTATION * rate * (chance - ACCEPTANCE), 0.0)
    return residual.moved(streams.fold(key, 1), layout, state, position), log_size, *moved(position)[1:]


def _deviations(layout: residual.Layout, state: residual.State, held: Coordinates) -> Variables:
    """The logarithms of the noise and the amplitude. Scores that follow them say less than fixed ones."""
    size, found = held.layout.size, {}
    share = jnp.minimum(held.information / (FIXED_INFORMATION * jnp.maximum(size.sum(axis=0), 1)), 1.0)
    by_group = residual.information(layout, state, share * size, held.layout.eigenvalue)
    for name, prior in sorted(layout.priors.items()):
        # A group with no rows stays put. Under a uniform prior it would often run into the upper end.
        known = (
            prior.scatter**-2 if isinstance(prior, Pooled) else jnp.where(by_group[name] > 0, 1.0, jnp.inf)
        )
        found[name] = state.logs[name], known + by_group[name]
    return found
