"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al. 2021), for many variables at once.

ArviZ gives the same numbers one variable at a time, which would take longer than the sampling itself.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import fft
from scipy.special import ndtri

from stsjax.model import CUSTOM

RHAT_LIMIT = 1.01
ESS_LIMIT = 400
CHANGE_LIMIT = 0.5
CHUNK = 80_000  # One NumPy call takes this many draws. With fewer, threads mostly wait for the GIL.
AFTER_DIVERGENCES = (
    "A longer run will not mend divergences. Raise target_accept, as with --target-accept 0.99 or "
    "sampler.target_accept=0.99."
)
TRY_GIBBS = "Or use the sampler `gibbs`, which has none."
Chains = Float[np.ndarray, "variable chain draw"]


class Diagnostics(NamedTuple):
    """Diagnostics say whether a fit has converged.

    Attributes:
        max_rhat: The largest R-hat of a Markov chain sampler, and NaN for `ep`.
        min_ess_bulk: Its smallest bulk ESS, and NaN for `ep`.
        divergences: Its divergences, if it reports them.
        last_change: For `ep`, the largest change in its last round, in posterior standard deviations.
    """

    max_rhat: float = math.nan
    min_ess_bulk: float = math.nan
    divergences: int | None = None
    last_change: float | None = None

    @property
    def converged(self) -> bool:
        if self.last_change is not None:
            return self.last_change < CHANGE_LIMIT
        return self.max_rhat < RHAT_LIMIT and self.min_ess_bulk >= ESS_LIMIT and not self.divergences

    def __str__(self) -> str:
        if self.last_change is not None:
            return f"last change {self.last_change:.2f} standard deviations"
        divergences = f", {self.divergences} divergences" if self.divergences else ""
        return f"R-hat {self.max_rhat:.3f}, bulk ESS {self.min_ess_bulk:.0f}{divergences}"


def divergence_advice(model: str) -> str:
    """Say what to do about divergences in a fit of the named model."""
    return AFTER_DIVERGENCES if model.startswith(("robust", CUSTOM)) else f"{AFTER_DIVERGENCES} {TRY_GIBBS}"


def diagnose(draws: dict[str, np.ndarray], diverging: np.ndarray | None = None) -> Diagnostics:
    """Find the worst R-hat and ESS among the continuous variables, whose axes are (chain, draw, ...)."""
    divergences = None if diverging is None else int(diverging.sum())
    sites = [value.reshape(*value.shape[:2], -1) for value in draws.values() if value.dtype.kind == "f"]
    if not all(np.isfinite(site).all() for site in sites):
        return Diagnostics(np.inf, 0.0, divergences)
    variables = [chains for site in sites for chains in np.moveaxis(site, -1, 0)]
    step = max(CHUNK // variables[0].size, 1)
    chunks = (np.array(variables[first : first + step]) for first in range(0, len(variables), step))
    rhat, ess = np.hstack([rhat_and_ess(chunk) for chunk in chunks])
    return Diagnostics(float(rhat.max()), float(ess.min()), divergences)


def rhat_and_ess(chains: Chains) -> tuple[np.ndarray, np.ndarray]:
    """Return each variable's R-hat, which is the larger of the bulk and tail values, and its bulk ESS."""
    half = chains.shape[2] // 2
    split = np.concatenate([chains[..., :half], chains[..., -half:]], axis=1)
    bulk, median = _normal_scores(split)
    tail, _ = _normal_scores(np.abs(split - median[:, None, None]))
    with np.errstate(divide="ignore", invalid="ignore"):  # A chain that never moved has no variance.
        rhat, ess = np.maximum(split_rhat(bulk), split_rhat(tail)), _ess(bulk)
    return np.where(np.isnan(rhat), np.inf, rhat), np.nan_to_num(ess)


def _normal_scores(chains: Chains) -> tuple[Chains, np.ndarray]:
    """Return the draws' normal scores, for which ties share their mean rank, and each variable's median.

    `sort` is faster than `argsort`. Each draw's lowest bits are therefore overwritten with its index, and the
    order is read from those bits after sorting. Variables that come out tied or misordered are sorted again
    exactly.
    """
    flat = np.ascontiguousarray(chains.reshape(len(chains), -1), float)
    size = flat.shape[1]
    low = (1 << size.bit_length()) - 1
    tagged = np.sort((flat.view(np.int64) & ~low | np.arange(size)).view(float), axis=1).view(np.int64)
    order = (tagged & low) + size * np.arange(len(flat))[:, None]
    values, scores, quantiles = flat.ravel(), np.empty(flat.size), blom_scores(size)
    scores[order] = quantiles[::2]
    tied = np.diff(values[order]).min(axis=1) <= 0  # This is also true where the tags upset the order.
    places = order[tied]
    order[tied] = places = np.take_along_axis(places, np.argsort(values[places], kind="stable"), axis=1)
    starts = np.flatnonzero(np.diff(values[places], prepend=-np.inf))
    counts = np.diff(starts, append=places.size)
    scores[places.ravel()] = quantiles[2 * (starts % size) + counts - 1].repeat(counts)
    return scores.reshape(chains.shape), values[order[:, size // 2 - 1 : size // 2 + 1]].mean(axis=1)


@cache
def blom_scores(size: int) -> np.ndarray:
    """Return Blom's normal scores for the ranks 1, 1.5, 2, ..., size."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def split_rhat(chains: Float[Any, "... chain draw"]) -> Any:
    """Compute R-hat for chains that have already been split in half. The array may be NumPy's or JAX's."""
    draws = chains.shape[-1]
    between, within = chains.mean(axis=-1).var(axis=-1, ddof=1), chains.var(axis=-1, ddof=1).mean(axis=-1)
    return (between / within + (draws - 1) / draws) ** 0.5


def _ess(chains: Chains) -> np.ndarray:
    """Estimate each effective sample size from the autocorrelations, by Geyer's initial monotone sequence."""
    variables, count, draws = chains.shape
    means, length = chains.mean(axis=2), fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft(chains - means[..., None], length)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :draws] / draws
    within = covariance[:, :1] * draws / (draws - 1)
    rho = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True))
    rho[:, 0] = 1
    pairs = rho[:, : max((draws - 1) // 2, 1) * 2].reshape(variables, -1, 2).sum(axis=2)
    positive = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    total = np.sum(np.minimum.accumulate(pairs[:, :-1], axis=1), axis=1, where=positive)
    last = np.maximum(rho[np.arange(variables), 2 * positive.sum(axis=1)], 0)
    return count * draws / np.maximum(2 * total - 1 + last, 1 / np.log10(count * draws))
