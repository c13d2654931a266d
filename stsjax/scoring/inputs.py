"""This module turns pairs into a dataset of numbers: the features, and each row's place in the tree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stsjax.config import RESOURCES, Settings
from stsjax.data import key_points
from stsjax.data.covariates import as_covariate
from stsjax.data.label_range import UNIT, LabelRange
from stsjax.data.pairs import VERDICT, Pairs, checks, distinct, graders
from stsjax.errors import CellError, InputError, check_choice, notify
from stsjax.features.functions import NamedFunction
from stsjax.features.meaning import COLUMNS as CROSS_COLUMNS
from stsjax.features.sets import SETS, FeatureSet, Pair, fingerprint, likeness, recipe_of
from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.fitting.fit import Fit
from stsjax.fitting.peers import PEER_COLUMNS
from stsjax.flags import Flag
from stsjax.judge import client
from stsjax.judge.settings import Judge
from stsjax.model.prior import PRIORS, PretrainedPrior, Prior
from stsjax.model.task_prior import STRICTNESS
from stsjax.scoring import answers, shipped
from stsjax.scoring.digests import as_numbers, groups_of, keys_of, text_digests, units_of
from stsjax.scoring.sketch import sketched
from stsjax.sheets.uploads import UNREAD, unread
from stsjax.tasks import having

MAX_PEERS = 300  # One table gives a question at most this many peers. More would hardly move their means.
PROVED = 100  # This bonus for a reference that the answer provably equals outweighs any likeness.
# A row's features and its question depend on these columns alone.
TEXT_COLUMNS = (*Pair._fields, key_points.COLUMN, "max_points", QUESTION, "question_id", UNREAD)


class Inputs(NamedTuple):
    """Inputs say where a model's columns come from, and compute them."""

    sets: tuple[FeatureSet, ...]  # the richest first
    own: tuple[str, ...] = ()  # numeric columns of the table
    functions: tuple[NamedFunction, ...] = ()
    prior: Prior = PRIORS["weak"]  # It sizes the embeddings' projection, and weighs key points.
    covariates: Mapping[str, pl.DataType | None] = {}  # each with its type, once a fit has settled that
    judge: Judge | None = None
    verdict_range: LabelRange | None = None  # the scale of the verdicts, if the model takes any

    @classmethod
    def of(cls, settings: Settings, fingerprints: Sequence[Mapping[str, str]] = ()) -> "Inputs":
        """Find the inputs that the settings name. A set has its newest version, unless `fingerprints` say."""
        names = [each for each in settings.feature_values if isinstance(each, str)]
        functions = tuple(each for each in settings.feature_values if not isinstance(each, str))
        versions = {each["set"]: int(each["version"]) for each in fingerprints}
        files: dict[str, Any] = {key: getattr(settings, key) for key in RESOURCES}
        chosen = list(versions) or [name for name in SETS if name in names]
        sets = tuple(FeatureSet(name, version=versions.get(name), **files) for name in chosen)
        own = tuple(name for name in names if name not in chosen)
        return cls(
            sets,
            own,
            functions,
            settings.prior_value,
            dict.fromkeys(settings.covariates or ()),
            settings.judge,
        )

    @classmethod
    def of_fit(cls, fit: Fit) -> "Inputs":
        """Find the inputs that a fit was made with."""
        covariates = {} if fit.labelled.covariates is None else fit.labelled.covariates.schema
        return cls.of(fit.settings, fit.fingerprints)._replace(
            prior=fit.prior,
            covariates=covariates,
            verdict_range=None if fit.labelled.judged is None else fit.label_range,
        )

    def has_verdicts(self, table: pl.DataFrame) -> bool:
        """Say whether a table has a column of verdicts that is no feature or covariate."""
        is_role = VERDICT not in (*self.own, *self.covariates) and table.schema.get(VERDICT) == pl.Float64
        return is_role and bool(table[VERDICT].count())

    def taking_verdicts(self, table: pl.DataFrame, label_range: LabelRange | None) -> "Inputs":
        """Return inputs that take verdicts, if there is a judge or the table has any."""
        is_wanted = self.verdict_range is None and (self.judge or self.has_verdicts(table))
        return self._replace(verdict_range=label_range or UNIT) if is_wanted else self

    @property
    def reads_text(self) -> bool:
        return bool(self.sets or self.functions)

    def fingerprints(self) -> list[dict[str, str]]:
        return [fingerprint(feature_set) for feature_set in self.sets]

    def pretrained(self) -> Mapping[str, PretrainedPrior]:
        """Return the first feature set's shipped prior, and give a notice of the features that it lacks."""
        if self.prior.pretrained or not self.prior.use_pretrained:
            return self.prior.pretrained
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

    def read(self, pairs: Pairs, wanted: np.ndarray | None = None, *, project: bool = True) -> Dataset:
        """Compute the dataset of these pairs.

        Args:
            pairs: Where an answer has several references, `with_best_references` should have chosen one.
            wanted: A mask of the rows to compute. An error still names a row by its number among all.
            project: Whether to project the embeddings, as a model needs them, or to keep them whole.
        """
        table, levels = pairs.table, pairs.levels
        own = [_numbers(table, name) for name in self.own]
        computed = [each.column(table, wanted) for each in self.functions]
        covariates = pl.DataFrame([as_covariate(table, *each, wanted) for each in self.covariates.items()])
        judged = self._verdicts(table, np.ones(table.height, bool) if wanted is None else wanted)
        if wanted is not None:
            table, own = table.filter(wanted), [column.filter(wanted) for column in own]
        texts, text_of = distinct(table, [*TEXT_COLUMNS, *levels])  # A repeated pair is read only once.
        extracted, coverage = answers.read(texts, self.sets, self.prior)
        columns: dict[str, pl.Series] = {}
        for feature_set, features in zip(self.sets, extracted, strict=True):
            for column in features.columns:
                name = f"{feature_set.name}_{column.name}" if column.name in columns else column.name
                columns[name] = column[text_of]
        for column in [*own, *computed]:
            if column.name in (*columns, "bias", STRICTNESS, *PEER_COLUMNS):
                raise InputError(f"The feature {column.name!r} has the name of a built-in one. Rename it.")
            columns[column.name] = column
        embedding = extracted[0].embedding if extracted else None
        read = Dataset(
            groups_of(texts, levels),
            pl.DataFrame(),
            np.full(texts.height, np.nan),
            embedding,
            coverage=coverage,
        )
        evidence = self._with_blanks(extracted[0].evidence if extracted else read.evidence, texts)
        read = sketched(read, texts, self.prior.text_dimensions if project else None)
        return Dataset(
            read.groups[text_of],
            pl.DataFrame(columns),
            table["label"].fill_null(np.nan).to_numpy(),
            None if read.embedding is None else read.embedding[text_of],
            max_points=table.get_column("max_points", default=pl.Series(dtype=pl.Float64)).to_numpy(),
            grader=graders(table, [*levels, *self.own, *self.covariates]),
            coverage=coverage[text_of],
            evidence=evidence[text_of],
            check=checks(table),
            judged=judged,
            covariates=covariates if self.covariates else None,
        )

    def read_labelled(self, pairs: Pairs) -> Dataset:
        """Compute the rows to learn from, with the digests by which updates and leave-one-out know them."""
        table, levels, wanted = pairs.table, pairs.levels, pairs.is_labelled & ~self._blank(pairs.table)
        dataset = self.read(pairs, wanted)
        # Rows with no text are told apart by their numbers.
        own = self.own if self.reads_text else tuple(dict.fromkeys([*self.own, *self.covariates]))
        return replace(
            dataset,
            key=as_numbers(keys_of(table, levels, own).filter(wanted)),
            unit=as_numbers(units_of(table.filter(wanted), levels, self.own)),
            text=text_digests(table)[wanted],
            row=np.flatnonzero(wanted),
        )

    def read_peers(self, pairs: Pairs) -> Dataset:
        """Compute the dataset of the answers that others to the same question are compared with.

        It uses the cheapest feature set that has the same embeddings.
        """
        pairs = pairs.filter(pairs.is_answer & ~self._blank(pairs.table))
        keys = pl.Series("key", as_numbers(keys_of(pairs.table, pairs.levels, self.own)))
        is_drawn = pl.col("key").rank("dense").over(QUESTION) <= MAX_PEERS  # whatever the rows' order
        drawn = groups_of(pairs.table, []).with_columns(keys).select(is_drawn).to_series().to_numpy()
        pairs, cheap = pairs.filter(drawn), Inputs(self._cheap_sets()[:1], prior=self.prior)
        dataset = cheap.read(cheap.with_best_references(pairs)).unlabelled()
        return replace(dataset, key=keys.to_numpy()[drawn], text=text_digests(pairs.table))

    def with_best_references(self, pairs: Pairs) -> Pairs:
        """Where `references` lists `text_a` and then others, put the one most like the answer in its place.

        The question goes on being known by its first reference, which moves to the column QUESTION.
        """
        table = pairs.table
        if table.schema.get("references") != pl.List(pl.String) or (table["references"].list.len() < 2).all():
            return pairs
        references = pl.when(pl.col("references").list.first() == pl.col("text_a")).then("references")
        table = table.with_columns(references.otherwise(pl.concat_list("text_a")))
        table = table.with_columns(pl.col("references").list.first().alias(QUESTION))
        each = table.drop(key_points.COLUMN, strict=False).with_row_index("(answer)")
        each, cheap = each.with_columns(text_a="references").explode("text_a"), self._cheap_sets()
        read = self._replace(sets=cheap, covariates={}, verdict_range=None).read(Pairs(each), project=False)
        # A reference that the answer provably equals comes first, since `Tt` reads just like `TT`.
        proved = PROVED * (read.evidence["highest"] - read.evidence["lowest"] == 1).cast(pl.Float64)
        each = each.with_columns((likeness(read.columns, cheap).fill_nan(0) + proved).alias("(likeness)"))
        best = pl.col("text_a").get(pl.col("(likeness)").arg_max())
        return pairs.with_table(
            table.with_columns(each.group_by("(answer)", maintain_order=True).agg(best)["text_a"])
        )

    def _verdicts(self, table: pl.DataFrame, wanted: np.ndarray) -> np.ndarray | None:
        """Return the wanted rows' verdicts on the unit scale: those in the table, or else the judge's."""
        has_column = self.has_verdicts(table)
        if self.verdict_range is None:
            return None
        if has_column and self.judge and self.judge.url:
            raise InputError(
                "The table has verdicts, and a judge is named too. Leave out one, as with --column verdict=."
            )
        if has_column:
            return _on_unit_scale(table, self.verdict_range)[wanted]
        found = np.full(table.height, np.nan)
        rows = wanted & ~self._blank(table) & unread(table).is_null().to_numpy()
        if self.judge:
            found[rows] = client.verdicts(self.judge, table.filter(rows))
        return found[wanted]

    def _cheap_sets(self) -> tuple[FeatureSet, ...]:
        return tuple(dict.fromkeys(recipe_of(full).for_likeness(full) for full in self.sets))

    def _blank(self, table: pl.DataFrame) -> np.ndarray:
        """Say which rows are blank answers. Those teach the model nothing."""
        if not self.reads_text:
            return np.zeros(table.height, bool)
        is_blank = recipe_of(self.sets[0]).is_blank if self.sets else lambda pair: not pair.text_b.strip()
        texts, text_of = distinct(table.select(Pair._fields), Pair._fields)
        each = map(Pair._make, texts.iter_rows())
        return np.array([pair.traits.has_prompt and is_blank(pair) for pair in each], bool)[text_of]

    def _with_blanks(self, evidence: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
        """Give blank answers the lowest grade by rule, whatever the features. Unread ones keep their flag."""
        flag = pl.coalesce(
            unread(table), pl.when(pl.Series(self._blank(table))).then(pl.lit(Flag.BLANK.value))
        )
        return evidence.with_columns(
            reason=pl.coalesce(flag, "reason"),
            lowest=pl.when(flag.is_null()).then("lowest").otherwise(1.0),
            highest=pl.when(flag.is_null()).then("highest").otherwise(0.0),
        )


def _on_unit_scale(table: pl.DataFrame, scale: LabelRange) -> np.ndarray:
    is_ranked, points = table["task"].is_in(having("ranked")).to_numpy(), table[VERDICT].to_numpy()
    maxima = table.get_column(
        "max_points", default=pl.Series([None] * table.height, dtype=pl.Float64)
    ).to_numpy()
    low, span = np.where(is_ranked, 0.0, scale.low), np.where(is_ranked, 1.0, scale.spans(maxima))
    if len(bad := np.flatnonzero(((points < low) | (points > low + span)) & (is_ranked | scale.bounded))):
        row = int(bad[0])
        raise CellError(
            row,
            VERDICT,
            f"the verdict {points[row]:g} is outside the labels' range, {low[row]:g} to "
            f"{low[row] + span[row]:g}. Give the verdicts on that scale, or as percentages.",
        )
    return (points - low) / span


def _numbers(pairs: pl.DataFrame, name: str) -> pl.Series:
    if name == "label":
        raise InputError("The label cannot be a feature of itself. Leave it out of the features.")
    check_choice("feature set or column of the data:", name, [*SETS, *pairs.columns])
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
