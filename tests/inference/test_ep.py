"""The approximate fit, judged by one dense Gaussian, by finite differences and by the Gibbs sampler."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from stsjax.errors import InputError
from stsjax.fitting.design import build_design
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.inference.ep import tree
from stsjax.inference.ep.fit import _Approximation
from stsjax.inference.ep.leaves import Labels
from stsjax.inference.propagation import matched_sites
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, resolved
from stsjax.model.likelihoods import Logistic
from tests.inference import cases, dense, latent_cases


def dense_model(spec, rows, values):
    """The dense Gaussian, with the severities and the answers' noise as further latent variables."""
    model = dense.gaussian(spec, rows, values)
    if spec.graders is None:
        return model
    count, anchors = spec.graders.names.size, len(model.observed) - len(rows.label)
    noise = values["noise"][spec.residual.group[spec.graders.leaf]]
    more = np.hstack([-np.eye(count)[rows.grader], np.eye(len(noise))[rows.answer]])
    severity = spec.graders.severity**2 * (np.eye(count) - 1 / count)
    return model._replace(
        prior=block_diag(model.prior, severity, np.diag(noise**2)),
        design=np.hstack([model.design, np.pad(more, ((0, anchors), (0, 0)))]),
        noise=np.append(values["grader_noise"][rows.grader], np.ones(anchors)),
    )


def with_graders():
    rows = latent_cases.labelled("gaussian", graders=True)
    design = build_design(rows + rows[np.arange(7)], latent_cases.config("gaussian"))  # with repeats
    return design.spec, design.data


@pytest.mark.parametrize("make", [lambda: cases.labelled("better"), with_graders], ids=["anchors", "graders"])
def test_given_the_scales_the_moments_and_the_gradients_are_the_dense_gaussians(make):
    (spec, rows), rng = make(), np.random.default_rng(0)
    fit = _Approximation(spec, rows, np.random.SeedSequence(0))
    point = [each.prior.mean + rng.normal(0, 0.3, each.prior.mean.shape) for each in fit.scales]

    def dense_at(point):
        values = {name: value[0] for name, value in fit.deviations.values(point[-1][None]).items()}
        values |= {
            f"scale_{level.nodes.name}": np.exp(own) for level, own in zip(spec.levels, point, strict=False)
        }
        return dense_model(spec, rows, values)

    leaves, _, _ = fit._leaves(point[-1][None])
    posterior = tree.solve(spec, [np.exp(each[None]) for each in point[:-1]], leaves.message, leaves.graders)
    found, exact, size = leaves.cavities(posterior[0], posterior[-1]), dense_at(point), spec.features.size
    mean, covariance = exact.weights()
    assert np.concatenate([each.mean[0, :, :size].ravel() for each in posterior[1:]]) == pytest.approx(mean)
    precision, labels = np.linalg.inv(exact.covariance), slice(len(rows.label))
    assert found.slope[0] == pytest.approx((precision @ exact.observed)[labels])
    assert found.precision[0] == pytest.approx(np.diag(precision)[labels])

    gradients = [each[0] for each in tree.scale_derivatives(spec, posterior)]
    gradients.append(fit.deviations.derivatives(point[-1][None], fit.labels, found)[0])
    for at, gradient in enumerate(gradients):
        direction = rng.normal(size=gradient.shape)
        up, down = (
            dense_at([*point[:at], point[at] + by * direction, *point[at + 1 :]]) for by in (1e-5, -1e-5)
        )
        assert np.sum(gradient * direction) == pytest.approx(
            (up.log_marginal() - down.log_marginal()) / 2e-5, rel=1e-4, abs=1e-6
        )

    drawn = tree.draw(spec, posterior, count := 20_000, rng)
    weights = np.hstack([drawn[f"w_{level.nodes.name}"][0].reshape(count, -1) for level in spec.levels])
    deviation = np.sqrt(np.diag(covariance))
    assert np.abs((weights.mean(axis=0) - mean) / deviation).max() < 4.5 / count**0.5
    assert (
        np.abs((np.cov(weights.T) - covariance) / np.outer(deviation, deviation)).max()
        < 5 * (2 / count) ** 0.5
    )


@pytest.mark.parametrize(("mean", "variance"), [(0.3, 0.01), (-2.0, 1.0), (4.0, 6.0)])
def test_a_logistic_site_gives_the_moments_that_quadrature_does(mean, variance):
    grid = mean + variance**0.5 * np.linspace(-9, 9, 20_001)
    density = np.exp(-((grid - mean) ** 2) / variance / 2) / (1 + np.exp(grid))  # the label is 0
    exact = np.average(grid, weights=density)
    value, own = matched_sites(Logistic(), np.zeros(1), np.zeros(1), np.array([mean]), variance)
    assert (mean / variance + value / own) / (1 / variance + 1 / own) == pytest.approx(exact, abs=2e-3)
    assert 1 / (1 / variance + 1 / own) == pytest.approx(
        np.average((grid - exact) ** 2, weights=density), rel=0.01
    )


SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("likelihood", "graders"),
    [
        ("ordinal", False),
        *(pytest.param(name, False, marks=SLOW) for name in ("gaussian", "censored", "bernoulli")),
        *(pytest.param(name, True, marks=SLOW) for name in ("ordinal", "bernoulli")),
    ],
)
def test_predictions_agree_with_the_gibbs_sampler(likelihood, graders):
    design = build_design(latent_cases.labelled(likelihood, graders), latent_cases.config(likelihood))
    new = latent_cases.dataset(seed=1).unlabelled()
    ep, gibbs = (cases.posterior_of(design.spec, design.data, name=name) for name in ("ep", "gibbs"))
    assert ep.diagnostics.converged and {name: each.shape for name, each in ep.draws.items()} == {
        name: each.shape for name, each in gibbs.draws.items()
    }
    ours, theirs = (TreePosterior(design, each).predict(new) for each in (ep, gibbs))
    assert (
        np.abs(ours.summary().prediction - theirs.summary().prediction).mean()
        < 0.01 * latent_cases.RANGE.high
    )
    p, q = (np.array(list(each.probabilities(1.0).values())).clip(1e-9) for each in (theirs, ours))
    assert np.sum(p * np.log(p / q), axis=0).mean() < 0.005  # the log loss that the approximation adds


def test_ranking_beside_graded_labels_agrees_with_the_gibbs_sampler():
    spec, rows = cases.labelled("better mixed")
    ep, gibbs = (cases.posterior_of(spec, rows, name=name) for name in ("ep", "gibbs"))
    for name, mean in gibbs.means.items():
        deviation = gibbs.flat(name).std(axis=0)
        assert np.abs((ep.means[name] - mean) / deviation).max() < 0.2
        assert ep.flat(name).std(axis=0) == pytest.approx(deviation, rel=0.2)


def test_repeated_rows_share_one_distinct_row():
    spec, rows = cases.labelled("better")
    once, thrice = Labels(spec, rows), Labels(spec, rows.take(np.tile(np.arange(len(rows.leaf)), 3)))
    assert [each.basis.shape for each in thrice.blocks] == [each.basis.shape for each in once.blocks]


def test_auto_takes_the_approximation_wherever_it_applies():
    default, paper = cases.labelled("better"), cases.labelled("depth 2")
    assert resolved(Sampler("auto"), SamplingJob(*default, ())).name == "ep"
    assert resolved(Sampler("auto", draws=100), SamplingJob(*default, ())).name == "gibbs"
    assert resolved(Sampler("auto"), SamplingJob(*paper, ())).name == "gibbs"
    with pytest.raises(InputError, match=r"log-normal.*'gibbs'"):
        cases.posterior_of(*paper, name="ep")
