"""Measure the ESS per second of `gibbs` and `nuts` on the paper's multitask model, at 75 labels a domain.

    python scripts/bench_multitask.py

Both run as users run them, on one core, diagnostics and any longer rerun included. A first call compiles.
"""

import os
import time

from stsjax.config import Settings
from stsjax.data.splits import train_mask
from stsjax.experiments import datasets
from stsjax.experiments.settings import DataSettings
from stsjax.features.sets import FeatureSet
from stsjax.fitting.design import build_design
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.scoring.inputs import Inputs


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    inputs = Inputs((FeatureSet("paper"),), ())
    pairs, examples, scale, *_ = datasets.load(DataSettings("all_domains"), inputs).corpus(inputs)
    design = build_design(
        examples[train_mask(pairs, 75, 2016, 0)], Settings(prior="paper", label_range=scale)
    )
    rates = {}
    for name in ("gibbs", "nuts"):
        fits = [SamplingJob(design.spec, design.data, (0,))]
        list(sample(fits, Sampler(name) if name == "gibbs" else Sampler(name, chains=1, draws=10)))
        start = time.perf_counter()
        [(_, posterior)] = sample(fits, Sampler(name))
        warm = time.perf_counter() - start
        rates[name] = posterior.diagnostics.min_ess_bulk / warm
        print(f"{name}: {posterior.diagnostics}; {warm:.2f} s; {rates[name]:,.1f} ESS/s", flush=True)
    print(f"gibbs is {rates['gibbs'] / rates['nuts']:,.0f} times nuts")


if __name__ == "__main__":
    main()
