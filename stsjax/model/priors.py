"""Specs from a tree: the paper's model, and the better one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from stsjax.model.likelihoods import Gaussian, Likelihood, Logistic
from stsjax.model.spec import Level, LogNormal, ModelSpec, Plate, Pooled, Residual, Uniform
from stsjax.model.tree import Tree

MAX_NOISE = 100.0
NOISE_FLOOR = 0.03  # of the label range: identical labels must not mean certainty
NOISE_SCATTER = 0.25  # between domains, in logs
AMPLITUDE_SCATTER = 0.3


class Belief(NamedTuple):
    """What the better model believes of one task before it sees a label, on standardised features."""

    scale: LogNormal  # per feature: of the task's weights around zero
    anchor: Float[np.ndarray, "feature feature+1"]  # as in `Level`; zero where nothing is known
    spread: LogNormal  # per feature: of a leaf's weights around the task's, over all the levels between
    noise: LogNormal
    amplitude: LogNormal


def paper_spec(
    tree: Tree,
    features: Sequence[str],
    graded: Bool[np.ndarray, " leaf"],
    *,
    max_scale: float,
    noise_depth: int,
) -> ModelSpec:
    """Uniform priors, one scale per root, level and feature, and one noise per node of `noise_depth`."""
    prior = Uniform(np.full((len(tree.nodes[0]), len(features)), max_scale))
    levels = tuple(_level(tree, depth, 0, prior) for depth in range(len(tree.levels)))
    residual = None
    if graded.any():
        groups, group, _ = _graded_nodes(tree, graded, noise_depth)
        residual = Residual(groups, group, groups, Uniform(np.full(groups.size, MAX_NOISE)))
    return ModelSpec(Plate("feature", tuple(features)), levels, residual, _likelihoods(graded))


def better_spec(
    tree: Tree,
    features: Sequence[str],
    graded: Bool[np.ndarray, " leaf"],
    beliefs: Sequence[Belief],
    *,
    task_depth: int,
    noise_depth: int,
    smooth: bool,
) -> ModelSpec:
    """Proper priors, with one belief for each node of `task_depth`, and pooled noise at `noise_depth`."""
    below = len(tree.levels) - 1 - task_depth
    levels = []
    for depth in range(len(tree.levels)):
        if depth < task_depth:
            level = _level(tree, depth, depth, _stack([min(beliefs, key=lambda b: b.scale.loc[0]).scale]))
        elif depth == task_depth:
            level = _level(tree, depth, depth, _stack([belief.scale for belief in beliefs]))
            level = level._replace(anchor=np.stack([belief.anchor for belief in beliefs]))
        else:
            total = _stack([belief.spread for belief in beliefs])
            level = _level(tree, depth, task_depth, LogNormal(total.loc - 0.5 * np.log(below), total.scale))
        levels.append(level)
    residual = None
    if graded.any():
        groups, group, nodes = _graded_nodes(tree, graded, noise_depth)
        pools, _, tasks = _graded_nodes(tree, graded, task_depth)
        pool = np.searchsorted(tasks, tree.ancestors(noise_depth, task_depth)[nodes])
        noise = Pooled(_stack([beliefs[task].noise for task in tasks]), pool, NOISE_SCATTER, NOISE_FLOOR)
        amplitude = Pooled(_stack([beliefs[task].amplitude for task in tasks]), pool, AMPLITUDE_SCATTER, 0.0)
        residual = Residual(groups, group, pools, noise, amplitude if smooth else None)
    return ModelSpec(Plate("feature", tuple(features)), tuple(levels), residual, _likelihoods(graded))


def _likelihoods(graded: Bool[np.ndarray, " leaf"]) -> tuple[Likelihood, ...]:
    return tuple(Gaussian() if each else Logistic() for each in np.unique(graded)[::-1])


def _level(tree: Tree, depth: int, owner: int, prior: Uniform | LogNormal) -> Level:
    """A level whose nodes share scales if they have the same ancestor in level `owner`."""
    parent = tree.ancestors(depth, depth - 1) if depth else np.zeros(len(tree.nodes[0]), int)
    return Level(_plate(tree, depth), parent, _plate(tree, owner), tree.ancestors(depth, owner), prior)


def _graded_nodes(
    tree: Tree, graded: Bool[np.ndarray, " leaf"], depth: int
) -> tuple[Plate, np.ndarray, np.ndarray]:
    """A level's nodes that have graded labels: their plate, each leaf's place in it, and their indices."""
    ancestor = tree.ancestors(len(tree.levels) - 1, depth)
    nodes, plate = np.unique(ancestor[graded]), _plate(tree, depth)
    if len(nodes) < plate.size:
        plate = Plate(f"graded_{plate.name}", tuple(plate.labels[node] for node in nodes))
    return plate, np.where(graded, np.searchsorted(nodes, ancestor), 0), nodes


def _plate(tree: Tree, depth: int) -> Plate:
    return Plate(tree.levels[depth], tree.labels(depth))


def _stack(priors: Sequence[LogNormal]) -> LogNormal:
    return LogNormal(np.array([prior.loc for prior in priors]), np.array([prior.scale for prior in priors]))
