"""The shape of the model: which weight vector hangs under which."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Int

Path = tuple[str, ...]


def fold(path: Path) -> Path:
    return tuple(unicodedata.normalize("NFC", name).casefold() for name in path)


@dataclass(frozen=True)
class Tree:
    """Nodes by level, outermost first. A node is its whole path, whatever its letter case.

    A node at level k has a path of `lengths[k]` names, so `global` is the level whose one node has the
    empty path. A tree that starts lower down is a forest of independent roots.
    """

    levels: tuple[str, ...]
    lengths: tuple[int, ...]
    nodes: tuple[tuple[Path, ...], ...]
    aliases: Mapping[Path, str] = field(default_factory=dict)  # by folded path: a more readable last name

    @classmethod
    def grow(cls, paths: Iterable[Path], names: Sequence[str], keep: slice = slice(None)) -> "Tree":
        """The tree through `paths`, with the levels that `keep` picks from `global` followed by `names`."""
        paths = sorted(set(paths))
        lengths = tuple(range(len(names) + 1))[keep]
        spellings = [{fold(path[:length]): path[:length] for path in paths} for length in lengths]
        nodes = tuple(tuple(level[key] for key in sorted(level)) for level in spellings)
        return cls(("global", *names)[keep], lengths, nodes)

    @cached_property
    def _index(self) -> dict[Path, int]:
        return {fold(path): index for level in self.nodes for index, path in enumerate(level)}

    def lineage(self, path: Path) -> tuple[int, ...]:
        """The indices of the nodes on `path`, outermost first, as far as the tree has them."""
        found = (self._index.get(fold(path[:length])) for length in self.lengths)
        return tuple(index for index in found if index is not None)

    def first_leaf(self, lineage: tuple[int, ...]) -> int:
        """The index of the first leaf at or under the node where `lineage` ends."""
        return bisect_left(self.nodes[-1], fold(self.nodes[len(lineage) - 1][lineage[-1]]), key=fold)

    def ancestors(self, depth: int, above: int) -> Int[np.ndarray, " node"]:
        """For each node of level `depth`, the index of its ancestor in level `above`."""
        return np.array([self._index[fold(path[: self.lengths[above]])] for path in self.nodes[depth]])

    def labels(self, depth: int) -> tuple[str, ...]:
        """Distinct names for a level's nodes: their own where that is enough, else their paths."""
        paths = [self._shown(path) for path in self.nodes[depth]]
        for labels in ([path[-1] if path else "" for path in paths], [" / ".join(path) for path in paths]):
            if len(set(labels)) == len(paths):
                return tuple(labels)
        return tuple(map(repr, paths))

    def _shown(self, path: Path) -> Path:
        return tuple(self.aliases.get(fold(path[:length]), name) for length, name in enumerate(path, 1))
