"""The labels' side of a sweep: the leaves' messages, and the variables that they depend on."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import polya_gamma, streams, trials
from stsjax.inference.gibbs.messages import Message, Vectors, collect, gather
from stsjax.inference.gibbs.problem import Bands, Evidence, Layout
from stsjax.model.spec import LogNormal, Pooled, Uniform


class Leaves(NamedTuple):
    walkers: dict[str, trials.Walker]  # log(value - floor) of the noise and the amplitude, by group
    typical: dict[str, Float[Array, "pool lane"]]  # in logs, for those that are pooled
    omega: Float[Array, "row block lane"]  # empty if no label is binary


def start(key: streams.Key, layout: Layout, evidence: Evidence) -> Leaves:
    walkers, typical = {}, {}
    for number, (name, prior) in enumerate(sorted(layout.spreads.items())):
        if isinstance(prior, Pooled):
            typical[name] = jnp.broadcast_to(prior.typical.loc, (len(prior.typical.loc), len(key)))
        given = _given(prior, typical, name)
        walkers[name] = trials.start(streams.fold(key, number), given, (len(given[0]), len(key)))
    omega = jnp.zeros(0) if evidence.blocks is None else jnp.full_like(evidence.blocks.features[:, 0], 0.25)
    return Leaves(walkers, typical, omega)


def message(layout: Layout, evidence: Evidence, leaves: Leaves) -> Message:
    """What the labels say of each leaf's weights."""
    parts = []
    if (bands := evidence.bands) is not None:
        variance = band_variance(layout, bands, {name: walker.log for name, walker in leaves.walkers.items()})
        parts.append(jnp.sum(bands.gram[:, :-1] * (1 / variance)[:, None, None], axis=0))
    if (blocks := evidence.blocks) is not None:
        x = blocks.features
        precision = jnp.sum((leaves.omega[:, None] * x)[:, :, None] * x[:, None], axis=0)
        precision = collect(precision, layout.block_leaf, blocks.shift.shape[1])
        parts.append(jnp.concatenate([precision, blocks.shift[:, None]], axis=1))
    return sum(parts[1:], parts[0])


def update(
    key: streams.Key, layout: Layout, evidence: Evidence, leaves: Leaves, w: Vectors, rate: Array
) -> Leaves:
    """Update the noise, the amplitude and the Pólya-Gamma variables, given the leaves' weights."""
    walkers, typical, omega = dict(leaves.walkers), dict(leaves.typical), leaves.omega
    if (blocks := evidence.blocks) is not None:
        logit = jnp.sum(blocks.features * gather(w, layout.block_leaf), axis=1)
        omega = polya_gamma.refresh(streams.fold(key, 0), omega, logit)
    if (bands := evidence.bands) is not None:
        miss = jnp.concatenate([-w, jnp.ones_like(w[:1])])
        squares = jnp.maximum(jnp.sum(jnp.sum(bands.gram * miss, axis=2) * miss, axis=1), 0.0)
        for number, (name, prior) in enumerate(sorted(layout.spreads.items()), start=1):
            tried = trials.propose(streams.fold(key, number), walkers[name], _given(prior, typical, name))
            logs = {other: walker.log for other, walker in walkers.items()} | {name: tried.log}
            variance = band_variance(layout, bands, logs)
            fit = -0.5 * jnp.sum(squares / variance + bands.rows * jnp.log(variance), axis=-3)
            log = trials.choose(tried, collect(fit, layout.group, tried.log.shape[1]))
            walkers[name] = trials.learn(walkers[name], log, rate)
            if isinstance(prior, Pooled):
                typical[name] = _draw_typical(streams.fold(key, number + 2), prior, log)
    return Leaves(walkers, typical, omega)


def value(prior: Uniform | Pooled, log: Array) -> Array:
    return jnp.exp(log) + prior.floor if isinstance(prior, Pooled) else jnp.exp(log)


def band_variance(layout: Layout, bands: Bands, logs: dict[str, Array]) -> Float[Array, "... band leaf lane"]:
    squared = {name: value(layout.spreads[name], log) ** 2 for name, log in logs.items()}
    by_leaf = {name: gather(square, layout.group)[..., None, :, :] for name, square in squared.items()}
    if "amplitude" in by_leaf:
        return by_leaf["noise"] + by_leaf["amplitude"] * bands.eigenvalue
    return by_leaf["noise"]


def _given(prior: Uniform | Pooled, typical: dict[str, Array], name: str) -> Uniform | LogNormal:
    """The prior of each group, given its pool's typical value."""
    return LogNormal(gather(typical[name], prior.pool), prior.scatter) if isinstance(prior, Pooled) else prior


def _draw_typical(key: streams.Key, prior: Pooled, log: Float[Array, "group lane"]) -> Array:
    """In logs this is a normal mean under a normal prior, so the draw is exact."""
    loc, scale = prior.typical
    precision = scale**-2 + collect(jnp.ones_like(log), prior.pool, len(loc)) / prior.scatter**2
    shift = loc / scale**2 + collect(log, prior.pool, len(loc)) / prior.scatter**2
    return shift / precision + streams.normal(key, shift.shape) / jnp.sqrt(precision)
