"""The noise and the text effect's amplitude, which all likelihoods on the unit scale share.

With the text effect integrated out, a leaf's residuals have the covariance noise**2 I + amplitude**2 B B',
where B is its basis. Rotated onto the eigenvectors of B B' they are independent, each with the variance
noise**2 + amplitude**2 * eigenvalue. A band is the rotated rows of one leaf that share an eigenvalue.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import logarithm, pooled, streams, trials
from stsjax.inference.gibbs.messages import add, collect, gather
from stsjax.inference.gibbs.padding import pad, padded
from stsjax.inference.gibbs.pooled import Logs
from stsjax.model.spec import LogNormal, Pooled, Residual, Uniform

ByBand = Float[Array, "band leaf lane"]
Variance = Callable[[ByBand], ByBand]  # from the bands' eigenvalues to their variances
# Counters of the update's random streams. The first and the last are each followed by one more.
METROPOLIS_STREAM, HMC_STREAM, TYPICAL_STREAM = 1, 3, 4
LEAPFROGS, LATENT_LEAPFROGS = 24, 12  # in the joint step


class Layout(NamedTuple):
    group: Int[Any, " leaf"]
    priors: dict[str, Uniform | Pooled]  # of "noise" and "amplitude", where the model has them


class State(NamedTuple):
    adaptive: dict[str, trials.AdaptiveState]  # log(value - floor) of the noise and the amplitude, by group
    typical: dict[str, Float[Array, "pool lane"]]  # in logs, for those that are pooled

    @property
    def logs(self) -> Logs:
        return {name: state.log for name, state in self.adaptive.items()}


class Squares(NamedTuple):
    """All that the residuals say of the noise and the amplitude."""

    total: ByBand  # the sum of the squared residuals
    size: ByBand  # how many there are
    eigenvalue: ByBand


def reduce(residual: Residual | None) -> Layout:
    if residual is None:
        return Layout(np.zeros(0, int), {})
    return Layout(pad(residual.group), {name: _pad_prior(prior) for name, prior in residual.priors.items()})


def init(key: streams.Key, layout: Layout) -> State:
    adaptive, typical = {}, {}
    for number, (name, prior) in enumerate(sorted(layout.priors.items())):
        if isinstance(prior, Pooled):
            typical[name] = jnp.broadcast_to(prior.typical.loc, (len(prior.typical.loc), len(key)))
        given = _group_prior(prior, typical, name)
        adaptive[name] = trials.init(streams.fold(key, number), given, (len(given[0]), len(key)))
    return State(adaptive, typical)


def update(
    key: streams.Key, layout: Layout, state: State, squares: Squares, rate: Array, latent: bool
) -> State:
    """Metropolis steps on each variable. If they are pooled: then a joint step, and the typical values.

    With `latent` scores the noise is often far below the amplitude, and the rows say much less of it than
    their number suggests. So the joint step then goes by their `information`, and is shorter.
    """
    log_likelihood = partial(_log_likelihood, layout, squares)
    logs, priors = state.logs, sorted(layout.priors.items())
    for number, (name, prior) in enumerate(priors, start=METROPOLIS_STREAM):
        given = _group_prior(prior, state.typical, name)
        tried = trials.propose(streams.fold(key, number), state.adaptive[name], given)
        logs[name] = trials.choose(tried, log_likelihood(logs | {name: tried.log}))
    if pooled_priors := {name: prior for name, prior in priors if isinstance(prior, Pooled)}:
        if latent:
            known, leapfrogs = information(layout, state, squares.size, squares.eigenvalue), LATENT_LEAPFROGS
        else:
            count = collect(squares.size.sum(axis=0), layout.group, len(logs["noise"]))
            known, leapfrogs = pooled.most_information(count), LEAPFROGS
        stream = streams.fold(key, HMC_STREAM)
        logs = pooled.hmc_step(stream, pooled_priors, logs, known, log_likelihood, leapfrogs)
    adaptive = {name: trials.learn(old, logs[name], rate) for name, old in state.adaptive.items()}
    return moved(key, layout, State(adaptive, {}), logs)


def moved(key: streams.Key, layout: Layout, state: State, logs: Logs) -> State:
    """The state after a step with the typical values integrated out, which are drawn anew here."""
    typical = {}
    for number, (name, prior) in enumerate(sorted(layout.priors.items()), start=TYPICAL_STREAM):
        if isinstance(prior, Pooled):
            loc, scale = pooled.typical_given(prior, logs[name])
            typical[name] = loc + scale * streams.normal(streams.fold(key, number), loc.shape)
    return State({name: old._replace(log=logs[name]) for name, old in state.adaptive.items()}, typical)


def log_prior(layout: Layout, logs: Logs) -> Float[Array, " lane"]:
    """Of the noise and the amplitude, with the typical values integrated out."""
    return add(
        pooled.log_prior(prior, logs[name])
        if isinstance(prior, Pooled)
        else trials.log_prior(prior, logs[name]).sum(axis=0)
        for name, prior in layout.priors.items()
    )


def site_values(layout: Layout, state: State) -> list[Array]:
    """The state's variables, in the order of `ModelSpec.sites`."""
    values = []
    for name in ("noise", "amplitude"):
        if name in layout.priors:
            values.append(_value(layout.priors[name], state.adaptive[name].log))
        if name in state.typical:
            values.append(jnp.exp(state.typical[name]))
    return values


def band_variance(layout: Layout, logs: Logs, eigenvalue: ByBand) -> Float[Array, "... band leaf lane"]:
    """noise**2 + amplitude**2 * eigenvalue."""
    squared = {name: _value(layout.priors[name], log) ** 2 for name, log in logs.items()}
    by_leaf = {name: gather(square, layout.group)[..., None, :, :] for name, square in squared.items()}
    by_leaf = lax.optimization_barrier(by_leaf)
    if "amplitude" in by_leaf:
        return by_leaf["noise"] + by_leaf["amplitude"] * eigenvalue
    return by_leaf["noise"]


def information(layout: Layout, state: State, size: ByBand, eigenvalue: ByBand) -> Logs:
    """The Fisher information of each group's bands on each logarithm, where that is on the high side.

    It goes by the running moments of warm-up, since a step's size must not depend on where it starts.
    """
    found = {}
    for name, own in state.adaptive.items():
        logs = {other: each.centre for other, each in state.adaptive.items()}
        logs[name] = own.centre + own.deviation
        change = gather(2 * _value(layout.priors[name], logs[name]) * jnp.exp(logs[name]), layout.group)
        slope = change * (eigenvalue if name == "amplitude" else 1) / band_variance(layout, logs, eigenvalue)
        found[name] = collect(add(size * slope**2) / 2, layout.group, len(own.log))
    return found


def _log_likelihood(layout: Layout, squares: Squares, logs: Logs) -> Float[Array, "... group lane"]:
    """Of each group's residuals, up to a constant."""
    groups = logs["noise"].shape[-2]
    if "amplitude" not in logs:  # all of a group's rows then have one variance
        variance = _value(layout.priors["noise"], logs["noise"]) ** 2
        total = collect(squares.total.sum(axis=0), layout.group, groups)
        count = collect(squares.size.sum(axis=0), layout.group, groups)
        return -0.5 * (total / variance + count * logarithm.log(variance))
    variance = band_variance(layout, logs, squares.eigenvalue)
    deviance = jnp.sum(squares.total / variance + squares.size * logarithm.log(variance), axis=-3)
    return -0.5 * collect(deviance, layout.group, groups)


def _value(prior: Uniform | Pooled, log: Array) -> Array:
    return jnp.exp(log) + prior.floor if isinstance(prior, Pooled) else jnp.exp(log)


def _group_prior(prior: Uniform | Pooled, typical: dict[str, Array], name: str) -> Uniform | LogNormal:
    return pooled.given(prior, typical[name]) if isinstance(prior, Pooled) else prior


def _pad_prior(prior: Uniform | Pooled) -> Uniform | Pooled:
    if isinstance(prior, Uniform):
        return Uniform(pad(prior.high)[:, None])
    # Padding groups get a pool of their own, or they would slow the mixing of a real one.
    typical = LogNormal(*(np.append(part, part[-1])[:, None] for part in prior.typical))
    pool = np.full(padded(len(prior.pool)), len(prior.typical.loc))
    pool[: len(prior.pool)] = prior.pool
    return prior._replace(typical=typical, pool=pool)
