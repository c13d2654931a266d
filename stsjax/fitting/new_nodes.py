"""This module extends a model and its data by new rows, with a node for each group that the tree lacks."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design
from stsjax.fitting.tree_posterior import NodeRows
from stsjax.model.spec import Level, ModelData, ModelSpec, Plate, Pooled, Residual
from stsjax.model.tree import Path, fold


def extended(design: Design, dataset: Dataset, nodes: Sequence[NodeRows]) -> tuple[ModelSpec, ModelData]:
    """Return a model whose rows and nodes are the design's, followed by the new ones.

    The new rows have the label 0 and the average grader. `nodes` is the result of `TreePosterior.by_node`.
    """
    (spec, leaf), old, count = _with_new_nodes(design, dataset), design.data, len(dataset)
    width, rank = spec.features.size, 0 if old.basis is None else old.basis.shape[1]
    features = np.zeros((count, width))
    basis = np.zeros((count, rank + 1))
    family = leaf * 0
    step = np.ones(count)
    for rows, task, _, x, unexplained in nodes:
        features[rows], basis[rows, : x.shape[1] - width] = x[:, :width], x[:, width:]
        # One more coefficient, which no label has informed, carries the variance that the basis misses.
        basis[rows, -1], family[rows] = np.sqrt(unexplained), spec.likelihoods.index(task.likelihood)
        if (steps := task.steps(dataset.max_points[rows])) is not None:
            step[rows] = steps
    answers = len(spec.graders.leaf) if spec.graders else 0
    if spec.graders:
        spec = spec._replace(graders=spec.graders._replace(leaf=np.append(spec.graders.leaf, leaf)))
    if old.basis is not None:
        old = old._replace(basis=np.pad(old.basis, [(0, 0), (0, 1)]))
    new = ModelData(
        features, leaf, family, np.zeros(count), basis, step, np.full(count, -1), answers + np.arange(count)
    )
    both = (
        None if first is None else np.concatenate([first, second])
        for first, second in zip(old, new, strict=True)
    )
    return spec, ModelData._make(both)


def _with_new_nodes(design: Design, dataset: Dataset) -> tuple[ModelSpec, Int[np.ndarray, " pair"]]:
    """Return the spec with the rows' missing nodes added to their levels, and each row's leaf."""
    tree, levels, residual = design.tree, list(design.spec.levels), design.spec.residual
    added: dict[Path, int] = {}
    noise_groups: dict[int, int] = {}  # by new domain
    leaf = np.zeros(len(dataset), int)
    for _, path, rows in design.grouping.split(dataset.groups):
        lineage = list(known := tree.lineage(path))
        for depth in range(len(known), len(levels)):
            level, key = levels[depth], fold(path[: tree.lengths[depth]])
            if key not in added:
                added[key] = level.nodes.size
                levels[depth] = _with_node(level, lineage[-1], lineage[tree.levels.index(level.groups.name)])
            lineage.append(added[key])
        leaf[rows] = lineage[-1]
        if residual and lineage[-1] == len(residual.group):
            group = residual.group[tree.first_leaf(known)]
            if len(known) <= design.domain_depth and isinstance(residual.noise, Pooled):
                if (domain := lineage[design.domain_depth]) not in noise_groups:
                    noise_groups[domain], residual = residual.groups.size, _with_group(residual, group)
                group = noise_groups[domain]
            residual = residual._replace(group=np.append(residual.group, group))
    return design.spec._replace(levels=tuple(levels), residual=residual), leaf


def _with_node(level: Level, parent: int, group: int) -> Level:
    return level._replace(
        nodes=_longer(level.nodes),
        parent=np.append(level.parent, parent),
        group=np.append(level.group, group),
    )


def _with_group(residual: Residual, sibling: int) -> Residual:
    """Add a group with its own noise and amplitude, in the pool of the group `sibling`."""
    priors = {
        name: prior._replace(pool=np.append(prior.pool, prior.pool[sibling]))
        for name, prior in residual.priors.items()
        if isinstance(prior, Pooled)
    }
    return residual._replace(groups=_longer(residual.groups), **priors)  # type: ignore[arg-type]


def _longer(plate: Plate) -> Plate:
    return plate._replace(labels=(*plate.labels, f"(new {plate.size})"))
