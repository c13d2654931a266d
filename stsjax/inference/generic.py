"""The samplers that evaluate the NumPyro model function directly: `nuts`, `metropolis` and `mixed_hmc`.

This module drives the kernels itself, because NumPyro's `MCMC` compiles again for each run. The spec's arrays
and the rows are arguments of the compiled code, so fits of the same shape share that code. A user's function
may need the arrays' values, so each of its fits is compiled with them.
"""

from collections.abc import Callable, Collection
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Key
from numpyro import distributions as dist
from numpyro.handlers import reparam
from numpyro.infer import HMC, NUTS, MixedHMC, init_to_median
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.reparam import LocScaleReparam

from stsjax import progress
from stsjax.inference.metropolis import MetropolisWithinGibbs
from stsjax.inference.replay import Bound
from stsjax.inference.samplers import ChainResult, Sampler
from stsjax.inference.statistics import fields_of
from stsjax.inference.whitening import Summary, summarise, whitened
from stsjax.model.hierarchy import unnormalised
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, Plate, by_likelihood

CHUNK = 50  # The progress bar is updated after this many steps.
TRAJECTORY = 2.5  # A MixedHMC trajectory is on average this many posterior standard deviations long.
MAX_LEAPFROGS = 256  # A MixedHMC trajectory is shortened if it would need more leapfrog steps than this.
UNIFORM_START = 500  # A starting value from a uniform prior is divided by this, as the prior is very wide.

jax.tree_util.register_static(Plate)  # This lets a spec be an argument of a compiled function.


class Plan(NamedTuple):
    """The static settings on which the compiled code depends, besides the shapes of its inputs.

    The rows are sorted by likelihood, and `counts` holds the number of rows of each of the `likelihoods`.
    """

    sampler: str
    warmup: int
    target_accept: Any
    max_tree_depth: Any
    likelihoods: tuple[Likelihood, ...]
    counts: tuple[int, ...]
    own: Bound | None  # the user's model function, with its own arguments


class Inputs(NamedTuple):
    """The array arguments of the compiled code. The spec's likelihoods are not arrays, and are in `Plan`."""

    spec: ModelSpec
    data: ModelData
    summary: Summary | None


def run(
    sampler: Sampler, spec: ModelSpec, data: ModelData, keys: np.ndarray, own: Bound | None = None
) -> list[ChainResult]:
    """Run the sampler, with one chain for each 64-bit key."""
    likelihoods, indices = zip(*by_likelihood(spec, data), strict=True)
    data = data.take(np.concatenate(indices))
    name, method, (warmup, draws) = sampler.name, sampler.method, sampler.lengths
    counts = tuple(map(len, indices))
    plan = Plan(name, warmup, method.target_accept, method.max_tree_depth, likelihoods, counts, own)
    summary = summarise(spec, data) if name == "mixed_hmc" and own is None else None
    with jax.enable_x64(True), progress.bar(name, len(keys) * (warmup + draws), unit="step") as bar:
        inputs = jax.device_put(Inputs(spec._replace(likelihoods=()), data, summary))
        return [_run_chain(plan, inputs, jax.random.key(key), draws, bar.update) for key in keys]


def _run_chain(plan: Plan, inputs: Inputs, key: Key[Array, ""], draws: int, tick: Callable) -> Any:
    """Run one chain in chunks, call `tick` with the length of each, and return the results after warm-up."""
    key_start, key_steps = jax.random.split(key)
    state, kept = _start(plan, inputs, key_start), []
    for first in range(0, plan.warmup + draws, CHUNK):
        state, chunk = _advance(plan, inputs, state, key_steps, first)
        chunk = jax.device_get(chunk)
        if first + CHUNK > plan.warmup:
            kept.append(chunk)
        tick(min(CHUNK, plan.warmup + draws - first))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[plan.warmup % CHUNK :][:draws], *kept)


@partial(jax.jit, static_argnums=0)
def _start(plan: Plan, inputs: Inputs, key: Key[Array, ""]) -> Any:
    state = _kernel(plan, inputs).init(key, plan.warmup, None, (), {})
    # A weakly typed number in the first state alone would make `_advance` compile twice.
    return jax.tree.map(lambda part: jnp.asarray(part, jnp.asarray(part).dtype), state)


@partial(jax.jit, static_argnums=0)
def _advance(plan: Plan, inputs: Inputs, state: Any, key: Key[Array, ""], first: int) -> Any:
    """Take `CHUNK` steps, starting at step `first`, and return the last state and each step's results."""
    kernel = _kernel(plan, inputs)
    kernel.init(key, plan.warmup, None, (), {})  # A NumPyro kernel builds its step function here.
    sites = plan.own.outline.axes if plan.own else inputs.spec.sites

    def step(state: Any, index: Array) -> Any:
        stats = {}
        if isinstance(kernel, MixedHMC):
            state, stats["diverging"] = _mixed_step(kernel, state, jax.random.fold_in(key, index))
        else:
            state = kernel.sample(state, (), {})
        stats |= {name: attrgetter(field)(state) for name, field in fields_of(kernel).items()}
        values = kernel.postprocess_fn((), {})(state.z)
        return state, ({site: values[site] for site in sites}, stats)

    return jax.lax.scan(step, state, first + jnp.arange(CHUNK))


def _mixed_step(kernel: MixedHMC, state: Any, key: Key[Array, ""]) -> tuple[Any, Bool[Array, ""]]:
    """Take one MixedHMC step, and return the new state and whether the step diverged.

    The trajectory's length is random, because a fixed one would return some coordinates to where they began.
    """
    length = jnp.minimum(TRAJECTORY, MAX_LEAPFROGS * state.hmc_state.adapt_state.step_size)
    length *= jax.random.uniform(key, minval=0.5, maxval=1.5)
    inner = state.hmc_state._replace(trajectory_length=length)
    state = kernel.sample(state._replace(hmc_state=inner), (), {})
    # MixedHMC records no divergences, but its acceptance probability is zero above an energy error of 700.
    return state, state.accept_prob == 0


def _kernel(plan: Plan, inputs: Inputs) -> MCMCKernel:
    """Build the NumPyro kernel that the plan names, with the parametrisation that suits it."""
    spec, data, summary = inputs
    spec = spec._replace(likelihoods=plan.likelihoods)
    # The model's plates take their sizes from `family`, so it must be known at compile time.
    data = data._replace(family=np.arange(len(plan.counts)).repeat(plan.counts))
    model: Callable = plan.own or partial(unnormalised, spec, data)
    start = partial(_starting_value, own_sites=spec.sites)
    if plan.sampler == "metropolis":
        return MetropolisWithinGibbs(model, start, plan.target_accept)
    # Non-centring helps where the data say little. The weights of a root or a task are well determined by
    # all the labels below them, or by an anchor, so they stay centred.
    loose = [level for level in spec.levels[1:] if level.anchor is None and level.nodes.name != "task"]
    model = reparam(model, partial(_non_centred, [f"w_{level.nodes.name}" for level in loose]))
    if plan.sampler == "mixed_hmc":
        model = model if summary is None else partial(whitened, spec, data, summary)
        inner = HMC(model, target_accept_prob=plan.target_accept, init_strategy=start)
        return MixedHMC(inner, random_walk=True, modified=True)  # These always propose another value.
    depth = plan.max_tree_depth
    return NUTS(model, target_accept_prob=plan.target_accept, max_tree_depth=depth, init_strategy=start)


def _non_centred(names: Collection[str], site: dict) -> LocScaleReparam | None:
    """Reparametrise the named sites, unless a user has given one a family with no location and scale."""
    if site["name"] not in names:
        return None
    family = site["fn"].base_dist if isinstance(site["fn"], dist.ExpandedDistribution) else site["fn"]
    is_shifted = family.support is dist.constraints.real and {"loc", "scale"} <= set(family.arg_constraints)
    shapes = [name for name in family.arg_constraints if name not in ("loc", "scale")]
    return LocScaleReparam(0, shape_params=shapes) if is_shifted else None


def _starting_value(site: dict, own_sites: Collection[str]) -> Array | None:
    """Draw a starting value near the prior's median, or near zero for a uniform one of `own_sites`."""
    value = init_to_median(site, num_samples=3)
    if value is None or site["name"] not in own_sites:
        return value
    return value / UNIFORM_START if isinstance(site["fn"].support, dist.constraints.interval) else value
