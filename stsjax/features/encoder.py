"""The `encoder` set: words are matched by their states in a sentence encoder."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from jaxtyping import Float

from stsjax.features import language, light
from stsjax.features.comparison import Comparison, lenient
from stsjax.features.cross import label_columns, log_odds, orders, score
from stsjax.features.embedding import embed
from stsjax.features.pair import Pair
from stsjax.features.reader import Reader, Text, unit
from stsjax.features.recipe import FeatureSet, Recipe, Row
from stsjax.features.review import review
from stsjax.text.encoder import Encoded, Encoder, load_cross_encoder, load_encoder
from stsjax.text.encoders.base import Pretrained
from stsjax.text.encoders.settings import IDENTITY, Prompts
from stsjax.text.tokens import analyser_checksums
from stsjax.text.vectors import load_vectors, vectors_checksum

# A word's vector concatenates its hidden states from two layers. The last layer mostly reflects the
# sentence's topic. The layer at this fraction of the encoder's depth reflects more of the word itself.
EARLIER_DEPTH = 2 / 3
# The weights of the sentence vector, the earlier layer and the last layer in the cosine of two topic vectors.
TOPIC_SHARES = (0.1, 0.25, 0.65)

# Sentences with nothing in common, which show how alike an encoder makes unrelated words.
_UNRELATED = (
    "Farmers harvest barley before autumn rain arrives.",
    "The senate rejected a controversial tax reform.",
    "Her violin concerto sounded wonderfully gentle.",
    "Compilers translate source code into machine instructions.",
    "Two goalkeepers were injured during training.",
    "Antibiotics cannot cure viral infections.",
)


class Contextual(Recipe):
    likeness = ("cosine", "recall", "alignment")

    def __init__(self, as_released: bool = False) -> None:
        """With `as_released`, run the models as version 1 does: with no prompts, truncation or activation."""
        self.as_released = as_released

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        identities = {part: model.identity for part, model in self._models(feature_set).items()}
        return {**analyser_checksums(), "vectors": vectors_checksum(), **identities}

    def former_checksums(self, feature_set: FeatureSet) -> dict[str, Collection[str]]:
        return {part: model.file_checksums for part, model in self._models(feature_set).items()}

    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        encoder = self._encoder(feature_set)
        chance = _chance(encoder)
        crossed = self._cross_columns(pairs, feature_set.cross_encoder) if feature_set.cross_encoder else None
        for pair, (a, b, prompt) in zip(pairs, _read_pairs(encoder, pairs), strict=True):
            comparison = Comparison(pair.traits, a, b, prompt, chance)
            recall, precision = comparison.shares(lenient(comparison.static_match))
            columns = comparison.columns() | {
                "related_words": (recall + precision) / 2 if pair.traits.symmetric else recall,
                "weighted_cosine": float(_centre(a, comparison.weights_a) @ _centre(b, comparison.weights_b)),
            }
            if crossed:
                columns |= next(crossed)
            answer = np.concatenate([b.vector, unit(b.words.weights @ b.static_vectors)])
            yield Row(columns, embed(comparison, columns, answer), review(pair, comparison))

    def unread(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> list[str]:
        tokenizer = self._encoder(feature_set).tokenizer
        return [language.unread(pair, tokenizer) for pair in pairs]

    def warm_up(self, feature_set: FeatureSet) -> None:
        for model in self._models(feature_set).values():
            model.warm_up()

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        encoder = self._encoder(feature_set)
        return _reader(encoder, encoder.prompts.document).vectors(texts)

    def query_vectors(self, texts: Sequence[str], feature_set: FeatureSet) -> Float[np.ndarray, "text dim"]:
        encoder = self._encoder(feature_set)
        return _reader(encoder, encoder.prompts.query).vectors(texts)

    def topic_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool
    ) -> Float[np.ndarray, "text width"]:
        read = self.words(texts, feature_set, are_queries)
        return np.array([_topic(read[text]) for text in texts])

    def words(self, texts: Sequence[str], feature_set: FeatureSet, are_queries: bool) -> dict[str, Text]:
        encoder = self._encoder(feature_set)
        return _reader(encoder, encoder.prompts.query if are_queries else encoder.prompts.document).read(
            texts
        )

    def _encoder(self, feature_set: FeatureSet) -> Encoder:
        return load_encoder(feature_set.encoder, self.as_released)

    def _models(self, feature_set: FeatureSet) -> dict[str, Pretrained]:
        models: dict[str, Pretrained] = {"encoder": self._encoder(feature_set)}
        if feature_set.cross_encoder:
            models["cross_encoder"] = load_cross_encoder(feature_set.cross_encoder)
        return models

    def _cross_columns(self, pairs: Sequence[Pair], name: str) -> Iterator[dict[str, float]]:
        """Yield each pair's cross-encoder columns, averaged over both orders if the task is symmetric."""
        model = load_cross_encoder(name)
        activation = IDENTITY if self.as_released else model.activation
        for odds in log_odds(model, [orders(pair) for pair in pairs]):
            if len(model.labels) == 1:
                yield {"cross_encoder": (1 + score(odds, activation)) / 2}
            else:
                yield label_columns(model.labels, odds)


def _read_pairs(encoder: Encoder, pairs: Sequence[Pair]) -> Iterator[tuple[Text, Text, Text]]:
    """Yield each pair's texts, reading a ranked pair with the encoder's prompts for queries and documents."""
    plain, of_queries, of_documents = (_reader(encoder, prompt) for prompt in encoder.prompts)
    if plain is of_queries is of_documents:
        yield from plain.read_pairs(pairs)
        return
    ranked = [pair for pair in pairs if pair.traits.ranked]
    queries = of_queries.read_pairs([pair._replace(text_b="") for pair in ranked])
    documents = of_documents.read_pairs([pair._replace(text_a="") for pair in ranked])
    others = plain.read_pairs([pair for pair in pairs if not pair.traits.ranked])
    for pair in pairs:
        yield (next(queries)[0], *next(documents)[1:]) if pair.traits.ranked else next(others)


@lru_cache(maxsize=2)
def _chance(encoder: Encoder) -> float:
    """Return the mean cosine between the words of unrelated sentences."""
    unrelated = combinations(_reader(encoder, encoder.prompts.default).read(_UNRELATED).values(), 2)
    return float(np.mean([(a.word_vectors @ b.word_vectors.T).mean() for a, b in unrelated]))


@lru_cache(maxsize=len(Prompts._fields))
def _reader(encoder: Encoder, prompt: str) -> Reader:
    def read(texts: list[str]) -> list[Text]:
        wordllama = load_vectors()
        static = [light.read(text, wordllama, wordllama) for text in texts]
        encoded = encoder.encode([text.words.text for text in static], [EARLIER_DEPTH], prompt)
        return list(map(_in_context, static, encoded))

    return Reader(read)


def _in_context(text: Text, encoded: Encoded) -> Text:
    """Give a text the encoder's vectors in place of its static ones.

    At each depth a word gets the sum of its pieces' states, scaled to unit length. These are concatenated.
    """
    spans = text.words.spans
    firsts = np.searchsorted(encoded.spans[:, 1], spans[:, 0], side="right")
    ends = np.searchsorted(encoded.spans[:, 0], spans[:, 1])
    _, depths, hidden = encoded.states.shape
    summed = [encoded.states[first:end].sum(axis=0) for first, end in zip(firsts, ends, strict=True)]
    by_depth = unit(np.array(summed, np.float32).reshape(-1, depths, hidden))
    return text._replace(
        vector=unit(encoded.vector) if text.words.tokens else np.zeros_like(encoded.vector),
        word_vectors=unit(by_depth.reshape(-1, depths * hidden)),
    )


def _topic(text: Text) -> np.ndarray:
    """Concatenate the sentence vector and each layer's weighted sum of words, where phrasing matters less."""
    parts = text.vector, *np.split(np.sqrt(text.words.weights) @ text.word_vectors, 2)
    return np.concatenate([share**0.5 * unit(part) for share, part in zip(TOPIC_SHARES, parts, strict=True)])


def _centre(text: Text, weights: np.ndarray) -> np.ndarray:
    """Return the normalised sum of the words' last-layer vectors, each times the root of its weight."""
    return unit(np.sqrt(weights) @ text.word_vectors[:, -len(text.vector) :])
