"""Sampling with a NumPyro kernel that the user supplies."""

from collections.abc import Collection
from functools import partial

import jax
import numpy as np
from numpyro import handlers
from numpyro.infer import MCMC, HMCGibbs, MixedHMC
from numpyro.infer.mcmc import MCMCKernel

from stsjax import progress
from stsjax.errors import InputError
from stsjax.inference.samplers import ChainResult, Sampler
from stsjax.model.hierarchy import hierarchy
from stsjax.model.spec import ModelData, ModelSpec

INNER_DIVERGING = "hmc_state.diverging"  # `HMCGibbs` records its inner kernel's divergences in this field.
SHARED_LATENT = "_shared_latent"  # `NeuTraReparam` replaces all sites by one whose name has this suffix.
ONLY_SAMPLES = (
    "Predictions would ignore it, so a kernel may only sample the model as it is, or reparametrise it. "
    "Give a further effect to the model as a feature."
)


def run(sampler: Sampler, spec: ModelSpec, data: ModelData, keys: np.ndarray) -> list[ChainResult]:
    """Run the user's kernel under NumPyro's `MCMC`, with one chain for each 64-bit key."""
    assert sampler.kernel is not None
    warmup, draws = sampler.lengths
    with jax.enable_x64(True), progress.bar(sampler.name, len(keys), unit="chain") as bar:
        kernel = sampler.kernel(partial(_unchanged_model, spec, data))
        if not isinstance(kernel, MCMCKernel):
            raise InputError(
                f"The sampler {sampler.name} returned {kernel!r:.60}. "
                "It must take the model function and return a NumPyro kernel, as numpyro.infer.NUTS does."
            )
        # `MixedHMC` is a subclass of `HMCGibbs`, but it records no divergences.
        has_inner = isinstance(kernel, HMCGibbs) and not isinstance(kernel, MixedHMC)
        mcmc, chains = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False), []
        for key in keys:
            mcmc.run(jax.random.key(key), extra_fields=(INNER_DIVERGING,) if has_inner else ())
            found = mcmc.get_samples()
            if absent := [site for site in spec.sites if site not in found]:
                raise InputError(
                    f"The sampler {sampler.name} gave no draws of {absent[0]!r}. "
                    "Use a kernel that draws every variable of the model."
                )
            if added := _added_sites(spec, data, found, getattr(mcmc.last_state, kernel.sample_field)):
                raise InputError(f"The sampler {sampler.name} adds the site {added[0]!r}. {ONLY_SAMPLES}")
            diverging = mcmc.get_extra_fields().get(INNER_DIVERGING if has_inner else "diverging")
            chains.append(jax.device_get(({site: found[site] for site in spec.sites}, diverging)))
            bar.update()
    return chains


def _unchanged_model(spec: ModelSpec, data: ModelData, offset: object = None) -> None:
    """Call `hierarchy` on behalf of a user's kernel, and refuse an offset, which predictions would ignore."""
    if offset is not None:
        raise InputError(f"The sampler adds a term to the model through `offset`. {ONLY_SAMPLES}")
    hierarchy(spec, data)


def _added_sites(spec: ModelSpec, data: ModelData, drawn: Collection[str], state: object) -> list[str]:
    """Return the `drawn` sites that are neither sites of the model nor reparametrisations of them.

    A reparametrised site is absent from the kernel's `state`, where a site named after it takes its place.
    """
    own: set[str] = set()
    jax.eval_shape(lambda: own.update(handlers.trace(handlers.seed(hierarchy, 0)).get_trace(spec, data)))
    latent = state if isinstance(state, dict) else drawn
    prefixes = tuple(f"{site}_" for site in own if site in drawn and site not in latent)
    others = (site for site in drawn if site not in own)
    return [site for site in others if not (site.startswith(prefixes) or site.endswith(SHARED_LATENT))]
