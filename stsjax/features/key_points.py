"""Match each key point to the part of an answer that is most like it, and say whether that part makes it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import polars as pl

from stsjax.data import key_points
from stsjax.features.polarity import NEGATIONS
from stsjax.features.preparation import cleaned
from stsjax.features.sets import FeatureSet, Pair, extract, likeness, recipe_of
from stsjax.flags import Flag
from stsjax.text import parts
from stsjax.text.tokens import tokenize

ANSWERS_PER_BATCH = 256
_CANDIDATES = {
    "row": pl.UInt32,
    "number": pl.UInt32,
    "share": pl.Float64,
    **dict.fromkeys(Pair._fields, pl.String),
}


def match(
    pairs: pl.DataFrame,
    feature_set: FeatureSet,
    weights: Mapping[str, float],
    rule_chances: Mapping[str, float],
) -> pl.DataFrame:
    """Return a pair for each key point of each answer, with the point as `text_a` and its match as `text_b`.

    Each also has its answer's `row`, its `share` of full marks, the `probability` that it is made, and
    whether a rule finds it `suspect`. `weights` and `rule_chances` come from the prior.
    """
    odds = pl.sum_horizontal(pl.col(name) * weight for name, weight in weights.items())
    chance = pl.col("reason").replace_strict(rule_chances, default=1.0)
    lowest, highest = chance * pl.col("lowest"), chance * pl.col("highest")
    probability = highest + (1 - lowest - highest) / (1 + (-odds).exp())
    # Extra content in a part is not suspect, since the answer has other key points to make.
    is_doubted = (highest <= lowest) & ~pl.col("reason").is_in(["", Flag.UNSUPPORTED.value])
    return compared(pairs, feature_set).select(
        "row", "share", *Pair._fields, probability=probability, suspect=is_doubted
    )


def compared(pairs: pl.DataFrame, feature_set: FeatureSet) -> pl.DataFrame:
    """Return the pairs of `match`, with their evidence and all the columns that the weights name."""
    numbered = pairs.with_row_index("(row)")
    batches = numbered.iter_slices(ANSWERS_PER_BATCH) if pairs.height else [numbered]
    best = pl.concat(_best_parts(_candidates(batch), feature_set) for batch in batches)
    features = extract(best, feature_set)
    return best.with_columns(*features.columns, *features.evidence).with_columns(
        bias=pl.lit(1.0),
        # Related terms, such as nitrogen and hydrogen, have similar vectors. A short key point must therefore
        # match in spelling too.
        other_term=(1 - pl.col("character_grams")) / pl.col("text_a").str.count_matches(r"\S+"),
    )


def _candidates(pairs: pl.DataFrame) -> pl.DataFrame:
    """Pair each key point with each part of its answer."""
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
    """Keep the most similar part for each key point.

    The column `behind` is the part's highest recall for any key point, minus its recall for this one.
    """
    cheap = recipe_of(feature_set).for_likeness(feature_set)
    columns = extract(candidates, cheap).columns
    candidates = candidates.with_columns(columns["recall"], likeness=likeness(columns, [cheap]))
    candidates = candidates.with_columns(behind=pl.max("recall").over("row", "text_b") - pl.col("recall"))
    return candidates.group_by("row", "number", maintain_order=True).agg(
        pl.all().get(pl.col("likeness").arg_max())
    )


@lru_cache(maxsize=4)
def _parts(answer: str, run: int) -> Sequence[str]:
    """Split an answer into candidates for a key point of `run` sentences.

    A sentence with a negation is not split into list items, which would lose the negation.
    """
    sentences = parts.sentences(answer)
    found = [piece for sentence in sentences for piece in parts.pieces(sentence)]
    for sentence in sentences:
        if NEGATIONS.isdisjoint(word.word for word in tokenize(sentence)):
            found += parts.items(sentence)
    if run > 1:
        found += [" ".join(sentences[start : start + run]) for start in range(len(sentences) - 1)]
    return tuple(dict.fromkeys(found)) or ("",)
