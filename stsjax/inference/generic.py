"""The samplers that run the NumPyro function itself: `nuts`, `metropolis` and `mixed_hmc`.

The kernels are driven here and not by NumPyro's `MCMC`, which compiles again for each run. The spec's
arrays and the rows are arguments of the compiled code, so fits of the same shape share it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Key
from numpyro.distributions import constraints
from numpyro.handlers import reparam
from numpyro.infer import HMC, NUTS, MixedHMC, init_to_median
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.reparam import LocScaleReparam

from stsjax import progress
from stsjax.inference.metropolis import MetropolisWithinGibbs
from stsjax.inference.samplers import Sampler
from stsjax.inference.whitening import Summary, summarise, whitened
from stsjax.model.hierarchy import unnormalised
from stsjax.model.likelihoods import Likelihood
from stsjax.model.spec import ModelData, ModelSpec, Plate, by_likelihood

CHUNK = 50  # steps between two updates of the progress bar
TRAJECTORY = 2.5  # the mean length of a MixedHMC trajectory, in posterior standard deviations
MAX_LEAPFROGS = 256  # in such a trajectory, however small the warm-up makes the step size
UNIFORM_START = 500  # a uniform prior's start is divided by this, since its upper end is far too wide

jax.tree_util.register_static(Plate)  # so that a spec can be an argument of `jit`


class Plan(NamedTuple):
    """What the compiled code depends on, beside the shapes of the inputs."""

    sampler: str
    warmup: int
    target_accept: Any
    max_tree_depth: Any  # None but for `nuts`
    likelihoods: tuple[Likelihood, ...]
    counts: tuple[int, ...]  # of each likelihood's rows, which lie together and in this order


class Inputs(NamedTuple):
    """The arguments of the compiled code."""

    spec: ModelSpec  # without its likelihoods, which are no arrays
    data: ModelData
    summary: Summary | None


def run(
    sampler: Sampler, spec: ModelSpec, data: ModelData, keys: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The draws of `spec.sites`, one chain for each 64-bit key, and which diverged, if any can."""
    likelihoods, indices = zip(*by_likelihood(spec, data), strict=True)
    data = data.take(np.concatenate(indices))
    name, method, (warmup, draws) = sampler.name, sampler.method, sampler.lengths
    plan = Plan(
        name, warmup, method.target_accept, method.max_tree_depth, likelihoods, tuple(map(len, indices))
    )
    summary = summarise(spec, data) if name == "mixed_hmc" else None
    with jax.enable_x64(True), progress.bar(name, len(keys) * (warmup + draws), unit="step") as bar:
        inputs = jax.device_put(Inputs(spec._replace(likelihoods=()), data, summary))
        chains = [_run_chain(plan, inputs, jax.random.key(key), draws, bar.update) for key in keys]
    sites, diverging = jax.tree.map(lambda *parts: np.stack(parts), *chains)
    return {site: sites[site] for site in spec.sites}, diverging


def _run_chain(plan: Plan, inputs: Inputs, key: Key[Array, ""], draws: int, tick: Callable) -> Any:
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
    """Take the `CHUNK` steps from step `first` on. Return the last state, and each step's results."""
    kernel = _kernel(plan, inputs)
    kernel.init(key, plan.warmup, None, (), {})  # a NumPyro kernel builds its step function here

    def step(state: Any, index: Array) -> Any:
        diverging: Array | None
        if isinstance(kernel, MixedHMC):
            state, diverging = _mixed_step(kernel, state, jax.random.fold_in(key, index))
        else:
            state = kernel.sample(state, (), {})
            diverging = state.diverging if isinstance(kernel, NUTS) else None
        values = kernel.postprocess_fn((), {})(state.z)
        return state, ({site: values[site] for site in inputs.spec.sites}, diverging)

    return jax.lax.scan(step, state, first + jnp.arange(CHUNK))


def _mixed_step(kernel: MixedHMC, state: Any, key: Key[Array, ""]) -> tuple[Any, Bool[Array, ""]]:
    """One step, of a random length: a fixed one would bring some coordinates back to where they were."""
    length = jnp.minimum(TRAJECTORY, MAX_LEAPFROGS * state.hmc_state.adapt_state.step_size)
    length *= jax.random.uniform(key, minval=0.5, maxval=1.5)
    state = kernel.sample(
        state._replace(hmc_state=state.hmc_state._replace(trajectory_length=length)), (), {}
    )
    # MixedHMC never sets the inner `diverging`. exp(-energy error) is zero from an error of about 700 on.
    return state, state.accept_prob == 0


def _kernel(plan: Plan, inputs: Inputs) -> MCMCKernel:
    spec, data, summary = inputs
    spec = spec._replace(likelihoods=plan.likelihoods)
    # The model's plates take their sizes from `family`, so it must be known at compile time.
    data = data._replace(family=np.arange(len(plan.counts)).repeat(plan.counts))
    model, start = partial(unnormalised, spec, data), partial(_starting_value)
    if plan.sampler == "metropolis":
        return MetropolisWithinGibbs(model, start, plan.target_accept)
    if summary is not None:
        inner = HMC(
            partial(whitened, spec, data, summary), target_accept_prob=plan.target_accept, init_strategy=start
        )
        return MixedHMC(inner, random_walk=True, modified=True)  # always propose to flip `apart`
    # Non-centring helps where the data say little. A root's or a task's weights are pinned down by all the
    # labels below them, or by an anchor, so those stay centred.
    loose = [level for level in spec.levels[1:] if level.anchor is None and level.nodes.name != "task"]
    config = {f"w_{level.nodes.name}": LocScaleReparam(0) for level in loose}
    return NUTS(
        reparam(model, config),
        target_accept_prob=plan.target_accept,
        max_tree_depth=plan.max_tree_depth,
        init_strategy=start,
    )


def _starting_value(site: dict) -> Array | None:
    """A random value near the prior's middle, or near zero if the prior is uniform."""
    value = init_to_median(site, num_samples=3)
    if value is not None and isinstance(site["fn"].support, constraints.interval):
        return value / UNIFORM_START
    return value
