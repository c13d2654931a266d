"""Moves for the noise levels and amplitudes that are pooled over domains."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import streams, trials
from stsjax.inference.gibbs.messages import collect, gather
from stsjax.model.spec import LogNormal, Pooled

LEAPS = 24
Logs = dict[str, Float[Array, "group lane"]]


def given(prior: Pooled, typical: Float[Array, "pool lane"]) -> LogNormal:
    """The prior of each group, given its pool's typical value."""
    return LogNormal(gather(typical, prior.pool), prior.scatter)


def typical_given(prior: Pooled, log: Float[Array, "group lane"]) -> LogNormal:
    """In logs this is a normal mean under a normal prior."""
    loc, scale = prior.typical
    precision = scale**-2 + collect(jnp.ones_like(log), prior.pool, len(loc)) / prior.scatter**2
    shift = loc / scale**2 + collect(log, prior.pool, len(loc)) / prior.scatter**2
    return LogNormal(shift / precision, lax.rsqrt(precision))


def hmc_step(
    key: streams.Key,
    priors: dict[str, Pooled],
    logs: Logs,
    rows: Float[Array, "group lane"],
    fit: Callable[[Logs], Float[Array, "group lane"]],
) -> Logs:
    """One Hamiltonian step on all groups at once, with the typical values integrated out.

    Noise and amplitude can stand in for each other, and a pool's groups move together, so steps on one
    variable at a time crawl along those ridges. The masses bound the curvature, and need no tuning.
    """

    def density(logs: Logs) -> Float[Array, " lane"]:
        total = fit(logs).sum(axis=0)
        for name, prior in priors.items():
            mode = typical_given(prior, logs[name]).loc  # a Gaussian's integral is its peak, times a constant
            total += trials.log_prior(prior.typical, mode).sum(axis=0)
            total += trials.log_prior(given(prior, mode), logs[name]).sum(axis=0)
        return total

    def energy(logs: Logs, momenta: Logs) -> Float[Array, " lane"]:
        return 0.5 * sum(jnp.sum(part**2, axis=0) for part in momenta.values()) - density(logs)

    def leap(_: int, state: tuple[Logs, Logs]) -> tuple[Logs, Logs]:
        position, momenta = state
        position = jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, step)
        force = jax.grad(lambda at: density(at).sum())(position)
        momenta = jax.tree.map(lambda p, f, h: p + h * f, momenta, force, step)
        return jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, step), momenta

    pace, luck = streams.uniform(streams.fold(key, 0), (2, len(key)))
    pace = (0.7 + 0.8 * pace) / max(len(rows), 4) ** 0.25
    information = {"noise": 2 * rows, "amplitude": jnp.minimum(rows, 300) / 2}
    step = {name: pace * lax.rsqrt(prior.scatter**-2 + information[name]) for name, prior in priors.items()}
    momenta = dict(
        zip(sorted(logs), streams.normal(streams.fold(key, 1), (len(logs), *rows.shape)), strict=True)
    )
    end = lax.fori_loop(0, LEAPS, leap, (logs, momenta))
    accept = jnp.log(luck) < energy(logs, momenta) - energy(*end)
    return jax.tree.map(lambda new, old: jnp.where(accept, new, old), end[0], logs)
