"""A second update in each sweep, in which the latent scores move along with what they depend on.

Latent scores pin the noise, the amplitude and the weights down far more tightly than their labels do, above
all where most labels sit at one end. So updates that hold the scores fixed take tiny steps. This one holds
fixed the scores' `Bounds.free` coordinates, and the two kinds together mix well (Yu and Meng 2011).

It is one Hamiltonian step on the noise, the amplitude, the graders and one shift of all the weights. So it
can raise all scores together, or stretch them together with their noise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from stsjax.inference.gibbs import hamiltonian, residual, rows, streams
from stsjax.inference.gibbs.hamiltonian import Position
from stsjax.inference.gibbs.messages import collect
from stsjax.inference.gibbs.residual import Variance
from stsjax.model.spec import Pooled

EFFECT_SHARE = 0.6  # of the text effect's variance: about what sets a row apart from the others in its leaf
# About what one row says of the logarithm of its standard deviation, as Fisher information.
FIXED_INFORMATION, MOVING_INFORMATION = 2.0, 0.5
JITTER = 0.35  # a step size is varied by up to this share, so that no trajectory is periodic
ACCEPTANCE, ADAPTATION = 0.8, 2.0  # warm-up's aim, and how fast it moves the step size's logarithm
Shift = Float[Array, "feature lane"]
Square = Float[Array, "feature feature lane"]


class Tuning(NamedTuple):
    """What warm-up learns."""

    log_size: Float[Array, " lane"]  # of the steps, in standard deviations as the information gives them
    information: Square  # of the labels on the shift


class ShiftTerms(NamedTuple):
    """The shift s has the log prior slope's - s' precision s / 2."""

    slope: Shift
    precision: Square
    information: Square  # that the latent scores have on it, if they stay where they are


class Coordinates(NamedTuple):
    """A half's latent variables, held by their free coordinates."""

    # From the variances, the shift and `others`: the log density with its Jacobian, and the new variables.
    move: Callable[[Variance, Shift, Position], tuple[Float[Array, " lane"], Any]]
    others: dict[str, tuple[Array, Array]]  # the half's own variables to update: value and information
    information: Float[Array, "leaf lane"]  # of each leaf's rows, on the noise and the amplitude
    inertia: Float[Array, " lane"]  # the share of the scores' information on a shift that remains
    leapfrogs: int


def init(features: int, lanes: int) -> Tuning:
    return Tuning(jnp.zeros(lanes), jnp.zeros((features, features, lanes)))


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
    tuning: Tuning,
    held: Coordinates,
    terms: ShiftTerms,
    rate: Array,
) -> tuple[residual.State, Tuning, Shift, Any]:
    """The residual's new state, the tuning, the weights' shift and the half's latent variables."""
    known = tuning.information + rate * (held.inertia * terms.information - tuning.information)
    whitening = _whitening(terms.precision + known)

    def moved(position: Position) -> tuple[Float[Array, " lane"], Shift, Any]:
        logs, shift = (
            {name: position[name] for name in state.logs},
            jnp.sum(whitening * position["shift"], axis=1),
        )
        density, latent = held.move(
            lambda values: residual.band_variance(layout, logs, values), shift, position
        )
        prior = jnp.sum(shift * (terms.slope - jnp.sum(terms.precision * shift, axis=1) / 2), axis=0)
        return density + prior + residual.log_prior(layout, logs), shift, latent

    variables = _deviations(layout, state, held.information) | held.others
    variables["shift"] = jnp.zeros_like(terms.slope), jnp.ones_like(terms.slope)
    jitter, u = streams.uniform(streams.fold(key, 0), (2, len(key)))
    size, position, sizes, momenta = jnp.exp(tuning.log_size) * (1 + JITTER * (2 * jitter - 1)), {}, {}, {}
    for number, (name, (value, own)) in enumerate(variables.items(), start=2):
        position[name], sizes[name] = value, size * own**-0.5
        momenta[name] = streams.normal(streams.fold(key, number), value.shape)
    position, gain = hamiltonian.step(lambda at: moved(at)[0], position, momenta, sizes, held.leapfrogs, u)
    chance = jnp.exp(jnp.minimum(jnp.nan_to_num(gain, nan=-jnp.inf), 0.0))
    tuning = Tuning(jnp.minimum(tuning.log_size + ADAPTATION * rate * (chance - ACCEPTANCE), 0.0), known)
    return residual.moved(streams.fold(key, 1), layout, state, position), tuning, *moved(position)[1:]


def _deviations(
    layout: residual.Layout, state: residual.State, by_leaf: Array
) -> dict[str, tuple[Array, Array]]:
    """The logarithms of the noise and the amplitude, with their information."""
    by_group, found = collect(by_leaf, layout.group, len(state.logs["noise"])), {}
    for name, prior in sorted(layout.priors.items()):
        # A group with no rows stays put. Under a uniform prior it would often run into the upper end.
        known = prior.scatter**-2 if isinstance(prior, Pooled) else jnp.where(by_group > 0, 1.0, jnp.inf)
        found[name] = state.logs[name], known + by_group
    return found


def _whitening(precision: Square) -> Square:
    """W such that W W' is the inverse, or zero where there is none, as when no node may shift."""
    factor = jnp.linalg.cholesky(jnp.moveaxis(precision, -1, 0))
    inverse = solve_triangular(factor, jnp.broadcast_to(jnp.eye(len(precision)), factor.shape), lower=True)
    return jnp.where(jnp.isfinite(inverse).all(axis=(1, 2)), inverse.T, 0.0)
