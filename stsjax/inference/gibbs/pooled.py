"""Moves for the noise levels and amplitudes that are pooled over domains."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import streams, trials
from stsjax.inference.gibbs.messages import collect, gather
from stsjax.model.spec import LogNormal, Pooled

LEAPFROGS = 24  # in one trajectory
# The step size is drawn from MIN_STEP + STEP_RANGE * uniform, so that no trajectory is periodic, and is
# divided by groups**(1/4), which keeps the acceptance rate steady as the dimension grows.
MIN_STEP, STEP_RANGE = 0.7, 0.8
MIN_GROUPS = 4  # fewer groups than this get no larger steps
MAX_AMPLITUDE_ROWS = 300  # about the largest rank of a text effect: more rows add little on the amplitude
Logs = dict[str, Float[Array, "group lane"]]


def given(prior: Pooled, typical: Float[Array, "pool lane"]) -> LogNormal:
    """The prior of each group, given its pool's typical value."""
    return LogNormal(gather(typical, prior.pool), prior.scatter)


def typical_given(prior: Pooled, log: Float[Array, "group lane"]) -> LogNormal:
    """The conditional of each pool's typical value. In logs it is a normal mean under a normal prior."""
    loc, scale = prior.typical
    precision = scale**-2 + collect(jnp.ones_like(log), prior.pool, len(loc)) / prior.scatter**2
    shift = loc / scale**2 + collect(log, prior.pool, len(loc)) / prior.scatter**2
    return LogNormal(shift / precision, lax.rsqrt(precision))


def hmc_step(
    key: streams.Key,
    priors: dict[str, Pooled],
    logs: Logs,
    rows: Float[Array, "group lane"],
    log_likelihood: Callable[[Logs], Float[Array, "group lane"]],
) -> Logs:
    """One Hamiltonian step on all groups at once, with the typical values integrated out.

    Noise and amplitude can explain the same residuals, and a pool's groups move together, so steps on one
    variable at a time are slow along those ridges. Each variable's step is scaled by an upper bound on its
    Fisher information, which follows from `rows`, each group's number of rows. So nothing needs tuning.
    """

    def log_density(logs: Logs) -> Float[Array, " lane"]:
        total = log_likelihood(logs).sum(axis=0)
        for name, prior in priors.items():
            # The density is Gaussian in the typical value, so its integral is its peak times a constant.
            mode = typical_given(prior, logs[name]).loc
            total += trials.log_prior(prior.typical, mode).sum(axis=0)
            total += trials.log_prior(given(prior, mode), logs[name]).sum(axis=0)
        return total

    def energy(logs: Logs, momenta: Logs) -> Float[Array, " lane"]:
        return 0.5 * sum(jnp.sum(part**2, axis=0) for part in momenta.values()) - log_density(logs)

    def leapfrog(_: int, state: tuple[Logs, Logs]) -> tuple[Logs, Logs]:
        position, momenta = state
        position = jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, step)
        force = jax.grad(lambda at: log_density(at).sum())(position)
        momenta = jax.tree.map(lambda p, f, h: p + h * f, momenta, force, step)
        return jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, step), momenta

    jitter, u = streams.uniform(streams.fold(key, 0), (2, len(key)))
    size = (MIN_STEP + STEP_RANGE * jitter) / max(len(rows), MIN_GROUPS) ** 0.25
    information = {"noise": 2 * rows, "amplitude": jnp.minimum(rows, MAX_AMPLITUDE_ROWS) / 2}
    step = {name: size * lax.rsqrt(prior.scatter**-2 + information[name]) for name, prior in priors.items()}
    momenta = dict(
        zip(sorted(logs), streams.normal(streams.fold(key, 1), (len(logs), *rows.shape)), strict=True)
    )
    end = lax.fori_loop(0, LEAPFROGS, leapfrog, (logs, momenta))
    accept = jnp.log(u) < energy(logs, momenta) - energy(*end)
    return jax.tree.map(lambda new, old: jnp.where(accept, new, old), end[0], logs)
