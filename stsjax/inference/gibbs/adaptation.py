"""Warm-up for the Gibbs sampler: a wrapper around `sweep.step` that tunes its proposals.

The same step serves during and after warm-up, so that the sweep is compiled only once. After warm-up the
learning rate is zero, because proposals that kept adapting would not leave the posterior invariant.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from stsjax.inference.gibbs import streams, sweep
from stsjax.inference.gibbs.problem import ModelLayout, SufficientStats
from stsjax.inference.gibbs.proposals import Moments

MEMORY = 4  # Early in warm-up, the running averages remember about this many sweeps.
EARLY_PART = 4  # The early phase is the first 1 / EARLY_PART of warm-up.
TARGET_ACCEPTANCE = 0.8  # The interweaving step's size is tuned towards this acceptance probability.
STEP_SIZE_GAIN = 2.0  # The logarithm of that size adapts at this multiple of the learning rate.
INIT_STREAM = -1  # Sweep n uses stream n of the chain's key, which leaves this one for the starting state.


class AdaptiveState(NamedTuple):
    """A chain's state together with its tuning and the number of sweeps that it has taken."""

    position: sweep.SweepState
    tuning: sweep.Tuning
    sweeps: Int[Array, ""]


def init(key: streams.Key, layout: ModelLayout, stats: SufficientStats) -> AdaptiveState:
    """Draw a starting state from the chain's key, and centre the first proposals on it."""
    position = sweep.init(streams.fold(key, INIT_STREAM), layout, stats)
    tuning = sweep.Tuning(*jax.tree.map(lambda log: Moments(log, jnp.ones_like(log)), _logs(position)))
    if layout.leaves.latent_site:
        w = position.weights[-1]
        information = sweep.WeightInformation(jnp.zeros((len(w), len(w), len(key))), jnp.zeros_like(w))
        tuning = tuning._replace(log_step_size=jnp.zeros(len(key)), information=information)
    return AdaptiveState(position, tuning, jnp.zeros((), int))


def step(
    key: streams.Key, state: AdaptiveState, layout: ModelLayout, stats: SufficientStats, warmup: Array | int
) -> tuple[AdaptiveState, sweep.Info]:
    """Take one sweep, and learn from it if it is among the first `warmup`.

    `key` is the chain's key, which is the same in every call. The sweep's own key is derived from it.
    """
    position, info = sweep.step(streams.fold(key, state.sweeps), state.position, state.tuning, layout, stats)
    tuning = adapt(state.tuning, position, info, learning_rate(state.sweeps, warmup))
    return AdaptiveState(position, tuning, state.sweeps + 1), info


def adapt(tuning: sweep.Tuning, position: sweep.SweepState, info: sweep.Info, rate: Array) -> sweep.Tuning:
    """Update the tuning after a sweep, giving that sweep the weight `rate` in the running averages."""

    def update_moments(log: Array, moments: Moments) -> Moments:
        error = log - moments.mean
        deviation = jnp.sqrt((1 - rate) * moments.deviation**2 + rate * error**2)
        return Moments(moments.mean + rate * error, deviation)

    def update_average(old: Array, by_visit: Array) -> Array:
        return old + rate * (by_visit.mean(axis=0) - old)

    scales, residual = jax.tree.map(update_moments, _logs(position), (tuning.scales, tuning.residual))
    if info.acceptance is None or tuning.log_step_size is None:
        return sweep.Tuning(scales, residual)
    excess = jnp.sum(info.acceptance - TARGET_ACCEPTANCE, axis=0)
    log_step_size = jnp.minimum(tuning.log_step_size + STEP_SIZE_GAIN * rate * excess, 0.0)
    information = jax.tree.map(update_average, tuning.information, info.information)
    return sweep.Tuning(scales, residual, log_step_size, information)


def learning_rate(sweeps: Array, warmup: Array | int) -> Array:
    """Return the weight of the newest sweep in the running averages.

    The weight is constant early in warm-up, so that the starting values are forgotten. It then falls as it
    does in an ordinary average, and it is zero after warm-up.
    """
    return jnp.where(sweeps < warmup, 1 / (MEMORY + jnp.maximum(sweeps - warmup // EARLY_PART, 0)), 0.0)


def _logs(position: sweep.SweepState) -> tuple:
    """Return the variables that have Metropolis proposals: the log scales, log noise and log amplitude."""
    return position.log_scales, position.leaves.residual.logs
