"""The `encoder` set: words are matched by their states in a sentence encoder."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np

from stsjax.features.comparison import SYNONYM, Comparison
from stsjax.features.light import static_vectors
from stsjax.features.reader import PAIRS_PER_BATCH, Reader, Text, unit
from stsjax.features.recipe import FeatureSet, Pair, Recipe, Row
from stsjax.features.words import Words, split
from stsjax.text.encoder import Encoded, Encoder, load_cross_encoder, load_encoder
from stsjax.text.tokens import analyser_checksums
from stsjax.text.vectors import load_vectors, vectors_checksum

EARLIER_DEPTH = 2 / 3  # The last layer knows a word's topic best, and an earlier one the word itself.
LOGIT_SCALE = 8.0  # A ranker's logits span about -12 to 12, so a plain sigmoid would be nearly binary.

# Sentences with nothing in common, which show how alike an encoder makes unrelated words.
_UNRELATED = (
    "Farmers harvest barley before autumn rain arrives.",
    "The senate rejected a controversial tax reform.",
    "Her violin concerto sounded wonderfully gentle.",
    "Compilers translate source code into machine instructions.",
    "Two goalkeepers were injured during training.",
    "Antibiotics cannot cure viral infections.",
)


def checksums(feature_set: FeatureSet) -> dict[str, str]:
    sums = {"encoder": load_encoder(feature_set.encoder).checkpoint.checksum}
    if feature_set.cross_encoder:
        sums["cross_encoder"] = load_cross_encoder(feature_set.cross_encoder).checkpoint.checksum
    return {**analyser_checksums(), "vectors": vectors_checksum(), **sums}


def compute(pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
    source, wordllama = reader(feature_set), load_vectors()
    unrelated = combinations(source.read(_UNRELATED).values(), 2)
    chance = float(np.mean([(a.word_vectors @ b.word_vectors.T).mean() for a, b in unrelated]))
    scores = _cross_scores(pairs, feature_set.cross_encoder) if feature_set.cross_encoder else None
    for pair, (a, b, prompt) in zip(pairs, source.read_pairs(pairs), strict=True):
        comparison = Comparison(pair, a, b, prompt, chance)
        static = unit(static_vectors(a.words, wordllama)) @ unit(static_vectors(b.words, wordllama)).T
        yield comparison.row(
            # The concave curve gives loosely related words much of the credit.
            related_words=comparison.coverage(1 - (1 - np.clip(static / SYNONYM, 0, 1)) ** 2),
            weighted_cosine=float(_centre(a, comparison.weights_a) @ _centre(b, comparison.weights_b)),
            **({"cross_encoder": next(scores)} if scores else {}),
        )


def reader(feature_set: FeatureSet) -> Reader:
    return _reader(load_encoder(feature_set.encoder))


@lru_cache(maxsize=1)
def _reader(encoder: Encoder) -> Reader:
    def read(texts: list[str]) -> list[Text]:
        wordllama = load_vectors()
        words = [split(text, wordllama) for text in texts]
        return list(map(_join_pieces, words, encoder.encode([each.text for each in words], [EARLIER_DEPTH])))

    return Reader(read)


def _join_pieces(words: Words, encoded: Encoded) -> Text:
    """A word's vector is the sum of its pieces' states, with the depths side by side at equal length."""
    firsts = np.searchsorted(encoded.spans[:, 1], words.spans[:, 0], side="right")
    ends = np.searchsorted(encoded.spans[:, 0], words.spans[:, 1])
    _, depths, hidden = encoded.states.shape
    summed = np.array(
        [encoded.states[i:j].sum(axis=0) for i, j in zip(firsts, ends, strict=True)], np.float32
    )
    word_vectors = unit(unit(summed.reshape(-1, depths, hidden)).reshape(-1, depths * hidden))
    return Text(words, unit(encoded.vector) * bool(words.tokens), word_vectors)


def _centre(text: Text, weights: np.ndarray) -> np.ndarray:
    """The direction of the last layer's word vectors, under weights that favour rare words mildly."""
    return unit(np.sqrt(weights) @ text.word_vectors[:, -len(text.vector) :])


def _cross_scores(pairs: Sequence[Pair], name: str) -> Iterator[float]:
    """The cross-encoder's score from 0 to 1; for STS, its mean over both orders of the texts."""
    model = load_cross_encoder(name)
    for start in range(0, len(pairs), PAIRS_PER_BATCH):
        orders = [
            [(pair.text_a, pair.text_b), (pair.text_b, pair.text_a)][: 2 if pair.task == "sts" else 1]
            for pair in pairs[start : start + PAIRS_PER_BATCH]
        ]
        distinct = list(dict.fromkeys(order for both in orders for order in both))
        scores = dict(zip(distinct, (1 + np.tanh(model.logits(distinct) / LOGIT_SCALE)) / 2, strict=True))
        yield from (float(np.mean([scores[order] for order in both])) for both in orders)


RECIPE = Recipe(version=0, checksums=checksums, compute=compute)
