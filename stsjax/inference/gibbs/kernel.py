"""An adapter that lets NumPyro's `MCMC` run the collapsed Gibbs sampler."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro  # noqa: F401  ArviZ loads NumPyro lazily, which breaks if a submodule is imported first.
from jaxtyping import Array
from numpyro.infer.mcmc import MCMCKernel

from stsjax.inference.gibbs import adaptation, streams, sweep
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.problem import ModelLayout, reduce
from stsjax.model.hierarchy import hierarchy
from stsjax.model.spec import ModelData, ModelSpec


class GibbsState(NamedTuple):
    """The state that NumPyro carries: the sites' values, and the sampler's state, key and warm-up length."""

    z: dict[str, Array]
    inner: adaptation.AdaptiveState
    key: streams.Key
    warmup: Array


class CollapsedGibbs(MCMCKernel):
    """A NumPyro kernel for the posterior of `hierarchy(spec, data)`, with the text effect integrated out.

    Use it in float64, as `MCMC(CollapsedGibbs(spec, data), ..., chain_method=jax.vmap).run(key)`.

    Args:
        spec: The model. Each of its likelihoods must name an augmentation.
        data: The rows, with their labels.
    """

    sample_field = "z"

    def __init__(self, spec: ModelSpec, data: ModelData) -> None:
        self._spec, self._data = spec, data
        self._layout, self._stats = reduce(spec, data)

    def model(self) -> None:
        hierarchy(self._spec, self._data)

    def init(
        self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> Any:
        if not jax.config.read("jax_enable_x64"):
            raise ValueError("CollapsedGibbs needs float64: run it inside `with jax.enable_x64(True):`.")
        if init_params is not None:
            raise ValueError("CollapsedGibbs picks its own starting values: leave out `init_params`.")
        if rng_key.ndim > (0 if jnp.issubdtype(rng_key.dtype, jax.dtypes.prng_key) else 1):
            return jax.vmap(lambda key: self.init(key, num_warmup, None, (), {}))(rng_key)
        key = jax.random.bits(rng_key, (1,), jnp.uint64)
        inner = adaptation.init(key, *self._arrays())
        return GibbsState(self._sites(inner), inner, key, jnp.asarray(num_warmup))

    def sample(self, state: GibbsState, model_args: Any, model_kwargs: Any) -> GibbsState:
        if state.key.ndim > 1:
            return jax.vmap(lambda chain: self.sample(chain, (), {}))(state)
        inner, _ = adaptation.step(state.key, state.inner, *self._arrays(), state.warmup)
        return state._replace(z=self._sites(inner), inner=inner)

    def _arrays(self) -> tuple[ModelLayout, SufficientStats]:
        return jax.tree.map(jnp.asarray, (self._layout, self._stats))

    def _sites(self, state: adaptation.AdaptiveState) -> dict[str, Array]:
        values = zip(self._spec.sites.items(), sweep.site_values(state.position, self._layout), strict=True)
        return {name: value[..., 0].T[: plates[0].size] for (name, plates), value in values}
