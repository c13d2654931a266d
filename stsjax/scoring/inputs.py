"""From pairs to a dataset of numbers: the features, and where each row belongs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.data import key_points
from stsjax.data.pairs import check_lengths, graders
from stsjax.errors import CellError, InputError, check_choice, notify
from stsjax.features.functions import NamedFunction
from stsjax.features.meaning import COLUMNS as CROSS_COLUMNS
from stsjax.features.sets import SETS, FeatureSet, Pair, fingerprint, likeness, recipe_of
from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.fitting.peers import PEER_COLUMNS
from stsjax.model.prior import PretrainedPrior, Prior
from stsjax.model.task_prior import STRICTNESS
from stsjax.scoring import answers, shipped
from stsjax.scoring.digests import as_numbers, groups_of, keys_of, text_digests, units_of
from stsjax.scoring.sketch import sketched
from stsjax.sheets.names import slug
from stsjax.tasks import having

MAX_PEERS = 300  # from one table, for each question: more would hardly move their means
PROVED = 100  # more than any likeness


class Inputs(NamedTuple):
    """Where a model's columns come from: feature sets (richest first), the table's numbers, functions."""

    sets: tuple[FeatureSet, ...]
    own: tuple[str, ...]
    functions: tuple[NamedFunction, ...] = ()
    dimensions: int | None = None  # to which the embeddings are projected; None keeps them whole

    @classmethod
    def of(cls, settings: Settings, fingerprints: Sequence[Mapping[str, str]] = ()) -> "Inputs":
        """Each set has its newest version, unless a model's `fingerprints` name another."""
        names = [each for each in settings.feature_values if isinstance(each, str)]
        functions = tuple(each for each in settings.feature_values if not isinstance(each, str))
        versions = {each["set"]: int(each["version"]) for each in fingerprints}
        files: dict[str, Any] = {
            key: getattr(settings, key) for key in ("encoder", "cross_encoder", "vectors", "parser")
        }
        chosen = list(versions) or [name for name in SETS if name in names]
        sets = tuple(FeatureSet(name, version=versions.get(name), **files) for name in chosen)
        own = tuple(name for name in names if name not in chosen)
        return cls(sets, own, functions, settings.prior_value.text_dimensions)

    @property
    def reads_text(self) -> bool:
        return bool(self.sets or self.functions)

    def fingerprints(self) -> list[dict[str, str]]:
        return [fingerprint(feature_set) for feature_set in self.sets]

    def pretrained(self, prior: Prior) -> Mapping[str, PretrainedPrior]:
        """The shipped prior of the leading feature set, with a notice of the features that it lacks."""
        if prior.pretrained or not prior.use_pretrained:
            return prior.pretrained
        found = shipped.priors(self.sets[0]) if self.sets else {}
        unknown = [feature_set.name for feature_set in self.sets[bool(found) :]]
        if found and "cross_encoder" in fingerprint(self.sets[0]):
            known = {name for each in found.values() for name in each["columns"]}
            unknown += [] if known & set(CROSS_COLUMNS) else ["cross_encoder"]
        unknown += [*self.own, *(each.name for each in self.functions)]
        if unknown:
            notify(
                "The shipped prior does not know these features, which get the weak one: "
                f"{', '.join(unknown)}."
            )
        return found

    def read(
        self, pairs: pl.DataFrame, levels: Sequence[str], wanted: np.ndarray | None = None
    ) -> tuple[Dataset, pl.Series]:
        """The dataset of pairs in working form, and the reasons that the features give to review each row.

        With a mask `wanted`, only those rows are computed. All are checked, so an error names the true row.
        """
        own = [_numbers(pairs, name) for name in self.own]
        computed = [each.column(pairs, wanted) for each in self.functions]
        if wanted is not None:
            if self.sets:
                check_lengths(pairs)
            pairs, own = pairs.filter(wanted), [column.filter(wanted) for column in own]
        extracted, coverage = answers.read(pairs, self.sets)
        columns: dict[str, pl.Series] = {}
        for feature_set, features in zip(self.sets, extracted, strict=True):
            for column in features.columns:
                name = f"{feature_set.name}_{column.name}" if column.name in columns else column.name
                columns[name] = column
        for column in [*own, *computed]:
            if column.name in (*columns, "bias", STRICTNESS, *PEER_COLUMNS):
                raise InputError(f"The feature {column.name!r} has the name of a built-in one. Rename it.")
            columns[column.name] = column
        embedding = extracted[0].embedding if extracted else None
        review = extracted[0].review if extracted else pl.repeat("", pairs.height, eager=True)
        label = pairs["label"].fill_null(np.nan).to_numpy()
        dataset = Dataset(
            groups_of(pairs, levels), pl.DataFrame(columns), label, embedding, coverage=coverage
        )
        if extracted:
            dataset = replace(dataset, evidence=extracted[0].evidence)
        max_points = pairs.get_column("max_points", default=pl.Series(dtype=pl.Float64)).to_numpy()
        dataset = replace(dataset, max_points=max_points, grader=graders(pairs, [*levels, *self.own]))
        return sketched(dataset, pairs, self.dimensions), review

    def read_labelled(self, pairs: pl.DataFrame, levels: Sequence[str]) -> Dataset:
        """The rows to learn from, with the digests that updates and leave-one-out know them by."""
        wanted = pairs["label"].is_not_null().to_numpy() & ~self.blank(pairs)
        dataset, _ = self.read(pairs, levels, wanted)
        keys = keys_of(pairs, levels, self.own).filter(wanted)
        units = units_of(pairs.filter(wanted), levels, self.own)
        return replace(
            dataset, key=as_numbers(keys), unit=as_numbers(units), text=text_digests(pairs)[wanted]
        )

    def read_answers(self, pairs: pl.DataFrame, levels: Sequence[str]) -> Dataset:
        """The answers as each other's peers. For that the cheapest set with the same vectors will do."""
        pairs = pairs.filter(pairs["task"].is_in(having("has_prompt")).to_numpy() & ~self.blank(pairs))
        keys = pl.Series("key", as_numbers(keys_of(pairs, levels, self.own)))
        is_drawn = pl.col("key").rank("dense").over(QUESTION) <= MAX_PEERS  # whatever the rows' order
        drawn = groups_of(pairs, []).with_columns(keys).select(is_drawn).to_series()
        cheap = Inputs((recipe_of(self.sets[0]).for_likeness(self.sets[0]),), (), (), self.dimensions)
        dataset, _ = cheap.read(cheap.with_best_references(pairs.filter(drawn)), levels)
        texts = text_digests(pairs.filter(drawn))
        return replace(dataset.unlabelled(), key=keys.filter(drawn).to_numpy(), text=texts)

    def blank(self, pairs: pl.DataFrame) -> np.ndarray:
        """Which rows are blank answers. Those get the lowest grade by rule, and teach the model nothing."""
        if not self.reads_text:
            return np.zeros(pairs.height, bool)
        is_blank = recipe_of(self.sets[0]).is_blank if self.sets else lambda pair: not pair.text_b.strip()
        each = (Pair(*row) for row in pairs.select(Pair._fields).iter_rows())
        return np.array([pair.traits.has_prompt and is_blank(pair) for pair in each], bool)

    def with_best_references(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Where `references` lists `text_a` and then others, put the one most like the answer in its place.

        The question goes on being known by its first reference, which moves to the column QUESTION.
        """
        if pairs.schema.get("references") != pl.List(pl.String) or (pairs["references"].list.len() < 2).all():
            return pairs
        references = pl.when(pl.col("references").list.first() == pl.col("text_a")).then("references")
        pairs = pairs.with_columns(references.otherwise(pl.concat_list("text_a")))
        pairs = pairs.with_columns(pl.col("references").list.first().alias(QUESTION))
        each = pairs.drop(key_points.COLUMN, strict=False).with_row_index("(answer)")
        each = each.with_columns(text_a="references").explode("text_a")
        cheap = tuple(dict.fromkeys(recipe_of(full).for_likeness(full) for full in self.sets))
        read, _ = self._replace(sets=cheap, dimensions=None).read(each, [])
        # A reference that the answer provably equals comes first, since `Tt` reads just like `TT`.
        proved = PROVED * read.evidence["highest"].floor()
        each = each.with_columns((likeness(read.columns, cheap).fill_nan(0) + proved).alias("(likeness)"))
        best = pl.col("text_a").get(pl.col("(likeness)").arg_max())
        return pairs.with_columns(each.group_by("(answer)", maintain_order=True).agg(best)["text_a"])


def check_features(numeric: Iterable[str], columns: Sequence[str], source: str) -> None:
    """Refuse a feature that is no column of the table: it may be a misspelt feature set."""
    for name in numeric:
        if slug(name) not in map(slug, columns):
            check_choice(f"feature set or column of {source}:", name, [*SETS, *columns])


def _numbers(pairs: pl.DataFrame, name: str) -> pl.Series:
    if name == "label":
        raise InputError("The label cannot be a feature of itself. Leave it out of the features.")
    check_features([name], pairs.columns, "the data")
    if pairs[name].dtype.is_nested():
        raise InputError(f"The feature {name!r} holds lists. Give each number a column of its own.")
    numbers = pairs[name].cast(pl.Float64, strict=False)
    if len(bad := (~numbers.is_finite().fill_null(False)).arg_true()):
        raise CellError(
            bad[0],
            name,
            f"the feature {name!r} is {pairs[name][bad[0]]!r}, not a finite number. "
            "Give every row a number, or leave that column out of the features.",
        )
    return numbers
