"""This module loads static word vectors, either wordllama's or those in a user's file."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from stsjax.errors import InputError
from stsjax.store import checksum
from stsjax.text.vector_files import read_vectors

# Importing wordllama would reconfigure logging, so its files are located through its package metadata.
WORDLLAMA_FILES = ("weights/l2_supercat_256.safetensors", "tokenizers/l2_supercat_tokenizer_config.json")


class Vectors:
    """This class looks up word vectors in an embedding table.

    A word's vector is the sum of the rows that `rows` returns for it, or zero if there are none.
    """

    def __init__(self, table: np.ndarray, rows: Callable[[str], list[int]]) -> None:
        self.dim: int = table.shape[1]
        self._vector = lru_cache(maxsize=1 << 15)(lambda word: table[rows(word)].sum(0, dtype=np.float32))
        self.length = lru_cache(maxsize=1 << 16)(lambda word: np.linalg.norm(self._vector(word), axis=0))

    def embed(self, words: Iterable[str]) -> np.ndarray:
        """Return the words' vectors as a float32 array of shape (word, dim).

        The vectors are not normalised, so their norms act as weights in a sum.
        """
        return np.array([self._vector(word) for word in words], np.float32).reshape(-1, self.dim)

    def direction(self, words: Iterable[str]) -> np.ndarray:
        """Return the sum of the words' vectors, scaled to unit length unless it is zero."""
        total = self.embed(words).sum(0)
        return total / (np.sqrt(total @ total) or np.float32(1))


def load_vectors(path: str | None = None) -> Vectors:
    """Load the vectors in a word2vec or GloVe file, or wordllama's if `path` is None.

    The two most recently used tables are cached.
    """
    return _load(path, vectors_checksum(path))


def vectors_checksum(path: str | None = None) -> str:
    return "+".join(checksum(file) for file in _files(path))


def _files(path: str | None) -> list[Path]:
    if path is None:
        return [_wordllama_folder() / name for name in WORDLLAMA_FILES]
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"There is no file of word vectors at {path}. Name a word2vec or GloVe file.")
    return [file]


@cache
def _wordllama_folder() -> Path:
    return Path(str(distribution("wordllama").locate_file("wordllama")))


@lru_cache(maxsize=2)
def _load(path: str | None, _checksum: str) -> Vectors:
    if path is None:
        return _wordllama(*_files(path))
    words, table = read_vectors(*_files(path))
    return Vectors(table, partial(_row, _index(words)))


def _wordllama(weights: Path, vocabulary: Path) -> Vectors:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    pieces = Tokenizer.from_file(str(vocabulary))
    table = load_file(weights)["embedding.weight"]
    return Vectors(table, lambda word: pieces.encode(word, add_special_tokens=False).ids)


def _index(words: list[str]) -> dict[str, int]:
    """Map each lower-case word to its row, or else to the first row whose word differs only in case."""
    index: dict[str, int] = {}
    for row, word in enumerate(words):
        lower = word.lower()
        if lower not in index or word == lower != words[index[lower]]:
            index[lower] = row
    return index


def _row(index: dict[str, int], word: str) -> list[int]:
    row = index.get(word.lower())
    return [] if row is None else [row]
