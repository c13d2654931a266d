"""This module builds a model's spec from its tree, with uniform scales as in the paper or log-normal ones."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from stsjax.model.likelihoods import Likelihood
from stsjax.model.prior import Prior
from stsjax.model.spec import Graders, Level, LogNormal, ModelSpec, Outliers, Plate, Pooled, Residual, Uniform
from stsjax.model.task_prior import TaskPrior
from stsjax.model.tree import Tree


def uniform_spec(
    tree: Tree,
    features: Sequence[str],
    likelihoods: tuple[Likelihood, ...],
    graded: Bool[np.ndarray, " leaf"],
    *,
    max_scale: float,
    max_noise: float,
    noise_depth: int,
) -> ModelSpec:
    """Build a spec with one scale per root, level and feature, and one noise per node of `noise_depth`.

    `graded` marks the leaves that have labels on the unit scale, and so have noise.
    """
    prior = Uniform(np.full((len(tree.nodes[0]), len(features)), float(max_scale)))
    levels = tuple(_level(tree, depth, 0, prior) for depth in range(len(tree.levels)))
    residual = None
    if graded.any():
        groups, group, _ = _graded_nodes(tree, graded, noise_depth)
        residual = Residual(groups, group, groups, Uniform(np.full(groups.size, float(max_noise))))
    return ModelSpec(Plate("feature", tuple(features)), levels, residual, likelihoods)


def log_normal_spec(
    tree: Tree,
    features: Sequence[str],
    likelihoods: tuple[Likelihood, ...],
    graded: Bool[np.ndarray, " leaf"],
    prior: Prior,
    tasks: Sequence[TaskPrior],
    *,
    task_depth: int,
    noise_depth: int,
    text_effect: bool,
) -> ModelSpec:
    """Build a spec in which each node of level `task_depth` has its own scales.

    Each such node also pools the noise of its descendants in level `noise_depth`.

    The levels below a task share its spread equally, in variance. A level above the tasks takes the
    narrowest of their scales.
    """
    below = len(tree.levels) - 1 - task_depth
    levels = []
    for depth in range(len(tree.levels)):
        if depth < task_depth:
            narrowest = min(tasks, key=lambda task: task.scale.loc[0])
            level = _level(tree, depth, depth, _stack([narrowest.scale]))
        elif depth == task_depth:
            level = _level(tree, depth, depth, _stack([task.scale for task in tasks]))
            level = level._replace(anchor=np.stack([task.anchor for task in tasks]))
        else:
            total = _stack([task.spread for task in tasks])
            level = _level(tree, depth, task_depth, LogNormal(total.loc - 0.5 * np.log(below), total.scale))
        levels.append(level)
    residual = None
    if graded.any():
        groups, group, nodes = _graded_nodes(tree, graded, noise_depth)
        pools, _, owners = _graded_nodes(tree, graded, task_depth)
        pool = np.searchsorted(owners, tree.ancestors(noise_depth, task_depth)[nodes])
        typical_noise = _stack([tasks[owner].noise for owner in owners])
        typical_amplitude = _stack([tasks[owner].amplitude for owner in owners])
        noise = Pooled(typical_noise, pool, float(prior.noise_scatter), float(prior.noise_floor))
        amplitude = Pooled(typical_amplitude, pool, float(prior.amplitude_scatter), 0.0)
        residual = Residual(groups, group, pools, noise, amplitude if text_effect else None)
    return ModelSpec(Plate("feature", tuple(features)), tuple(levels), residual, likelihoods)


def with_outliers(spec: ModelSpec, depth: int, prior: Prior) -> ModelSpec:
    """Make the model robust: each node of level `depth` gets an outlier indicator, named `apart`."""
    if not 0 < depth < len(spec.levels):
        raise ValueError(f"Level {depth} is not below the roots of a tree with {len(spec.levels)} levels.")
    outliers = Outliers(float(prior.outlier_chance), float(prior.outlier_widening))
    levels = [
        level._replace(outliers=outliers if at == depth else None) for at, level in enumerate(spec.levels)
    ]
    return spec._replace(levels=tuple(levels))


def with_graders(spec: ModelSpec, names: Plate, leaf: Int[np.ndarray, " answer"], prior: Prior) -> ModelSpec:
    """Give each grader a severity and a noise. `leaf` holds the leaf of each answer."""
    noise = LogNormal(np.log(prior.grader_noise), float(prior.grader_noise_log_sd))
    return spec._replace(graders=Graders(names, float(prior.severity), noise, leaf))


def _level(tree: Tree, depth: int, owner: int, prior: Uniform | LogNormal) -> Level:
    """Build a level whose nodes share scales if they have the same ancestor in level `owner`."""
    parent = tree.ancestors(depth, depth - 1) if depth else np.zeros(len(tree.nodes[0]), int)
    return Level(_plate(tree, depth), parent, _plate(tree, owner), tree.ancestors(depth, owner), prior)


def _graded_nodes(
    tree: Tree, graded: Bool[np.ndarray, " leaf"], depth: int
) -> tuple[Plate, np.ndarray, np.ndarray]:
    """Return the plate of a level's graded nodes, each leaf's position in it, and the nodes' indices."""
    ancestor = tree.ancestors(len(tree.levels) - 1, depth)
    nodes, plate = np.unique(ancestor[graded]), _plate(tree, depth)
    if len(nodes) < plate.size:
        plate = Plate(f"graded_{plate.name}", tuple(plate.labels[node] for node in nodes))
    return plate, np.where(graded, np.searchsorted(nodes, ancestor), 0), nodes


def _plate(tree: Tree, depth: int) -> Plate:
    return Plate(tree.levels[depth], tree.labels(depth))


def _stack(priors: Sequence[LogNormal]) -> LogNormal:
    return LogNormal(np.array([prior.loc for prior in priors]), np.array([prior.scale for prior in priors]))
