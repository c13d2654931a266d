"""Run many fits at once: their chains are the lanes of one compiled scan."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from stsjax.inference.gibbs import leaves, streams, sweep
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.messages import Vectors, cells
from stsjax.inference.gibbs.padding import padded
from stsjax.inference.gibbs.problem import Layout
from stsjax.model.spec import ModelSpec

Sites = dict[str, np.ndarray]
HOSTS = ("cpu",)  # the platforms whose arrays NumPy reads without a copy
CPU_CACHE = 2**20  # bytes: a sweep is fastest while its arrays stay in a core's own cache
CPU_LANES = 40  # at most, in one batch
SMALL_FIT = 2**18  # bytes in a lane: up to here, sooner code saves more time than slower sweeps lose
MIN_BATCHED_FITS = 8  # fewer fits run one by one: a batch's own compilation would cost more than it saves
UNREPORTED_MEMORY = 2**33  # bytes that a GPU is taken to have, if it does not say
STRIDE_BYTES = 2**30  # read by the sweeps between two reports of progress: under a second's work
CPU_OPTIONS: dict[str, int | str] = {
    "xla_backend_optimization_level": 1,  # compiles sooner, and runs no slower
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",  # no calls to YNNPACK, so the loop is one function
}
# For a sweep that reads the rows: its many small steps are each over before a second thread has woken up.
# JAX 0.10 needs these for every sweep. It would drop the barriers, which halves the speed, and cannot compile
# them within a loop that it hoists.
STEPWISE_OPTIONS = CPU_OPTIONS | {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander,small-while-loop-hoisting",
    "xla_cpu_multi_thread_eigen": False,
}
# A small fit waits longer for its code than for its draws. This compiles a fifth sooner, but sums over nodes
# become loops, which nearly double a sweep's time at twenty leaves.
SMALL_FIT_OPTIONS = STEPWISE_OPTIONS | {"xla_cpu_use_fusion_emitters": False}


def site_values(layout: Layout, state: sweep.State) -> list[Array]:
    """The state's variables, in the order of `ModelSpec.sites`."""
    values = []
    for w, scale in zip(state.weights, state.scales, strict=True):
        values += [w, jnp.exp(scale.log)]
    return values + leaves.site_values(layout.leaves, state.leaves)


class Chains(NamedTuple):
    """Chains part of the way through their run, with all that they need to go on."""

    key: streams.Key
    state: sweep.State
    kept: list[Float[Array, "draw ... lane"]]  # of each site
    totals: tuple[Vectors, ...]  # by level: the sum of the weights' conditional means since warm-up

    @property
    def on_host(self) -> bool:
        return isinstance(self.key, np.ndarray)

    def of_fit(self, fit: int, chains: int) -> "Chains":
        """One fit's part of a batch. It stays where it is, in NumPy or on a device."""
        if self.on_host:
            return _lanes(self, slice(fit * chains, (fit + 1) * chains))
        return jax.jit(_lanes)(self, fit * chains + np.arange(chains))

    def thinned(self) -> "Chains":
        """Every second draw moves to the first half, so that a run of twice the length can fill the rest."""
        draws = np.arange(len(self.kept[0]))
        return self._replace(kept=[part[np.append(draws[1::2], draws[::2])] for part in self.kept])

    def sites(self, spec: ModelSpec, weights: bool = True) -> Sites:
        """The draws in NumPy, with the axes (chain, draw, ...) and without the padding."""
        kept = dict(zip(spec.sites, self.kept, strict=True))
        wanted = [name for name in kept if weights or not name.startswith("w_")]
        return {
            name: np.ascontiguousarray(np.moveaxis(value.T, -1, 1)[:, :, : spec.sites[name][0].size])
            for name, value in zip(wanted, jax.device_get([kept[name] for name in wanted]), strict=True)
        }

    def covariances(self, spec: ModelSpec) -> Sites:
        """Of each node's weights. They are worked out where the draws are."""
        kept = {name: part for name, part in zip(spec.sites, self.kept, strict=True) if name.startswith("w_")}
        found = jax.device_get(_covariances(kept))
        return {name: value[: spec.sites[name][0].size] for name, value in found.items()}

    def means(self, spec: ModelSpec, warmup: int) -> Sites:
        number, totals = jax.device_get((self.state.number, self.totals))
        sweeps = int(number) - warmup
        return {
            f"w_{level.nodes.name}": total[:, : level.nodes.size].mean(axis=-1).T / sweeps
            for level, total in zip(spec.levels, totals, strict=True)
        }


class Schedule(NamedTuple):
    warmup: int
    draws: int
    thin: int = 1  # sweeps for each draw

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thin


def run(
    layout: Layout,
    stats: Sequence[SufficientStats],
    starts: Sequence[np.ndarray | Chains],
    schedule: Schedule,
    *,
    device: jax.Device,
    width: int,
    tick: Callable[[int], object] = lambda sweeps: None,
) -> Chains:
    """Run each fit's chains to the end of the schedule. They come back as NumPy arrays only from a CPU.

    Args:
        layout: What the fits share.
        stats: Each fit's own.
        starts: For each fit, its chains' keys. Or for each fit, chains to carry on.
        schedule: The length of the whole run, with what the chains have done already.
        device: Where to run.
        width: The batch is filled up to this many fits, to reuse compiled code.
        tick: Told now and then of the further sweeps that are done, summed over the fits.
    """
    is_small = width == 1 and lane_bytes(layout, stats[0]) < SMALL_FIT
    start, advance = _compiled(device.platform, stats[0].keys() != {"gaussian"}, is_small)
    order = np.minimum(np.arange(width), len(starts) - 1)
    with jax.enable_x64(True), jax.default_device(device):
        joined = jax.tree.map(_side_by_side, *(starts[fit] for fit in order))
        count = len(joined.key if isinstance(joined, Chains) else joined) // width
        stride = max(STRIDE_BYTES // (count * width * lane_bytes(layout, stats[0])), 1)
        lanes = jax.tree.map(_side_by_side, *(stats[fit] for fit in order))
        layout, lanes = jax.device_put((layout, jax.tree.map(lambda part: part.repeat(count, -1), lanes)))
        chains = joined if isinstance(joined, Chains) else start(joined, layout, lanes, schedule.draws)
        while (done := int(chains.state.number)) < schedule.sweeps:
            sweeps = min(stride, schedule.sweeps - done)
            chains = jax.block_until_ready(advance(chains, layout, lanes, schedule, sweeps))
            tick(sweeps * len(starts))
    return jax.device_get(chains) if device.platform in HOSTS else chains


def best_width(
    layout: Layout, stats: SufficientStats, fits: int, chains: int, draws: int, device: jax.Device
) -> int:
    """How many fits to run at once: what stays in a core's cache, or takes a quarter of a GPU's memory."""
    lane = lane_bytes(layout, stats)
    if device.platform != "cpu":
        memory = (device.memory_stats() or {}).get("bytes_limit", UNREPORTED_MEMORY)
        # A lane needs room for temporary copies of its arrays, and for two copies of its draws.
        room = memory // 4 // (4 * lane + 16 * draws * _weights(layout))
        return max(1, min(room // chains, padded(fits)))
    width = max(1, min(CPU_CACHE // lane, CPU_LANES) // chains)
    return width if fits >= max(width, MIN_BATCHED_FITS) else 1


def _weights(layout: Layout) -> int:
    return len(layout.tiers[0].prior[0]) * sum(len(tier.parent) for tier in layout.tiers)


def lane_bytes(layout: Layout, stats: SufficientStats) -> int:
    """About what a sweep reads for one chain: its statistics, and four float64 messages a node."""
    messages = 8 * 4 * _weights(layout) * (len(layout.tiers[0].prior[0]) + 1)
    return messages + sum(part.nbytes for part in jax.tree.leaves(stats))


@jax.jit
def _covariances(kept: dict[str, Float[Array, "draw feature node lane"]]) -> dict[str, Array]:
    by_node = jax.vmap(lambda draws: jnp.atleast_2d(jnp.cov(cells(draws.swapaxes(0, 1)))), in_axes=2)
    return jax.tree.map(by_node, kept)


def _lanes(chains: Chains, own: Any) -> Chains:
    return jax.tree.map(lambda part: part[..., own] if part.ndim else part, chains)


def _side_by_side(*parts: Any) -> Any:
    """The one array with no lanes is the number of sweeps, which the fits of a batch share."""
    return parts[0].__array_namespace__().concat(parts, axis=-1) if parts[0].ndim else parts[0]


@cache
def _compiled(platform: str, rows: bool, is_small: bool) -> tuple[Callable, Callable]:
    """`_start` and `_advance` under jit, with those of the CPU options that this version of XLA knows."""
    options, wanted = {}, STEPWISE_OPTIONS if rows or jax.__version_info__ < (0, 11) else CPU_OPTIONS
    if rows and is_small:
        wanted = SMALL_FIT_OPTIONS
    for name, value in wanted.items() if platform == "cpu" else ():
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
            options[name] = value
    return (
        jax.jit(_start, static_argnames="draws", compiler_options=options),
        jax.jit(_advance, donate_argnames="chains", compiler_options=options),
    )


def _start(key: streams.Key, layout: Layout, stats: SufficientStats, draws: int) -> Chains:
    state = sweep.init(key, layout, stats)
    kept = [jnp.zeros((draws, *value.shape)) for value in site_values(layout, state)]
    # A weakly typed array here would make `_advance` compile twice.
    return jax.tree.map(lambda part: part.astype(part.dtype), Chains(key, state, kept, state.means))


def _advance(
    chains: Chains, layout: Layout, stats: SufficientStats, schedule: Schedule, sweeps: int
) -> Chains:
    """One loop serves warm-up and sampling, so that the sweep is compiled once.

    Every sweep writes its values to the current draw's slot, and the last to write there is the one kept.
    """

    def step(_: int, chains: Chains) -> Chains:
        key, state, kept, totals = chains
        past = state.number - schedule.warmup
        slot = jnp.maximum(past, 0) // schedule.thin
        state = sweep.sweep(key, layout, stats, state, schedule.warmup)
        values = zip(kept, site_values(layout, state), strict=True)
        kept = [
            lax.dynamic_update_index_in_dim(*pair, slot, 0, allow_negative_indices=False) for pair in values
        ]
        totals = tuple(total + (past >= 0) * mean for total, mean in zip(totals, state.means, strict=True))
        return Chains(key, state, kept, totals)

    return lax.fori_loop(0, sweeps, step, chains)
