"""Warm-up changes only the tuning, and the pure sweep does everything else."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stsjax.inference.gibbs import adaptation, problem, streams, sweep
from tests.inference import cases
from tests.inference.test_latent import model

KEY = np.ones(1, np.uint64)


@pytest.fixture(scope="module")
def start():
    """The layout, the statistics and the first state of a model with latent scores."""
    layout, stats = problem.reduce(*model("ordinal"))
    with jax.enable_x64(True):
        return layout, stats, jax.device_get(jax.jit(adaptation.init)(KEY, layout, stats))


def adapt(state, acceptance, sweeps, warmup=200):
    """Return the tuning after a sweep that added one to every variable and reported an information of one."""
    position = jax.tree.map(lambda part: part + 1, state.position)
    information = jax.tree.map(lambda part: np.ones((1, *part.shape)), state.tuning.information)
    info = sweep.Info(position.weights, np.full((1, 1), acceptance), information)
    with jax.enable_x64(True):
        rate = adaptation.learning_rate(sweeps, warmup)
        return jax.device_get(jax.jit(adaptation.adapt)(state.tuning, position, info, rate))


def test_the_first_sweep_has_a_quarter_of_the_weight(start):
    *_, state = start
    tuning = adapt(state, acceptance=0.3, sweeps=0)
    assert_allclose(tuning.scales[0].mean, state.tuning.scales[0].mean + 0.25)
    assert_allclose(tuning.residual["noise"].mean, state.tuning.residual["noise"].mean + 0.25)
    assert_allclose(tuning.information.shift, 0.25)
    assert_allclose(tuning.log_step_size, 2 * 0.25 * (0.3 - 0.8))


def test_the_tuning_is_frozen_after_warm_up(start):
    *_, state = start
    jax.tree.map(assert_array_equal, adapt(state, acceptance=0.3, sweeps=200), state.tuning)


def test_the_adaptive_step_moves_the_chain_as_the_pure_step_does():
    layout, stats = problem.reduce(*cases.labelled("depth 1"))

    @jax.jit
    def both(key, layout, stats):
        state = adaptation.init(key, layout, stats)
        adapted, info = adaptation.step(key, state, layout, stats, warmup=10)
        pure = sweep.step(streams.fold(key, 0), state.position, state.tuning, layout, stats)
        return state.tuning.scales[0], adapted.tuning.scales[0], (adapted.position, info), pure

    with jax.enable_x64(True):
        before, after, adapted, pure = jax.device_get(both(KEY, layout, stats))
    jax.tree.map(assert_allclose, adapted, pure)
    assert not np.array_equal(before.deviation, after.deviation)
