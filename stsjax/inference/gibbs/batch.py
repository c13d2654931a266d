"""The loop that runs the Gibbs sampler for many fits at once, with their chains as its lanes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import adaptation, compiler, streams, sweep
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.messages import Vectors, cells
from stsjax.inference.gibbs.problem import ModelLayout
from stsjax.model.spec import ModelSpec

Sites = dict[str, np.ndarray]
HOSTS = ("cpu",)  # NumPy reads the arrays of these platforms without a copy.
CPU_CACHE = 2**20  # A sweep is fastest while its arrays fit in a core's cache of about this many bytes.
CPU_LANES = 40  # A batch on a CPU has at most this many lanes.
SMALL_FIT = 2**18  # Below this many bytes in a lane, faster compilation matters more than faster sweeps.
MIN_BATCHED_FITS = 8  # Fewer fits run one by one, since compiling a batch would cost more than it saves.
UNREPORTED_MEMORY = 2**33  # A GPU that does not report its memory is assumed to have this many bytes.
STRIDE_BYTES = 2**30  # Progress is reported after the sweeps have read this much, which takes under a second.


class Chains(NamedTuple):
    """The chains of a batch at some point of their run, with everything that is needed to continue them.

    Attributes:
        key: The key of each chain.
        state: The current state and tuning of each chain.
        kept: The draws of each site.
        totals: For each level, the sum of the weights' conditional means over the sweeps since warm-up.
    """

    key: streams.Key
    state: adaptation.AdaptiveState
    kept: list[Float[Array, "draw ... lane"]]
    totals: tuple[Vectors, ...]

    @property
    def on_host(self) -> bool:
        """Whether the arrays are NumPy arrays, rather than arrays on a device."""
        return isinstance(self.key, np.ndarray)

    def of_fit(self, fit: int, chains: int) -> "Chains":
        """Select the lanes of one fit, which has `chains` of them, without moving them off their device."""
        if self.on_host:
            return _lanes(self, slice(fit * chains, (fit + 1) * chains))
        return jax.jit(_lanes)(self, fit * chains + np.arange(chains))

    def thinned(self) -> "Chains":
        """Move every second draw to the first half, so that a run of twice the length can fill the rest."""
        draws = np.arange(len(self.kept[0]))
        return self._replace(kept=[part[np.append(draws[1::2], draws[::2])] for part in self.kept])

    def sites(self, spec: ModelSpec, weights: bool = True) -> Sites:
        """Return each site's draws as a NumPy array with the axes (chain, draw, ...) and no padding."""
        kept = dict(zip(spec.sites, self.kept, strict=True))
        wanted = [name for name in kept if weights or not name.startswith("w_")]
        return {
            name: np.ascontiguousarray(np.moveaxis(value.T, -1, 1)[:, :, : spec.sites[name][0].size])
            for name, value in zip(wanted, jax.device_get([kept[name] for name in wanted]), strict=True)
        }

    def covariances(self, spec: ModelSpec) -> Sites:
        """Compute the covariance of each node's weights, on the device that holds the draws."""
        kept = {name: part for name, part in zip(spec.sites, self.kept, strict=True) if name.startswith("w_")}
        found = jax.device_get(_covariances(kept))
        return {name: value[: spec.sites[name][0].size] for name, value in found.items()}

    def means(self, spec: ModelSpec, warmup: int) -> Sites:
        """Estimate the weights' posterior means by averaging their conditional means after warm-up."""
        sweeps, totals = int(self.state.sweeps) - warmup, jax.device_get(self.totals)
        return {
            f"w_{level.nodes.name}": total[:, : level.nodes.size].mean(axis=-1).T / sweeps
            for level, total in zip(spec.levels, totals, strict=True)
        }


class Schedule(NamedTuple):
    """The length of a run: `warmup` sweeps, followed by `thin` sweeps for each of the `draws`."""

    warmup: int
    draws: int
    thin: int = 1

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thin


def run(
    layout: ModelLayout,
    stats: Sequence[SufficientStats],
    starts: Sequence[np.ndarray | Chains],
    schedule: Schedule,
    *,
    device: jax.Device,
    width: int,
    tick: Callable[[int], object] = lambda sweeps: None,
) -> Chains:
    """Run each fit's chains to the end of the schedule. Results from a GPU stay on that device.

    Args:
        layout: The layout that the fits share.
        stats: The statistics of each fit.
        starts: Either the keys of each fit's new chains, or each fit's existing chains to continue.
        schedule: The length of the whole run, including the sweeps that the chains have already taken.
        device: The device to run on.
        width: The number of fits that the batch is padded to, so that compiled code can be reused.
        tick: A function that is called periodically with the number of new sweeps, summed over the fits.
    """
    is_small = width == 1 and lane_bytes(layout, stats[0]) < SMALL_FIT
    reads_rows = any(each.reads_rows for each in layout.leaves.augmentations.values())
    start, advance = _compiled(device.platform, reads_rows, is_small)
    order = np.minimum(np.arange(width), len(starts) - 1)
    with jax.enable_x64(True), jax.default_device(device):
        joined = jax.tree.map(_side_by_side, *(starts[fit] for fit in order))
        count = len(joined.key if isinstance(joined, Chains) else joined) // width
        stride = max(STRIDE_BYTES // (count * width * lane_bytes(layout, stats[0])), 1)
        lanes = jax.tree.map(_side_by_side, *(stats[fit] for fit in order))
        layout, lanes = jax.device_put((layout, jax.tree.map(lambda part: part.repeat(count, -1), lanes)))
        chains = joined if isinstance(joined, Chains) else start(joined, layout, lanes, schedule.draws)
        while (done := int(chains.state.sweeps)) < schedule.sweeps:
            sweeps = min(stride, schedule.sweeps - done)
            chains = jax.block_until_ready(advance(chains, layout, lanes, schedule, sweeps))
            tick(sweeps * len(starts))
    return jax.device_get(chains) if device.platform in HOSTS else chains


def best_width(
    layout: ModelLayout, stats: SufficientStats, fits: int, chains: int, draws: int, device: jax.Device
) -> int:
    """Choose how many fits to run at once: enough to fill a core's cache, or a quarter of a GPU's memory."""
    lane = lane_bytes(layout, stats)
    if device.platform != "cpu":
        memory = (device.memory_stats() or {}).get("bytes_limit", UNREPORTED_MEMORY)
        # A lane needs room for temporary copies of its arrays, and for two copies of its draws.
        room = memory // 4 // (4 * lane + 16 * draws * _weight_count(layout))
        return max(1, min(room // chains, compiler.padded(fits)))
    width = max(1, min(CPU_CACHE // lane, CPU_LANES) // chains)
    return width if fits >= max(width, MIN_BATCHED_FITS) else 1


def _weight_count(layout: ModelLayout) -> int:
    return len(layout.levels[0].prior[0]) * sum(len(level.parent) for level in layout.levels)


def lane_bytes(layout: ModelLayout, stats: SufficientStats) -> int:
    """Estimate the bytes that one chain reads in a sweep: its statistics and four messages for each node."""
    messages = 8 * 4 * _weight_count(layout) * (len(layout.levels[0].prior[0]) + 1)
    return messages + sum(part.nbytes for part in jax.tree.leaves(stats))


@jax.jit
def _covariances(kept: dict[str, Float[Array, "draw feature node lane"]]) -> dict[str, Array]:
    by_node = jax.vmap(lambda draws: jnp.atleast_2d(jnp.cov(cells(draws.swapaxes(0, 1)))), in_axes=2)
    return jax.tree.map(by_node, kept)


def _lanes(chains: Chains, own: Any) -> Chains:
    return jax.tree.map(lambda part: part[..., own] if part.ndim else part, chains)


def _side_by_side(*parts: Any) -> Any:
    """Concatenate the fits' arrays along the lanes. The number of sweeps is a scalar that all fits share."""
    return parts[0].__array_namespace__().concat(parts, axis=-1) if parts[0].ndim else parts[0]


@cache
def _compiled(platform: str, reads_rows: bool, is_small: bool) -> tuple[Callable, Callable]:
    """Return `_start` and `_advance` under `jit`, with the compiler options that suit this kind of fit."""
    options = compiler.options(platform, reads_rows, is_small)
    return (
        jax.jit(_start, static_argnames="draws", compiler_options=options),
        jax.jit(_advance, donate_argnames="chains", compiler_options=options),
    )


def _start(key: streams.Key, layout: ModelLayout, stats: SufficientStats, draws: int) -> Chains:
    """Initialise the chains, and allocate room for their draws."""
    state = adaptation.init(key, layout, stats)
    kept = [jnp.zeros((draws, *value.shape)) for value in sweep.site_values(state.position, layout)]
    totals = tuple(map(jnp.zeros_like, state.position.weights))
    # A weakly typed array here would make `_advance` compile twice.
    return jax.tree.map(lambda part: part.astype(part.dtype), Chains(key, state, kept, totals))


def _advance(
    chains: Chains, layout: ModelLayout, stats: SufficientStats, schedule: Schedule, sweeps: int
) -> Chains:
    """Take `sweeps` further sweeps of the schedule, whether they belong to warm-up or to sampling.

    Every sweep overwrites the slot of the current draw, so the last sweep to write there is the one kept.
    """
    store = partial(lax.dynamic_update_index_in_dim, axis=0, allow_negative_indices=False)

    def step(_: int, chains: Chains) -> Chains:
        key, state, kept, totals = chains
        past = state.sweeps - schedule.warmup
        slot = jnp.maximum(past, 0) // schedule.thin
        state, info = adaptation.step(key, state, layout, stats, schedule.warmup)
        values = sweep.site_values(state.position, layout)
        kept = [store(draws, value, slot) for draws, value in zip(kept, values, strict=True)]
        totals = tuple(total + (past >= 0) * mean for total, mean in zip(totals, info.means, strict=True))
        return Chains(key, state, kept, totals)

    return lax.fori_loop(0, sweeps, step, chains)
