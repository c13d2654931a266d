"""Simulation-based calibration (Talts et al. 2018): the truth's rank among the draws is uniform."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.spec import Uniform
from tests.inference import cases

DRAWS, THIN = 20, 15  # the draws that are ranked, and the sweeps between two
QUICK, LONG = 256, 2000


@cache
def simulations(name, count):
    return cases.simulate(*cases.design(name), count)


def ranks(spec, simulated, thin):
    """By variable: how many draws lie below the truth, for each simulation.

    The log likelihood is among the variables, since a sampler that ignored the labels would pass without it.
    """
    fits = [SamplingJob(spec, rows, (index,)) for index, (_, rows) in enumerate(simulated)]
    found = {name: [] for name in (*spec.sites, "log_likelihood")}
    for index, posterior in sample(fits, Sampler(chains=1, draws=DRAWS * thin)):
        truth, rows = simulated[index]
        values = {name: np.stack([truth[name], *posterior.flat(name)[::thin]]) for name in spec.sites}
        together = replace(posterior, draws={name: value[None] for name, value in values.items()})
        for name, value in (values | {"log_likelihood": together.log_likelihood(rows).sum(axis=1)}).items():
            found[name].append(np.sum(value[1:] < value[0], axis=0))
    return {name: np.array(value) for name, value in found.items()}


def miscalibrated(spec, simulated, thin=THIN):
    """The variables whose ranks are off centre, or too near or far from it, with their z-scores."""
    uniform = np.arange(DRAWS + 1)
    worst = {}
    for name, found in ranks(spec, simulated, thin).items():
        for power in (1, 2):
            moment, expected = (found - uniform.mean()) ** power, (uniform - uniform.mean()) ** power
            error = expected.std() / np.sqrt(len(found))
            worst[name, power] = np.max(np.abs(moment.mean(axis=0) - expected.mean()) / error)
    return {what: z for what, z in worst.items() if not z < 4}


def test_ranks_are_uniform_on_a_mixed_tree():
    assert miscalibrated(cases.design("mixed")[0], simulations("mixed", QUICK)) == {}


def test_calibration_notices_a_sampler_with_the_wrong_prior():
    spec, _ = cases.design("mixed")
    root = spec.levels[0]._replace(prior=Uniform(2 * spec.levels[0].prior.high))
    wrong = spec._replace(levels=(root, *spec.levels[1:]))
    assert ("scale_global", 1) in miscalibrated(wrong, simulations("mixed", QUICK)[:128])


@pytest.mark.slow
@pytest.mark.parametrize("name", [*cases.DEPTHS, "forest", "mixed", "better mixed"])
def test_ranks_are_uniform_over_many_simulations(name):
    assert miscalibrated(cases.design(name)[0], simulations(name, LONG)) == {}
