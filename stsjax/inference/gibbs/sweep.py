"""The Markov chain of the collapsed Gibbs sampler: its state, `init`, and the pure `step` of one sweep.

A sweep updates the scales from the leaves up, draws the weights from the roots down, and then updates the
variables that belong to the labels. It leaves the posterior invariant for any fixed `Tuning`. The module
`adaptation` learns that tuning, and the caller applies `jit`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import compiler, interweaving, leaves, messages, proposals, streams, weight_moves
from stsjax.inference.gibbs.interweaving import Ancillary
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.messages import Message, Pivot, Vectors, at, cells, collect, gather
from stsjax.inference.gibbs.problem import LevelLayout, ModelLayout
from stsjax.inference.gibbs.weight_moves import LogScales, WeightInformation


class SweepState(NamedTuple):
    """The current value of every variable. The scales and the weights have one entry for each level."""

    log_scales: LogScales
    weights: tuple[Vectors, ...]
    leaves: leaves.LeafState


class Tuning(NamedTuple):
    """The parameters of the proposals. They affect how fast the chain mixes, but not what it converges to.

    Attributes:
        scales: The moments of each level's log scales.
        residual: The moments of the log noise and the log amplitude.
        log_step_size: The logarithm of the interweaving step's size.
        information: The information about the weights that scales their moves in the interweaving step.
    """

    scales: tuple[proposals.Moments, ...]
    residual: leaves.ResidualTuning
    log_step_size: Float[Array, " lane"] | None = None
    information: WeightInformation | None = None


class Info(NamedTuple):
    """What a sweep reports besides its new state. The last two fields are None without latent scores.

    Attributes:
        means: For each level, the conditional means of the weights given all other variables.
        acceptance: The acceptance probability of each interweaving step.
        information: The information about the weights at each interweaving step, along a leading axis.
    """

    means: tuple[Vectors, ...]
    acceptance: Float[Array, "visit lane"] | None = None
    information: WeightInformation | None = None


def init(key: streams.Key, layout: ModelLayout, stats: SufficientStats) -> SweepState:
    """Draw a starting state. The weights start at zero."""
    *level_keys, leaves_key = streams.split(key, len(layout.levels) + 1)
    log_scales, weights = [], []
    for level_key, level in zip(level_keys, layout.levels, strict=True):
        features, groups, _ = level.prior[0].shape
        log_scales.append(proposals.init(level_key, level.prior, (features, groups, len(key))))
        weights.append(jnp.zeros((features, len(level.parent), len(key))))
    return SweepState(tuple(log_scales), tuple(weights), leaves.init(leaves_key, layout.leaves, stats))


def step(
    key: streams.Key, state: SweepState, tuning: Tuning, layout: ModelLayout, stats: SufficientStats
) -> tuple[SweepState, Info]:
    """Update every variable of the model. Each call needs a new key."""
    leaves_key, *level_keys = streams.split(key, 1 + 2 * len(layout.levels))
    from_labels = leaves.message(state.leaves, layout.leaves, stats)
    state, means = _update_tree(level_keys, state, tuning, layout, from_labels)

    def update_leaves(key: streams.Key, state: SweepState) -> SweepState:
        new = leaves.update(key, state.leaves, tuning.residual, layout.leaves, stats, state.weights[-1])
        return state._replace(leaves=new)

    def visit(state: SweepState, key: streams.Key) -> tuple[SweepState, tuple[Array, WeightInformation]]:
        update_key, interweaving_key = streams.split(key)
        state = update_leaves(update_key, state)
        ancillary = leaves.ancillary(state.leaves, layout.leaves, stats, state.weights[-1])
        known = weight_moves.information(layout, state.log_scales, from_labels, ancillary.retained_share)
        state, acceptance = _interweave(interweaving_key, state, tuning, layout, ancillary)
        return state, (acceptance, known)

    if not layout.leaves.latent_site:
        return update_leaves(leaves_key, state), Info(means)
    visit_keys = jnp.stack(streams.split(leaves_key, visits(layout)))
    state, by_visit = lax.scan(visit, state, visit_keys)
    return state, Info(means, *by_visit)


def site_values(state: SweepState, layout: ModelLayout) -> list[Array]:
    """Return the values of the posterior's sites, in the order of `ModelSpec.sites`."""
    values = []
    for w, log_scale in zip(state.weights, state.log_scales, strict=True):
        values += [w, jnp.exp(log_scale)]
    return values + leaves.site_values(state.leaves, layout.leaves)


def visits(layout: ModelLayout) -> int:
    """Return how many times a sweep updates the latent scores and interweaves.

    The noise and the amplitude mix most slowly, and they move only in these visits. A second visit therefore
    nearly doubles the smallest effective sample size. It is made when the tree costs more than the rows.
    """
    features, count = len(layout.levels[-1].prior[0]), len(layout.levels[-1].parent)
    return 2 if count * features**3 > sum(map(jnp.size, jax.tree.leaves(layout.leaves))) else 1


def update_scales(
    proposed: proposals.Proposals, log_scale: Array, level: LevelLayout, incoming: Message, above: Vectors
) -> Float[Array, "feature group lane"]:
    """Update a level's log scales feature by feature, with the weights at and below it integrated out.

    The weights of the level `above` stay fixed. With the outgoing message (Λ, h) and g = h - Λ parent,
    a change Δ in the variance of coordinate i adds (Δ g[i]**2 / d - log d) / 2 to each node's log marginal
    likelihood, where d = 1 + Δ Λ[i, i].
    """
    variance = jnp.exp(2 * log_scale)
    outgoing, _ = messages.integrate(incoming, gather(variance, level.group))
    centred = outgoing.at[:, -1].set(messages.gradient(outgoing, gather(above, level.parent)))

    def update(pivot: Pivot, inputs: tuple[Array, Array, proposals.Proposals]) -> tuple[Pivot, Array]:
        i, old, candidates = inputs
        precision, g = (part.reshape(incoming.shape[2:]) for part in (at(pivot.row, i), pivot.row[-1]))
        change = gather(jnp.exp(2 * candidates.log[1:]) - old, level.group)
        d = 1 + change * precision
        gain = 0.5 * (collect(change * g**2 / d, level.group, len(old)) - _log_sum(d, level.group, len(old)))
        # The first candidate is the current value, whose gain is zero.
        log = proposals.choose(candidates, jnp.pad(gain, [(1, 0), (0, 0), (0, 0)]))
        return messages.add_variance(pivot, i, cells(gather(jnp.exp(2 * log) - old, level.group)))[0], log

    by_feature = jax.tree.map(lambda part: part.swapaxes(0, 1), proposed)
    return lax.scan(update, Pivot.first(centred), (jnp.arange(len(variance)), variance, by_feature))[1]


def _update_tree(
    keys: list[streams.Key], state: SweepState, tuning: Tuning, layout: ModelLayout, message: Message
) -> tuple[SweepState, tuple[Vectors, ...]]:
    """Update the scales and draw the weights, given the labels' message and two keys for each level.

    Return the new state, and the conditional means of the weights.
    """
    scale_keys, weight_keys = keys[::2], keys[1::2]
    origin = jnp.zeros_like(state.weights[0][:, :1])
    log_scales, passed = list(state.log_scales), {}
    for depth, level in reversed(list(enumerate(layout.levels))):
        above = state.weights[depth - 1] if depth else origin
        if level.anchor is not None:
            message += jnp.sum(level.anchor[:, :-1, None] * level.anchor[:, None], axis=0)
        proposed = proposals.propose(scale_keys[depth], log_scales[depth], tuning.scales[depth], level.prior)
        log_scales[depth] = update_scales(proposed, log_scales[depth], level, message, above)
        variance = gather(jnp.exp(2 * log_scales[depth]), level.group)
        outgoing, steps = messages.integrate(message, variance)
        passed[depth] = outgoing, steps, variance
        message = collect(outgoing, level.parent, above.shape[1])

    weights, means = [origin], [origin]
    for depth, level in enumerate(layout.levels):
        outgoing, steps, variance = passed[depth]
        node_keys = streams.per_node(weight_keys[depth], len(level.parent))
        normals = streams.normal(node_keys, cells(variance).shape).reshape(variance.shape)
        weights.append(messages.draw(steps, variance, gather(weights[-1], level.parent), normals))
        centre = gather(means[-1], level.parent)
        means.append(centre + variance * messages.gradient(outgoing, centre))
    return SweepState(tuple(log_scales), tuple(weights[1:]), state.leaves), tuple(means[1:])


def _interweave(
    key: streams.Key, state: SweepState, tuning: Tuning, layout: ModelLayout, ancillary: Ancillary
) -> tuple[SweepState, Float[Array, " lane"]]:
    """Take the interweaving step, and return the new state and the acceptance probability."""
    assert tuning.log_step_size is not None and tuning.information is not None
    shared = layout.leaves.residual
    deviations = interweaving.residual_variables(state.leaves.residual, tuning.residual, shared, ancillary)
    move = weight_moves.build(layout, state.weights, state.log_scales, tuning.information)
    residual, weights, latent, acceptance = interweaving.update(
        key, shared, deviations, ancillary, move, tuning.log_step_size
    )
    log_scales = (*state.log_scales[:-1], weights.leaf_log_scale)
    leaf_state = leaves.LeafState(residual, state.leaves.latent | {layout.leaves.latent_site: latent})
    return SweepState(log_scales, weights.by_level, leaf_state), acceptance


def _log_sum(d: Float[Array, "candidate node lane"], group: Array, size: int) -> Array:
    """Sum log d within each group. For a few nodes, the log of the product is faster and cannot overflow."""
    if size == 1 and len(group) <= messages.FEW_NODES:
        return compiler.log(jnp.prod(jnp.where(d > 0, d, jnp.nan), axis=1, keepdims=True))
    return collect(compiler.log(d), group, size)
