"""The feature sets by name and version, and the one way to compute them.

`extract` computes a set. A model stores the set's `fingerprint`, and `mismatches` later names the parts of it
that differ from the resources at hand. A new set is a subclass of `Recipe` and an entry in `SETS`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax import tasks
from stsjax.data.pairs import MAX_CHARACTERS, check_lengths
from stsjax.errors import InputError, check_choice
from stsjax.features.batches import Extractor
from stsjax.features.encoder import Contextual
from stsjax.features.exact import Exact
from stsjax.features.language import notify_of_other_languages
from stsjax.features.light import Light
from stsjax.features.meaning import Meaning
from stsjax.features.paper import Paper
from stsjax.features.recipe import FeatureSet, Pair, Recipe, Row, Sign
from stsjax.store import Store

__all__ = [
    "MAX_CHARACTERS",
    "SETS",
    "FeatureSet",
    "Features",
    "Pair",
    "Recipe",
    "Row",
    "check_lengths",
    "extract",
    "extracting_ahead",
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
REVISION = 1

_SPEAKS_FOR = (pl.col("highest") > 0) & (pl.col("lowest") == 0)  # such evidence needs no review
_BLANK = Pair(tasks.DEFAULT.name, "", "", "")


class Features(NamedTuple):
    columns: pl.DataFrame  # finite Float64 columns, one row per pair, with no bias
    embedding: np.ndarray | None  # float32 (pair, dim), of unit length or zero; None for `paper`
    review: pl.Series  # a short reason to look at the row, or ""
    evidence: pl.DataFrame  # each row's `Sign`


def extract(pairs: pl.DataFrame, feature_set: FeatureSet) -> Features:
    """The features of each row, from its `task`, `text_a`, `text_b` and, if there is one, `prompt`.

    Pairs that the cache holds are not computed again. Several threads and processes may call this at once.
    """
    if "prompt" not in pairs.columns:
        pairs = pairs.with_columns(prompt=pl.lit(""))
    check_lengths(pairs)
    # With no rows, a blank pair tells the columns' names and the embedding's size.
    rows, signs = _extractor(feature_set).run(_as_pairs(pairs) or [_BLANK])
    notify_of_other_languages(row.review for row in rows)
    count, first = pairs.height, rows[0]
    evidence = pl.DataFrame(signs, Sign._fields, orient="row")[:count]
    return Features(
        columns=pl.DataFrame({name: [row.columns[name] for row in rows] for name in first.columns})[:count],
        embedding=None if first.embedding is None else np.array([row.embedding for row in rows])[:count],
        review=evidence.select(review=pl.when(_SPEAKS_FOR).then(pl.lit("")).otherwise("reason"))["review"],
        evidence=evidence,
    )


@contextmanager
def extracting_ahead(pairs: pl.DataFrame, feature_sets: Sequence[FeatureSet]) -> Iterator[None]:
    """For a block that will `extract` these pairs bit by bit, in order. The other cores start on the last."""
    with ExitStack() as stack:
        for feature_set in feature_sets:
            if recipe_of(feature_set).is_single_core:
                stack.enter_context(_extractor(feature_set).helped(_as_pairs(pairs)))
        yield


def recipe_of(feature_set: FeatureSet) -> Recipe:
    """The code of the set's version, or of its newest one if it names none."""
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
    """What decides a set's values: its name, its version and its resources' checksums, but no paths."""
    recipe = recipe_of(feature_set)
    return {"set": feature_set.name, "version": str(recipe.version), **recipe.checksums(feature_set)}


def mismatches(saved: Mapping[str, str], feature_set: FeatureSet) -> list[str]:
    """The sorted names of the parts, such as "encoder", in which a stored fingerprint is not this set's.

    Args:
        saved: A `fingerprint`, from this stsjax or an earlier one. A part that only one side has differs.
        feature_set: The resources at hand. To open a model, give it `version=int(saved["version"])`.
    """
    current = fingerprint(feature_set)
    differing = sorted(part for part in {*saved, *current} if saved.get(part) != current.get(part))
    former = recipe_of(feature_set).former_checksums(feature_set) if differing else {}
    return [part for part in differing if saved.get(part) not in former.get(part, ())]


def likeness(columns: pl.DataFrame, feature_sets: Sequence[FeatureSet]) -> pl.Series:
    """How alike each row's texts are before any label is seen. It picks an answer's nearest reference.

    Args:
        columns: A model's features, row by row.
        feature_sets: The sets that they came from. The sum is over the columns that these call `likeness`.
    """
    names = {name for feature_set in feature_sets for name in recipe_of(feature_set).likeness}
    chosen = columns.select(name for name in columns.columns if name in names)
    return chosen.sum_horizontal() if chosen.width else pl.zeros(columns.height, eager=True)


def _extractor(feature_set: FeatureSet) -> Extractor:
    store = Store("features", fingerprint(feature_set) | {"revision": str(REVISION)})
    return Extractor(recipe_of(feature_set), feature_set, store)


def _as_pairs(pairs: pl.DataFrame) -> list[Pair]:
    return list(map(Pair._make, pairs.select(Pair._fields).iter_rows()))
