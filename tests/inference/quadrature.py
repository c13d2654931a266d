"""Three domains of 20 pairs with one feature and the paper's priors: small enough to integrate on a grid."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logsumexp, ndtr

from stsjax.inference.diagnostics import ESS_LIMIT, rhat_and_ess
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.build import with_outliers
from stsjax.model.prior import Prior
from stsjax.model.spec import ModelData
from stsjax.model.tree import Tree
from tests.inference.cases import paper_spec

MAX_SCALE = 10.0
LEAF = np.repeat(np.arange(3), 20)
EDGES = np.geomspace(1e-5, MAX_SCALE, 161)  # of the grid's cells, for a scale
SCALES = np.sqrt(EDGES[1:] * EDGES[:-1])
LENGTHS = {"gibbs": (200, 2000), "nuts": (500, 1500), "metropolis": (2000, 20_000), "mixed_hmc": (500, 2000)}


class Reference(NamedTuple):
    """The posterior mass of each state of `apart` and each cell of the between-domain scale."""

    states: np.ndarray
    mass: np.ndarray

    @property
    def apart(self):
        return self.mass.sum(axis=1) @ self.states

    def scale_quantile(self, share):
        return np.interp(share, np.cumsum(self.mass.sum(axis=0)), EDGES[1:])


def graded_rows(weights, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 60)
    return ModelData(
        x[:, None], LEAF, np.zeros(60, int), np.array(weights)[LEAF] * x + rng.normal(0, 0.1, 60)
    )


def separable_rows():
    """Binary labels, which the feature separates perfectly in the first domain."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    label = np.where(LEAF == 0, x > 0, rng.random(60) < expit(x))
    return ModelData(x[:, None], LEAF, np.zeros(60, int), label.astype(float))


def is_binary(rows):
    return np.isin(rows.label, (0, 1)).all()


def posterior(sampler, rows, lengths=None, seed=0):
    tree = Tree.grow([("a",), ("b",), ("c",)], ["domain"])
    spec = paper_spec(tree, ["x"], np.full(3, not is_binary(rows)), max_scale=MAX_SCALE, noise_depth=0)
    fit = SamplingJob(with_outliers(spec, 1, Prior()) if sampler == "mixed_hmc" else spec, rows, (seed,))
    [(_, result)] = sample([fit], Sampler(sampler, 2, *(lengths or LENGTHS[sampler])))
    return result


def integrate(rows, robust):
    states = np.array(list(product([0, 1], repeat=3)) if robust else [[0, 0, 0]])
    marginal = _binary_marginal if is_binary(rows) else _graded_marginal
    x, y = rows.features.reshape(3, 20), rows.label.reshape(3, 20)
    logs = np.array([marginal(x, y, SCALES[:, None] * Prior.outlier_widening**state) for state in states])
    logs += (
        np.log(SCALES)
        + np.log(np.where(states, Prior.outlier_chance, 1 - Prior.outlier_chance)).sum(axis=1)[:, None]
    )
    return Reference(states, np.exp(logs - logsumexp(logs)))


def share_matches(events, expected):
    """Whether the share of true events, with axes (chain, draw), is within four Monte Carlo errors.

    Chains that mix badly have errors so wide that any share would do, so they never match.
    """
    ess = rhat_and_ess(events[None].astype(float))[1][0] if 0 < events.mean() < 1 else events.size
    return ess >= ESS_LIMIT and abs(events.mean() - expected) < 4 * np.sqrt(expected * (1 - expected) / ess)


def scale_matches(result, reference, shares=(0.05, 0.5, 0.9)):
    scale = result.draws["scale_domain"][:, :, 0, 0]
    return all(share_matches(scale < reference.scale_quantile(share), share) for share in shares)


def _graded_marginal(x, y, spread):
    """log p(labels | spread) + a constant. Each domain's least-squares slope is N(w, noise**2 / x'x)."""
    slope = np.vecdot(x, y) / np.vecdot(x, x)
    misfit = np.sum((y - slope[:, None] * x) ** 2)
    noise, root = np.geomspace(0.04, 0.3, 40)[:, None, None], SCALES[::2, None]
    precision = 1 / (spread**2 + noise[..., None] ** 2 / np.vecdot(x, x))
    shared = 1 + root**2 * precision.sum(axis=-1)
    squares = precision @ slope**2 - (root * (precision @ slope)) ** 2 / shared + misfit / noise**2
    logs = 0.5 * (np.log(precision).sum(axis=-1) - np.log(shared) - squares) - (y.size - 3) * np.log(noise)
    return logsumexp(logs + np.log(noise * root), axis=(0, 1))


def _binary_marginal(x, y, spread):
    """The same, with the weights on a grid whose outer cells reach to infinity."""
    w = np.linspace(-30, 30, 201)
    edges = np.r_[-np.inf, (w[1:] + w[:-1]) / 2, np.inf]
    likelihood = np.exp(log_expit(((2 * y - 1) * x)[..., None] * w).sum(axis=1))
    root = SCALES @ np.diff(ndtr(edges / SCALES[:, None]))
    totals = []
    for scales in spread:
        cells = np.diff(ndtr((edges - w[:, None]) / scales[:, None, None]))
        totals.append(root @ np.vecdot(cells, likelihood[:, None]).prod(axis=0))
    return np.log(totals)
