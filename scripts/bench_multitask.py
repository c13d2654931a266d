"""ESS per second of `gibbs` and `nuts` on the paper's multitask model, with 75 labels in each domain.

    python scripts/bench_multitask.py

Both run as users run them, on one core, diagnostics and any longer rerun included. A first call compiles.
"""

import os
import time

from stsjax.data.splits import train_mask
from stsjax.evaluation import datasets
from stsjax.evaluation.settings import DataSettings
from stsjax.features.sets import FeatureSet
from stsjax.inference.sampling import Fit, Sampler, sample
from stsjax.scoring.design import Choices, Design
from stsjax.scoring.examples import Inputs


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    inputs = Inputs((FeatureSet("paper"),), ())
    pairs, examples, scale = datasets.load(DataSettings("all_domains"), inputs).corpus(inputs)
    design = Design(examples[train_mask(pairs, 75, 2016, 0)], Choices("adaptive", "paper", scale))
    rates = {}
    for name in ("gibbs", "nuts"):
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            [(_, posterior)] = sample([Fit(design.spec, design.rows, (0,))], Sampler(name))
            seconds.append(time.perf_counter() - start)
        cold, warm = seconds
        rates[name] = posterior.diagnostics.min_ess_bulk / warm
        print(
            f"{name}: {posterior.diagnostics}; {warm:.2f} s, {cold - warm:.1f} s to compile; "
            f"{rates[name]:,.1f} ESS/s"
        )
    print(f"gibbs is {rates['gibbs'] / rates['nuts']:,.0f} times nuts")


if __name__ == "__main__":
    main()
