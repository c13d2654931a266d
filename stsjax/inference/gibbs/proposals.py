"""Metropolis-Hastings updates of the logarithm of a standard deviation.

An update is one random-walk step followed by a few independence steps, whose proposal is a Student t that
warm-up fits to the posterior. No proposal depends on an earlier outcome, so all are evaluated in one pass.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from stsjax.inference.gibbs import compiler, streams
from stsjax.model.spec import LogNormal, Uniform

JUMPS = 2  # An update takes this many independence steps.
# The widths of the proposals are measured in posterior standard deviations, as warm-up estimates them.
WALK_WIDTH = 3.5  # The random walk is uniform, and moves at most this far.
JUMP_WIDTH = 0.85  # This is the scale of the Student t, which has two degrees of freedom.
# The logarithm of a starting value is drawn uniformly. Under a uniform prior, whose upper bound is far too
# wide, its range ends at log(UNIFORM_START) at most, and has the width UNIFORM_START_RANGE.
UNIFORM_START, UNIFORM_START_RANGE = 1.0, 3
NORMAL_START_RANGE = 4  # Under a log-normal prior, the range spans this many prior standard deviations.


class Moments(NamedTuple):
    """Estimates of a variable's posterior mean and standard deviation, which shape its proposals."""

    mean: Float[Array, "... lane"]
    deviation: Float[Array, "... lane"]


class Proposals(NamedTuple):
    """The candidates of one update: the current value, the random walk's, and then the independent ones.

    Attributes:
        log: The candidates, as logarithms of the standard deviation.
        log_prior: Their log densities under the prior.
        log_proposal: Their log densities under the Student t.
        log_uniform: The logarithms of the uniform numbers that decide their acceptance.
    """

    log: Float[Array, "candidate ... lane"]
    log_prior: Float[Array, "candidate ... lane"]
    log_proposal: Float[Array, "candidate ... lane"]
    log_uniform: Float[Array, "candidate ... lane"]


def init(key: streams.Key, prior: Uniform | LogNormal, shape: tuple[int, ...]) -> Float[Array, "... lane"]:
    """Draw the logarithms of starting values. They are dispersed, so that R-hat can detect poor mixing."""
    u = streams.uniform(key, shape)
    if isinstance(prior, Uniform):
        return jnp.log(jnp.minimum(prior.high, UNIFORM_START)) - UNIFORM_START_RANGE * u
    return prior.loc + prior.scale * (NORMAL_START_RANGE * u - NORMAL_START_RANGE / 2)


def log_prior(prior: Uniform | LogNormal, log: Array) -> Array:
    """Return the log prior density of a standard deviation's logarithm, up to a constant."""
    if isinstance(prior, Uniform):
        return jnp.where(log < jnp.log(prior.high), log, -jnp.inf)
    return -0.5 * ((log - prior.loc) / prior.scale) ** 2


def propose(key: streams.Key, current: Array, moments: Moments, prior: Uniform | LogNormal) -> Proposals:
    """Draw the candidates of one update, with everything that `choose` needs except their likelihoods."""
    proposal_key, acceptance_key = streams.split(key)
    shape = (JUMPS + 2, *current.shape)
    u = 2 * streams.uniform(proposal_key, shape) - 1
    candidate = jnp.arange(JUMPS + 2).reshape(-1, *[1] * current.ndim)
    width = JUMP_WIDTH * moments.deviation
    jump = moments.mean + width * u * jnp.sqrt(2 / (1 - u**2))  # This is the t's quantile at (1 + u) / 2.
    walk = current + WALK_WIDTH * moments.deviation * u
    log = jnp.where(candidate == 0, current, jnp.where(candidate == 1, walk, jump))
    log_proposal = -1.5 * compiler.log(2 + ((log - moments.mean) / width) ** 2)
    log_uniform = compiler.log(streams.uniform(acceptance_key, shape))
    return Proposals(log, log_prior(prior, log), log_proposal, log_uniform)


def choose(proposed: Proposals, log_likelihood: Float[Array, "candidate ... lane"]) -> Array:
    """Accept or reject the candidates in turn, and return the final value.

    The random walk is accepted by the ratio of the target densities. An independent candidate is accepted by
    the ratio of the importance weights, target / proposal. A candidate whose density is NaN is rejected.
    """
    target = proposed.log_prior + log_likelihood
    weight = target - proposed.log_proposal
    log, current_weight = proposed.log[0], weight[0]
    for k in range(1, len(target)):
        accept = proposed.log_uniform[k] < (target[1] - target[0] if k == 1 else weight[k] - current_weight)
        log = jnp.where(accept, proposed.log[k], log)
        current_weight = jnp.where(accept, weight[k], current_weight)
    return log
