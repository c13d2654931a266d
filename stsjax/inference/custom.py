"""A user's own NumPyro kernel as the sampler, under NumPyro's `MCMC`."""

from functools import partial

import jax
import numpy as np
from numpyro.infer import MCMC, HMCGibbs, MixedHMC
from numpyro.infer.mcmc import MCMCKernel

from stsjax import progress
from stsjax.errors import InputError
from stsjax.inference.samplers import Sampler
from stsjax.model.hierarchy import hierarchy
from stsjax.model.spec import ModelData, ModelSpec

INNER_DIVERGING = "hmc_state.diverging"  # where a Gibbs kernel has those of its Hamiltonian one


def run(
    sampler: Sampler, spec: ModelSpec, data: ModelData, keys: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The draws of `spec.sites`, one chain for each 64-bit key, and which diverged, if the kernel says."""
    assert sampler.kernel is not None
    warmup, draws = sampler.lengths
    with jax.enable_x64(True), progress.bar(sampler.name, len(keys), unit="chain") as bar:
        kernel = sampler.kernel(partial(hierarchy, spec, data))
        if not isinstance(kernel, MCMCKernel):
            raise InputError(
                f"The sampler {sampler.name} returned {kernel!r:.60}. "
                "It must take the model function and return a NumPyro kernel, as numpyro.infer.NUTS does."
            )
        has_inner = isinstance(kernel, HMCGibbs) and not isinstance(kernel, MixedHMC)  # which flags none
        mcmc, chains = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False), []
        for key in keys:
            mcmc.run(jax.random.key(key), extra_fields=(INNER_DIVERGING,) if has_inner else ())
            found = mcmc.get_samples()
            if absent := [site for site in spec.sites if site not in found]:
                raise InputError(
                    f"The sampler {sampler.name} gave no draws of {absent[0]!r}. "
                    "Use a kernel that draws every variable of the model."
                )
            diverging = mcmc.get_extra_fields().get(INNER_DIVERGING if has_inner else "diverging")
            chains.append(jax.device_get(({site: found[site] for site in spec.sites}, diverging)))
            bar.update()
    sites, diverging = jax.tree.map(lambda *parts: np.stack(parts), *chains)
    return {site: sites[site] for site in spec.sites}, diverging
