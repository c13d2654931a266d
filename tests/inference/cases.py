"""Small models with uneven and empty leaves, and data from their own priors."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.model.build import log_normal_spec, uniform_spec
from stsjax.model.hierarchy import unnormalised
from stsjax.model.likelihoods import Gaussian, Logistic
from stsjax.model.prior import Prior
from stsjax.model.spec import LogNormal, ModelData, Uniform
from stsjax.model.task_prior import TaskPrior
from stsjax.model.text_effect import Basis
from stsjax.model.tree import Tree

FEATURES = ("bias", "cosine")
LEVELS = ("task", "domain", "question")
# The rows of each question. Nine questions make the kernel pad their axis.
SIZES = {"aax": 9, "aay": 1, "abx": 0, "aby": 0, "acx": 3, "bax": 5, "bay": 0, "bbx": 2, "bbz": 4}
DEPTHS = ("depth 1", "depth 2", "depth 3", "depth 4")


@cache
def design(name):
    """A named model's spec, and its rows without labels."""
    if name in DEPTHS:
        return paper(slice(DEPTHS.index(name) + 1))
    if name == "forest":
        return paper(slice(-1, None))
    if name == "mixed":
        return paper(slice(3), ranked=40)
    return better(ranked={"better": 0, "better mixed": 40}[name])


def paper(keep, ranked=0):
    """The paper's model under narrow priors, with one noise level per task where the tree has tasks."""
    tree, rows, graded = grow(keep, ranked)
    spec = paper_spec(tree, FEATURES, graded, max_scale=1.0, noise_depth=int(len(tree.levels) > 2))
    noise = Uniform(np.full(spec.residual.groups.size, 1.5))
    return spec._replace(residual=spec.residual._replace(noise=noise)), rows


def better(ranked=0):
    """The better model with all its parts: anchors, pooled noise and the text effect."""
    tree, rows, graded = grow(slice(3), ranked)
    beliefs = [belief(task) for task in range(len(tree.nodes[1]))]
    spec = better_spec(tree, FEATURES, graded, beliefs, task_depth=1, noise_depth=2, smooth=True)
    embedding = unit_vectors(len(rows.leaf))
    basis = np.zeros((len(rows.leaf), np.bincount(rows.leaf[~binary(rows)]).max()))
    for leaf in np.unique(rows.leaf[~binary(rows)]):
        own = embedding[rows.leaf == leaf]
        columns, _ = Basis.fit(own, Prior())(own)
        basis[rows.leaf == leaf, : columns.shape[1]] = columns
    return spec, rows._replace(basis=basis)


def belief(task):
    """A belief whose every number differs between tasks and between features."""
    return TaskPrior(
        scale=LogNormal(np.array([-0.7, -0.4]) + 0.1 * task, np.array([0.5, 0.4])),
        anchor=np.array([[1.2, 0.6, 0.5], [0.0, 0.9, -0.4]]) / (1 + task),
        spread=LogNormal(np.array([-1.2, -0.8]) + 0.2 * task, np.array([0.5, 0.7])),
        noise=LogNormal(-0.8 + 0.3 * task, 0.4),
        amplitude=LogNormal(-0.7 - 0.3 * task, 0.5),
    )


def grow(keep, ranked):
    """The tree, its rows, and which leaves are graded. A third task holds the `ranked` binary rows."""
    sizes = SIZES | ({"cax": ranked - 4, "cbx": 4} if ranked else {})
    tree = Tree.grow(map(tuple, sizes), LEVELS, keep)
    rng = np.random.default_rng(0)
    paths = rng.permutation([path for path, size in sizes.items() for _ in range(size)])
    features = np.column_stack([np.ones(len(paths)), rng.normal(0.5, 1.0, len(paths))])
    leaf = np.array([tree.lineage(tuple(path))[-1] for path in paths])
    rows = ModelData(features, leaf, np.char.startswith(paths, "c").astype(int), None)
    return tree, rows, np.array([path[:1] != ("c",) for path in tree.nodes[-1]])


def likelihoods(graded):
    return tuple(Gaussian() if each else Logistic() for each in np.unique(graded)[::-1])


def paper_spec(tree, features, graded, **options):
    return uniform_spec(tree, features, likelihoods(graded), graded, max_noise=100.0, **options)


def better_spec(tree, features, graded, beliefs, *, smooth, **depths):
    return log_normal_spec(
        tree, features, likelihoods(graded), graded, Prior(), beliefs, **depths, text_effect=smooth
    )


def binary(rows):
    """Which rows of a named model have the logistic likelihood."""
    return rows.family == 1


def unit_vectors(count, dim=3, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, dim))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def simulate(spec, rows, count):
    """`count` joint draws from the NumPyro function: the values of `spec.sites`, and the labelled rows.

    An anchor is a factor of at most one on the prior, so rejection takes it into account exactly.
    """

    def draw(key):
        trace = handlers.trace(handlers.seed(unnormalised, key)).get_trace(spec, rows)
        anchors = [site["fn"].log_factor for name, site in trace.items() if name.startswith("anchor")]
        label = jnp.zeros(len(rows.leaf)).at[~binary(rows)].set(trace["score"]["value"])
        if binary(rows).any():
            label = label.at[binary(rows)].set(trace["relevant"]["value"])
        return {name: trace[name]["value"] for name in spec.sites}, label, jnp.exp(sum(anchors))

    tries = 8 * count + 50
    with jax.enable_x64(True):
        keys = jax.random.split(jax.random.key(0, impl="rbg"), tries)  # the quickest generator to compile
        values, labels, chance = jax.device_get(jax.jit(lambda keys: jax.lax.map(draw, keys))(keys))
    kept = np.flatnonzero(np.random.default_rng(0).random(tries) < chance)[:count]
    assert len(kept) == count
    return [({name: v[i] for name, v in values.items()}, rows._replace(label=labels[i])) for i in kept]


@cache
def labelled(name):
    """A named model's spec, and its rows with labels that follow one line, loosely."""
    spec, rows = design(name)
    rng = np.random.default_rng(1)
    line = rows.features @ [0.2, 0.6] + 0.3 * np.sin(rows.leaf)
    graded, relevant = rng.normal(line, 0.6), rng.logistic(line) > 0
    return spec, rows._replace(label=np.where(binary(rows), relevant, graded))


def deviations(spec, seed=0):
    """Arbitrary values for every standard deviation in the model."""
    rng = np.random.default_rng(seed)
    shapes = {name: [plate.size for plate in plates] for name, plates in spec.sites.items()}
    return {name: rng.uniform(0.2, 0.9, shape) for name, shape in shapes.items() if not name.startswith("w_")}


def posterior_of(spec, rows, **settings):
    [(_, posterior)] = sample([SamplingJob(spec, rows, (0,))], Sampler(**settings))
    return posterior


def mean_and_error(draws, batches=50):
    """The mean over the axes (chain, draw), and its Monte Carlo standard error from batch means."""
    means = draws.reshape(batches, -1, *draws.shape[2:]).mean(axis=1)
    return means.mean(axis=0), means.std(axis=0, ddof=1) / np.sqrt(batches)
