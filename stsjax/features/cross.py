"""What a cross-encoder says of a pair. Its logits are cached apart from any feature set's columns."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from stsjax.features.recipe import Pair
from stsjax.store import Store
from stsjax.text.device import on_cpu
from stsjax.text.encoders.base import CrossEncoder

# A column is tanh(log odds / scale). A plain probability would be nearly 0 or 1 for every pair.
LOGIT_SCALE = 8.0  # for a model with one label: a reranker's logits span about -12 to 12
ODDS_SCALE = 6.0  # for one with several
# A model that was saved with one of these gives its own score: 2 sigmoid(x) - 1 = tanh(x / 2).
ACTIVATION_SCALES = {"sigmoid": 2.0, "tanh": 1.0}
# Between two writes to the cache: a few seconds of work, and on a GPU enough to fill many batches.
CPU_PAIRS_PER_RUN, ACCELERATOR_PAIRS_PER_RUN = 256, 4096

Texts = tuple[str, str]  # in the order in which the model reads them


def orders(pair: Pair) -> list[Texts]:
    """The pair's texts as they are given, and for a symmetric task the other way round too."""
    given, swapped = (pair.text_a, pair.text_b), (pair.text_b, pair.text_a)
    return [given, swapped] if pair.traits.symmetric else [given]


def log_odds(
    model: CrossEncoder, groups: Sequence[Sequence[Texts]]
) -> Iterator[Float[np.ndarray, "member label"]]:
    """Yield for each group its members' log odds of each label. A long pair gets its windows' highest."""
    size = CPU_PAIRS_PER_RUN if on_cpu() else ACCELERATOR_PAIRS_PER_RUN
    for start in range(0, len(groups), size):
        batch = groups[start : start + size]
        logits = _cached_logits(model, [texts for group in batch for texts in group])
        yield from (
            np.array([_against_the_rest(logits[texts]).max(axis=0) for texts in group]) for group in batch
        )


def score(logits: Float[np.ndarray, "order 1"], activation: str) -> float:
    """The column of a model with one label, from -1 to 1: the mean over the orders of the texts."""
    return float(np.tanh(logits / ACTIVATION_SCALES.get(activation, LOGIT_SCALE)).mean())


def label_columns(labels: Sequence[str], odds: Float[np.ndarray, "order label"]) -> dict[str, float]:
    """A column for each label of a classifier, from -1 to 1: the mean over the orders of the texts."""
    means = np.tanh(odds / ODDS_SCALE).mean(axis=0).tolist()
    return {f"cross_encoder_{label.lower()}": mean for label, mean in zip(labels, means, strict=True)}


def _cached_logits(
    model: CrossEncoder, wanted: Sequence[Texts]
) -> dict[Texts, Float[np.ndarray, "window label"]]:
    store, contents = (
        Store("logits", {"model": model.identity}),
        {texts: json.dumps(texts) for texts in wanted},
    )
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


def _against_the_rest(logits: Float[np.ndarray, "window label"]) -> Float[np.ndarray, "window label"]:
    """log p / (1 - p), where p is the softmax of the logits. A lone logit is its own log odds."""
    count = logits.shape[1]
    if count == 1:
        return logits.astype(float)
    others = np.where(np.eye(count, dtype=bool), -np.inf, logits[:, None, :].astype(float))
    return logits - np.logaddexp.reduce(others, axis=2)
