import arviz as az
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro.infer import log_likelihood

from stsjax.inference.diagnostics import diagnose
from stsjax.inference.groups import Groups, for_arviz, to_tree
from stsjax.inference.posterior import Posterior
from stsjax.model.hierarchy import hierarchy
from stsjax.report.tree import read_levels, weights_by_level
from tests.inference import cases, dense


def made_up(name, chains=2, draws=3):
    """A posterior of arbitrary draws, and its rows."""
    spec, rows = cases.labelled(name)
    rng = np.random.default_rng(0)
    shapes = {site: (chains, draws, *(plate.size for plate in plates)) for site, plates in spec.sites.items()}
    values = {site: rng.uniform(0.3, 0.6, shape) for site, shape in shapes.items()}
    return Posterior(spec, values, {}, diagnose({"any": rng.normal(size=(2, 10))})), rows


def test_the_log_likelihood_is_numpyros():
    posterior, rows = made_up("mixed")
    draws = {site: posterior.flat(site) for site in posterior.draws}
    with jax.enable_x64(True):
        expected = jax.device_get(
            jax.jit(lambda d: log_likelihood(hierarchy, d, posterior.spec, rows))(draws)
        )
    found = posterior.log_likelihood(rows)
    assert_allclose(found[:, ~cases.binary(rows)], expected["score"], rtol=1e-10)
    assert_allclose(found[:, cases.binary(rows)], expected["relevant"], rtol=1e-10)


def test_with_the_text_effect_the_log_likelihood_leaves_one_out():
    posterior, rows = made_up("better", chains=1, draws=1)
    w, noise, amplitude = (posterior.flat(site)[0][rows.leaf] for site in ("w_domain", "noise", "amplitude"))
    miss, smooth = rows.label - np.vecdot(rows.features, w), amplitude[:, None] * rows.basis
    covariance = np.diag(noise**2) + (rows.leaf[:, None] == rows.leaf) * (smooth @ smooth.T)
    without = [
        dense.log_normal(miss[rest], covariance[rest][:, rest]) for rest in ~np.eye(len(miss), dtype=bool)
    ]
    assert_allclose(
        posterior.log_likelihood(rows)[0], dense.log_normal(miss, covariance) - without, rtol=1e-9
    )


@pytest.mark.parametrize("name", ["forest", "better mixed"])
def test_a_summary_puts_every_number_under_its_own_name(name):
    posterior, _ = made_up(name, draws=50)
    expected = {}
    for site, plates in posterior.spec.sites.items():
        for at, mean in np.ndenumerate(posterior.flat(site).mean(axis=0)):
            labels = [plate.labels[i] for plate, i in zip(plates, at, strict=True) if plate.name != "global"]
            expected[f"{site}[{', '.join(reversed(labels))}]"] = mean
    summary = az.summary(for_arviz(to_tree(posterior)), kind="stats", round_to="none")
    assert summary["mean"].to_dict() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_leave_one_out_prefers_the_posterior_that_fits():
    (good, rows), (bad, _) = made_up("mixed", draws=200), made_up("mixed", draws=200)
    bad.draws["w_domain"] *= -1
    models = {
        "bad": for_arviz(to_tree(bad, rows, wanted=Groups(log_likelihood=True))),
        "good": for_arviz(to_tree(good, rows, wanted=Groups(log_likelihood=True))),
    }
    assert az.loo(models["good"], pointwise=True).pareto_k.shape == rows.label.shape
    assert list(az.compare(models).index) == ["good", "bad"]


def test_netcdf_keeps_the_draws_their_names_and_the_divergences(tmp_path):
    posterior, rows = made_up("better mixed")
    diverging = np.eye(2, 3, dtype=bool)
    for_arviz(to_tree(Posterior(**vars(posterior) | {"stats": {"diverging": diverging}}), rows)).to_netcdf(
        tmp_path / "posterior.nc"
    )
    saved = az.from_netcdf(tmp_path / "posterior.nc")
    w = saved.posterior["w_task"].sel(task="b", feature="cosine")
    assert (w.values == posterior.draws["w_task"][..., 1, 1]).all()
    assert (saved.sample_stats["diverging"].values == diverging).all()
    assert (saved.observed_data["label"].values == rows.label).all()


@pytest.mark.parametrize(
    "names",
    [
        ("Unit/Topic", "Unit_Topic", "/"),
        ("noise", "pair", "w_global"),
        (".", "..", "課題 (1)"),
        ("a\0b", " ", "scale_global"),
    ],
)
def test_case_64_any_name_of_a_level_gives_a_posterior_that_can_be_saved(names, monkeypatch, tmp_path):
    monkeypatch.setattr(cases, "LEVELS", names)
    spec, rows = cases.paper(slice(None))
    rng = np.random.default_rng(0)
    draws = {site: rng.random((2, 3, *(each.size for each in plates))) for site, plates in spec.sites.items()}
    posterior = Posterior(spec, draws, {}, diagnose({"any": rng.normal(size=(2, 10))}))
    tree = to_tree(
        posterior, rows._replace(label=rng.random(len(rows.leaf))), wanted=Groups(log_likelihood=True)
    )
    tree.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    saved = az.from_netcdf(tmp_path / "posterior.nc")
    assert [level.name for level in read_levels(saved.posterior)] == ["global", *names]
    for name, weights in zip(names, weights_by_level(saved.posterior)[1:], strict=True):
        assert_allclose(weights.transpose("chain", "draw", ..., "feature"), draws[f"w_{name}"])
        assert set(saved.observed_data[weights.dims[-1]].values) <= set(weights[weights.dims[-1]].values)
