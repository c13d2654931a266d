"""Moves for the noise levels and amplitudes that are pooled over domains."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import hamiltonian, streams, trials
from stsjax.inference.gibbs.messages import collect, gather
from stsjax.model.spec import LogNormal, Pooled

# The step size is drawn from MIN_STEP + STEP_RANGE * uniform, so that no trajectory is periodic, and is
# divided by groups**(1/4), which keeps the acceptance rate steady as the dimension grows.
MIN_STEP, STEP_RANGE = 0.7, 0.8
MIN_GROUPS = 4  # fewer groups than this get no larger steps
MANY_GROUPS = 16  # from here on, a pool's common level takes steps of its own,
COMMON_STEP = 0.6  # which are this share of a lone variable's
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


def most_information(rows: Float[Array, "group lane"]) -> Logs:
    """An upper bound on the Fisher information of each group's number of rows."""
    return {"noise": 2 * rows, "amplitude": jnp.minimum(rows, MAX_AMPLITUDE_ROWS) / 2}


def hmc_step(
    key: streams.Key,
    priors: dict[str, Pooled],
    logs: Logs,
    information: Logs,
    log_likelihood: Callable[[Logs], Float[Array, "group lane"]],
    leapfrogs: int,
) -> Logs:
    """One Hamiltonian step on all groups at once, with the typical values integrated out.

    Noise and amplitude can explain the same residuals, and a pool's groups move together, so steps on one
    variable at a time are slow along those ridges. Each variable's step is scaled by the rows' Fisher
    `information` on it.

    Many groups take small steps, though their common level may be hardly known. So each pool then gets one
    more variable, which is added to all its groups and takes steps of its own size.
    """

    def log_density(logs: Logs) -> Float[Array, " lane"]:
        total = log_likelihood(logs).sum(axis=0)
        for name, prior in priors.items():
            total += log_prior(prior, logs[name])
        return total

    groups, lanes = logs["noise"].shape
    jitter, u = streams.uniform(streams.fold(key, 0), (2, len(key)))
    size = (MIN_STEP + STEP_RANGE * jitter) / max(groups, MIN_GROUPS) ** 0.25
    step = {name: size * lax.rsqrt(prior.scatter**-2 + information[name]) for name, prior in priors.items()}
    momenta = dict(
        zip(sorted(logs), streams.normal(streams.fold(key, 1), (len(logs), groups, lanes)), strict=True)
    )
    if groups < MANY_GROUPS:
        return hamiltonian.step(log_density, logs, momenta, step, leapfrogs, u)[0]

    def lifted(position: Logs) -> Logs:
        return {name: position[name] + gather(position[f"all {name}"], priors[name].pool) for name in priors}

    position = dict(logs)
    for number, (name, prior) in enumerate(priors.items(), start=2):
        known = prior.typical.scale**-2 + collect(information[name], prior.pool, len(prior.typical.loc))
        position[f"all {name}"] = jnp.zeros_like(known)
        momenta[f"all {name}"] = streams.normal(streams.fold(key, number), known.shape)
        step[f"all {name}"] = COMMON_STEP * (MIN_STEP + STEP_RANGE * jitter) * lax.rsqrt(known)
    return lifted(
        hamiltonian.step(lambda at: log_density(lifted(at)), position, momenta, step, leapfrogs, u)[0]
    )
