"""The kernel's exact quantities at given standard deviations. Only this module reaches into a sweep."""

from typing import NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from stsjax.inference.gibbs import compiler, leaves, messages, problem, proposals, residual, sweep


class Exact(NamedTuple):
    log_marginal: float
    mean: np.ndarray  # of all weights, level after level
    covariance: np.ndarray


def exact(spec, rows, values):
    """The log marginal from the way up, and the weights' moments from the way down.

    A draw is affine in its normals, so one lane of zeros and one for each unit vector give its moments.
    """
    layout, stats = problem.reduce(spec, rows)
    with jax.enable_x64(True):
        total, weights = jax.device_get(_up_and_down(layout, stats, *_arrays(spec, layout, values)))
    by_level = zip(spec.levels, weights, strict=True)
    draws = np.hstack([w[:, : level.nodes.size].T.reshape(w.shape[-1], -1) for level, w in by_level])
    return Exact(float(total), draws[0], (draws[1:] - draws[0]).T @ (draws[1:] - draws[0]))


def scale_update(spec, rows, values, depth, above):
    """Update one level's scales. For each feature: the trial scales, their gains, and the scales chosen."""
    layout, stats = problem.reduce(spec, rows)
    groups, choose, seen = spec.levels[depth].groups.size, proposals.choose, []

    def record(*words):
        tried, gain, chosen = (np.ascontiguousarray(part).view(float)[..., 0] for part in words)
        seen.append((np.exp(tried)[:, :groups, 0], gain[:, :groups, 0].copy(), np.exp(chosen)[:groups, 0]))

    def spy(tried, gain):
        chosen = choose(tried, gain)
        # A callback may run on a thread outside the float64 scope, so the numbers travel as raw bits.
        words = [jax.lax.bitcast_convert_type(part, jnp.uint32) for part in (tried.log, gain, chosen)]
        jax.debug.callback(record, *words, ordered=True)
        return chosen

    def update(layout, stats, scales, logs, above):
        log, incoming = jnp.log(scales[depth]), _up(layout, stats, scales, logs)[1][depth]
        moments, level = proposals.Moments(log, jnp.full_like(log, 0.5)), layout.levels[depth]
        proposed = proposals.propose(jnp.ones(1, jnp.uint64), log, moments, level.prior)
        return sweep.update_scales(proposed, log, level, incoming, above)

    with jax.enable_x64(True), mock.patch.object(proposals, "choose", spy):
        jax.jit(update)(layout, stats, *_arrays(spec, layout, values), _lane(above))
        jax.effects_barrier()
    return seen


def _lane(array):
    """From the axes (node, ...) to (..., padded node, lane)."""
    return array[np.minimum(np.arange(compiler.padded(len(array))), len(array) - 1)].T[..., None]


def _arrays(spec, layout, values):
    scales = [_lane(values[f"scale_{level.nodes.name}"]) for level in spec.levels]
    floors = {name: getattr(prior, "floor", 0.0) for name, prior in layout.leaves.residual.priors.items()}
    return scales, {name: np.log(_lane(values[name]) - floor) for name, floor in floors.items()}


def _up(layout, stats, scales, logs):
    """The log marginal, and each level's incoming message and steps."""
    state = leaves.LeafState(residual.ResidualState(logs, {}), {"score": None})
    message, bands = leaves.message(state, layout.leaves, stats), stats["score"]
    noise = residual.band_variance(layout.leaves.residual, logs, bands.eigenvalue)
    total = -0.5 * jnp.sum(bands.gram[:, -1, -1] / noise + bands.size * jnp.log(2 * jnp.pi * noise))
    incoming, passed = {}, {}
    for depth, level in reversed(list(enumerate(layout.levels))):
        if level.anchor is not None:
            message += jnp.sum(level.anchor[:, :-1, None] * level.anchor[:, None], axis=0)
            total -= 0.5 * jnp.sum(level.anchor[:, -1] ** 2)
        variance = messages.gather(scales[depth] ** 2, level.group)
        outgoing, steps = messages.integrate(message, variance)
        total += 0.5 * jnp.sum(
            jnp.log(steps.shrink) + variance[..., 0] * steps.row[:, -1] ** 2 / steps.shrink
        )
        incoming[depth], passed[depth] = message, (steps, variance)
        message = messages.collect(
            outgoing, level.parent, len(layout.levels[depth - 1].parent) if depth else 1
        )
    return total, incoming, passed


@jax.jit
def _up_and_down(layout, stats, scales, logs):
    total, _, passed = _up(layout, stats, scales, logs)
    features, sizes = len(scales[0]), [len(level.parent) for level in layout.levels]
    lanes = features * sum(sizes) + 1
    normals = np.split(np.eye(lanes)[1:].reshape(features, -1, lanes), np.cumsum(sizes)[:-1], axis=1)
    weights = [jnp.zeros((features, 1, lanes))]
    for depth, level in enumerate(layout.levels):
        steps, variance = jax.tree.map(lambda part: part.repeat(lanes, axis=-1), passed[depth])
        weights.append(
            messages.draw(steps, variance, messages.gather(weights[-1], level.parent), normals[depth])
        )
    return total, weights[1:]
