"""The entry point of inference: `sample` turns models and their data into posteriors, with any sampler."""

import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from stsjax import progress
from stsjax.errors import notify
from stsjax.inference.device_diagnostics import diagnose_batch
from stsjax.inference.devices import one_thread
from stsjax.inference.diagnostics import ESS_LIMIT, Diagnostics, diagnose
from stsjax.inference.ep import fit as ep
from stsjax.inference.gibbs import batch, problem
from stsjax.inference.gibbs.leaves import SufficientStats
from stsjax.inference.posterior import Posterior
from stsjax.inference.samplers import AUTO, Sampler, check_pairing, name_of
from stsjax.model.likelihoods import Gaussian
from stsjax.model.spec import ModelData, ModelSpec, by_likelihood

if TYPE_CHECKING:
    from stsjax.inference.replay import Bound

# A `gibbs` fit that has not converged is extended to twice its length, and thinned to the same size.
THINNING = (2, 4, 8, 16, 32, 64)
# A fit whose sweep reads fewer than TINY_BYTES takes a fraction of a second. If it has not converged, it is
# first restarted with a warm-up and a run that are RESTART times as long.
TINY_BYTES, RESTART = 2**13, 4
# A fit that keeps fewer than FEW_DRAWS may miss the limits however independent they are. It is extended until
# USUAL_DRAWS of the same quality would meet them.
FEW_DRAWS, USUAL_DRAWS = 2 * ESS_LIMIT, 2000
MAX_EP_GAUSSIAN = 20_000  # With more Gaussian labels than this, `gibbs` is faster than `ep`.


class SamplingJob(NamedTuple):
    """One model to sample, with its data and its seed.

    Attributes:
        spec: The model.
        data: The labelled rows.
        seed: Any values that identify the fit. Equal values give equal draws.
        needs_draws: Whether the weights' draws are needed. If not, a GPU returns only their covariances.
        own: The user's model function, which takes the place of the built-in one.
    """

    spec: ModelSpec
    data: ModelData
    seed: tuple[object, ...]
    needs_draws: bool = True
    own: "Bound | None" = None

    @property
    def is_discrete(self) -> bool:
        """Whether the model has a discrete variable."""
        return self.own.outline.is_discrete if self.own else self.spec.robust

    def keys(self, chains: int) -> np.ndarray:
        """Derive a 64-bit key for each chain from the seed."""
        return self.entropy().generate_state(chains, np.uint64)

    def entropy(self) -> np.random.SeedSequence:
        return np.random.SeedSequence([zlib.crc32(str(part).encode()) for part in self.seed])


def resolved(sampler: Sampler, fit: SamplingJob, exact: bool = False) -> Sampler:
    """Return the sampler that runs in place of `auto`, or of a user's kernel that a model file has lost.

    `auto` takes `ep` wherever it applies, unless `exact` draws are wanted or the user has given the lengths
    of chains. A great many Gaussian labels go to `gibbs`, which reads them only once.
    """
    spec, data = fit.spec, fit.data
    if sampler.is_custom and sampler.kernel is None:
        other = resolved(Sampler(AUTO, sampler.chains), fit, exact=True)
        notify(
            f"The model was fitted with the sampler {sampler.name}, and a model's file holds no code. So "
            f"{other.name} samples it now. To use your own kernel, pass it again: stsjax.load(path, "
            "sampler=...)."
        )
        return other
    if sampler.name != AUTO:
        return sampler
    augmentations = {each.augmentation for each, rows in by_likelihood(spec, data) if len(rows)}
    is_large = (
        augmentations == {Gaussian.augmentation} and not spec.graders and len(data.label) > MAX_EP_GAUSSIAN
    )
    has_lengths = sampler.warmup is not None or sampler.draws is not None
    if fit.own or fit.is_discrete or None in augmentations:
        return replace(sampler, name="mixed_hmc" if fit.is_discrete else "nuts")
    return replace(sampler, name="gibbs" if exact or is_large or has_lengths or ep.obstacle(spec) else "ep")


def sample(
    fits: Sequence[SamplingJob], sampler: Sampler, device: jax.Device | None = None
) -> Iterator[tuple[int, Posterior]]:
    """Sample each fit, and yield its index and its posterior as soon as it is ready.

    Args:
        fits: The models to sample. The Gibbs sampler runs fits of the same shape in one batch.
        sampler: The sampler and its settings.
        device: The device to run on, which is the CPU by default.
    """
    for fit in fits:
        sampler = resolved(sampler, fit)
        check_pairing(sampler, name_of(fit.own.function if fit.own else "robust"), fit.is_discrete)
    if sampler.name == "ep":
        for index, fit in enumerate(fits):
            with one_thread():
                posterior = ep.approximate(
                    fit.spec, fit.data, sampler.chains, sampler.lengths[1], fit.entropy()
                )
            yield index, posterior
        return
    device = device or jax.devices("cpu")[0]
    if sampler.name == "gibbs":
        yield from _sample_batches(fits, sampler, device)
        return
    from stsjax.inference import custom, generic  # This import is deferred because it loads NumPyro.

    run = custom.run if sampler.is_custom else generic.run
    for index, fit in enumerate(fits):
        with jax.default_device(device):
            chains = run(sampler, fit.spec, fit.data, fit.keys(sampler.chains), fit.own)
        sites, stats = jax.tree.map(lambda *parts: np.stack(parts), *chains)
        own_sites = fit.own.outline.axes if fit.own else None
        draws = {site: sites[site] for site in own_sites or fit.spec.sites}
        means = {name: value.mean(axis=(0, 1)) for name, value in draws.items() if name.startswith("w_")}
        diagnostics = diagnose(_varying(draws) if fit.own else draws, stats.get("diverging"))
        yield index, Posterior(fit.spec, draws, means, diagnostics, stats, own_sites=own_sites)


def _varying(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Leave out the entries that a user's model holds constant, such as a correlation matrix's diagonal."""
    flat = {name: value.reshape(*value.shape[:2], -1) for name, value in draws.items()}
    varying = {name: value[..., ~(value == value[0, 0]).all(axis=(0, 1))] for name, value in flat.items()}
    return varying if any(value.size and value.dtype.kind == "f" for value in varying.values()) else draws


def _sample_batches(
    fits: Sequence[SamplingJob], sampler: Sampler, device: jax.Device
) -> Iterator[tuple[int, Posterior]]:
    """Run the Gibbs sampler on batches of similar fits, and extend those that have not converged."""
    warmup, draws = sampler.lengths
    reduced = [problem.reduce(fit.spec, fit.data) for fit in fits]
    plans = [_attempts(sampler, batch.lane_bytes(*each)) for each in reduced]
    groups = [
        (indices, batch.best_width(*reduced[indices[0]], len(indices), sampler.chains, draws, device))
        for indices in _alike(fits, reduced)
    ]
    # Each unfinished fit has either the keys of new chains, or the chains to continue.
    pending: dict[int, np.ndarray | batch.Chains] = dict(enumerate(fit.keys(sampler.chains) for fit in fits))
    # A batch on a GPU is sized to its memory, so only one thread may run a batch there at a time.
    turn = nullcontext() if device.platform == "cpu" else threading.Lock()
    bar = progress.bar("Sampling", len(fits) * (warmup + draws), unit=" sweeps", leave=False)
    pool, stopped = ThreadPoolExecutor(_cores()), threading.Event()

    def tick(sweeps: int) -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update(sweeps)

    @jax.enable_x64(True)
    def work(indices: list[int], width: int) -> list[tuple[int, Posterior]]:
        """Run one batch, and return its finished fits. The unfinished ones go back into `pending`."""
        layout, stats = reduced[indices[0]][0], [reduced[index][1] for index in indices]
        starts, schedule = [pending.pop(index) for index in indices], plans[indices[0]][0]
        with turn:
            whole = batch.run(layout, stats, starts, schedule, device=device, width=width, tick=tick)
        done, verdicts = [], _judge(whole, fits[indices[0]].spec, len(indices), sampler.chains)
        for place, (index, diagnostics) in enumerate(zip(indices, verdicts, strict=True)):
            chains, plans[index] = whole.of_fit(place, sampler.chains), plans[index][1:]
            # An infinite R-hat means that a chain has broken down, and a longer run would not help.
            if (
                _is_enough(diagnostics, sampler.chains * draws)
                or np.isinf(diagnostics.max_rhat)
                or not plans[index]
            ):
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
    """Compute the diagnostics of the first `fits` fits in a batch, on the device that holds the draws."""
    if whole.on_host:
        return [diagnose(whole.of_fit(fit, chains).sites(spec)) for fit in range(fits)]
    return diagnose_batch(whole.kept, tuple(plates[0].size for plates in spec.sites.values()), chains)[:fits]


def _posterior(fit: SamplingJob, chains: batch.Chains, warmup: int, diagnostics: Diagnostics) -> Posterior:
    """Collect one fit's draws. The weights' draws stay on a GPU unless the fit needs them."""
    means = chains.means(fit.spec, warmup)
    if fit.needs_draws or chains.on_host:
        return Posterior(fit.spec, chains.sites(fit.spec), means, diagnostics)
    others = chains.sites(fit.spec, weights=False)
    return Posterior(fit.spec, others, means, diagnostics, covariances=chains.covariances(fit.spec))


def _is_enough(diagnostics: Diagnostics, draws: int) -> bool:
    """Say whether a fit has converged or, with too few draws to tell, has mixed as well as one that has."""
    if draws >= FEW_DRAWS:
        return diagnostics.converged
    longer = USUAL_DRAWS / draws  # R-hat's excess over 1 falls in proportion to the number of draws.
    return Diagnostics(1 + (diagnostics.max_rhat - 1) / longer, diagnostics.min_ess_bulk * longer).converged


def _attempts(sampler: Sampler, lane_bytes: int) -> list[batch.Schedule]:
    """List the schedules to try in turn until a fit converges. A longer warm-up restarts the chains."""
    warmup, draws = sampler.lengths
    first = batch.Schedule(warmup, draws)
    if warmup and lane_bytes < TINY_BYTES:
        return [first, *(batch.Schedule(warmup * RESTART, draws, n) for n in THINNING if n >= RESTART)]
    return [first, *(batch.Schedule(warmup, draws, n) for n in THINNING)]


def _alike(
    fits: Sequence[SamplingJob], reduced: Sequence[tuple[problem.ModelLayout, SufficientStats]]
) -> list[list[int]]:
    """Group the indices of the fits that can share a batch: those with equal layouts and shapes."""
    alike = defaultdict(list)
    for index, (layout, stats) in enumerate(reduced):
        shapes = tuple(part.shape for part in jax.tree.leaves(stats))
        shared = tuple(np.asarray(part).tobytes() for part in jax.tree.leaves(layout))
        alike[tuple(fits[index].spec.sites.items()), jax.tree.structure(layout), shapes, shared].append(index)
    return list(alike.values())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
