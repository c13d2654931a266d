"""The shape of the model: which weight vector hangs under which."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int

Path = tuple[str, ...]


@dataclass(frozen=True)
class Tree:
    """Nodes by level, outermost first. A node is its whole path.

    A node at level k has a path of `lengths[k]` names, so `global` is the level whose one node has the
    empty path. A tree that starts lower down is a forest of independent roots.
    """

    levels: tuple[str, ...]
    lengths: tuple[int, ...]
    nodes: tuple[tuple[Path, ...], ...]

    @classmethod
    def grow(cls, paths: Iterable[Path], names: Sequence[str], keep: slice = slice(None)) -> "Tree":
        """The tree through `paths`, with the levels that `keep` picks from `global` followed by `names`."""
        paths = set(paths)
        lengths = tuple(range(len(names) + 1))[keep]
        nodes = tuple(tuple(sorted({path[:length] for path in paths})) for length in lengths)
        return cls(("global", *names)[keep], lengths, nodes)

    @cached_property
    def _index(self) -> dict[Path, int]:
        return {path: index for level in self.nodes for index, path in enumerate(level)}

    def locate(self, path: Path) -> tuple[int, int] | None:
        """The level and index of the innermost node on `path`, if the tree has any."""
        for depth in reversed(range(len(self.levels))):
            if (index := self._index.get(path[: self.lengths[depth]])) is not None:
                return depth, index
        return None

    def ancestors(self, depth: int, above: int) -> Int[np.ndarray, " node"]:
        """For each node of level `depth`, the index of its ancestor in level `above`."""
        return np.array([self._index[path[: self.lengths[above]]] for path in self.nodes[depth]])

    def labels(self, depth: int) -> tuple[str, ...]:
        """Distinct names for a level's nodes: their own where that is enough, else their paths."""
        paths = self.nodes[depth]
        for labels in ([path[-1] if path else "" for path in paths], [" / ".join(path) for path in paths]):
            if len(set(labels)) == len(paths):
                return tuple(labels)
        return tuple(map(repr, paths))
