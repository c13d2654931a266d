import jax
import numpy as np
import pytest
from scipy import stats

from stsjax.inference.gibbs import streams

SIZE = 400
KEYS = np.arange(SIZE, dtype=np.uint64)  # neighbouring keys are the hardest case


def run(function, *arguments):
    with jax.enable_x64(True):
        return np.asarray(jax.jit(function)(*arguments))


def uniform(key):
    return streams.uniform(key, (SIZE, len(key)))


def splitmix64(state, count):
    for _ in range(count):
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            z = (z ^ z >> shift) * multiplier % 2**64
        yield z ^ z >> 31


def test_a_stream_is_splitmix64():
    seeds = [0, 1234567, 2**63, 2**64 - 1]
    found = run(streams.fold, np.array(seeds, np.uint64)[:, None], np.arange(5))
    assert found.tolist() == [list(splitmix64(seed, 5)) for seed in seeds]
    assert found[0, 0] == 0xE220A8397B1DCDAF  # the generator's published first output


def test_uniforms_are_uniform_and_distinct():
    u = run(uniform, KEYS).ravel()
    assert stats.kstest(u, "uniform").pvalue > 1e-3
    assert len(np.unique(u)) == u.size


def test_normals_are_normal():
    z = run(lambda key: streams.normal(key, (SIZE, SIZE)), KEYS)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3


def test_the_stream_of_zero_bits_stays_inside_the_open_interval():
    key = np.array([2**64 - 0x9E3779B97F4A7C15], np.uint64)
    assert run(streams.fold, key, 0) == 0
    assert run(lambda key: streams.uniform(key, (1,)), key) == 2.0**-53


@pytest.mark.parametrize("across", ["lanes", "counters", "sibling folds", "a fold and its parent"])
def test_neighbours_are_independent(across):
    u, first, second = run(
        lambda key: [uniform(k) for k in (key, streams.fold(key, 0), streams.fold(key, 1))], KEYS
    )
    a, b = {
        "lanes": (u[:, ::2], u[:, 1::2]),
        "counters": (u[::2], u[1::2]),
        "sibling folds": (first, second),
        "a fold and its parent": (u, first),
    }[across]
    cells, _, _ = np.histogram2d(a.ravel(), b.ravel(), bins=16, range=[(0, 1), (0, 1)])
    assert stats.chisquare(cells.ravel()).pvalue > 1e-3


def test_a_lanes_numbers_depend_on_its_key_alone():
    assert (run(uniform, KEYS[[7, 3]]) == run(uniform, KEYS)[:, [7, 3]]).all()
