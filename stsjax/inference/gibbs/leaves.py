"""The labels' side of a sweep: the leaves' messages, and the variables that they depend on."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import polya_gamma, pooled, streams, trials
from stsjax.inference.gibbs.messages import Message, Vectors, add, cells, collect, gather
from stsjax.inference.gibbs.pooled import Logs
from stsjax.inference.gibbs.problem import Bands, Layout, SufficientStats
from stsjax.model.spec import LogNormal, Pooled, Uniform


class Leaves(NamedTuple):
    walkers: dict[str, trials.AdaptiveState]  # log(value - floor) of the noise and the amplitude, by group
    typical: dict[str, Float[Array, "pool lane"]]  # in logs, for those that are pooled
    omega: Float[Array, "row cell"]  # empty if no label is binary

    @property
    def logs(self) -> Logs:
        return {name: walker.log for name, walker in self.walkers.items()}


def start(key: streams.Key, layout: Layout, evidence: SufficientStats) -> Leaves:
    walkers, typical = {}, {}
    for number, (name, prior) in enumerate(sorted(layout.spreads.items())):
        if isinstance(prior, Pooled):
            typical[name] = jnp.broadcast_to(prior.typical.loc, (len(prior.typical.loc), len(key)))
        given = _given(prior, typical, name)
        walkers[name] = trials.start(streams.fold(key, number), given, (len(given[0]), len(key)))
    if evidence.blocks is None:
        return Leaves(walkers, typical, jnp.zeros(0))
    return Leaves(walkers, typical, jnp.full_like(cells(evidence.blocks.features)[:, 0], 0.25))


def message(layout: Layout, evidence: SufficientStats, leaves: Leaves) -> Message:
    """What the labels say of each leaf's weights."""
    parts = []
    if (bands := evidence.bands) is not None:
        weight = 1 / cells(band_variance(layout, bands, leaves.logs))
        total = add(
            gram[:-1] * share
            for gram, share in zip(cells(bands.gram), lax.optimization_barrier(weight), strict=True)
        )
        parts.append(total.reshape(-1, *bands.gram.shape[2:]))
    if (blocks := evidence.blocks) is not None:
        x, (features, count, lanes) = cells(blocks.features), blocks.shift.shape
        precision = add((omega * row)[:, None] * row for omega, row in zip(leaves.omega, x, strict=True))
        precision = collect(precision.reshape(features, features, -1, lanes), layout.block_leaf, count)
        parts.append(jnp.concatenate([precision, blocks.shift[:, None]], axis=1))
    return add(parts)


def update(
    key: streams.Key, layout: Layout, evidence: SufficientStats, leaves: Leaves, w: Vectors, rate: Array
) -> Leaves:
    """Update the noise, the amplitude and the Pólya-Gamma variables, given the leaves' weights."""
    if (blocks := evidence.blocks) is not None:
        x, own = cells(blocks.features), lax.optimization_barrier(cells(gather(w, layout.block_leaf)))
        logit = add(x[:, j] * own[j] for j in range(len(w)))
        keys = streams.spread(streams.fold(key, 0), len(layout.block_leaf))
        leaves = leaves._replace(omega=polya_gamma.refresh(keys, leaves.omega, logit))
    if (bands := evidence.bands) is None:
        return leaves

    miss = lax.optimization_barrier(cells(jnp.concatenate([-w, jnp.ones_like(w[:1])])))
    gram, width = cells(bands.gram), range(len(miss))
    half = add(gram[:, :, j] * miss[j] for j in width)
    squares = add(half[:, j] * miss[j] for j in width)
    fit = partial(_fit, layout, bands, jnp.maximum(squares, 0.0).reshape(bands.rows.shape))
    logs, typical = leaves.logs, {}
    for number, (name, prior) in enumerate(sorted(layout.spreads.items()), start=1):
        tried = trials.propose(
            streams.fold(key, number), leaves.walkers[name], _given(prior, leaves.typical, name)
        )
        logs[name] = trials.choose(tried, fit(logs | {name: tried.log}))
    if priors := {name: prior for name, prior in sorted(layout.spreads.items()) if isinstance(prior, Pooled)}:
        rows = collect(bands.rows.sum(axis=0), layout.group, len(logs["noise"]))
        logs = pooled.hmc_step(streams.fold(key, 3), priors, logs, rows, fit)
        for number, (name, prior) in enumerate(priors.items(), start=4):
            loc, scale = pooled.typical_given(prior, logs[name])
            typical[name] = loc + scale * streams.normal(streams.fold(key, number), loc.shape)
    walkers = {name: trials.learn(walker, logs[name], rate) for name, walker in leaves.walkers.items()}
    return Leaves(walkers, typical, leaves.omega)


def value(prior: Uniform | Pooled, log: Array) -> Array:
    return jnp.exp(log) + prior.floor if isinstance(prior, Pooled) else jnp.exp(log)


def band_variance(layout: Layout, bands: Bands, logs: Logs) -> Float[Array, "... band leaf lane"]:
    squared = {name: value(layout.spreads[name], log) ** 2 for name, log in logs.items()}
    by_leaf = {name: gather(square, layout.group)[..., None, :, :] for name, square in squared.items()}
    by_leaf = lax.optimization_barrier(by_leaf)
    if "amplitude" in by_leaf:
        return by_leaf["noise"] + by_leaf["amplitude"] * bands.eigenvalue
    return by_leaf["noise"]


def _fit(
    layout: Layout, bands: Bands, squares: Float[Array, "band leaf lane"], logs: Logs
) -> Float[Array, "... group lane"]:
    """The log likelihood of each group's residuals, given their sums of squares."""
    groups = logs["noise"].shape[-2]
    if "amplitude" not in logs:  # all of a group's rows then have one variance
        variance = value(layout.spreads["noise"], logs["noise"]) ** 2
        squares, rows = (collect(part[0], layout.group, groups) for part in (squares, bands.rows))
        return -0.5 * (squares / variance + rows * jnp.log(variance))
    variance = band_variance(layout, bands, logs)
    return -0.5 * collect(
        jnp.sum(squares / variance + bands.rows * jnp.log(variance), axis=-3), layout.group, groups
    )


def _given(prior: Uniform | Pooled, typical: dict[str, Array], name: str) -> Uniform | LogNormal:
    return pooled.given(prior, typical[name]) if isinstance(prior, Pooled) else prior
