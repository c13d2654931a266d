"""The tree that a posterior belongs to, cut down to what a page can show."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import xarray

MAX_NODES = 36  # the greatest number of nodes shown in one level


class Level(NamedTuple):
    name: str
    nodes: list[str]
    parent: list[int]  # each node's parent, as an index into the level above

    def label(self, node: int) -> str:
        return self.nodes[node] or self.name


@dataclass
class Branch:
    label: str
    children: list["Branch"] = field(default_factory=list)
    hidden: int = 0  # children left out


def read_levels(posterior: xarray.Dataset) -> list[Level]:
    return [Level(row["name"], row["nodes"], row["parent"]) for row in json.loads(posterior.attrs["levels"])]


def weights_by_level(posterior: xarray.Dataset) -> list[xarray.DataArray]:
    """Return each level's weights, from the variable that the level names, or else from `w_<level>`."""
    return [
        posterior[row.get("weights", f"w_{row['name']}")] for row in json.loads(posterior.attrs["levels"])
    ]


def pruned_tree(levels: list[Level]) -> Branch:
    """Return the tree under one nameless branch, with at most `MAX_NODES` nodes in each level.

    Where a level has more, each parent shows an equal number of its children.
    """
    top = Branch("")
    shown = {0: top}
    for level in levels:
        children = defaultdict(list)
        for node, parent in enumerate(level.parent):
            children[parent].append(node)
        fits = sum(len(children[parent]) for parent in shown) <= MAX_NODES
        room = MAX_NODES if fits else MAX_NODES // len(shown)
        below: dict[int, Branch] = {}
        for parent, branch in shown.items():
            kept = {node: Branch(level.label(node)) for node in children[parent][:room]}
            branch.children, branch.hidden = list(kept.values()), len(children[parent]) - len(kept)
            below |= kept
        shown = below
    return top
