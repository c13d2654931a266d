"""Summarise the posterior of each node's weights, with 90% intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import xarray

from stsjax.report.figures import Picture, draw_intervals
from stsjax.report.tables import Cell, Row, Table, cap_note, number, span
from stsjax.report.tree import Branch, Level, pruned_tree, read_levels, weights_by_level

MAX_NODES = 24
MAX_FEATURES = 15


@dataclass(frozen=True)
class Weights:
    levels: list[Level]
    tree: Branch
    frame: pl.DataFrame  # every level, node and feature
    note: str
    pictures: list[Picture]
    table: Table


def summarise_weights(posterior: xarray.Dataset, source: str = "") -> Weights | None:
    """Draw one level's weights, each node below its ancestors. `source` names the file with all of them.

    There is no summary of a user's model that has left the tree out.
    """
    if not (levels := read_levels(posterior)):
        return None
    features = [str(feature) for feature in posterior["feature"].values]
    estimates = [_estimate(weights) for weights in weights_by_level(posterior)]

    depth = _depth_to_draw(levels)
    nodes = _with_ancestors(levels, depth)
    labels = [levels[above].label(node) for above, node in nodes]
    quiet = np.array([above < depth for above, _ in nodes])
    shown = np.stack([estimates[above][node] for above, node in nodes])
    pictures = [
        draw_intervals(f"weight-{index + 1}-{feature}", feature, labels, shown[:, index], quiet)
        for index, feature in enumerate(features[:MAX_FEATURES])
    ]
    rows = [
        Row(
            [Cell(label), *(Cell(number(mean, ".3f"), span(low, high, ".3f")) for low, mean, high in node)],
            above,
        )
        for label, node, above in zip(labels, shown, quiet, strict=True)
    ]
    note = "Posterior means with 90% intervals. "
    note += "Grey rows lie higher in the tree; their intervals may run off the edge. " if depth else ""
    note += cap_note(len(levels[depth].nodes), MAX_NODES, "nodes of that level")
    note += cap_note(len(features), MAX_FEATURES, "features")
    table = Table(
        "Weights by node and feature",
        ["Node", *features],
        rows,
        source and f"All are in {source}.",
        name="weights",
    )
    frame = pl.concat(_long(level, features, values) for level, values in zip(levels, estimates, strict=True))
    return Weights(levels, pruned_tree(levels), frame, note, pictures, table)


def _estimate(variable: xarray.DataArray) -> np.ndarray:
    """Return the 5% quantile, the mean and the 95% quantile for each node and feature."""
    variable = variable.transpose("chain", "draw", ..., "feature")
    draws = variable.values.reshape(variable.sizes["chain"] * variable.sizes["draw"], -1, variable.shape[-1])
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
    return np.stack([lower, draws.mean(axis=0), upper], axis=-1)


def _depth_to_draw(levels: list[Level]) -> int:
    """Choose the level to draw: that of the domains, or else the first that has several nodes."""
    named = [depth for depth, level in enumerate(levels) if level.name == "domain" and len(level.nodes) > 1]
    branching = [depth for depth, level in enumerate(levels) if len(level.nodes) > 1]
    return [*named, *branching, len(levels) - 1][0]


def _with_ancestors(levels: list[Level], depth: int) -> list[tuple[int, int]]:
    """List (level, node) in depth-first order for the first nodes of a level and all their ancestors."""
    paths = [[node] for node in range(len(levels[depth].nodes))[:MAX_NODES]]
    for level in levels[depth:0:-1]:
        paths = [[level.parent[path[0]], *path] for path in paths]
    return list(dict.fromkeys(step for path in sorted(paths) for step in enumerate(path)))


def _long(level: Level, features: list[str], estimates: np.ndarray) -> pl.DataFrame:
    lower, mean, upper = estimates.reshape(-1, 3).T
    nodes = [level.label(node) for node in range(len(level.nodes)) for _ in features]
    names = {"level": [level.name] * len(nodes), "node": nodes, "feature": features * len(level.nodes)}
    return pl.DataFrame({**names, "mean": mean, "lower": lower, "upper": upper})
