"""This module computes the features of answers whose key holds a reference, key points, or neither."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.data import key_points
from stsjax.data.label_range import LabelRange
from stsjax.errors import notify
from stsjax.features.key_points import match
from stsjax.features.preparation import prepared
from stsjax.features.rules.answer import Answer
from stsjax.features.rules.doubts import adds_to_reference
from stsjax.features.sets import Features, FeatureSet, Pair, extract, recipe_of
from stsjax.fitting.dataset import NO_EVIDENCE, QUESTION, Dataset
from stsjax.flags import Flag
from stsjax.model.prior import Prior
from stsjax.scoring.digests import question_texts
from stsjax.tasks import having

FOUND = 0.5  # the probability from which a key point counts as found
SURE = 0.7  # a person should look, unless each key point is found or missed with this probability
MAX_WELL_GRADED = 200  # At most this many full-mark answers to a question can clear another's flag.

_IS_FOUND = pl.col("probability") >= FOUND
_UNREFERENCED = pl.col("task").is_in(having("has_prompt")) & (pl.col("text_a").str.strip_chars() == "")


def read(
    pairs: pl.DataFrame, sets: Sequence[FeatureSet], prior: Prior
) -> tuple[list[Features], Float[np.ndarray, " pair"]]:
    """Return each set's features, and `Dataset.coverage`.

    A column that needs a reference is NaN in a row with none. In a row with key points it is the mean over
    those points, each beside its own part of the answer.
    """
    coverage = np.full(pairs.height, np.nan)
    if (matches := _matches(pairs, sets, prior)) is None:
        return [_features(pairs, feature_set) for feature_set in sets], coverage
    by_row = matches.group_by("row", maintain_order=True).agg(
        coverage=pl.col("share").dot("probability").clip(upper_bound=1),
        any_found=_IS_FOUND.any(),
        in_doubt=(pl.col("probability").is_between(1 - SURE, SURE) | (_IS_FOUND & pl.col("suspect"))).any(),
    )
    coverage[by_row["row"]] = by_row["coverage"]
    alone = pairs.with_columns(pairs["text_a"].clone().scatter(by_row["row"], ""))
    first, *others = (_with_means(_features(alone, each), matches, each) for each in sets)
    return [_judged_by_points(first, by_row), *others], coverage


def with_support(dataset: Dataset, pairs: pl.DataFrame, label_range: LabelRange) -> Dataset:
    """Clear the flag of each answer whose additions to the reference are found in answers with full marks.

    The answers with full marks must be in the same table, since a model keeps no text.
    """
    flags = dataset.evidence["reason"]
    has_full_marks = pl.col("label") >= pl.col("max_points").fill_null(label_range.high)
    rows = (
        pairs.with_row_index("(row)")
        .with_columns(question_texts(pairs))
        .filter((flags == Flag.UNSUPPORTED.value) | has_full_marks)
    )
    cleared: list[int] = []
    for _, own in rows.filter(has_full_marks.any().over(QUESTION)).group_by(QUESTION):
        flagged = own.filter(flags[own["(row)"]] == Flag.UNSUPPORTED.value)
        if flagged.height:
            well_graded = own.filter(has_full_marks).unique("text_b", maintain_order=True)
            texts = [each.text for each in _answers(well_graded.head(MAX_WELL_GRADED))]
            answers = zip(flagged["(row)"], _answers(flagged), strict=True)
            cleared += [row for row, answer in answers if not adds_to_reference(answer, texts)]
    return replace(dataset, evidence=dataset.evidence.with_columns(flags.clone().scatter(cleared, "")))


def _answers(pairs: pl.DataFrame) -> Iterator[Answer]:
    return Answer.read([prepared(Pair(*row)) for row in pairs.select(Pair._fields).iter_rows()])


def found_and_missed(pairs: pl.DataFrame, sets: Sequence[FeatureSet], prior: Prior) -> pl.Series | None:
    """Return a list of key points for each row, or None if no row has any.

    Each has its `text`, its `share` of full marks, the `part` of the answer that is most like it, the
    `probability` that this part makes it, and whether it counts as `found`.
    """
    if (matches := _matches(pairs, sets, prior)) is None:
        return None
    point = pl.struct(
        pl.col("text_a").alias("text"),
        "share",
        pl.col("text_b").alias("part"),
        "probability",
        _IS_FOUND.alias("found"),
    )
    by_row = matches.group_by("row").agg(matches=point)
    rows = pairs.select(row=pl.int_range(pl.len(), dtype=pl.UInt32))
    return rows.join(by_row, "row", "left", maintain_order="left")["matches"].fill_null([])


def _matches(pairs: pl.DataFrame, sets: Sequence[FeatureSet], prior: Prior) -> pl.DataFrame | None:
    if not (sets and any(key_points.of_pairs(pairs))):
        return None
    if not recipe_of(sets[0]).of_answer:
        notify(f"These {sets[0].name!r} features cannot match key points, and read them as one reference.")
        return None
    matches = match(pairs, sets[0], prior.key_points[sets[0].name], prior.rule_chances)
    return matches if matches.height else None


def _features(pairs: pl.DataFrame, feature_set: FeatureSet) -> Features:
    features, own = extract(pairs, feature_set), recipe_of(feature_set).of_answer
    unreferenced = pairs.select(_UNREFERENCED).to_series()
    if not (own and unreferenced.any()):
        return features
    compared = (name for name in features.columns.columns if name not in own)
    absent = (pl.when(unreferenced).then(np.nan).otherwise(name).alias(name) for name in compared)
    return features._replace(columns=features.columns.with_columns(absent))


def _with_means(features: Features, matches: pl.DataFrame, feature_set: FeatureSet) -> Features:
    compared = extract(matches, feature_set).columns.drop(recipe_of(feature_set).of_answer)
    shares = matches.select(pl.col("row").alias("(row)"), pl.col("share").alias("(share)"))
    means = (
        compared.hstack(shares)
        .group_by("(row)")
        .agg((pl.col(compared.columns) * pl.col("(share)")).sum() / pl.sum("(share)"))
    )
    filled = (
        features.columns[name].clone().scatter(means["(row)"], means[name]) for name in compared.columns
    )
    return features._replace(columns=features.columns.with_columns(filled))


def _judged_by_points(features: Features, by_row: pl.DataFrame) -> Features:
    """Update the features from the key points. Rules on the whole answer apply only if none is found."""
    rows, made = by_row["row"], by_row.filter("any_found")["row"]
    evidence = pl.DataFrame(
        [features.evidence[name].clone().scatter(made, none) for name, none in NO_EVIDENCE.items()]
    )
    reasons = evidence["reason"].clone()
    reasons.scatter(rows.filter(by_row["in_doubt"] & (reasons[rows] == "")), Flag.KEY_POINT_IN_DOUBT.value)
    # The coverage replaces `recall`, so that the labels can learn its weight under any prior.
    recall = features.columns["recall"].clone().scatter(rows, by_row["coverage"])
    return features._replace(
        columns=features.columns.with_columns(recall), evidence=evidence.with_columns(reasons)
    )
