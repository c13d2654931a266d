"""Match each key point to the part of an answer that is most like it, and say whether that part makes it."""

from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from stsjax.data import key_points
from stsjax.features.polarity import NEGATIONS
from stsjax.features.preparation import cleaned
from stsjax.features.rules.doubts import UNSUPPORTED
from stsjax.features.sets import FeatureSet, Pair, extract, likeness, recipe_of
from stsjax.text import parts
from stsjax.text.tokens import tokenize

ANSWERS_PER_BATCH = 256
# The log odds that a part makes a point, by feature set. scripts/tune_key_points.py fits these weights.
# Saved models rely on them, as they do on a set's columns.
WEIGHTS = {
    "light": {"bias": -2.7, "recall": 5.5, "missing": -1.8, "behind": -5.5, "other_term": -1.8},
    "encoder": {"bias": -4.3, "recall": 3.4, "missing": -2.2, "behind": -6.0, "other_term": -2.4}
    | {"related_words": 3.9},
    "meaning": {"bias": -2.4, "recall": 3.0, "missing": -2.1, "behind": -5.1, "other_term": -2.8}
    | {"related_words": 2.0, "entailment": 2.1, "contradiction": -1.5},
}
# Too rare to fit. Each is enough to lose a point that is otherwise made word for word.
BY_JUDGEMENT = {"number_mismatch": -12.0, "negation_mismatch": -7.0}
_CANDIDATES = {
    "row": pl.UInt32,
    "number": pl.UInt32,
    "share": pl.Float64,
    **dict.fromkeys(Pair._fields, pl.String),
}


def match(pairs: pl.DataFrame, feature_set: FeatureSet) -> pl.DataFrame:
    """A pair for each key point of each answer: the point is `text_a`, and its part of the answer `text_b`.

    Each also has its answer's `row`, its `share` of full marks, the `probability` that it is made, and
    whether a rule finds it `suspect`.
    """
    weights = WEIGHTS[feature_set.name] | BY_JUDGEMENT
    odds = pl.sum_horizontal(pl.col(name) * weight for name, weight in weights.items())
    lowest, highest = pl.col("lowest"), pl.col("highest")
    probability = highest + (1 - lowest - highest) / (1 + (-odds).exp())
    # A part of an answer may well add to one key point, since there are others to make.
    is_doubted = (highest <= lowest) & ~pl.col("reason").is_in(["", UNSUPPORTED])
    return compared(pairs, feature_set).select(
        "row", "share", *Pair._fields, probability=probability, suspect=is_doubted
    )


def compared(pairs: pl.DataFrame, feature_set: FeatureSet) -> pl.DataFrame:
    """The pairs of `match`, with their evidence and all the columns that `WEIGHTS` name."""
    numbered = pairs.with_row_index("(row)")
    batches = numbered.iter_slices(ANSWERS_PER_BATCH) if pairs.height else [numbered]
    best = pl.concat(_best_parts(_candidates(batch), feature_set) for batch in batches)
    features = extract(best, feature_set)
    return best.with_columns(*features.columns, *features.evidence).with_columns(
        bias=pl.lit(1.0),
        # Like terms have like vectors, as nitrogen and hydrogen do. So a short point needs its letters too.
        other_term=(1 - pl.col("character_grams")) / pl.col("text_a").str.count_matches(r"\S+"),
    )


def _candidates(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each key point beside each part of its answer."""
    maxima = pairs.get_column("max_points", default=pl.Series(dtype=pl.Float64).clear(pairs.height))
    texts = (Pair(*row) for row in pairs.select(Pair._fields).iter_rows())
    rows = []
    for row, pair, points, maximum in zip(
        pairs["(row)"], texts, key_points.of_pairs(pairs), maxima, strict=True
    ):
        if not (points and pair.traits.has_prompt):
            continue
        answer = cleaned(pair._replace(text_b=parts.with_breaks_marked(pair.text_b))).text_b
        for number, (point, share) in enumerate(zip(points, key_points.shares(points, maximum), strict=True)):
            own = _parts(answer, len(parts.sentences(point.text)))
            rows += [(row, number, share, pair.task, point.text, part, pair.prompt) for part in own]
    return pl.DataFrame(rows, _CANDIDATES, orient="row")


def _best_parts(candidates: pl.DataFrame, feature_set: FeatureSet) -> pl.DataFrame:
    """For each key point, its likest part, with how far that part's recall is `behind` another point's."""
    cheap = recipe_of(feature_set).for_likeness(feature_set)
    columns = extract(candidates, cheap).columns
    candidates = candidates.with_columns(columns["recall"], likeness=likeness(columns, [cheap]))
    candidates = candidates.with_columns(behind=pl.max("recall").over("row", "text_b") - pl.col("recall"))
    return candidates.group_by("row", "number", maintain_order=True).agg(
        pl.all().get(pl.col("likeness").arg_max())
    )


@lru_cache(maxsize=4)
def _parts(answer: str, run: int) -> Sequence[str]:
    """Those to set beside a key point of `run` sentences. An item is not cut off from a negation."""
    sentences = parts.sentences(answer)
    found = [piece for sentence in sentences for piece in parts.pieces(sentence)]
    for sentence in sentences:
        if NEGATIONS.isdisjoint(word.word for word in tokenize(sentence)):
            found += parts.items(sentence)
    if run > 1:
        found += [" ".join(sentences[start : start + run]) for start in range(len(sentences) - 1)]
    return tuple(dict.fromkeys(found)) or ("",)
