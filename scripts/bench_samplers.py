"""Measure the ESS per second of the fast kernel and its peers, on the STS domains with 75 labels each.

    python scripts/bench_samplers.py [--features 3 12] [--samplers gibbs nuts ...] [--fits 20] [--quick]

Each measurement is a new process on one core, with empty compilation caches. ESS is the smallest bulk ESS
over all posterior variables, summed over the fits. Warm time includes warm-up. nutpie and PyMC come with
the `peers` extra. Linux only.

`--quick` compares only the batch, with each peer in its best variant and on a few of the fits, which it runs
one after the other anyway. The default model is in `bench_likelihoods.py speed`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from contenders import CONTENDERS, Data

SIZE, SEED = 75, 2016
REPEAT_UNDER, REPEATS = 15.0, 3  # a run of fewer seconds is repeated, which leaves out any lazy compilation
QUICK_FITS, BEST_VARIANT = 3, "non-centred"
BATCH_PEERS = ("nuts_sufficient", "nutpie")  # the others are several times slower, and gain nothing
HEADER = f"{'sampler':16} {'variant':28} fits      ESS  R-hat   warm s  cold s     MB       ESS/s"


def real_data(features: int, fits: int) -> Data:
    """Return STS data with a bias and the paper's two features, or the encoder's first varying columns."""
    from stsjax.data.splits import train_mask
    from stsjax.experiments import datasets
    from stsjax.experiments.settings import DataSettings
    from stsjax.features.sets import FeatureSet
    from stsjax.scoring.inputs import Inputs

    inputs = Inputs((FeatureSet("paper" if features == 3 else "encoder"),), ())
    pairs, examples, scale, *_ = datasets.load(DataSettings("sts_domains"), inputs).corpus(inputs)
    columns = examples.columns.to_numpy()
    x = np.column_stack([np.ones(len(columns)), columns[:, columns.std(axis=0) > 0]])[:, :features]
    rows = np.array([np.flatnonzero(train_mask(pairs, SIZE, SEED, split)) for split in range(fits)])
    rows = rows.reshape(fits, -1, SIZE)
    return Data(x[rows], scale.to_unit(examples.label)[rows])


def work(file: str, sampler: str, variant: str, fits: int, options: dict[str, bool], born: float) -> dict:
    with np.load(file) as arrays:
        data = Data(arrays["x"][:fits], arrays["y"][:fits])
    run = CONTENDERS[sampler][variant](data, **options)
    start = time.time()
    draws, cold, warm = run(), time.time() - born, time.time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if warm < REPEAT_UNDER:
        warm = float(np.median([_seconds(run) for _ in range(REPEATS)]))

    from stsjax.inference.diagnostics import diagnose

    found = [diagnose(fit) for fit in draws]
    ess, rhat = sum(fit.min_ess_bulk for fit in found), max(fit.max_rhat for fit in found)
    return {"ess": ess, "rhat": rhat, "warm": warm, "cold": cold, "megabytes": peak, "rate": ess / warm}


def _seconds(run: Any) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def measure(file: Path, sampler: str, variant: str, fits: int, **options: bool) -> float:
    with tempfile.TemporaryDirectory() as empty:
        caches = {"PYTENSOR_FLAGS": f"base_compiledir={empty}", "NUMBA_CACHE_DIR": empty}
        job = json.dumps([str(file), sampler, variant, fits, options, time.time()])
        environment = os.environ | caches | {"JAX_ENABLE_COMPILATION_CACHE": "false", "JAX_PLATFORMS": "cpu"}
        output = subprocess.check_output([sys.executable, __file__, "--work", job], env=environment)
    result = json.loads(output.splitlines()[-1])
    numbers = "{ess:8,.0f} {rhat:6.3f} {warm:8.3f} {cold:7.1f} {megabytes:6.0f} {rate:11,.2f}".format(
        **result
    )
    print(f"{sampler:16} {', '.join([variant, *options]):28} {fits:4} {numbers}", flush=True)
    return float(result["rate"])


def compare(file: Path, samplers: list[str], fits: int, features: int) -> None:
    print(HEADER)
    single, batch = {}, {}
    for sampler in samplers:
        rates = {variant: measure(file, sampler, variant, 1) for variant in CONTENDERS[sampler]}
        best = max(rates, key=rates.__getitem__)
        single[sampler] = rates[best]
        if fits > 1 and sampler in ("gibbs", *BATCH_PEERS):
            batch[sampler] = measure(file, sampler, best, fits)
        # In lockstep every chain waits for the longest trajectory, and those grow with the features.
        if fits > 1 and sampler == "nuts_sufficient" and features == 3:
            batch[sampler] = max(batch[sampler], measure(file, sampler, best, fits, batched=True))
    for name, rates in (("one fit", single), (f"{fits} fits", batch)):
        for peer in (peer for peer in rates if peer != "gibbs" and "gibbs" in rates):
            print(f"{name}: gibbs is {rates['gibbs'] / rates[peer]:,.0f} times {peer}")


def compare_quickly(file: Path, samplers: list[str], fits: int) -> None:
    print(HEADER)
    ours = measure(file, "gibbs", "collapsed", fits)
    for peer in (peer for peer in samplers if peer in BATCH_PEERS):
        theirs = measure(file, peer, BEST_VARIANT, min(fits, QUICK_FITS))
        print(f"{fits} fits: gibbs is {ours / theirs:,.0f} times {peer}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--features", type=int, nargs="+", default=[3, 12])
    parser.add_argument("--samplers", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--fits", type=int, default=20)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        print(json.dumps(work(*json.loads(args.work))))
        return
    from importlib.metadata import version

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        for features in args.features:
            np.savez(file := Path(folder) / "data.npz", **real_data(features, args.fits)._asdict())
            print(f"\n{features} features, JAX {version('jax')}")
            names = [name for name in args.samplers if features == 3 or name != "pymc_metropolis"]
            if args.quick:
                compare_quickly(file, names, args.fits)
            else:
                compare(file, names, args.fits, features)


if __name__ == "__main__":
    main()
