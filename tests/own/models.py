"""Model functions as a researcher would write them, and simulated rows for them."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import polars as pl

from stsjax.model.hierarchy import hierarchy, sample_labels, sample_tree, sample_weights, weighted_sums

RATERS = {"ann": -0.9, "bo": -0.3, "cy": 0.3, "di": 0.9}
NUMERIC = {"features": ["overlap"], "label_range": (-2, 6), "prior": "weak", "likelihood": "gaussian"}
SHORT = {"chains": 2, "warmup": 200, "draws": 300}


def rows(count, seed=0, domains=("forum", "news", "quiz")):
    """Labels that follow `overlap`, with an effect of the rater and a penalty of 0.5 for lateness."""
    rng = np.random.default_rng(seed)
    overlap, rater, late = rng.random(count), rng.choice(list(RATERS), count), rng.random(count) < 0.5
    domain = np.resize(np.arange(len(domains)), count)
    mean = 1 + (2 + domain / 4) * overlap + np.array([RATERS[each] for each in rater]) - 0.5 * late
    columns = {"overlap": overlap, "rater": rater, "late": late, "label": rng.normal(mean, 0.4)}
    return pl.DataFrame({"domain": np.array(domains)[domain], **columns})


def built_in(spec, data, covariates):
    hierarchy(spec, data)


def crossed(spec, data, covariates):
    slope = numpyro.sample("slope", dist.Normal(0.0, 0.5))
    with covariates.plate("rater"):
        effect = numpyro.sample("rater_effect", dist.Normal(0.0, 0.1))
    numpyro.deterministic("penalty", -8 * slope)
    hierarchy(spec, data, offset=slope * covariates["late"] + effect[covariates["rater"]])


def student_weights(spec, data, covariates):
    *upper, leaves = spec.levels
    w = sample_weights(spec, leaves, sample_tree(spec, upper), partial(dist.StudentT, 3))
    sample_labels(spec, data, weighted_sums(data, w))


def regression(spec, data, covariates, scale=1.0):
    """This one has no tree, and a likelihood of its own."""
    w = numpyro.sample("w", dist.Normal(0.0, scale).expand([spec.features.size]).to_event(1))
    noise = numpyro.sample("sigma", dist.HalfNormal(0.5))
    numpyro.sample("y", dist.Normal(scale * data.features @ w, noise), obs=data.label)


def mixture(spec, data, covariates):
    with numpyro.plate("kind", 2):
        shift = numpyro.sample("shift", dist.Normal(jnp.array([0.4, 0.6]), 0.02))
    with numpyro.plate("row", len(data.leaf)):
        kind = numpyro.sample("z", dist.Bernoulli(0.5))
        numpyro.sample("y", dist.Normal(shift[kind], 0.02), obs=data.label)
