"""A small default model under each graded likelihood, with or without graders, and labels from its prior."""

from dataclasses import replace
from functools import cache

import jax
import numpy as np
import polars as pl
from numpyro.infer import Predictive

from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import QUESTION, QUESTION_ID, Dataset
from stsjax.fitting.design import build_design
from stsjax.model.hierarchy import hierarchy
from stsjax.model.prior import Prior
from tests.inference.cases import unit_vectors

LATENT = ("censored", "ordinal", "bernoulli")
SIZES = {"a": 24, "b": 14, "c": 9, "d": 1}  # answers in each domain
RANGE = LabelRange(0.0, 4.0)
# With no `extrapolation`, predictions are the posterior's own even where the labels are narrow.
USUAL = Prior.named("weak", weight_scale=0.2, weight_spread=0.08, amplitude=0.2, noise=0.15, extrapolation=0)
# "steep" is so steep that the feature separates many data sets.
PRIORS = {"usual": USUAL, "steep": replace(USUAL, weight_scale=1.5)}


def dataset(graders=False, seed=0, sizes=SIZES):
    """Rows with labels of 0. Questions are worth 4 or 2.5 points, so the steps differ and one is uneven.

    With `graders`, a third of the answers have one label, a third two and a third three.
    """
    rng, domain = np.random.default_rng(seed), np.repeat(list(sizes), list(sizes.values()))
    count = len(domain)
    x = rng.choice([-1, 1], count) * rng.uniform(0.3, 1.5, count)
    answer = np.concatenate(
        [np.arange(count)[np.arange(count) % 3 >= least] for least in range(3 if graders else 1)]
    )
    turn = np.searchsorted(np.flatnonzero(np.diff(answer) < 0), np.arange(len(answer)))
    groups = pl.DataFrame({"task": "sts", "domain": domain[answer], QUESTION: "", QUESTION_ID: ""})
    return Dataset(
        groups,
        pl.DataFrame({"x": x[answer]}),
        np.zeros(len(answer)),
        unit_vectors(count, seed=seed)[answer],
        unit=answer.astype(np.uint64),
        max_points=np.where(domain[answer] == "b", 2.5, 4.0),
        grader=pl.Series(
            np.array(["Ann", "Bo", "Cy"])[(answer // 3 + turn) % 3] if graders else [""] * count
        ),
    )


def config(likelihood, regime="usual"):
    prior = PRIORS["steep" if regime == "separated" else "usual"]
    return Settings(prior=prior, label_range=RANGE, likelihood=likelihood, step=1.0)


@cache
def design(likelihood, graders=False, regime="usual"):
    return build_design(dataset(graders), config(likelihood, regime))


def suits(regime, label, x):
    if regime == "lopsided":
        return 0.85 <= max(np.mean(label == 0), np.mean(label == 1)) < 0.95
    if regime == "separated":
        return np.array_equal(label, x > 0) or np.array_equal(label, x < 0)
    return True


@cache
def simulate(likelihood, graders, regime, count):
    """Joint draws of the model's variables and its labelled rows, among those whose labels suit the regime.

    A choice that looks only at the labels leaves each truth a draw from its own posterior.
    """
    spec, data = (built := design(likelihood, graders, regime)).spec, built.data
    tries = count if regime == "usual" else 60 * count
    predictive = Predictive(hierarchy, num_samples=tries, return_sites=[*spec.sites, "score"])
    with jax.enable_x64(True):
        draw = jax.jit(lambda key: predictive(key, spec, data.unlabelled()))
        drawn = jax.device_get(draw(jax.random.key(0)))
    labels, x = drawn.pop("score").astype(float), dataset(graders).columns["x"].to_numpy()
    kept = [at for at, label in enumerate(labels) if suits(regime, label, x)][:count]
    assert len(kept) == count
    return [({name: drawn[name][at] for name in spec.sites}, data._replace(label=labels[at])) for at in kept]


@cache
def labelled(likelihood, graders=False, regime="usual"):
    """The dataset, with labels in the range's units that follow the feature and the text."""
    rows, rng = dataset(graders), np.random.default_rng(1)
    x, data = rows.columns["x"].to_numpy(), design(likelihood, graders, regime).data
    latent = 0.6 + 0.25 * x + 0.25 * rows.embedding[:, 0] + rng.normal(0, 0.15, len(x))
    latent += 0.1 * (rows.grader == "Ann").to_numpy()
    if regime == "lopsided":
        latent += (0.5 if likelihood == "bernoulli" else 1.0) - np.quantile(latent, 0.1)
    elif regime == "separated":
        latent = 5 * x
    [kind] = design(likelihood, graders, regime).spec.likelihoods
    label = kind.with_step(data.step).label(latent) * RANGE.high
    return replace(rows, label=label)
