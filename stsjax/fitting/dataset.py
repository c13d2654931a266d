"""Pairs as numbers: all that a model needs of them, and none of their text."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.data.pairs import row_keys
from stsjax.errors import InputError, check_choice
from stsjax.features.sets import SETS, FeatureSet, check_lengths, extract, fingerprint

QUESTION = "(question)"


@dataclass(frozen=True)
class Dataset:
    # Each row's place: `task`, the named levels, then QUESTION, a digest that is empty outside SAS.
    places: pl.DataFrame
    columns: pl.DataFrame
    label: Float[np.ndarray, " pair"]  # on the user's scale; NaN where there is none
    embedding: Float[np.ndarray, "pair dim"] | None

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> "Dataset":
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        embedding = None if self.embedding is None else self.embedding[index]
        return Dataset(self.places[index], self.columns[index], self.label[index], embedding)

    def __add__(self, other: "Dataset") -> "Dataset":
        vectors = [part.embedding for part in (self, other) if part.embedding is not None]
        return Dataset(
            pl.concat([self.places, other.places]),
            pl.concat([self.columns, other.columns]),
            np.concatenate([self.label, other.label]),
            np.concatenate(vectors) if vectors else None,
        )

    def unlabelled(self) -> "Dataset":
        return replace(self, label=np.full(len(self), np.nan))

    def placeholder(self) -> "Dataset":
        """One unlabelled row of each task, in a place of its own, to fit the prior alone on."""
        first = self[self.places["task"].is_first_distinct().to_numpy()].unlabelled()
        nowhere = {name: pl.lit("(none)") for name in first.places.columns[1:]}
        return replace(first, places=first.places.with_columns(**nowhere))

    @property
    def binary(self) -> np.ndarray:
        return (self.places["task"] == "asr").to_numpy()


class Inputs(NamedTuple):
    """Where a model's columns come from: feature sets, and the table's own numbers."""

    sets: tuple[FeatureSet, ...]
    own: tuple[str, ...]

    @classmethod
    def parse(cls, features: str | Sequence[str], options: FeatureSet) -> "Inputs":
        names = [features] if isinstance(features, str) else list(features)
        if not names or len(set(names)) < len(names):
            raise InputError(f"Name each feature set or column once, and at least one: got {names}.")
        # The richest set comes first, so that it keeps its column names and lends its embedding.
        sets = tuple(replace(options, name=name) for name in SETS if name in names)
        return cls(sets, tuple(name for name in names if name not in SETS))

    def fingerprints(self) -> list[dict[str, str]]:
        return [fingerprint(feature_set) for feature_set in self.sets]

    def read(
        self, pairs: pl.DataFrame, levels: Sequence[str], wanted: np.ndarray | None = None
    ) -> tuple[Dataset, pl.Series]:
        """The examples of a table in working form, and the reasons that the features give to review a row.

        With a mask `wanted`, only those rows are computed. All are checked, so an error names the true row.
        """
        own = [_numbers(pairs, name) for name in self.own]
        if wanted is not None:
            if self.sets:
                check_lengths(pairs)
            pairs, own = pairs.filter(wanted), [column.filter(wanted) for column in own]
        extracted = [extract(pairs, feature_set) for feature_set in self.sets]
        columns: dict[str, pl.Series] = {}
        for feature_set, features in zip(self.sets, extracted, strict=True):
            for column in features.columns:
                columns[f"{feature_set.name}_{column.name}" if column.name in columns else column.name] = (
                    column
                )
        for column in own:
            if column.name in (*columns, "bias", "strictness"):
                raise InputError(f"The column {column.name!r} has the name of a built-in feature. Rename it.")
            columns[column.name] = column
        embedding = extracted[0].embedding if extracted else None
        review = extracted[0].review if extracted else pl.repeat("", pairs.height, eager=True)
        label = pairs["label"].fill_null(np.nan).to_numpy()
        return Dataset(places_of(pairs, levels), pl.DataFrame(columns), label, embedding), review


def _numbers(pairs: pl.DataFrame, name: str) -> pl.Series:
    if name == "label":
        raise InputError("The label cannot be a feature of itself. Leave it out of the features.")
    check_choice("feature set or column", name, [*SETS, *pairs.columns])
    if pairs[name].dtype.is_nested():
        raise InputError(f"The feature {name!r} holds lists. Give each number a column of its own.")
    numbers = pairs[name].cast(pl.Float64, strict=False)
    for row in (~numbers.is_finite().fill_null(False)).arg_true():
        raise InputError(
            f"Row {row + 1}: the feature {name!r} is {pairs[name][row]!r}, not a finite number. "
            "Give every row a number, or leave that column out of the features."
        )
    return numbers


def places_of(pairs: pl.DataFrame, levels: Sequence[str]) -> pl.DataFrame:
    """A level whose names are the texts themselves is reduced to digests, like the question.

    A question with no prompt is known by `text_a` or, where it has several references, by a column QUESTION.
    """
    prompt, text_a = (
        pl.col(name).str.replace_all(r"\s+", " ").str.strip_chars()
        for name in ("prompt", QUESTION if QUESTION in pairs.columns else "text_a")
    )
    question = (
        pl.when(pl.col("task") != "sas").then(pl.lit("")).when(prompt != "").then(prompt).otherwise(text_a)
    )
    places = [pairs["task"]]
    for level in levels:
        name = pl.col(level)
        # A short name that a text happens to repeat, such as "sports", is still a name.
        is_text = ((name == prompt) | (name == text_a)) & (name.str.len_chars() > 20)
        texts = pairs.select(pl.when(is_text | (level in ("prompt", "text_a"))).then(name)).to_series()
        places.append(_digests(texts).fill_null(pairs[level]))
    return pl.DataFrame([*places, _digests(pairs.select(question.alias(QUESTION)).to_series())])


def keys_of(pairs: pl.DataFrame, levels: Sequence[str], own: Sequence[str]) -> pl.Series:
    """Name each row for later updates. An `id` counts within its place, its question and its list."""
    within = places_of(pairs, levels).drop([QUESTION] if names_question(levels) else [])
    group = pairs.select(
        pl.when(pl.col("task") == "asr").then("group").otherwise(pl.lit("")).alias("(group)")
    )
    return row_keys(pairs, ["text_a", "text_b", "prompt", *own], within.hstack(group))


def names_question(levels: Sequence[str]) -> bool:
    return bool(levels) and levels[-1].casefold() == "question"


def _digests(texts: pl.Series) -> pl.Series:
    distinct = [text for text in texts.unique() if text]
    digests = [hashlib.sha256(text.casefold().encode()).hexdigest()[:12] for text in distinct]
    return texts.replace(distinct, digests) if distinct else texts
