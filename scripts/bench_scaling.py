"""Measure how a fit's cost grows with the domains and the rows, and the speed-up from a second core.

    python scripts/bench_scaling.py

Each measurement is a new process. The time is that of a second call, so without compilation. One core
and two are measured in turn five times, and their medians compared. Linux only.
"""

import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
from contenders import Data, as_fits


def simulate(fits: int, domains: int, pairs: int) -> Data:
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [np.ones((fits, domains, pairs, 1)), rng.uniform(size=(fits, domains, pairs, 2))], axis=-1
    )
    weights = 0.25 + 0.03 * rng.normal(size=(fits, domains, 1, 3))
    return Data(x, np.clip(np.vecdot(x, weights) + 0.08 * rng.normal(size=x.shape[:-1]), 0, 1))


def fit_table(domains: int, pairs: int, prior: str) -> tuple[float, float, str]:
    """Return the seconds, peak megabytes and diagnostics of `Scorer.fit` on numeric columns."""
    import polars as pl

    from stsjax import Scorer

    x, y = simulate(1, domains, pairs)
    columns = {"u": x[..., 1].ravel(), "v": x[..., 2].ravel(), "label": y.ravel()}
    table = pl.DataFrame(columns | {"domain": np.arange(domains).repeat(pairs)})
    scorer = Scorer(features=["u", "v"], prior=prior, label_range=(0, 1))
    seconds = _warm(lambda: scorer.fit(table))
    assert scorer.result_.model is not None
    return (
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        str(scorer.result_.model.posterior.diagnostics),
    )


def sweep_microseconds(pairs: int) -> float:
    """Return the kernel's time for one draw of one chain, given the sufficient statistics."""
    import jax

    from stsjax.inference.gibbs import batch, problem

    [fit] = as_fits(simulate(1, 9, pairs))
    layout, stats = problem.reduce(fit.spec, fit.data)
    schedule, cpu = batch.Schedule(warmup=0, draws=1000, thin=50), jax.devices("cpu")[0]
    seconds = _warm(lambda: batch.run(layout, [stats], [fit.keys(4)], schedule, device=cpu, width=1))
    return seconds / 200_000 * 1e6


def batch_seconds(cores: int) -> float:
    """Return the time to sample and diagnose 320 fits on this many cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    from stsjax.inference.samplers import Sampler
    from stsjax.inference.sampling import sample

    fits = as_fits(simulate(320, 9, 75))
    return _warm(lambda: sum(1 for _ in sample(fits, Sampler())))


def _warm(run: Callable[[], Any]) -> float:
    run()
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def alone(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    one, two = np.median([[alone(batch_seconds, cores) for cores in (1, 2)] for _ in range(5)], axis=0)
    print(f"320 fits: {one:.2f} s on one core, {two:.2f} s on two: {one / two:.2f} times as fast")
    for pairs in (75, 75_000):
        print(f"{9 * pairs:,} rows: {alone(sweep_microseconds, pairs):.2f} microseconds a draw")
    for prior in ("paper", "weak"):
        for shapes in (((100, 30), (1000, 30)), ((10, 10_000), (10, 100_000))):
            small, large = (alone(fit_table, *shape, prior) for shape in shapes)
            for (domains, pairs), (seconds, megabytes, sampling) in zip(shapes, (small, large), strict=True):
                print(
                    f"{prior}, {domains:,} domains, {domains * pairs:,} rows: "
                    f"{seconds:.2f} s, {megabytes:.0f} MB, {sampling}"
                )
            print(f"  {large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} times the memory")


if __name__ == "__main__":
    main()
