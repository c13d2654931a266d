"""Moves for the noise levels and amplitudes that are pooled over domains."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import hamiltonian, streams, trials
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


def log_prior(prior: Pooled, log: Float[Array, "group lane"]) -> Float[Array, " lane"]:
    """With the typical values integrated out. It is Gaussian in them, so its peak stands for that."""
    mode = typical_given(prior, log).loc
    return trials.log_prior(prior.typical, mode).sum(axis=0) + trials.log_prior(given(prior, mode), log).sum(
        axis=0
    )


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
            total += log_prior(prior, logs[name])
        return total

    jitter, u = streams.uniform(streams.fold(key, 0), (2, len(key)))
    size = (MIN_STEP + STEP_RANGE * jitter) / max(len(rows), MIN_GROUPS) ** 0.25
    information = {"noise": 2 * rows, "amplitude": jnp.minimum(rows, MAX_AMPLITUDE_ROWS) / 2}
    step = {name: size * lax.rsqrt(prior.scatter**-2 + information[name]) for name, prior in priors.items()}
    momenta = dict(
        zip(sorted(logs), streams.normal(streams.fold(key, 1), (len(logs), *rows.shape)), strict=True)
    )
    return hamiltonian.step(log_density, logs, momenta, step, LEAPFROGS, u)[0]
