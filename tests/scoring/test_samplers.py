"""Samplers' settings, and a user's own kernel."""

from functools import partial

import jax
import numpy as np
import pytest
from numpyro.handlers import reparam, seed, trace
from numpyro.infer import HMC, NUTS, SA, BarkerMH, DiscreteHMCGibbs, init_to_median
from numpyro.infer.reparam import LocScaleReparam

import stsjax
from stsjax import InputError, Notice, Scorer
from stsjax.inference import sampling
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.metropolis import MetropolisWithinGibbs
from tests.cli.runs import numeric_job, provenance, run, write_pairs
from tests.scoring.test_numpyro import saved

pytestmark = pytest.mark.filterwarnings("ignore:The fit has not converged")
BARKER = "sampler=custom", "sampler.kernel._target_=numpyro.infer.BarkerMH"
scorer = partial(Scorer, features=["u", "v"], prior="weak", label_range=(0, 1))


@pytest.fixture(scope="module")
def reference(numbers):
    return scorer().fit(numbers).predict(numbers)["prediction"].to_numpy()


@pytest.fixture(scope="module")
def own(numbers):
    return scorer(sampler=partial(NUTS, max_tree_depth=6), chains=2, warmup=200, draws=200).fit(numbers)


@pytest.mark.slow
def test_a_users_kernel_gives_the_fast_kernels_predictions(own, numbers, reference):
    assert own.predict(numbers)["prediction"].to_numpy() == pytest.approx(reference, abs=0.005)
    assert own.posterior_["sample_stats"]["diverging"].shape == (2, 200)
    assert not np.intersect1d(*own.posterior_["posterior"]["noise_typical"].values).size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "model", "length"),
    [
        (
            lambda model: HMC(reparam(model, {"w_domain": LocScaleReparam(0)}), trajectory_length=2.0),
            "adaptive",
            500,
        ),
        (BarkerMH, "adaptive", 20_000),
        (partial(SA, init_strategy=init_to_median), "global", 15_000),
        (MetropolisWithinGibbs, "adaptive", 2000),
        (lambda model: DiscreteHMCGibbs(NUTS(model)), "robust", 300),
    ],
)
def test_other_kernels_do_too(numbers, kernel, model, length):
    fitted = scorer(sampler=kernel, model=model, chains=1, warmup=length, draws=length).fit(numbers)
    reference = scorer(model="global" if model == "global" else "adaptive").fit(numbers)
    found, expected = (each.predict(numbers)["prediction"].to_numpy() for each in (fitted, reference))
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name", ["robust", "paper_prior"])
def test_every_bound_is_a_float_as_numpyros_gibbs_kernels_need(name):
    sites = {}
    jax.eval_shape(lambda: sites.update(trace(seed(saved(name).numpyro_model(), 0)).get_trace()))
    supports = [site["fn"].support for site in sites.values() if site["type"] == "sample"]
    bounds = [getattr(each, end, 0.0) for each in supports for end in ("lower_bound", "upper_bound")]
    assert any(bounds) and all(isinstance(bound, float) for bound in bounds)


@pytest.mark.slow
def test_a_saved_model_holds_only_the_kernels_name(own, numbers, tmp_path):
    own.save(tmp_path / "model")
    loaded = stsjax.load(tmp_path / "model")
    assert loaded.sampler == "custom:NUTS"
    assert callable(own.sampler)
    assert loaded.predict(numbers).equals(own.predict(numbers))
    with pytest.warns(Notice, match=r"custom:NUTS.*gibbs samples it now.*load\(path, sampler="):
        loaded.update(numbers.head(0))
    assert loaded.posterior_["posterior"].sizes["draw"] == 1000

    def refuse(model):
        raise LookupError("called")

    with pytest.raises(LookupError, match="called"):
        stsjax.load(tmp_path / "model", sampler=refuse).update(numbers.head(0))


def test_a_callable_that_gives_no_kernel_is_refused(numbers):
    with pytest.raises(InputError, match="must take the model function and return a NumPyro kernel"):
        scorer(sampler=lambda model: None).fit(numbers)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_accept": 0.9}, "'auto' has no target_accept.*'nuts', 'metropolis' or 'mixed_hmc'"),
        ({"sampler": "metropolis", "max_tree_depth": 5}, "has no max_tree_depth.*sampler 'nuts'"),
        ({"sampler": NUTS, "target_accept": 0.9}, "Set it on your kernel"),
        ({"sampler": "nuts", "target_accept": 1}, "between 0 and 1"),
        ({"sampler": "nuts", "target_accept": "high"}, "must be a number"),
        ({"sampler": "nuts", "max_tree_depth": 0}, "from 1 to 30"),
        ({"sampler": "custom"}, "Pass the kernel itself"),
        ({"sampler": NUTS(print)}, "a function from the model to a kernel"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        Scorer(**settings)


def test_after_divergences_the_notice_names_what_helps(numbers, monkeypatch):
    monkeypatch.setattr(sampling, "diagnose", lambda draws: Diagnostics(1.0, 900.0, divergences=3))
    with pytest.warns(Notice, match="3 divergences.*Raise target_accept.*`gibbs`"):
        scorer(draws=20).fit(numbers)


@pytest.mark.slow
def test_nuts_follows_its_settings_and_advises_after_divergences(numbers):
    # A target this low makes the steps far too long.
    with pytest.warns(Notice, match="divergences.*Raise target_accept.*`gibbs`") as notices:
        scorer(sampler="nuts", target_accept=0.02, chains=1, warmup=150, draws=100).fit(numbers)
    assert "more draws" not in str(notices[-1].message).lower()


@pytest.mark.slow
def test_a_tree_of_one_step_moves_nuts_less(numbers):
    def jump(depth):
        fitted = scorer(sampler="nuts", max_tree_depth=depth, chains=1, warmup=150, draws=100).fit(numbers)
        return np.abs(np.diff(np.log(fitted.posterior_["posterior"]["noise_typical"].values))).mean()

    assert jump(1) < jump(8) / 3


@pytest.mark.slow
def test_metropolis_accepts_as_often_as_it_is_told(numbers):
    fitted = scorer(sampler="metropolis", target_accept=0.15, chains=1, warmup=1000, draws=1000).fit(numbers)
    assert np.mean(np.diff(fitted.posterior_["posterior"]["w_domain"], axis=1) != 0) == pytest.approx(
        0.15, abs=0.05
    )


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [*numeric_job(write_pairs("pairs.csv"), splits=1), "sampler.chains=1", "hydra.run.dir=out"]


@pytest.mark.slow
def test_a_config_names_a_kernel_and_its_keywords(job, tmp_path):
    assert "pearson" in run(*job, *BARKER, "+sampler.kernel.dense_mass=true").out
    kernel = provenance(tmp_path / "out")["config"]["sampler"]["kernel"]
    assert kernel == {"_target_": "numpyro.infer.BarkerMH", "dense_mass": True}


def test_a_wrong_sampler_key_is_named(job):
    assert (
        "unexpected keyword argument 'dense'" in run(*job, *BARKER, "+sampler.kernel.dense=true", code=2).err
    )
    assert "Cannot import" in run(*job, BARKER[0], "sampler.kernel._target_=numpyro.No", code=2).err
    assert "Add sampler=custom" in run(*job, f"+{BARKER[1]}", code=2).err
    assert "has no target_accept" in run(*job, "sampler.target_accept=0.9", code=2).err
