"""One sweep of the collapsed sampler: scales bottom up, weights top down, then the leaves' variables."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import interweaving, leaves, logarithm, motion, streams, trials
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.messages import (
    FEW_NODES,
    Message,
    Pivot,
    Vectors,
    add_variance,
    at,
    cells,
    collect,
    draw,
    gather,
    integrate,
    slope,
)
from stsjax.inference.gibbs.problem import Layout, Tier


class Tuning(NamedTuple):
    """What warm-up learns for interweaving."""

    log_size: Float[Array, " lane"]  # of the steps
    information: motion.Information


class State(NamedTuple):
    number: Array  # of sweeps so far
    scales: tuple[trials.AdaptiveState, ...]  # by level: feature, group, lane
    weights: tuple[Vectors, ...]
    means: tuple[Vectors, ...]  # of the weights, given everything else
    leaves: leaves.State
    tuning: Tuning | None


def init(key: streams.Key, layout: Layout, stats: SufficientStats) -> State:
    """The first state. It takes the random stream -1, since sweep n takes the stream n."""
    key, scales, weights = streams.fold(key, -1), [], []
    for depth, tier in enumerate(layout.tiers):
        features, groups, _ = tier.prior[0].shape
        scales.append(trials.init(streams.fold(key, depth), tier.prior, (features, groups, len(key))))
        weights.append(jnp.zeros((features, len(tier.parent), len(key))))
    below = leaves.init(streams.fold(key, len(scales)), layout.leaves, stats)
    tuning = None
    if layout.shifting is not None:
        tuning = Tuning(jnp.zeros(len(key)), motion.Information.zero(*weights[-1].shape))
    return State(jnp.zeros((), int), tuple(scales), tuple(weights), tuple(weights), below, tuning)


def sweep(
    key: streams.Key, layout: Layout, stats: SufficientStats, state: State, warmup: Array | int
) -> State:
    """Update every variable once. `key` is the chain's own, and the same at every sweep.

    Within a sweep, the leaves take the random stream 0, and level d takes 2d + 1 for its scales and 2d + 2
    for its weights. With latent scores, visit v takes the stream -1 - v for the leaves and for interweaving.
    """
    key, rate = streams.fold(key, state.number), trials.learning_rate(state.number, warmup)
    origin = jnp.zeros_like(state.weights[0][:, :1])
    message = from_labels = leaves.message(layout.leaves, stats, state.leaves)
    scales, passed = list(state.scales), {}
    for depth, tier in reversed(list(enumerate(layout.tiers))):
        above = state.weights[depth - 1] if depth else origin
        if tier.anchor is not None:
            message += jnp.sum(tier.anchor[:, :-1, None] * tier.anchor[:, None], axis=0)
        log = update_scales(streams.fold(key, 2 * depth + 1), tier, scales[depth], message, above)
        scales[depth] = trials.learn(scales[depth], log, rate)
        variance = gather(jnp.exp(2 * log), tier.group)
        outgoing, steps = integrate(message, variance)
        passed[depth] = outgoing, steps, variance
        message = collect(outgoing, tier.parent, above.shape[1])

    weights, means = [origin], [origin]
    for depth, tier in enumerate(layout.tiers):
        outgoing, steps, variance = passed[depth]
        keys = streams.split(streams.fold(key, 2 * depth + 2), len(tier.parent))
        normals = streams.normal(keys, cells(variance).shape).reshape(variance.shape)
        weights.append(draw(steps, variance, gather(weights[-1], tier.parent), normals))
        centre = gather(means[-1], tier.parent)
        means.append(centre + variance * slope(outgoing, centre))
    state = state._replace(
        number=state.number + 1, scales=tuple(scales), weights=tuple(weights[1:]), means=tuple(means[1:])
    )

    def update_leaves(key: streams.Key, state: State) -> State:
        stream, w = streams.fold(key, 0), state.weights[-1]
        return state._replace(leaves=leaves.update(stream, layout.leaves, stats, state.leaves, w, rate))

    def visit_rows(number: Array, state: State) -> State:
        own = streams.fold(key, -1 - number)
        return _interweave(streams.fold(own, -1), layout, stats, update_leaves(own, state), from_labels, rate)

    if layout.shifting is None:
        return update_leaves(key, state)
    return lax.fori_loop(0, visits(layout), visit_rows, state)


def visits(layout: Layout) -> int:
    """How often a sweep visits the latent scores.

    The noise and the amplitude mix slowest, and move only then. So a second visit nearly doubles the least
    ESS, and is made wherever the pass through the tree has more numbers to read.
    """
    features, count = len(layout.tiers[-1].prior[0]), len(layout.tiers[-1].parent)
    return 2 if count * features**3 > sum(map(jnp.size, jax.tree.leaves(layout.leaves))) else 1


def _interweave(
    key: streams.Key, layout: Layout, stats: SufficientStats, state: State, from_labels: Message, rate: Array
) -> State:
    assert state.tuning is not None
    logs = tuple(scale.log for scale in state.scales)
    name, held = leaves.hold(layout.leaves, stats, state.leaves, state.weights[-1])
    known = jax.tree.map(
        lambda old, new: old + rate * (held.inertia * new - old),
        state.tuning.information,
        motion.Information.of(layout, logs, from_labels),
    )
    moving = motion.motion(layout, state.weights, logs, known)
    residual, log_size, weights, latent = interweaving.update(
        key, layout.leaves.residual, state.leaves.residual, state.tuning.log_size, held, moving, rate
    )
    return state._replace(
        scales=(*state.scales[:-1], state.scales[-1]._replace(log=weights.log_scale)),
        weights=weights.by_level,
        leaves=leaves.State(residual, state.leaves.latent | {name: latent}),
        tuning=Tuning(log_size, known),
    )


def update_scales(
    key: streams.Key, tier: Tier, adaptive: trials.AdaptiveState, incoming: Message, above: Vectors
) -> Float[Array, "feature group lane"]:
    """Update a level's log scales in turn, given the weights above it and with all others integrated out.

    With the outgoing message (Λ, h) and g = h - Λ parent, a change Δ in the variance of coordinate i adds
    (Δ g[i]**2 / d - log d) / 2 to each node's log marginal, where d = 1 + Δ Λ[i, i].
    """
    variance = jnp.exp(2 * adaptive.log)
    outgoing, _ = integrate(incoming, gather(variance, tier.group))
    centred = outgoing.at[:, -1].set(slope(outgoing, gather(above, tier.parent)))

    def update(pivot: Pivot, step: tuple[Array, Array, trials.Trials]) -> tuple[Pivot, Array]:
        i, old, tried = step
        precision, g = (part.reshape(incoming.shape[2:]) for part in (at(pivot.row, i), pivot.row[-1]))
        change = gather(jnp.exp(2 * tried.log[1:]) - old, tier.group)
        d = 1 + change * precision
        gain = 0.5 * (collect(change * g**2 / d, tier.group, len(old)) - _log_sum(d, tier.group, len(old)))
        log = trials.choose(tried, jnp.pad(gain, [(1, 0), (0, 0), (0, 0)]))  # trial 0 is the current value
        return add_variance(pivot, i, cells(gather(jnp.exp(2 * log) - old, tier.group)))[0], log

    tried = jax.tree.map(lambda part: part.swapaxes(0, 1), trials.propose(key, adaptive, tier.prior))
    return lax.scan(update, Pivot.first(centred), (jnp.arange(len(variance)), variance, tried))[1]


def _log_sum(d: Float[Array, "trial node lane"], group: Array, size: int) -> Array:
    """Each group's sum of log d. For a few nodes, the log of the product is faster and cannot overflow."""
    if size == 1 and len(group) <= FEW_NODES:
        return logarithm.log(jnp.prod(jnp.where(d > 0, d, jnp.nan), axis=1, keepdims=True))
    return collect(logarithm.log(d), group, size)
