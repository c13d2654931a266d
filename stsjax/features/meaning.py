"""The `meaning` set: the `encoder` set's columns, and those of a cross-encoder that suits the task."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from stsjax.features import language
from stsjax.features.cross import ODDS_SCALE, Texts, label_columns, log_odds, orders, score
from stsjax.features.encoder import Contextual
from stsjax.features.pair import Pair
from stsjax.features.recipe import FeatureSet, Row
from stsjax.tasks import Task
from stsjax.text.encoder import CrossEncoder, load_cross_encoder
from stsjax.text.encoders.checkpoint import ENTAILMENT_MODEL, PINS, RERANKER

COLUMNS = ("contradiction", "entailment", "one_way_entailment", "relevance")
NOTHING = -1.0  # a blank text entails nothing, contradicts nothing and answers nothing


class Meaning(Contextual):
    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        """Return the checksums. Those of the default cross-encoders are pinned, so neither is downloaded."""
        if feature_set.cross_encoder:
            return super().checksums(feature_set)
        pinned = {"entailment model": PINS[ENTAILMENT_MODEL].identity, "reranker": PINS[RERANKER].identity}
        return super().checksums(feature_set) | pinned

    def former_checksums(self, feature_set: FeatureSet) -> dict[str, Collection[str]]:
        return {}

    def for_likeness(self, feature_set: FeatureSet) -> FeatureSet:
        return replace(feature_set, name="encoder", version=2, cross_encoder=None)

    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        own = feature_set.cross_encoder
        unused = dict.fromkeys([*COLUMNS, *(_further_columns(load_cross_encoder(own)) if own else ())], 0.0)
        names = [_model_for(pair, own) for pair in pairs]
        crossed = {
            name: _columns(name, [pair for pair, chosen in zip(pairs, names, strict=True) if chosen == name])
            for name in set(names)
            if name
        }
        rows = super().compute(pairs, replace(feature_set, cross_encoder=None))
        for pair, name, row in zip(pairs, names, rows, strict=True):
            columns = next(crossed[name]) if name else _blank_columns(pair)
            yield row._replace(columns=row.columns | unused | columns)

    def unread(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> list[str]:
        """Flag the pairs that either model cannot read. The default cross-encoders read only English."""
        own = feature_set.cross_encoder
        tokenizer = load_cross_encoder(own).tokenizer if own else None
        reasons = zip(pairs, super().unread(pairs, feature_set), strict=True)
        return [reason or language.unread(pair, tokenizer) for pair, reason in reasons]

    def warm_up(self, feature_set: FeatureSet) -> None:
        super().warm_up(replace(feature_set, cross_encoder=feature_set.cross_encoder or RERANKER))


def default_cross_encoder(task: Task) -> str:
    return RERANKER if task.ranked else ENTAILMENT_MODEL


def _model_for(pair: Pair, own: str | None) -> str | None:
    """Return the name of the cross-encoder that reads the pair, or None if a text is blank."""
    if not (pair.text_a.strip() and pair.text_b.strip()):
        return None
    return own or default_cross_encoder(pair.traits)


def _columns(name: str, pairs: Sequence[Pair]) -> Iterator[dict[str, float]]:
    """Yield each pair's columns from a cross-encoder. The model's labels decide which columns those are."""
    model = load_cross_encoder(name)
    if not _knows_entailment(model):
        for odds in log_odds(model, [orders(pair) for pair in pairs]):
            if len(model.labels) == 1:
                yield {"relevance": score(odds, model.activation)}
            else:
                yield label_columns(model.labels, odds)
        return
    for odds in log_odds(model, [_premises_first(pair) for pair in pairs]):
        yield _entailment_columns([label.lower() for label in model.labels], odds)


def _knows_entailment(model: CrossEncoder) -> bool:
    return len(model.labels) > 1 and "entailment" in map(str.lower, model.labels)


def _further_columns(model: CrossEncoder) -> list[str]:
    if len(model.labels) == 1 or _knows_entailment(model):
        return []
    return list(label_columns(model.labels, np.zeros((1, len(model.labels)))))


def _premises_first(pair: Pair) -> list[Texts]:
    """Order the texts with the answer as the premise, to test whether it entails the reference."""
    return [(second, first) for first, second in orders(pair)]


def _entailment_columns(labels: list[str], odds: Float[np.ndarray, "order label"]) -> dict[str, float]:
    scores = dict(zip(labels, np.tanh(odds / ODDS_SCALE).T, strict=True))
    columns = {"entailment": float(scores["entailment"].min())}
    if len(odds) > 1:
        columns["one_way_entailment"] = float(scores["entailment"].max())
    if "contradiction" in scores:
        columns["contradiction"] = float(scores["contradiction"].mean())
    return columns


def _blank_columns(pair: Pair) -> dict[str, float]:
    if pair.traits.ranked:
        return {"relevance": NOTHING}
    both_ways = ["one_way_entailment"] if pair.traits.symmetric else []
    return dict.fromkeys(["contradiction", "entailment", *both_ways], NOTHING)
