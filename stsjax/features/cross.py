"""Compute columns with a cross-encoder. Its logits are cached apart from any feature set's columns."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from stsjax.features.pair import Pair
from stsjax.store import Store
from stsjax.text.device import on_cpu
from stsjax.text.encoders.base import CrossEncoder

# A column is tanh(log odds / scale). A plain probability would be nearly 0 or 1 for every pair.
LOGIT_SCALE = 8.0  # for a model with one label: a reranker's logits span about -12 to 12
ODDS_SCALE = 6.0  # for a model with several labels
# A model that was saved with one of these activations keeps its own score: 2 sigmoid(x) - 1 = tanh(x / 2).
ACTIVATION_SCALES = {"sigmoid": 2.0, "tanh": 1.0}
# The number of pairs between two writes to the cache: a few seconds on a CPU, and many batches on a GPU.
CPU_PAIRS_PER_RUN, ACCELERATOR_PAIRS_PER_RUN = 256, 4096

Texts = tuple[str, str]  # in the order in which the model reads them


def orders(pair: Pair) -> list[Texts]:
    """Return the pair's texts in the given order and, for a symmetric task, in reverse order too."""
    given, swapped = (pair.text_a, pair.text_b), (pair.text_b, pair.text_a)
    return [given, swapped] if pair.traits.symmetric else [given]


def log_odds(
    model: CrossEncoder, groups: Sequence[Sequence[Texts]]
) -> Iterator[Float[np.ndarray, "member label"]]:
    """Yield each group's log odds by member and label. A long pair gets the maximum over its windows."""
    size = CPU_PAIRS_PER_RUN if on_cpu() else ACCELERATOR_PAIRS_PER_RUN
    for start in range(0, len(groups), size):
        batch = groups[start : start + size]
        logits = _cached_logits(model, [texts for group in batch for texts in group])
        yield from (np.array([_one_vs_rest(logits[texts]).max(axis=0) for texts in group]) for group in batch)


def score(logits: Float[np.ndarray, "order 1"], activation: str) -> float:
    """Return the score of a one-label model, from -1 to 1, averaged over the orders of the texts."""
    return float(np.tanh(logits / ACTIVATION_SCALES.get(activation, LOGIT_SCALE)).mean())


def label_columns(labels: Sequence[str], odds: Float[np.ndarray, "order label"]) -> dict[str, float]:
    """Return a score from -1 to 1 for each label of a classifier, averaged over the orders of the texts."""
    means = np.tanh(odds / ODDS_SCALE).mean(axis=0).tolist()
    return {f"cross_encoder_{label.lower()}": mean for label, mean in zip(labels, means, strict=True)}


def _cached_logits(
    model: CrossEncoder, wanted: Sequence[Texts]
) -> dict[Texts, Float[np.ndarray, "window label"]]:
    store = Store("logits", {"model": model.identity})
    contents = {texts: json.dumps(texts) for texts in wanted}
    records = store.read(contents.values())
    if missing := [texts for texts, content in contents.items() if content not in records]:
        computed = zip(missing, model.window_logits(missing), strict=True)
        new = {contents[texts]: logits.astype("<f4").tobytes() for texts, logits in computed}
        store.write(new)
        records |= new
    return {
        texts: np.frombuffer(records[content], "<f4").reshape(-1, len(model.labels))
        for texts, content in contents.items()
    }


def _one_vs_rest(logits: Float[np.ndarray, "window label"]) -> Float[np.ndarray, "window label"]:
    """Return log(p / (1 - p)), where p is the softmax of the logits. A single logit is returned as it is."""
    count = logits.shape[1]
    if count == 1:
        return logits.astype(float)
    others = np.where(np.eye(count, dtype=bool), -np.inf, logits[:, None, :].astype(float))
    return logits - np.logaddexp.reduce(others, axis=2)
