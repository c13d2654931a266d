"""Time the encoder and the `gibbs` sampler on the CPU and on the GPU, in one process.

    python scripts/bench_gpu.py

The first call of each row compiles. The fits are the paper's model on simulated rows: nine domains of 75
labels, four chains each, diagnostics included.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np

from stsjax.data.example import example
from stsjax.inference.devices import find_device
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.build import uniform_spec
from stsjax.model.likelihoods import Gaussian
from stsjax.model.spec import ModelData
from stsjax.model.tree import Tree
from stsjax.text.encoder import load_encoder

DOMAINS, LABELS = 9, 75
Work = Callable[[jax.Device], None]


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


def encode_all(encoder: str, texts: list[str], device: jax.Device) -> None:
    with jax.default_device(device):
        load_encoder(encoder).encode(texts)


def workloads(args: argparse.Namespace) -> Iterator[tuple[str, Work]]:
    pairs = example()
    texts = np.resize([*pairs["text_a"], *pairs["text_b"]], args.texts).tolist()
    yield f"encoder, {len(texts):,} texts", partial(encode_all, args.encoder, texts)
    for features in args.features:
        for count in args.fits:
            fits = [simulated_fit(features, seed) for seed in range(count)]
            yield f"gibbs, {features} features, {count:,} fits", partial(fit_all, fits)


def seconds(work: Work, device: jax.Device) -> float:
    start = time.perf_counter()
    work(device)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--texts", type=int, default=10_000)
    parser.add_argument("--features", type=int, nargs="+", default=[3, 13], help="with the bias")
    parser.add_argument("--fits", type=int, nargs="+", default=[1, 160, 640])
    args = parser.parse_args()
    cpu, gpu = find_device("cpu"), find_device("gpu")
    print(f"JAX {jax.__version__}, {os.cpu_count()} CPU cores, {gpu.device_kind}")
    print(f"{'Seconds':36}{'CPU first':>12}{'CPU warm':>12}{'GPU first':>12}{'GPU warm':>12}")
    for name, work in workloads(args):
        times = [seconds(work, device) for device in (cpu, cpu, gpu, gpu)]
        print(f"{name:36}{''.join(f'{each:12.2f}' for each in times)}", flush=True)


if __name__ == "__main__":
    main()
