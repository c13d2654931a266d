"""From fits to posteriors, with any sampler."""

import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain
from typing import NamedTuple

import jax
import numpy as np

from stsjax.inference.diagnostics import diagnose
from stsjax.inference.gibbs import batch, problem
from stsjax.inference.posterior import Posterior
from stsjax.inference.samplers import Sampler, check_pairing
from stsjax.model.spec import ModelData, ModelSpec

# A `gibbs` fit that has not converged is run again, this many times as long, and thinned to the same size.
THINNING = (1, 4, 16, 64)
MIN_RETRY_DRAWS = 2000  # over all chains: fewer may miss the limits by chance, however well they mix


class Fit(NamedTuple):
    """A model, its data, and what its random numbers come from."""

    spec: ModelSpec
    data: ModelData
    seed: tuple[object, ...]  # any values that name the fit; the same ones give the same draws

    def keys(self, chains: int) -> np.ndarray:
        """A 64-bit key for each chain."""
        entropy = [zlib.crc32(str(part).encode()) for part in self.seed]
        return np.random.SeedSequence(entropy).generate_state(chains, np.uint64)


def sample(
    fits: Sequence[Fit], sampler: Sampler, device: jax.Device | None = None
) -> Iterator[tuple[int, Posterior]]:
    """Yield each fit's index and posterior, as they become ready.

    Args:
        fits: What to sample. Under `gibbs`, fits of the same shape run side by side.
        sampler: The sampler and its settings.
        device: Where to run. By default the CPU.
    """
    for fit in fits:
        check_pairing(sampler, fit.spec.robust)
    device = device or jax.devices("cpu")[0]
    if sampler.name == "gibbs":
        yield from _sample_batches(fits, sampler, device)
        return
    from stsjax.inference import custom, generic  # which import NumPyro

    run = custom.run if sampler.is_custom else generic.run
    for index, fit in enumerate(fits):
        with jax.default_device(device):
            draws, diverging = run(sampler, fit.spec, fit.data, fit.keys(sampler.chains))
        means = {name: value.mean(axis=(0, 1)) for name, value in draws.items() if name.startswith("w_")}
        yield index, Posterior(fit.spec, draws, means, diagnose(draws, diverging), diverging)


def _sample_batches(
    fits: Sequence[Fit], sampler: Sampler, device: jax.Device
) -> Iterator[tuple[int, Posterior]]:
    """Run the fast kernel on batches of like fits, and run again for longer those that do not converge."""
    warmup, draws = sampler.lengths
    reduced = [problem.reduce(fit.spec, fit.data) for fit in fits]
    alike = defaultdict(list)
    for index, (layout, stats) in enumerate(reduced):
        shapes = tuple(part.shape for part in jax.tree.leaves(stats))
        shared = tuple(np.asarray(part).tobytes() for part in jax.tree.leaves(layout))
        alike[tuple(fits[index].spec.sites.items()), tuple(stats), shapes, shared].append(index)

    # A GPU's batch is sized to its memory, so the threads take turns there.
    turn = nullcontext() if device.platform == "cpu" else threading.Lock()

    def work(indices: list[int], width: int, thin: int) -> list[tuple[int, Posterior]]:
        spec, layout = fits[indices[0]].spec, reduced[indices[0]][0]
        stats, keys = [reduced[i][1] for i in indices], [fits[i].keys(sampler.chains) for i in indices]
        with turn:
            results = batch.run(
                spec,
                layout,
                stats,
                keys,
                device=device,
                width=width,
                warmup=warmup * thin,
                draws=draws,
                thin=thin,
            )
        return [
            (index, Posterior(fits[index].spec, sites, means, diagnose(sites)))
            for index, (sites, means) in zip(indices, results, strict=True)
        ]

    groups = [
        (indices, batch.best_width(*reduced[indices[0]], len(indices), sampler.chains, draws, device))
        for indices in alike.values()
    ]
    pool, done = ThreadPoolExecutor(_cores()), set()
    try:
        for thin in THINNING:
            groups = [([i for i in indices if i not in done], width) for indices, width in groups]
            jobs = [
                (ix[at : at + width], width, thin) for ix, width in groups for at in range(0, len(ix), width)
            ]
            for index, posterior in chain.from_iterable(pool.map(lambda job: work(*job), jobs)):
                # Thinning cannot mend a chain that broke down, nor one too short to be judged.
                hopeless = (
                    np.isinf(posterior.diagnostics.max_rhat) or sampler.chains * draws < MIN_RETRY_DRAWS
                )
                if posterior.diagnostics.converged or hopeless or thin == THINNING[-1]:
                    done.add(index)
                    yield index, posterior
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
