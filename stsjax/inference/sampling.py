"""From fits to posteriors, with any sampler."""

import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain
from typing import NamedTuple

import jax
import numpy as np

from stsjax import progress
from stsjax.inference.device_diagnostics import diagnose_batch
from stsjax.inference.diagnostics import Diagnostics, diagnose
from stsjax.inference.gibbs import batch, problem
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.posterior import Posterior
from stsjax.inference.samplers import Sampler, check_pairing
from stsjax.model.spec import ModelData, ModelSpec

# A `gibbs` fit that has not converged is carried on to twice its length, and thinned to the same size.
THINNING = (2, 4, 8, 16, 32, 64)
# A fit whose sweep reads less than this takes a fraction of a second. So it can afford to start again first,
# with a warm-up and a run this many times as long.
TINY_BYTES, RESTART = 2**13, 4
MIN_JUDGED_DRAWS = 2000  # over all chains: fewer may miss the limits by chance, however well they mix


class Fit(NamedTuple):
    """A model, its data, and what its random numbers come from."""

    spec: ModelSpec
    data: ModelData
    seed: tuple[object, ...]  # any values that name the fit; the same ones give the same draws
    needs_draws: bool = True  # of the weights. If not, a GPU sends back only their covariances.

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
    """Run the fast kernel on batches of like fits, and go on with those that have not converged."""
    warmup, draws = sampler.lengths
    reduced = [problem.reduce(fit.spec, fit.data) for fit in fits]
    plans = [_attempts(sampler, batch.lane_bytes(*each)) for each in reduced]
    groups = [
        (indices, batch.best_width(*reduced[indices[0]], len(indices), sampler.chains, draws, device))
        for indices in _alike(fits, reduced)
    ]
    # Of each fit that is not done: its chains' keys, or the chains to carry on.
    pending: dict[int, np.ndarray | batch.Chains] = dict(enumerate(fit.keys(sampler.chains) for fit in fits))
    # A GPU's batch is sized to its memory, so the threads take turns there.
    turn = nullcontext() if device.platform == "cpu" else threading.Lock()
    bar = progress.bar("Sampling", len(fits) * (warmup + draws), unit=" sweeps", leave=False)
    pool, stopped = ThreadPoolExecutor(_cores()), threading.Event()

    def tick(sweeps: int) -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update(sweeps)

    @jax.enable_x64(True)
    def work(indices: list[int], width: int) -> list[tuple[int, Posterior]]:
        """The fits that are done. The others go back to `pending`."""
        layout, stats = reduced[indices[0]][0], [reduced[index][1] for index in indices]
        starts, schedule = [pending.pop(index) for index in indices], plans[indices[0]][0]
        with turn:
            whole = batch.run(layout, stats, starts, schedule, device=device, width=width, tick=tick)
        done, verdicts = [], _judge(whole, fits[indices[0]].spec, len(indices), sampler.chains)
        for place, (index, diagnostics) in enumerate(zip(indices, verdicts, strict=True)):
            chains, plans[index] = whole.of_fit(place, sampler.chains), plans[index][1:]
            # Length cannot mend a chain that broke down.
            if diagnostics.converged or np.isinf(diagnostics.max_rhat) or not plans[index]:
                done.append((index, _posterior(fits[index], chains, schedule.warmup, diagnostics)))
            elif plans[index][0].warmup == schedule.warmup:
                pending[index] = chains.thinned()
                bar.total += plans[index][0].sweeps - schedule.sweeps
            else:
                pending[index] = fits[index].keys(sampler.chains)
                bar.total += plans[index][0].sweeps
        return done

    try:
        while pending:
            groups = [([i for i in indices if i in pending], width) for indices, width in groups]
            jobs = [(ix[at : at + width], width) for ix, width in groups for at in range(0, len(ix), width)]
            yield from chain.from_iterable(pool.map(lambda job: work(*job), jobs))
            bar.set_description("Sampling on, to converge", refresh=False)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
        bar.close()


def _judge(whole: batch.Chains, spec: ModelSpec, fits: int, chains: int) -> list[Diagnostics]:
    """The diagnostics of a batch's first fits, worked out where the draws are."""
    if whole.on_host:
        return [diagnose(whole.of_fit(fit, chains).sites(spec)) for fit in range(fits)]
    return diagnose_batch(whole.kept, tuple(plates[0].size for plates in spec.sites.values()), chains)[:fits]


def _posterior(fit: Fit, chains: batch.Chains, warmup: int, diagnostics: Diagnostics) -> Posterior:
    means = chains.means(fit.spec, warmup)
    if fit.needs_draws or chains.on_host:
        return Posterior(fit.spec, chains.sites(fit.spec), means, diagnostics)
    others = chains.sites(fit.spec, weights=False)
    return Posterior(fit.spec, others, means, diagnostics, covariances=chains.covariances(fit.spec))


def _attempts(sampler: Sampler, lane_bytes: int) -> list[batch.Schedule]:
    """The ever longer runs of a fit that does not converge. One with a longer warm-up starts again."""
    warmup, draws = sampler.lengths
    first = batch.Schedule(warmup, draws)
    if sampler.chains * draws < MIN_JUDGED_DRAWS:
        return [first]
    if warmup and lane_bytes < TINY_BYTES:
        return [first, *(batch.Schedule(warmup * RESTART, draws, n) for n in THINNING if n >= RESTART)]
    return [first, *(batch.Schedule(warmup, draws, n) for n in THINNING)]


def _alike(fits: Sequence[Fit], reduced: Sequence[tuple[problem.Layout, SufficientStats]]) -> list[list[int]]:
    """The indices of the fits, in groups that can run side by side."""
    alike = defaultdict(list)
    for index, (layout, stats) in enumerate(reduced):
        shapes = tuple(part.shape for part in jax.tree.leaves(stats))
        shared = tuple(np.asarray(part).tobytes() for part in jax.tree.leaves(layout))
        alike[tuple(fits[index].spec.sites.items()), tuple(stats), shapes, shared].append(index)
    return list(alike.values())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
