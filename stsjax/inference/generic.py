"""The samplers that run the NumPyro function itself."""

import jax
import numpy as np
from numpyro.handlers import reparam
from numpyro.infer import MCMC, NUTS
from numpyro.infer.reparam import LocScaleReparam

from stsjax.model.hierarchy import hierarchy
from stsjax.model.spec import Rows, Spec


def run(
    name: str, spec: Spec, rows: Rows, keys: np.ndarray, warmup: int, draws: int
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The draws of `spec.sites`, one chain for each 64-bit key, and which of them diverged."""
    config = {f"w_{level.nodes.name}": LocScaleReparam(0) for level in spec.levels}
    kernel = NUTS(reparam(lambda: hierarchy(spec, rows), config))
    with jax.enable_x64(True):
        mcmc = MCMC(
            kernel,
            num_warmup=warmup,
            num_samples=draws,
            num_chains=len(keys),
            progress_bar=False,
            chain_method="sequential",
        )
        mcmc.run(keys.view(np.uint32).reshape(-1, 2).squeeze())
        samples = mcmc.get_samples(group_by_chain=True)
        diverging = mcmc.get_extra_fields(group_by_chain=True)["diverging"]
        return {site: np.asarray(samples[site]) for site in spec.sites}, np.asarray(diverging)
