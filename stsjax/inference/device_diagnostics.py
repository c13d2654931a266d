"""R-hat and effective sample size, computed in JAX on the device that holds a batch's draws.

The results equal those of `diagnostics`, and only two numbers for each fit have to leave the device. On a CPU
this module is several times slower than the NumPy one.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.diagnostics import Diagnostics, blom_scores, split_rhat

CHUNK = 2**24  # This many draws are processed at once. Each needs about twenty temporary numbers.
Split = Float[Array, "chain draw"]


def diagnose_batch(
    kept: Sequence[Float[Array, "draw ... node lane"]], sizes: tuple[int, ...], chains: int
) -> list[Diagnostics]:
    """Return the diagnostics of each fit in a batch.

    Args:
        kept: The draws of each site.
        sizes: The number of real nodes in each site. Further nodes are padding.
        chains: The number of lanes that belong to each fit.
    """
    rhat, ess = jax.device_get(_worst(kept, sizes, chains))
    return list(map(Diagnostics, rhat.tolist(), ess.tolist()))


@partial(jax.jit, static_argnames=("sizes", "chains"))
def _worst(kept: Sequence[Array], sizes: tuple[int, ...], chains: int) -> tuple[Array, Array]:
    """Return each fit's largest R-hat and its smallest effective sample size."""
    draws, fits = len(kept[0]), kept[0].shape[-1] // chains
    sites = [site[..., :size, :].reshape(draws, -1, chains) for site, size in zip(kept, sizes, strict=True)]
    variables = jnp.moveaxis(jnp.concatenate(sites, axis=1), 0, -1)
    rhat, ess = lax.map(rhat_and_ess, variables, batch_size=max(CHUNK // (chains * draws), 1))
    return rhat.reshape(-1, fits).max(axis=0), ess.reshape(-1, fits).min(axis=0)


def rhat_and_ess(chains: Split) -> tuple[Array, Array]:
    """Return the R-hat and bulk ESS of one variable. They are infinity and zero if a draw is not finite."""
    half = chains.shape[1] // 2
    split = jnp.concatenate([chains[:, :half], chains[:, -half:]])
    bulk, median = _normal_scores(split)
    tail, _ = _normal_scores(jnp.abs(split - median))
    rhat, finite = jnp.maximum(split_rhat(bulk), split_rhat(tail)), jnp.isfinite(chains).all()
    return jnp.where(finite & ~jnp.isnan(rhat), rhat, jnp.inf), finite * jnp.nan_to_num(_ess(bulk))


def _normal_scores(chains: Split) -> tuple[Split, Array]:
    """Return the draws' normal scores, for which ties share their mean rank, and the draws' median."""
    size, place = chains.size, jnp.arange(chains.size)
    values, order = lax.sort_key_val(chains.ravel(), place)
    differs = values[1:] != values[:-1]
    first = lax.cummax(jnp.where(jnp.append(True, differs), place, 0))
    last = lax.cummin(jnp.where(jnp.append(differs, True), place, size), reverse=True)
    scores = jnp.zeros(size).at[order].set(jnp.asarray(blom_scores(size))[first + last], unique_indices=True)
    return scores.reshape(chains.shape), values[size // 2 - 1 : size // 2 + 1].mean()


def _ess(chains: Split) -> Array:
    """Estimate the effective sample size from the autocorrelations, by Geyer's initial monotone sequence."""
    (count, draws), means = chains.shape, chains.mean(axis=1)
    power = jnp.abs(jnp.fft.rfft(chains - means[:, None], 2 * draws)) ** 2
    covariance = jnp.fft.irfft(power.mean(axis=0), 2 * draws)[:draws] / draws
    within = covariance[0] * draws / (draws - 1)
    rho = (1 - (within - covariance) / (covariance[0] + means.var(ddof=1))).at[0].set(1.0)
    falling = lax.cummin(rho[: max((draws - 1) // 2, 1) * 2].reshape(-1, 2).sum(axis=1)[:-1])
    total, last = jnp.sum(falling, where=falling > 0), jnp.maximum(rho[2 * jnp.sum(falling > 0)], 0)
    return count * draws / jnp.maximum(2 * total - 1 + last, 1 / jnp.log10(count * draws))
