"""Plain Metropolis-within-Gibbs, the sampler of Sultan et al. (2016), as a NumPyro kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int
from numpyro import handlers
from numpyro.infer import init_to_uniform
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import constrain_fn, initialize_model, potential_energy

from stsjax.inference.samplers import SAMPLERS

TARGET_ACCEPT: Any = SAMPLERS["metropolis"].target_accept


class MetropolisState(NamedTuple):
    """The unconstrained position `z`, its energy, each coordinate's proposal width and the step count `i`.

    `accept_prob` is the share of the coordinates that moved in the last step.
    """

    z: dict[str, Array]
    potential_energy: Float[Array, ""]
    width: Float[Array, " coordinate"]
    i: Int[Array, ""]
    num_warmup: Int[Array, ""]
    rng_key: Array
    accept_prob: Float[Array, ""]


class MetropolisWithinGibbs(MCMCKernel):
    """A kernel for any model with continuous latent sites, which updates one unconstrained scalar at a time.

    Each draw is one sweep of Gaussian random-walk proposals over all the scalars. The width of each proposal
    is tuned during warm-up, and is fixed afterwards.

    Args:
        model: A NumPyro model function.
        init_strategy: A NumPyro initialisation strategy, which picks the starting values.
        target_accept: The acceptance rate that warm-up aims for.
    """

    sample_field = "z"

    def __init__(
        self, model: Callable, init_strategy: Callable = init_to_uniform, target_accept: float = TARGET_ACCEPT
    ) -> None:
        self.model, self._init_strategy, self._target_accept = model, init_strategy, target_accept

    def init(
        self, rng_key: Array, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: dict
    ) -> MetropolisState:
        if rng_key.ndim > (0 if jnp.issubdtype(rng_key.dtype, jax.dtypes.prng_key) else 1):
            chain = partial(self.init, model_args=model_args, model_kwargs=model_kwargs)
            return jax.vmap(lambda key, z: chain(key, num_warmup, z))(rng_key, init_params)
        rng_key, key = jax.random.split(rng_key)
        _refuse_discrete(partial(self.model, *model_args, **model_kwargs), key)
        if init_params is None:
            init_params = initialize_model(
                key,
                self.model,
                init_strategy=self._init_strategy,
                model_args=model_args,
                model_kwargs=model_kwargs,
                validate_grad=False,
            ).param_info.z
        energy = potential_energy(self.model, model_args, model_kwargs, init_params)
        width = jnp.ones_like(ravel_pytree(init_params)[0])
        return MetropolisState(
            init_params,
            energy,
            width,
            jnp.asarray(0),
            jnp.asarray(num_warmup),
            rng_key,
            jnp.zeros_like(energy),
        )

    def sample(self, state: MetropolisState, model_args: tuple, model_kwargs: dict) -> MetropolisState:
        potential = partial(potential_energy, self.model, model_args, model_kwargs)
        step = partial(sweep, potential, self._target_accept)
        return jax.vmap(step)(state) if state.i.ndim else step(state)

    def postprocess_fn(self, model_args: tuple, model_kwargs: dict) -> Callable:
        return partial(constrain_fn, self.model, model_args, model_kwargs, return_deterministic=True)


def sweep(potential: Callable, target_accept: float, state: MetropolisState) -> MetropolisState:
    """Update each coordinate in turn and, during warm-up, move the widths towards the target acceptance."""
    position, unravel = ravel_pytree(state.z)
    rng_key, key_move, key_accept = jax.random.split(state.rng_key, 3)
    moves = state.width * jax.random.normal(key_move, position.shape, position.dtype)
    log_u = -jax.random.exponential(key_accept, position.shape, position.dtype)  # This is log(uniform).

    def update(current: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], Array]:
        position, energy = current
        proposal = position.at[index].add(moves[index])
        proposed = potential(unravel(proposal))
        accept = proposed < energy - log_u[index]  # A proposal whose energy is NaN is rejected.
        return (jnp.where(accept, proposal, position), jnp.where(accept, proposed, energy)), accept

    start = (position, state.potential_energy)
    (position, energy), accepted = jax.lax.scan(update, start, jnp.arange(position.size))
    gain = jnp.where(state.i < state.num_warmup, (1.0 + state.i) ** -0.5, 0.0)
    width = state.width * jnp.exp(gain * (accepted - target_accept))
    return MetropolisState(
        unravel(position),
        energy,
        width,
        state.i + 1,
        state.num_warmup,
        rng_key,
        accepted.mean(dtype=energy.dtype),
    )


def _refuse_discrete(model: Callable, key: Array) -> None:
    """Raise a `ValueError` if the model has a discrete latent site."""
    started = handlers.substitute(handlers.seed(model, key), substitute_fn=init_to_uniform)
    for name, site in handlers.trace(started).get_trace().items():
        if site["type"] == "sample" and not site["is_observed"] and site["fn"].support.is_discrete:
            raise ValueError(
                f"The latent site {name!r} is discrete, and MetropolisWithinGibbs cannot move it. "
                "Use NumPyro's MixedHMC."
            )
