"""Updates of the noise and the text effect's amplitude, which all likelihoods on the unit scale share.

With the text effect integrated out, a leaf's residuals have the covariance noise**2 I + amplitude**2 B B',
where B is the text effect's basis. After rotation onto the eigenvectors of B B' they are independent, and
each has the variance noise**2 + amplitude**2 * eigenvalue. A *band* is the set of a leaf's rotated residuals
that share one eigenvalue.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from stsjax.inference.gibbs import compiler, hamiltonian, proposals, streams
from stsjax.inference.gibbs.compiler import add, barrier, pad, padded
from stsjax.inference.gibbs.messages import collect, gather
from stsjax.model.spec import LogNormal, Pooled, Residual, Uniform

ByBand = Float[Array, "band leaf lane"]
Variance = Callable[[ByBand], ByBand]  # This function maps the bands' eigenvalues to their variances.
Logs = dict[str, Float[Array, "group lane"]]  # This holds log(value - floor) for "noise" and "amplitude".
ResidualTuning = dict[str, proposals.Moments]  # This holds the moments of each entry of `Logs`.
VARIABLES = ("noise", "amplitude")
KEY_COUNT = 2 * len(VARIABLES) + 1  # `update` needs two keys for each variable, and one for the joint step.
LEAPFROGS, LATENT_LEAPFROGS = 24, 12  # These are the joint step's lengths, without and with latent scores.
# The joint step's size is MIN_STEP + STEP_RANGE * uniform, so that no trajectory is periodic. It is divided
# by groups**(1/4), which keeps the acceptance rate steady as the dimension grows.
MIN_STEP, STEP_RANGE = 0.7, 0.8
MIN_GROUPS = 4  # The step size stops growing below this number of groups.
MANY_GROUPS = 16  # With at least this many groups, the step also shifts all groups of a pool together.
COMMON_STEP = 0.6  # The step size of that common shift is this share of the size for a single variable.
MAX_AMPLITUDE_ROWS = 300  # Rows beyond the largest rank of a text effect say little about its amplitude.


class ResidualLayout(NamedTuple):
    """The group of each leaf, and the priors of those `VARIABLES` that the model has, sorted by name."""

    group: Int[Any, " leaf"]
    priors: dict[str, Uniform | Pooled]


class ResidualState(NamedTuple):
    """The logarithms of each group's noise and amplitude, and of their typical values where pooled."""

    logs: Logs
    typical: dict[str, Float[Array, "pool lane"]]


class SumsOfSquares(NamedTuple):
    """Each band's sum of squared residuals and its size, which are sufficient for the noise and amplitude."""

    total: ByBand
    size: ByBand
    eigenvalue: ByBand


def reduce(residual: Residual | None) -> ResidualLayout:
    """Convert the residual part of a model's spec to padded arrays."""
    if residual is None:
        return ResidualLayout(np.zeros(0, int), {})
    priors = {name: _pad_prior(prior) for name, prior in sorted(residual.priors.items())}
    return ResidualLayout(pad(residual.group), priors)


def init(keys: Sequence[streams.Key], layout: ResidualLayout) -> ResidualState:
    """Draw starting values, with one key for each variable of the layout."""
    logs, typical = {}, {}
    for key, (name, prior) in zip(keys, layout.priors.items(), strict=True):
        if isinstance(prior, Pooled):
            typical[name] = jnp.broadcast_to(prior.typical.loc, (len(prior.typical.loc), len(key)))
        given = _group_prior(prior, typical.get(name))
        logs[name] = proposals.init(key, given, (len(given[0]), len(key)))
    return ResidualState(logs, typical)


def update(
    keys: Sequence[streams.Key],
    state: ResidualState,
    tuning: ResidualTuning,
    layout: ResidualLayout,
    squares: SumsOfSquares,
    has_latent_scores: bool,
) -> ResidualState:
    """Update the noise and the amplitude given the residuals, using `KEY_COUNT` keys.

    Each variable takes Metropolis steps. Pooled variables then take a joint Hamiltonian step, and their
    typical values are drawn again. With latent scores the noise is often far below the amplitude, so the
    rows say much less about it than their number suggests. The joint step is then scaled by the estimated
    `information`, and is shorter.
    """
    metropolis_keys, (joint_key, *typical_keys) = keys[: len(VARIABLES)], keys[len(VARIABLES) :]
    logs, log_likelihood = dict(state.logs), partial(_log_likelihood, layout, squares)
    for key, (name, prior) in zip(metropolis_keys, layout.priors.items(), strict=False):
        given = _group_prior(prior, state.typical.get(name))
        proposed = proposals.propose(key, logs[name], tuning[name], given)
        logs[name] = proposals.choose(proposed, log_likelihood(logs | {name: proposed.log}))
    if pooled_priors := {name: prior for name, prior in layout.priors.items() if isinstance(prior, Pooled)}:
        if has_latent_scores:
            known, leapfrogs = information(layout, tuning, squares.size, squares.eigenvalue), LATENT_LEAPFROGS
        else:
            count = collect(squares.size.sum(axis=0), layout.group, len(logs["noise"]))
            known, leapfrogs = _information_bound(count), LEAPFROGS
        logs = _joint_step(joint_key, pooled_priors, logs, known, log_likelihood, leapfrogs)
    return draw_typical(typical_keys, layout, logs)


def draw_typical(keys: Sequence[streams.Key], layout: ResidualLayout, logs: Logs) -> ResidualState:
    """Draw the pools' typical values given `logs`. This must follow any step that integrated them out."""
    typical = {}
    for key, (name, prior) in zip(keys, layout.priors.items(), strict=False):
        if isinstance(prior, Pooled):
            loc, scale = _typical_conditional(prior, logs[name])
            typical[name] = loc + scale * streams.normal(key, loc.shape)
    return ResidualState(logs, typical)


def log_prior(layout: ResidualLayout, logs: Logs) -> Float[Array, " lane"]:
    """Return the log prior density of the noise and the amplitude, with the typical values integrated out."""
    return add(
        _pooled_log_prior(prior, logs[name])
        if isinstance(prior, Pooled)
        else proposals.log_prior(prior, logs[name]).sum(axis=0)
        for name, prior in layout.priors.items()
    )


def site_values(layout: ResidualLayout, state: ResidualState) -> list[Array]:
    """Return the noise, the amplitude and their typical values, in the order of `ModelSpec.sites`."""
    values = []
    for name in VARIABLES:
        if name in layout.priors:
            values.append(_value(layout.priors[name], state.logs[name]))
        if name in state.typical:
            values.append(jnp.exp(state.typical[name]))
    return values


def band_variance(layout: ResidualLayout, logs: Logs, eigenvalue: ByBand) -> ByBand:
    """Return noise**2 + amplitude**2 * eigenvalue for each band. Leading axes of `logs` are kept."""
    squared = {name: _value(layout.priors[name], log) ** 2 for name, log in logs.items()}
    by_leaf = barrier({name: gather(each, layout.group)[..., None, :, :] for name, each in squared.items()})
    if "amplitude" in by_leaf:
        return by_leaf["noise"] + by_leaf["amplitude"] * eigenvalue
    return by_leaf["noise"]


def information(layout: ResidualLayout, tuning: ResidualTuning, size: ByBand, eigenvalue: ByBand) -> Logs:
    """Estimate the Fisher information that each group's bands give about its log noise and log amplitude.

    A step size must not depend on the current state, so the estimate uses the moments from warm-up. It is
    evaluated one standard deviation above the variable's mean, which errs towards smaller steps.
    """
    found = {}
    for name, moments in tuning.items():
        logs = {other: each.mean for other, each in tuning.items()}
        logs[name] = moments.mean + moments.deviation
        change = gather(2 * _value(layout.priors[name], logs[name]) * jnp.exp(logs[name]), layout.group)
        slope = change * (eigenvalue if name == "amplitude" else 1) / band_variance(layout, logs, eigenvalue)
        found[name] = collect(add(size * slope**2) / 2, layout.group, len(moments.mean))
    return found


def _log_likelihood(layout: ResidualLayout, squares: SumsOfSquares, logs: Logs) -> Array:
    """Return the log likelihood of each group's residuals, up to a constant."""
    groups = logs["noise"].shape[-2]
    if "amplitude" not in logs:  # Without a text effect, all rows of a group have the same variance.
        variance = _value(layout.priors["noise"], logs["noise"]) ** 2
        total = collect(squares.total.sum(axis=0), layout.group, groups)
        count = collect(squares.size.sum(axis=0), layout.group, groups)
        return -0.5 * (total / variance + count * compiler.log(variance))
    variance = band_variance(layout, logs, squares.eigenvalue)
    deviance = jnp.sum(squares.total / variance + squares.size * compiler.log(variance), axis=-3)
    return -0.5 * collect(deviance, layout.group, groups)


def _value(prior: Uniform | Pooled, log: Array) -> Array:
    return jnp.exp(log) + prior.floor if isinstance(prior, Pooled) else jnp.exp(log)


def _group_prior(prior: Uniform | Pooled, typical: Any) -> Uniform | LogNormal:
    """Return the prior of each group, given the logarithms of the pools' typical values if it is pooled."""
    return LogNormal(gather(typical, prior.pool), prior.scatter) if isinstance(prior, Pooled) else prior


def _pad_prior(prior: Uniform | Pooled) -> Uniform | Pooled:
    if isinstance(prior, Uniform):
        return Uniform(pad(prior.high)[:, None])
    # The padding groups get a pool of their own, because they would slow the mixing of a real pool.
    typical = LogNormal(*(np.append(part, part[-1])[:, None] for part in prior.typical))
    pool = np.full(padded(len(prior.pool)), len(prior.typical.loc))
    pool[: len(prior.pool)] = prior.pool
    return prior._replace(typical=typical, pool=pool)


def _typical_conditional(prior: Pooled, log: Float[Array, "group lane"]) -> LogNormal:
    """Return the distribution of each pool's typical value given its groups, by normal-normal conjugacy."""
    loc, scale = prior.typical
    precision = scale**-2 + collect(jnp.ones_like(log), prior.pool, len(loc)) / prior.scatter**2
    shift = loc / scale**2 + collect(log, prior.pool, len(loc)) / prior.scatter**2
    return LogNormal(shift / precision, lax.rsqrt(precision))


def _pooled_log_prior(prior: Pooled, log: Float[Array, "group lane"]) -> Float[Array, " lane"]:
    """Return the groups' log prior density with the typical values integrated out, up to a constant.

    The joint density is Gaussian in the typical values, so its integral is proportional to its maximum.
    """
    mode = _typical_conditional(prior, log).loc
    of_pools = proposals.log_prior(prior.typical, mode).sum(axis=0)
    return of_pools + proposals.log_prior(_group_prior(prior, mode), log).sum(axis=0)


def _information_bound(rows: Float[Array, "group lane"]) -> Logs:
    """Bound the Fisher information about each group's log noise and log amplitude by its number of rows."""
    return {"noise": 2 * rows, "amplitude": jnp.minimum(rows, MAX_AMPLITUDE_ROWS) / 2}


def _joint_step(
    key: streams.Key,
    priors: dict[str, Pooled],
    logs: Logs,
    information: Logs,
    log_likelihood: Callable[[Logs], Float[Array, "group lane"]],
    leapfrogs: int,
) -> Logs:
    """Take one Hamiltonian step on all groups at once, with the typical values integrated out.

    The noise and the amplitude can explain the same residuals, and the groups of a pool are correlated.
    Updates of one variable at a time move slowly along those ridges. Here each variable's step size is
    scaled by the Fisher `information` that the rows give about it.

    With many groups each takes small steps, even if their common level is very uncertain. Each pool then
    gets an auxiliary variable, which is added to all its groups and has a step size of its own.
    """

    def log_density(logs: Logs) -> Float[Array, " lane"]:
        total = log_likelihood(logs).sum(axis=0)
        for name, prior in priors.items():
            total += _pooled_log_prior(prior, logs[name])
        return total

    uniform_key, momentum_key, *common_keys = streams.split(key, 2 + len(priors))
    groups, lanes = logs["noise"].shape
    jitter, u = streams.uniform(uniform_key, (2, lanes))
    size = (MIN_STEP + STEP_RANGE * jitter) / max(groups, MIN_GROUPS) ** 0.25
    step = {name: size * lax.rsqrt(prior.scatter**-2 + information[name]) for name, prior in priors.items()}
    momenta = dict(zip(sorted(logs), streams.normal(momentum_key, (len(logs), groups, lanes)), strict=True))
    if groups < MANY_GROUPS:
        return hamiltonian.step(log_density, logs, momenta, step, leapfrogs, u)[0]

    def shifted(position: Logs) -> Logs:
        return {name: position[name] + gather(position[f"all {name}"], priors[name].pool) for name in priors}

    position = dict(logs)
    for common_key, (name, prior) in zip(common_keys, priors.items(), strict=True):
        precision = prior.typical.scale**-2 + collect(information[name], prior.pool, len(prior.typical.loc))
        position[f"all {name}"] = jnp.zeros_like(precision)
        momenta[f"all {name}"] = streams.normal(common_key, precision.shape)
        step[f"all {name}"] = COMMON_STEP * (MIN_STEP + STEP_RANGE * jitter) * lax.rsqrt(precision)
    position, _ = hamiltonian.step(lambda at: log_density(shifted(at)), position, momenta, step, leapfrogs, u)
    return shifted(position)
