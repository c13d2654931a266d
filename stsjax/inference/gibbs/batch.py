"""Run many fits at once: their chains are the lanes of one compiled scan."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from stsjax.inference.gibbs import leaves, streams, sweep
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.gibbs.padding import padded
from stsjax.inference.gibbs.problem import Layout
from stsjax.model.spec import ModelSpec

Sites = dict[str, np.ndarray]
CPU_CACHE = 2**20  # bytes: a sweep is fastest while its arrays stay in a core's own cache
CPU_LANES = 40  # at most, in one batch
MIN_BATCHED_FITS = 8  # fewer fits run one by one: a batch's own compilation would cost more than it saves
CPU_OPTIONS: dict[str, int | str] = {
    "xla_backend_optimization_level": 1,  # compiles sooner, and runs no slower
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",  # no calls to YNNPACK, so the loop is one function
}


def site_values(layout: Layout, state: sweep.State) -> list[Array]:
    """The state's variables, in the order of `ModelSpec.sites`."""
    values = []
    for w, scale in zip(state.weights, state.scales, strict=True):
        values += [w, jnp.exp(scale.log)]
    return values + leaves.site_values(layout.leaves, state.leaves)


@cache
def _compiled(platform: str) -> Callable:
    """`_chains` under jit, with those of the CPU options that this version of XLA knows."""
    options = {}
    for name, value in CPU_OPTIONS.items() if platform == "cpu" else ():
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
            options[name] = value
    return jax.jit(_chains, static_argnames="draws", compiler_options=options)


def _chains(
    key: streams.Key, layout: Layout, stats: SufficientStats, warmup: int, thin: int, draws: int
) -> tuple[list[Array], tuple[Array, ...]]:
    """The draws of each site, and each level's sum of the weights' conditional means.

    One loop serves warm-up and sampling, so that the sweep is compiled once. Every sweep writes its values
    to the current draw's slot, and the last to write there is the one that is kept.
    """

    def step(_: int, carry: tuple) -> tuple:
        state, kept, totals = carry
        slot, sampling = jnp.maximum(state.number - warmup, 0) // thin, state.number >= warmup
        state = sweep.sweep(key, layout, stats, state, warmup)
        values = zip(kept, site_values(layout, state), strict=True)
        kept = [
            lax.dynamic_update_index_in_dim(*pair, slot, 0, allow_negative_indices=False) for pair in values
        ]
        return (
            state,
            kept,
            tuple(total + sampling * mean for total, mean in zip(totals, state.means, strict=True)),
        )

    state = sweep.init(key, layout, stats)
    kept = [jnp.zeros((draws, *value.shape)) for value in site_values(layout, state)]
    _, kept, totals = lax.fori_loop(0, warmup + draws * thin, step, (state, kept, state.means))
    return kept, totals


def run(
    spec: ModelSpec,
    layout: Layout,
    stats: Sequence[SufficientStats],
    keys: Sequence[np.ndarray],
    *,
    device: jax.Device,
    width: int,
    warmup: int,
    draws: int,
    thin: int,
) -> list[tuple[Sites, Sites]]:
    """Each fit's draws and mean weights. The batch is filled up to `width` fits, to reuse compiled code."""
    chains = len(keys[0])
    order = np.minimum(np.arange(width), len(keys) - 1)
    lanes = jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1)[..., order.repeat(chains)], *stats)
    with jax.enable_x64(True), jax.default_device(device):
        key = np.concatenate([keys[fit] for fit in order])
        kept, totals = jax.device_get(_compiled(device.platform)(key, layout, lanes, warmup, thin, draws))
    results = []
    for fit in range(len(keys)):
        own = slice(fit * chains, (fit + 1) * chains)
        sites = {
            name: np.ascontiguousarray(np.moveaxis(value[..., own].T, -1, 1)[:, :, : plates[0].size])
            for (name, plates), value in zip(spec.sites.items(), kept, strict=True)
        }
        means = {
            f"w_{level.nodes.name}": total[:, : level.nodes.size, own].mean(axis=-1).T / (draws * thin)
            for level, total in zip(spec.levels, totals, strict=True)
        }
        results.append((sites, means))
    return results


def best_width(
    layout: Layout, stats: SufficientStats, fits: int, chains: int, draws: int, device: jax.Device
) -> int:
    """How many fits to run at once: what stays in a core's cache, or takes a quarter of a GPU's memory."""
    features, nodes = len(layout.tiers[0].prior[0]), sum(len(tier.parent) for tier in layout.tiers)
    data = sum(part.nbytes for part in jax.tree.leaves(stats))
    lane = 8 * 4 * nodes * features * (features + 1) + data  # bytes, for four float64 messages a node
    if device.platform != "cpu":
        # A lane needs room for temporary copies of its arrays, and for two copies of its draws.
        room = device.memory_stats()["bytes_limit"] // 4 // (4 * lane + 16 * draws * nodes * features)
        return max(1, min(room // chains, padded(fits)))
    width = max(1, min(CPU_CACHE // lane, CPU_LANES) // chains)
    return width if fits >= max(width, MIN_BATCHED_FITS) else 1
