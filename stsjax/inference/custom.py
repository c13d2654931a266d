"""Sampling with a NumPyro kernel that the user supplies."""

from collections.abc import Collection
from functools import partial

import jax
import numpy as np
import numpyro  # noqa: F401  ArviZ loads NumPyro lazily, which breaks if a submodule is imported first.
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel

from stsjax import progress
from stsjax.errors import InputError
from stsjax.inference.replay import Bound
from stsjax.inference.samplers import ChainResult, Sampler
from stsjax.inference.statistics import fields_of
from stsjax.model.hierarchy import hierarchy
from stsjax.model.spec import ModelData, ModelSpec

SHARED_LATENT = "_shared_latent"  # `NeuTraReparam` replaces all sites by one whose name has this suffix.
ONLY_SAMPLES = (
    "Predictions would ignore it, so a kernel may only sample the model as it is, or reparametrise it. "
    "To add an effect, write a model function, and pass it as `model` (model.function in a config)."
)


def run(
    sampler: Sampler, spec: ModelSpec, data: ModelData, keys: np.ndarray, own: Bound | None = None
) -> list[ChainResult]:
    """Run the user's kernel under NumPyro's `MCMC`, with one chain for each 64-bit key."""
    assert sampler.kernel is not None
    (warmup, draws), model = sampler.lengths, own or Bound(hierarchy, spec, data)
    sites = own.outline.axes if own else spec.sites
    with jax.enable_x64(True), progress.bar(sampler.name, len(keys), unit="chain") as bar:
        kernel = sampler.kernel(partial(_unchanged_model, model))
        if not isinstance(kernel, MCMCKernel):
            raise InputError(
                f"The sampler {sampler.name} returned {kernel!r:.60}. "
                "It must take the model function and return a NumPyro kernel, as numpyro.infer.NUTS does."
            )
        fields = fields_of(kernel)
        mcmc, chains = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False), []
        for key in keys:
            mcmc.run(jax.random.key(key), extra_fields=tuple(fields.values()))
            found = mcmc.get_samples()
            if absent := [site for site in sites if site not in found]:
                raise InputError(
                    f"The sampler {sampler.name} gave no draws of {absent[0]!r}. "
                    "Use a kernel that draws every variable of the model."
                )
            if added := _added_sites(model, found, getattr(mcmc.last_state, kernel.sample_field)):
                raise InputError(f"The sampler {sampler.name} adds the site {added[0]!r}. {ONLY_SAMPLES}")
            stats = {name: mcmc.get_extra_fields()[field] for name, field in fields.items()}
            chains.append(jax.device_get(({site: found[site] for site in sites}, stats)))
            bar.update()
    return chains


def _unchanged_model(model: Bound, offset: object = None) -> None:
    """Call the model on behalf of a user's kernel, and refuse an offset, which predictions would ignore."""
    if offset is not None:
        raise InputError(f"The sampler adds a term to the model through `offset`. {ONLY_SAMPLES}")
    model()


def _added_sites(model: Bound, drawn: Collection[str], state: object) -> list[str]:
    """Return the `drawn` sites that are neither sites of the model nor reparametrisations of them.

    A reparametrised site is absent from the kernel's `state`, where a site named after it takes its place.
    """
    own = model.outline.axes
    latent = state if isinstance(state, dict) else drawn
    prefixes = tuple(f"{site}_" for site in own if site in drawn and site not in latent)
    others = (site for site in drawn if site not in own)
    return [site for site in others if not (site.startswith(prefixes) or site.endswith(SHARED_LATENT))]
