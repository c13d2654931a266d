"""Metropolis steps on the logarithm of a standard deviation.

One update is a random-walk step and then a few independence steps from a Student t that warm-up fits to
the posterior. No proposal depends on an earlier outcome, so one pass evaluates them all.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import streams
from stsjax.model.spec import LogNormal, Uniform

JUMPS = 2


class AdaptiveState(NamedTuple):
    """Logarithms of standard deviations, with the running moments that shape their proposals."""

    log: Float[Array, "... lane"]
    centre: Float[Array, "... lane"]
    deviation: Float[Array, "... lane"]


class Trials(NamedTuple):
    """Trial 0 is the current value, trial 1 the random walk's, and the rest are independent."""

    log: Float[Array, "trial ... lane"]
    prior: Float[Array, "trial ... lane"]
    proposal: Float[Array, "trial ... lane"]  # log density under the Student t
    log_u: Float[Array, "trial ... lane"]  # log of a uniform


def init(key: streams.Key, prior: Uniform | LogNormal, shape: tuple[int, ...]) -> AdaptiveState:
    """Dispersed starting values, so that R-hat means something."""
    u = streams.uniform(key, shape)
    if isinstance(prior, Uniform):
        log = jnp.log(jnp.minimum(prior.high, 1.0)) - 3 * u
    else:
        log = prior.loc + prior.scale * (4 * u - 2)
    return AdaptiveState(log, log, jnp.ones_like(log))


def log_prior(prior: Uniform | LogNormal, log: Array) -> Array:
    """The prior's log density in log space, Jacobian included, up to a constant."""
    if isinstance(prior, Uniform):
        return jnp.where(log < jnp.log(prior.high), log, -jnp.inf)
    return -0.5 * ((log - prior.loc) / prior.scale) ** 2


def propose(key: streams.Key, adaptive: AdaptiveState, prior: Uniform | LogNormal) -> Trials:
    shape = (JUMPS + 2, *adaptive.log.shape)
    u = 2 * streams.uniform(streams.fold(key, 0), shape) - 1
    trial = jnp.arange(JUMPS + 2).reshape(-1, *[1] * adaptive.log.ndim)
    width = 0.85 * adaptive.deviation
    jump = adaptive.centre + width * u * jnp.sqrt(2 / (1 - u**2))  # two degrees of freedom
    log = jnp.where(
        trial == 0, adaptive.log, jnp.where(trial == 1, adaptive.log + 3.5 * adaptive.deviation * u, jump)
    )
    proposal = -1.5 * jnp.log(2 + ((log - adaptive.centre) / width) ** 2)
    return Trials(log, log_prior(prior, log), proposal, jnp.log(streams.uniform(streams.fold(key, 1), shape)))


def choose(trials: Trials, log_likelihood: Float[Array, "trial ... lane"]) -> Float[Array, "... lane"]:
    """Take the Metropolis steps in turn. A trial whose density is NaN is refused."""
    target = trials.prior + log_likelihood
    weight = target - trials.proposal
    log, held = trials.log[0], weight[0]
    for k in range(1, len(target)):
        accept = trials.log_u[k] < (target[1] - target[0] if k == 1 else weight[k] - held)
        log, held = jnp.where(accept, trials.log[k], log), jnp.where(accept, weight[k], held)
    return log


def learn(adaptive: AdaptiveState, log: Array, rate: Array) -> AdaptiveState:
    """Move to `log`, and give it the weight `rate` in the running moments."""
    miss = log - adaptive.centre
    deviation = jnp.sqrt((1 - rate) * adaptive.deviation**2 + rate * miss**2)
    return AdaptiveState(log, adaptive.centre + rate * miss, deviation)


def learning_rate(sweep: Array, warmup: Array | int) -> Array:
    """Forget fast for a quarter of warm-up, and average over the rest. Then freeze, to stay exact."""
    return jnp.where(sweep < warmup, 1 / (4 + jnp.maximum(sweep - warmup // 4, 0)), 0.0)
