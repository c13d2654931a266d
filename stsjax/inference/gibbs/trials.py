"""Metropolis steps on the logarithm of a standard deviation.

One update is a random-walk step and then a few independence steps from a Student t that warm-up fits to
the posterior. No proposal depends on an earlier outcome, so one pass evaluates them all.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import logarithm, streams
from stsjax.model.spec import LogNormal, Uniform

JUMPS = 2  # independence steps in one update
# The proposals' widths, in posterior standard deviations as warm-up estimates them.
WALK_WIDTH = 3.5  # half the range of the uniform random walk
JUMP_WIDTH = 0.85  # the scale of the Student t, which has two degrees of freedom
# Starting values are uniform in logs.
UNIFORM_START = 1.0  # under a uniform prior: at most this, since the prior's upper end is far too wide,
UNIFORM_START_RANGE = 3  # and up to this much lower in logs
NORMAL_START_RANGE = 4  # under a log-normal prior: over this many of its standard deviations
MEMORY = 4  # in sweeps: how far back the running moments reach, early in warm-up
EARLY_PART = 4  # "early" is the first 1 / EARLY_PART of warm-up


class AdaptiveState(NamedTuple):
    """Logarithms of standard deviations, with the running moments that shape their proposals."""

    log: Float[Array, "... lane"]
    centre: Float[Array, "... lane"]  # the running mean of `log`
    deviation: Float[Array, "... lane"]  # its running standard deviation


class Trials(NamedTuple):
    """Trial 0 is the current value, trial 1 the random walk's, and the rest are independent."""

    log: Float[Array, "trial ... lane"]
    prior: Float[Array, "trial ... lane"]  # log density under the prior
    proposal: Float[Array, "trial ... lane"]  # log density under the Student t
    log_u: Float[Array, "trial ... lane"]  # log of the uniform that decides acceptance


def init(key: streams.Key, prior: Uniform | LogNormal, shape: tuple[int, ...]) -> AdaptiveState:
    """Dispersed starting values, so that R-hat means something."""
    u = streams.uniform(key, shape)
    if isinstance(prior, Uniform):
        log = jnp.log(jnp.minimum(prior.high, UNIFORM_START)) - UNIFORM_START_RANGE * u
    else:
        log = prior.loc + prior.scale * (NORMAL_START_RANGE * u - NORMAL_START_RANGE / 2)
    return AdaptiveState(log, log, jnp.ones_like(log))


def log_prior(prior: Uniform | LogNormal, log: Array) -> Array:
    """The prior's log density in log space, Jacobian included, up to a constant."""
    if isinstance(prior, Uniform):
        return jnp.where(log < jnp.log(prior.high), log, -jnp.inf)
    return -0.5 * ((log - prior.loc) / prior.scale) ** 2


def propose(key: streams.Key, adaptive: AdaptiveState, prior: Uniform | LogNormal) -> Trials:
    """All the trials of one update, with everything that `choose` needs but their likelihoods."""
    shape = (JUMPS + 2, *adaptive.log.shape)
    u = 2 * streams.uniform(streams.fold(key, 0), shape) - 1
    trial = jnp.arange(JUMPS + 2).reshape(-1, *[1] * adaptive.log.ndim)
    width = JUMP_WIDTH * adaptive.deviation
    jump = adaptive.centre + width * u * jnp.sqrt(2 / (1 - u**2))  # the t's inverse CDF at (1 + u) / 2
    walk = adaptive.log + WALK_WIDTH * adaptive.deviation * u
    log = jnp.where(trial == 0, adaptive.log, jnp.where(trial == 1, walk, jump))
    proposal = -1.5 * logarithm.log(2 + ((log - adaptive.centre) / width) ** 2)  # the t's log density
    log_u = logarithm.log(streams.uniform(streams.fold(key, 1), shape))
    return Trials(log, log_prior(prior, log), proposal, log_u)


def choose(trials: Trials, log_likelihood: Float[Array, "trial ... lane"]) -> Float[Array, "... lane"]:
    """Take the Metropolis steps in turn, and return where they end. A trial whose density is NaN is refused.

    The random walk is accepted by the ratio of the targets, and an independent trial by the ratio of the
    importance weights, target / proposal.
    """
    target = trials.prior + log_likelihood
    weight = target - trials.proposal
    log, current_weight = trials.log[0], weight[0]
    for k in range(1, len(target)):
        accept = trials.log_u[k] < (target[1] - target[0] if k == 1 else weight[k] - current_weight)
        log = jnp.where(accept, trials.log[k], log)
        current_weight = jnp.where(accept, weight[k], current_weight)
    return log


def learn(adaptive: AdaptiveState, log: Array, rate: Array) -> AdaptiveState:
    """Move to `log`, and give it the weight `rate` in the running moments."""
    error = log - adaptive.centre
    deviation = jnp.sqrt((1 - rate) * adaptive.deviation**2 + rate * error**2)
    return AdaptiveState(log, adaptive.centre + rate * error, deviation)


def learning_rate(sweep: Array, warmup: Array | int) -> Array:
    """The weight of the newest value in the running moments.

    It is constant early in warm-up, so that the start is forgotten, and then falls like that of a plain
    average. After warm-up it is zero: a proposal that kept adapting would not leave the posterior invariant.
    """
    return jnp.where(sweep < warmup, 1 / (MEMORY + jnp.maximum(sweep - warmup // EARLY_PART, 0)), 0.0)
