"""The feature sets by name and version, and the one way to compute them.

`extract` computes a set. A model stores the set's `fingerprint`, and `mismatches` later names the parts of it
that differ from the resources at hand. A new set is a subclass of `Recipe` and an entry in `SETS`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax import tasks
from stsjax.errors import InputError, check_choice
from stsjax.features.cache import cached_rows
from stsjax.features.encoder import Contextual
from stsjax.features.exact import Exact
from stsjax.features.language import notify_of_other_languages
from stsjax.features.light import Light
from stsjax.features.meaning import Meaning
from stsjax.features.pair import Pair
from stsjax.features.paper import Paper
from stsjax.features.recipe import FeatureSet, Recipe, Row, Sign
from stsjax.store import Store

__all__ = [
    "SETS",
    "FeatureSet",
    "Features",
    "Pair",
    "Recipe",
    "Row",
    "Sign",
    "extract",
    "fingerprint",
    "likeness",
    "mismatches",
    "recipe_of",
]

# The newest version of each set, the richest set first. When a model has several sets, the first of them
# keeps its columns' names and gives the embedding.
SETS: dict[str, Recipe] = {
    "meaning": Exact(Meaning(), version=1),
    "encoder": Exact(Contextual(), version=2, previous=Contextual(as_released=True)),
    "light": Exact(Light(), version=2, previous=Light()),
    "paper": Paper(),
}

# Raise this after a fix that changes features only where a text was misread. That needs no new version.
REVISION = 2

EVIDENCE = dict(zip(Sign._fields, (pl.String, pl.Float64, pl.Float64), strict=True))

_BLANK = Pair(tasks.DEFAULT.name, "", "", "")


class Features(NamedTuple):
    columns: pl.DataFrame  # finite Float64 columns, one row per pair, with no bias
    embedding: np.ndarray | None  # float32 (pair, dim), of unit length or zero; None for `paper`
    evidence: pl.DataFrame  # each row's `Sign`


def extract(pairs: pl.DataFrame, feature_set: FeatureSet) -> Features:
    """Compute the features of each row from its `task`, `text_a`, `text_b` and optional `prompt`.

    Pairs that the cache holds are not computed again. Several threads and processes may call this at once.
    """
    if "prompt" not in pairs.columns:
        pairs = pairs.with_columns(prompt=pl.lit(""))
    # With no rows, a blank pair tells the columns' names and the embedding's size.
    each = list(map(Pair._make, pairs.select(Pair._fields).iter_rows())) or [_BLANK]
    recipe = recipe_of(feature_set)
    store = Store("features", fingerprint(feature_set) | {"revision": str(REVISION)})
    rows = cached_rows(each, store, lambda new: recipe.compute(new, feature_set))
    notify_of_other_languages(row.review for row in rows)
    signs = [(str(reason), *ends) for reason, *ends in recipe.signs(each, rows)]
    count, first = pairs.height, rows[0]
    return Features(
        columns=pl.DataFrame({name: [row.columns[name] for row in rows] for name in first.columns})[:count],
        embedding=None if first.embedding is None else np.array([row.embedding for row in rows])[:count],
        evidence=pl.DataFrame(signs, EVIDENCE, orient="row")[:count],
    )


def recipe_of(feature_set: FeatureSet) -> Recipe:
    """Return the recipe for the set's version, or for its newest version if it names none."""
    check_choice("feature set", feature_set.name, SETS)
    recipe = SETS[feature_set.name]
    while feature_set.version not in (None, recipe.version):
        if recipe.previous is None:
            raise InputError(
                f"This stsjax has no version {feature_set.version} of the {feature_set.name!r} features: its "
                f"newest is {SETS[feature_set.name].version}. Upgrade stsjax, or fit the model again."
            )
        recipe = recipe.previous
    return recipe


def fingerprint(feature_set: FeatureSet) -> dict[str, str]:
    """Return what determines a set's values: its name, its version and its resources' checksums."""
    recipe = recipe_of(feature_set)
    return {"set": feature_set.name, "version": str(recipe.version), **recipe.checksums(feature_set)}


def mismatches(saved: Mapping[str, str], feature_set: FeatureSet) -> list[str]:
    """List the parts, such as "encoder", in which a stored fingerprint differs from this set's.

    Args:
        saved: A `fingerprint`, from this stsjax or an earlier one. A part that only one side has differs.
        feature_set: The resources at hand. To open a model, give it `version=int(saved["version"])`.
    """
    current = fingerprint(feature_set)
    differing = sorted(part for part in {*saved, *current} if saved.get(part) != current.get(part))
    former = recipe_of(feature_set).former_checksums(feature_set) if differing else {}
    return [part for part in differing if saved.get(part) not in former.get(part, ())]


def likeness(columns: pl.DataFrame, feature_sets: Sequence[FeatureSet]) -> pl.Series:
    """Score how alike each row's texts are, using no labels, to pick an answer's nearest reference.

    Args:
        columns: A model's features, row by row.
        feature_sets: The sets that they came from. The sum is over the columns that these call `likeness`.
    """
    names = {name for feature_set in feature_sets for name in recipe_of(feature_set).likeness}
    chosen = columns.select(name for name in columns.columns if name in names)
    return chosen.sum_horizontal() if chosen.width else pl.zeros(columns.height, eager=True)
