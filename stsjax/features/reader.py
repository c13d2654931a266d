"""Texts as words with vectors, each read once however many pairs hold it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from stsjax.features.recipe import Pair
from stsjax.features.words import Words

PAIRS_PER_BATCH = 512
MEMO_BYTES = 256 << 20


class Text(NamedTuple):
    words: Words
    vector: Float[np.ndarray, " dim"]  # of the whole text: unit, or zero with no words
    word_vectors: Float[np.ndarray, "word width"]  # unit, or zero
    static_vectors: Float[np.ndarray, "word static"]  # likewise, but out of context


class Reader:
    """Reads texts in batches, and remembers the most recently used ones up to `MEMO_BYTES`."""

    def __init__(self, read_batch: Callable[[list[str]], list[Text]]) -> None:
        self._read_batch = read_batch
        self._memo: OrderedDict[str, Text] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def read(self, texts: Iterable[str]) -> dict[str, Text]:
        wanted = dict.fromkeys(texts)
        with self._lock:
            found = {text: self._memo[text] for text in wanted if text in self._memo}
        if new := [text for text in wanted if text not in found]:
            found.update(zip(new, self._read_batch(new), strict=True))
        self._remember(found)
        return found

    def read_pairs(self, pairs: Sequence[Pair]) -> Iterator[tuple[Text, Text, Text]]:
        """Yield each pair's two texts and its prompt. A text is held until its last use, and no longer."""
        triples = [(pair.text_a, pair.text_b, pair.prompt if pair.task == "sas" else "") for pair in pairs]
        last_use = {text: row for row, triple in enumerate(triples) for text in triple}
        held: dict[str, Text] = {}
        for start in range(0, len(pairs), PAIRS_PER_BATCH):
            batch = triples[start : start + PAIRS_PER_BATCH]
            held |= self.read(text for triple in batch for text in triple if text not in held)
            for a, b, prompt in batch:
                yield held[a], held[b], held[prompt]
            held = {text: read for text, read in held.items() if last_use[text] >= start + len(batch)}

    def _remember(self, found: dict[str, Text]) -> None:
        with self._lock:
            for text, read in found.items():
                if text not in self._memo:
                    self._memo[text] = read
                    self._bytes += _size(read)
                self._memo.move_to_end(text)
            while self._bytes > MEMO_BYTES:
                self._bytes -= _size(self._memo.popitem(last=False)[1])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length one, but leave zero vectors as they are."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _size(text: Text) -> int:
    # The n-gram sets take about 150 bytes for each character.
    arrays = (text.vector, text.word_vectors, text.static_vectors)
    return sum(array.nbytes for array in arrays) + 150 * len(text.words.text)
