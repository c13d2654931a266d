"""What follows from a fit with latent scores, each against a route that uses no expectation propagation."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ndtr, softmax

from stsjax.fitting.design import build_design
from stsjax.fitting.fit import Fit, fit_model
from stsjax.fitting.graders import answer_numbers
from stsjax.fitting.held_out import leave_one_out
from stsjax.fitting.joint import JointModel
from stsjax.fitting.suggest import suggest
from stsjax.inference.samplers import Sampler
from stsjax.model import grades
from tests.inference import latent_cases
from tests.inference.latent_cases import LATENT, RANGE
from tests.inference.test_against_nuts import CAREFUL, nuts

MODELS = [*((name, False) for name in LATENT), pytest.param("ordinal", True, marks=pytest.mark.slow)]


def fit(rows, likelihood, regime="usual", **numbers):
    settings = latent_cases.config(likelihood, regime)
    settings = settings.changed(prior=replace(settings.prior, **numbers))
    return fit_model(build_design(rows, settings), Sampler(), 0, "cpu")


@cache
def fitted(likelihood, graders=False, regime="usual"):
    rows = latent_cases.labelled(likelihood, graders, regime)
    return fit(rows, likelihood, regime), rows


@pytest.mark.slow
@pytest.mark.parametrize(
    ("likelihood", "graders", "regime"),
    [
        *((name, False, "usual") for name in LATENT),
        ("censored", False, "lopsided"),
        ("bernoulli", False, "separated"),
        ("ordinal", True, "usual"),
    ],
)
def test_contributions_and_probabilities_are_those_of_nuts_draws_of_the_text_effect(
    likelihood, graders, regime
):
    model, _ = fitted(likelihood, graders, regime)
    sampled = nuts(model.design.spec, model.design.data, 4000, CAREFUL)
    draws = {name: value[0] for name, value in sampled.items()}
    new = latent_cases.dataset(seed=5, sizes={"a": 30}).unlabelled()
    coordinates, unexplained = model.design.bases[0](new.embedding)
    amplitude, variance = draws["amplitude"][:, :1], draws["noise"][:, :1] ** 2
    terms = draws["w_domain"][:, :1] * model.design.features(new)
    effect = amplitude * (draws["smooth"][:, 0, : coordinates.shape[1]] @ coordinates.T)
    parts, score = np.dstack([terms, effect]), terms.sum(axis=2) + effect
    found = np.array([list(each.values()) for each in model.contributions(new)]) / RANGE.high
    assert np.max(np.abs(found - parts.mean(axis=0)) / parts.std(axis=0)) < 0.2
    if graders:
        variance += np.mean(draws["grader_noise"] ** 2, axis=1, keepdims=True)
    step = 1.0 if likelihood == "bernoulli" else 1 / RANGE.high
    _, cuts = grades.cuts(grades.every(step), step)
    below = ndtr((cuts[:, None, None] - score) / np.sqrt(variance + amplitude**2 * unexplained)).mean(axis=1)
    assert_allclose(np.cumsum(list(model.predict(new).probabilities().values()), axis=0), below, atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("likelihood", "graders"), MODELS)
def test_leave_one_out_is_what_a_refit_without_the_unit_predicts(likelihood, graders):
    rows = latent_cases.labelled(likelihood, graders)
    rows = rows[np.r_[: len(rows), 3]]  # the fourth row has a repeat
    refit = partial(fit, likelihood=likelihood, text_bands=24)  # leave-one-out does not round the kernel
    held_out = leave_one_out(refit(rows), rows).table()
    for unit in (3, 10, 31):
        left = rows.unit == unit
        again = refit(rows[~left]).predict(rows[left].unlabelled()).summary()
        assert_allclose(held_out["prediction"].filter(left), again.prediction, atol=0.035 * RANGE.high)


@pytest.mark.parametrize(("likelihood", "graders"), MODELS)
@pytest.mark.slow
def test_the_pointwise_log_likelihood_is_a_ratio_of_two_integrals(likelihood, graders):
    model, _ = fitted(likelihood, graders)
    data, flat, rng = model.design.data, model.posterior.flat, np.random.default_rng(0)
    rows = np.flatnonzero(data.leaf == 2)
    own, found, errors = data.take(rows), model.posterior.log_likelihood(data)[:, rows], []
    kind = model.design.spec.likelihoods[0].with_step(own.step)
    size = 400_000 if graders else 40_000  # Few of the judge's draws fit the labels of three graders.
    for draw in range(0, len(found), 400):
        score = own.features @ flat("w_domain")[draw, 2]
        score = score + flat("amplitude")[draw, 2] * rng.normal(size=(size, own.basis.shape[1])) @ own.basis.T
        noise = flat("noise")[draw, 2]
        if graders:
            score += noise * rng.normal(size=(len(score), data.answer.max() + 1))[:, own.answer]
            score, noise = score - flat("severity")[draw, own.grader], flat("grader_noise")[draw, own.grader]
        each = kind.log_density(own.label, score, 0.0, noise)
        others = softmax(each.sum(axis=1, keepdims=True) - each, axis=0)
        errors.append(found[draw] - np.log(np.sum(others * np.exp(each), axis=0)))
    assert np.mean(np.abs(errors)) < (0.07 if graders else 0.03)


@pytest.mark.parametrize("likelihood", LATENT)
def test_the_first_suggestion_cuts_the_expected_error_about_most(likelihood):
    """The judge weights draws from the joint prior by the labels, and tries every label of every row."""
    model, rows = fitted(likelihood)
    known, pool = rows[np.arange(38, 42)], latent_cases.dataset(seed=7, sizes={"c": 12}).unlabelled()
    prior, rng = JointModel(model, known + pool).given(slice(None)), np.random.default_rng(0)
    kind = model.design.spec.likelihoods[0].with_step(1 / RANGE.high)
    score = rng.multivariate_normal(prior.mean, prior.covariance, 400_000)
    weight = softmax(
        kind.log_density(known.label / RANGE.high, score[:, :4], 0.0, prior.noise[:4]).sum(axis=1)
    )
    score = score[rng.choice(len(score), 40_000, p=weight), 4:]
    seen, future = (kind.label(rng.normal(score, prior.noise[4:])) for _ in range(2))
    gains = []
    for label in np.round(seen * 10).astype(int).T:
        means = stats.binned_statistic(label, future.T, bins=np.arange(12) - 0.5).statistic
        gains.append(np.var(means[:, label], axis=1).sum())
    settings = latent_cases.config(likelihood)
    [first] = suggest(Fit(settings, settings.prior, [], known, RANGE, model=model), pool, 1)
    assert gains[first] > 0.85 * max(gains)


def test_labels_of_one_answer_are_found_by_its_numbers_and_a_graders_repeat_is_another_answer():
    rows = latent_cases.dataset(graders=True)
    assert (answer_numbers(rows) == rows.unit).all()
    again = answer_numbers(rows[np.array([1, 48, 1])])  # by Ann, by Bo, and by Ann again
    assert again.tolist() == [0, 0, 1]
    keyed = replace(rows[np.array([1, 48])], embedding=None, key=np.array([7, 8], np.uint64))
    assert answer_numbers(keyed).tolist() == [0, 1]
