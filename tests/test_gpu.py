import subprocess
import sys

import jax
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from stsjax.errors import InputError
from stsjax.inference.devices import find_device
from stsjax.inference.gibbs import batch, problem
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.build import with_outliers
from stsjax.model.prior import Prior
from stsjax.text.encoder import load_cross_encoder, load_encoder
from stsjax.text.encoders.network import load_network
from tests.cli.runs import numeric_job, provenance, write_pairs
from tests.inference import cases
from tests.text.tiny_models import save_model

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module", autouse=True)
def gpu():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        try:
            return find_device("gpu")
        except InputError:
            pytest.skip("needs a GPU and the `cuda` extra: run `pytest -m gpu` there")


def allocations(gpu):
    return gpu.memory_stats()["num_allocs"]


def on_both(gpu, work):
    """The results on the CPU and on the GPU, of which only the second may use the GPU."""
    before = allocations(gpu)
    on_cpu = work(find_device("cpu"))
    assert allocations(gpu) == before
    on_gpu = work(gpu)
    assert allocations(gpu) > before
    return on_cpu, on_gpu


def test_the_encoders_agree_with_the_cpu(gpu, tmp_path):
    folder, rng = save_model(tmp_path), np.random.default_rng(0)
    texts = [" ".join(rng.choice(list("abcdefgh"), length)) for length in (1, 7, 60, 100, 300)]
    encoder, cross_encoder = load_encoder(folder), load_cross_encoder(folder)

    def work(device):
        with jax.default_device(device):
            assert load_network(encoder.checkpoint).embeddings.norm[0].device == device
            vectors = [encoded.vector for encoded in encoder.encode(texts)]
            return np.append(vectors, cross_encoder.logits(list(zip(texts, texts[::-1], strict=True))))

    assert_allclose(*on_both(gpu, work), atol=1e-4)


@pytest.mark.parametrize("name", ["depth 2", "better mixed"])
def test_gibbs_draws_what_the_cpu_draws(gpu, name):
    fit = SamplingJob(*cases.labelled(name), (0,))
    on_cpu, on_gpu = on_both(gpu, lambda device: next(sample([fit], Sampler(), device))[1])
    for site, draws in on_cpu.draws.items():
        assert_allclose(on_gpu.draws[site], draws, atol=1e-6)


@pytest.mark.parametrize(
    "sampler",
    [Sampler("nuts", 2, 200, 250), Sampler("metropolis", 2, 1000, 2500), Sampler("mixed_hmc", 2, 200, 250)],
    ids=lambda sampler: sampler.name,
)
def test_the_other_samplers_agree_with_the_cpu_within_monte_carlo_error(gpu, sampler):
    spec, rows = cases.labelled("depth 2")
    fit = SamplingJob(with_outliers(spec, 1, Prior()) if sampler.name == "mixed_hmc" else spec, rows, (0,))
    on_cpu, on_gpu = on_both(gpu, lambda device: next(sample([fit], sampler, device))[1])
    for site in spec.sites:
        (first, a), (second, b) = (cases.mean_and_error(each.draws[site], 20) for each in (on_cpu, on_gpu))
        assert (abs(first - second) < 5 * np.hypot(a, b)).all(), site


class SmallCard:
    platform = "gpu"

    def memory_stats(self):
        return {"bytes_limit": 2**23}


def test_a_batch_that_is_cut_to_fit_gives_the_same_draws(gpu, monkeypatch):
    spec, rows = cases.labelled("depth 2")
    fits, best_width = [SamplingJob(spec, rows, (seed,)) for seed in range(12)], batch.best_width
    sizes = *problem.reduce(spec, rows), len(fits), 4, 1000
    assert best_width(*sizes, SmallCard()) < len(fits) <= best_width(*sizes, gpu)

    whole = dict(sample(fits, Sampler(), gpu))
    monkeypatch.setattr(batch, "best_width", lambda *sizes: best_width(*sizes[:-1], SmallCard()))
    for index, cut in sample(fits, Sampler(), gpu):
        for site, draws in cut.draws.items():
            assert_allclose(draws, whole[index].draws[site], atol=1e-8)


def test_two_jobs_share_the_card_and_agree_with_the_cpu(gpu, tmp_path):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=4", f"hydra.sweep.dir={tmp_path}"]
    sweep = [*numeric_job(write_pairs(tmp_path / "pairs.csv")), "device=gpu,cpu", "seed=1,2", *launcher]
    subprocess.run([sys.executable, "-m", "stsjax", "run", "-m", *sweep], check=True)
    assert [provenance(tmp_path / job)["device"] for job in "01"] == [f"gpu: {gpu.device_kind}"] * 2
    means = [pl.read_csv(tmp_path / job / "summary.csv")["mean"] for job in "0123"]
    assert_allclose(means[:2], means[2:], atol=1e-6)
