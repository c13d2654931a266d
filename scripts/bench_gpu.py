"""Check the GPU against the CPU, time both, and print the table for docs/speed.md.

    python scripts/bench_gpu.py

The checks are those of `pytest -m gpu`. With no GPU, the script says so, checks the GPU's code on the CPU,
and fills in the CPU's column alone. It exits with an error if a check fails.

Times are by the clock, after a first call that compiles. The fits are the paper's model on simulated rows:
nine domains of 75 labels, four chains each, diagnostics included. The pairs are those of the embedded
example, with a number added to each so that none is cached.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jax
import numpy as np
import polars as pl

from stsjax.data.example import example
from stsjax.errors import InputError
from stsjax.features.recipe import DEFAULT_SET
from stsjax.features.sets import FeatureSet, extract
from stsjax.inference.devices import find_device
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.build import uniform_spec
from stsjax.model.likelihoods import Gaussian
from stsjax.model.spec import ModelData
from stsjax.model.tree import Tree

DOMAINS, LABELS = 9, 75
FITS_TARGET, FEATURES_TARGET = 5, 20  # how many times faster than 16 cores the GPU should be
WARM_UP_PAIRS = 1000
NO_GPU = "JAX finds no GPU here, so nothing has been checked or timed on one."

_serial = count()


class Work(NamedTuple):
    name: str
    target: int
    warm_up: Callable[[jax.Device], None]
    run: Callable[[jax.Device], None]


def simulated_fit(features: int, seed: int) -> SamplingJob:
    rng, leaf = np.random.default_rng(seed), np.arange(DOMAINS).repeat(LABELS)
    x = np.column_stack([np.ones(len(leaf)), rng.random((len(leaf), features - 1))])
    weights = rng.normal(1 / features, 0.1, (DOMAINS, features))
    label = np.vecdot(x, weights[leaf]) + rng.normal(0, 0.15, len(leaf))
    tree = Tree.grow([(str(domain),) for domain in range(DOMAINS)], ["domain"])
    names = [str(feature) for feature in range(features)]
    spec = uniform_spec(
        tree, names, (Gaussian(),), np.ones(DOMAINS, bool), max_scale=100.0, max_noise=100.0, noise_depth=0
    )
    return SamplingJob(spec, ModelData(x, leaf, np.zeros_like(leaf), label), (seed,))


def fit_all(fits: list[SamplingJob], device: jax.Device) -> None:
    for _ in sample(fits, Sampler(), device):
        pass


def extract_new(size: int, device: jax.Device) -> None:
    """Compute the default features of pairs that neither this process nor the cache has seen."""
    pairs = example().with_columns(pl.col("prompt").fill_null("")).sample(size, with_replacement=True, seed=0)
    pairs = pairs.with_columns(pl.col("text_b") + pl.Series([f" ({next(_serial)})" for _ in range(size)]))
    with jax.default_device(device):
        extract(pairs, FeatureSet(DEFAULT_SET))


def workloads(args: argparse.Namespace) -> Iterator[Work]:
    for weights in args.weights:
        fits = partial(fit_all, [simulated_fit(weights, seed) for seed in range(args.fits)])
        yield Work(f"{args.fits:,} fits of {weights} weights, with diagnostics", FITS_TARGET, fits, fits)
    few, every = (partial(extract_new, size) for size in (min(WARM_UP_PAIRS, args.pairs), args.pairs))
    yield Work(f"The default features of {args.pairs:,} pairs", FEATURES_TARGET, few, every)


def seconds(work: Work, device: jax.Device) -> float:
    work.warm_up(device)
    start = time.perf_counter()
    work.run(device)
    return time.perf_counter() - start


def checks_pass(has_gpu: bool) -> bool:
    tests = ["-m", "gpu", "tests/test_gpu.py"] if has_gpu else ["tests/inference/test_device_path.py"]
    command = [sys.executable, "-m", "pytest", "-q", *tests]
    return subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fits", type=int, default=640)
    parser.add_argument("--weights", type=int, nargs="+", default=[3, 13], help="with the bias")
    parser.add_argument("--pairs", type=int, default=10_000)
    args = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The checks share the card.
    try:
        gpu = find_device("gpu")
    except InputError:
        gpu = None
        print(NO_GPU, "The GPU's code is checked on the CPU instead.", flush=True)
    passed = checks_pass(gpu is not None)

    print(f"\nJAX {jax.__version__}, {os.cpu_count()} CPU cores, {gpu.device_kind if gpu else 'no GPU'}.\n")
    print("| Work | CPU | GPU | Times faster | Target, beside 16 cores |\n|---|---|---|---|---|")
    with TemporaryDirectory() as os.environ["STSJAX_CACHE"]:
        for work in workloads(args):
            on_cpu, cells = seconds(work, find_device("cpu")), "not run | unknown"
            if gpu:
                on_gpu = seconds(work, gpu)
                cells = f"{on_gpu:.1f} s | {on_cpu / on_gpu:.1f}"
            print(f"| {work.name} | {on_cpu:.1f} s | {cells} | {work.target} |", flush=True)
    if not passed:
        sys.exit("\nA check failed, so do not publish these times. The output of pytest is above the table.")
    print("\nThe GPU agrees with the CPU in every check." if gpu else f"\n{NO_GPU}")


if __name__ == "__main__":
    main()
