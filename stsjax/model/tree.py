"""The tree of domains, which determines the parent of each weight vector."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Int

Path = tuple[str, ...]


def fold(path: Path) -> Path:
    """Normalise the Unicode form and the letter case of a path, so that its spellings compare equal."""
    return tuple(unicodedata.normalize("NFC", name).casefold() for name in path)


@dataclass(frozen=True)
class Tree:
    """The nodes of each level, outermost first. A node is identified by its whole path, ignoring letter case.

    The level `global` has one node, whose path is empty. A tree without that level is a forest of independent
    roots.

    Attributes:
        levels: The names of the levels.
        lengths: The number of names in the path of a node at each level.
        nodes: The paths of each level's nodes, sorted by their folded form.
        aliases: A more readable last name for some nodes, keyed by their folded paths.
    """

    levels: tuple[str, ...]
    lengths: tuple[int, ...]
    nodes: tuple[tuple[Path, ...], ...]
    aliases: Mapping[Path, str] = field(default_factory=dict)

    @classmethod
    def grow(cls, paths: Iterable[Path], names: Sequence[str], keep: slice = slice(None)) -> "Tree":
        """Build the tree that contains `paths`. `keep` selects its levels from `("global", *names)`."""
        paths = sorted(set(paths))
        lengths = tuple(range(len(names) + 1))[keep]
        spellings = [{fold(path[:length]): path[:length] for path in paths} for length in lengths]
        nodes = tuple(tuple(level[key] for key in sorted(level)) for level in spellings)
        return cls(("global", *names)[keep], lengths, nodes)

    @cached_property
    def _index(self) -> dict[Path, int]:
        return {fold(path): index for level in self.nodes for index, path in enumerate(level)}

    def lineage(self, path: Path) -> tuple[int, ...]:
        """Return the indices of the nodes on `path`, outermost first, as far as the tree contains them."""
        found = (self._index.get(fold(path[:length])) for length in self.lengths)
        return tuple(index for index in found if index is not None)

    def first_leaf(self, lineage: tuple[int, ...]) -> int:
        """Return the index of the first leaf at or below the last node of `lineage`."""
        return bisect_left(self.nodes[-1], fold(self.nodes[len(lineage) - 1][lineage[-1]]), key=fold)

    def ancestors(self, depth: int, above: int) -> Int[np.ndarray, " node"]:
        """Return, for each node of level `depth`, the index of its ancestor in level `above`."""
        return np.array([self._index[fold(path[: self.lengths[above]])] for path in self.nodes[depth]])

    def labels(self, depth: int) -> tuple[str, ...]:
        """Return distinct names for a level's nodes: their last names if unique, or else their paths."""
        paths = [self._shown(path) for path in self.nodes[depth]]
        for labels in ([path[-1] if path else "" for path in paths], [" / ".join(path) for path in paths]):
            if len(set(labels)) == len(paths):
                return tuple(labels)
        return tuple(map(repr, paths))

    def _shown(self, path: Path) -> Path:
        return tuple(self.aliases.get(fold(path[:length]), name) for length, name in enumerate(path, 1))
