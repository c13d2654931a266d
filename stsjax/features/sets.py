"""The feature sets by name, and the one way to compute them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.errors import InputError, check_choice
from stsjax.features import encoder, light, paper
from stsjax.features.cache import cached_rows
from stsjax.features.recipe import FeatureSet, Pair, Recipe
from stsjax.store import Store

__all__ = ["MAX_CHARACTERS", "SETS", "FeatureSet", "Features", "extract", "fingerprint"]

SETS: dict[str, Recipe] = {
    "paper": paper.RECIPE,
    "light": light.RECIPE,
    "encoder": encoder.RECIPE,
}

MAX_CHARACTERS = 20_000


class Features(NamedTuple):
    columns: pl.DataFrame  # finite Float64 columns, one row per pair, with no bias
    embedding: np.ndarray | None  # float32 (pair, dim), of unit length or zero; None for `paper`
    review: pl.Series  # a short reason to look at the row, or ""


def extract(pairs: pl.DataFrame, feature_set: FeatureSet) -> Features:
    """The features of each row, from its `task`, `text_a`, `text_b` and, if there is one, `prompt`.

    Pairs that the cache holds are not computed again. Several threads and processes may call this at once.
    """
    if "prompt" not in pairs.columns:
        pairs = pairs.with_columns(prompt=pl.lit(""))
    check_lengths(pairs)
    store = Store("features", fingerprint(feature_set))
    # With no rows, a blank pair tells the columns' names and the embedding's size.
    wanted = [Pair(*row) for row in pairs.select(Pair._fields).iter_rows()] or [Pair("sts", "", "", "")]
    rows = cached_rows(wanted, store, lambda missing: SETS[feature_set.name].compute(missing, feature_set))
    count, first = pairs.height, rows[0]
    return Features(
        columns=pl.DataFrame({name: [row.columns[name] for row in rows] for name in first.columns})[:count],
        embedding=None if first.embedding is None else np.array([row.embedding for row in rows])[:count],
        review=pl.Series("review", [row.review for row in rows])[:count],
    )


def fingerprint(feature_set: FeatureSet) -> dict[str, str]:
    """What decides a set's values: its name, its version and its resources' checksums, but no paths."""
    check_choice("feature set", feature_set.name, SETS)
    recipe = SETS[feature_set.name]
    return {"set": feature_set.name, "version": str(recipe.version), **recipe.checksums(feature_set)}


def check_lengths(pairs: pl.DataFrame) -> None:
    for name in ("text_a", "text_b", "prompt"):
        lengths = pairs[name].str.len_chars()
        for row in (lengths > MAX_CHARACTERS).arg_true():
            raise InputError(
                f"{name} in row {row + 1} has {lengths[row]:,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. stsjax compares short texts: shorten it, or split it over several rows."
            )
