"""Turn texts into words with vectors. A text that is in many pairs is read only once."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from jaxtyping import Float

from stsjax.features.pair import Pair
from stsjax.features.words import Words

PAIRS_PER_BATCH = 512
MEMO_BYTES = 256 << 20
GRAM_BYTES = 150  # about what the sets of n-grams take for each character of a text


class Text(NamedTuple):
    words: Words
    vector: Float[np.ndarray, " dim"]  # of the whole text: unit, or zero with no words
    word_vectors: Float[np.ndarray, "word width"]  # unit, or zero
    static_vectors: Float[np.ndarray, "word static"]  # unit or zero, and independent of the context


class Reader:
    """A reader of texts in batches, with a least-recently-used cache of up to `MEMO_BYTES`."""

    def __init__(self, read_batch: Callable[[list[str]], list[Text]]) -> None:
        self._read_batch = read_batch
        self._memo: LRUCache[str, Text] = LRUCache(MEMO_BYTES, getsizeof=_size)
        self._lock = threading.Lock()

    def read(self, texts: Iterable[str]) -> dict[str, Text]:
        wanted = dict.fromkeys(texts)
        with self._lock:
            found = {text: self._memo[text] for text in wanted if text in self._memo}
        new = [text for text in wanted if text not in found]
        fresh = dict(zip(new, self._read_batch(new), strict=True)) if new else {}
        with self._lock:
            self._memo.update(
                {text: read for text, read in fresh.items() if _size(read) <= self._memo.maxsize}
            )
        return found | fresh

    def vectors(self, texts: Sequence[str]) -> Float[np.ndarray, "text dim"]:
        found = self.read(texts)
        return np.array([found[text].vector for text in texts])

    def read_pairs(self, pairs: Sequence[Pair]) -> Iterator[tuple[Text, Text, Text]]:
        """Yield each pair's two texts and its prompt. A text is held until its last use, and no longer."""
        triples = [
            (pair.text_a, pair.text_b, pair.prompt if pair.traits.has_prompt else "") for pair in pairs
        ]
        last_use = {text: row for row, triple in enumerate(triples) for text in triple}
        held: dict[str, Text] = {}
        for start in range(0, len(pairs), PAIRS_PER_BATCH):
            batch = triples[start : start + PAIRS_PER_BATCH]
            held |= self.read(text for triple in batch for text in triple if text not in held)
            for a, b, prompt in batch:
                yield held[a], held[b], held[prompt]
            held = {text: read for text, read in held.items() if last_use[text] >= start + len(batch)}


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length one, but leave zero vectors as they are."""
    return vectors / np.maximum(np.sqrt(np.add.reduce(vectors * vectors, axis=-1, keepdims=True)), 1e-12)


def _size(text: Text) -> int:
    arrays = text.vector.nbytes + text.word_vectors.nbytes + text.static_vectors.nbytes
    return arrays + GRAM_BYTES * len(text.words.text)
