"""This module loads the data that an experiment names, as a corpus of labelled pairs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stsjax import tasks
from stsjax.data import corpora, courses, judged, sources
from stsjax.data.covariates import as_covariate
from stsjax.data.example import example
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs, as_name, as_pairs
from stsjax.data.points import from_points
from stsjax.data.splits import unit_names
from stsjax.errors import InputError, check_choice, notify
from stsjax.experiments.folds import TEST, Corpus
from stsjax.experiments.settings import DataSettings
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.load import read_sheet
from stsjax.sheets.sheet import Sheet
from stsjax.sheets.uploads import unread
from stsjax.store import checksum

PUBLIC_SCALE, PASS_FAIL = LabelRange(0.0, 5.0), LabelRange(0.0, 1.0)
ROW = "(row in its table)"  # This column counts from 1.
ROLES = ("task", "domain", "group", "id", "question", "grader", "prompt", "text_a", "text_b", "max_points")
WHOLE = {"sts": corpora.sts, "mohler": corpora.mohler, "trecqa": corpora.trecqa}
DOMAINS = {"sts": corpora.sts_domains, "mohler": corpora.mohler_domains, "trecqa": corpora.trecqa_domains}
# The loaders of each name, by the public set that they read.
PUBLIC: dict[str, dict[str, Callable[[], pl.DataFrame]]] = {
    "sts_domains": {"sts": DOMAINS["sts"]},
    "mohler_domains": {"mohler": DOMAINS["mohler"]},
    "trecqa_domains": {"trecqa": DOMAINS["trecqa"]},
    "all_domains": DOMAINS,
    "corpora": WHOLE,
    "beetle": {"semeval2013": courses.beetle},
    "scientsbank": {"semeval2013": courses.scientsbank},
    "saf": {"saf": courses.saf},
    "khan": {"khan": judged.khan},
    "nq301": {"nq301": judged.nq301},
}
JUDGED = {"khan": judged.khan, "nq301": judged.nq301}
# The training sizes of these courses count for each question, except in NQ301, whose questions are too small.
COURSES = ("beetle", "scientsbank", "saf", "khan", "nq301")


class Loaded(NamedTuple):
    pairs: pl.DataFrame
    levels: list[str]
    label_range: LabelRange
    checksums: dict[str, str]
    names: Sequence[str] = ()  # the columns by which the user knows a row
    sized_by: str = "domain"  # A training size counts the rows of each value of this column.
    group_by: Sequence[str] | None = None  # the columns that make up a domain, if the user has named them

    @property
    def domains(self) -> pl.Series:
        """The name of each row's group in the splits and the metrics, which has no part in the tree."""
        if self.group_by is None:
            return self.pairs["domain"]
        names = pl.DataFrame([as_name(self.pairs[name]) for name in self.group_by])
        joined = (
            names.select(pl.concat_str(pl.all(), separator=" / ")).to_series() if self.group_by else "all"
        )
        return self.pairs.with_columns(domain=pl.lit(joined))["domain"]

    @property
    def identity(self) -> list[pl.Expr]:
        """The columns that identify each row without holding any of its text."""
        return [pl.col(ROW).alias("row"), *map(pl.col, self.names)]

    def corpus(self, inputs: Inputs) -> Corpus:
        """Compute the features. The embeddings stay whole for the baselines, and each model projects them."""
        inputs = inputs.taking_verdicts(self.pairs, self.label_range)
        dataset = inputs.read(inputs.with_best_references(Pairs(self.pairs, self.levels)), project=False)
        named = self.levels if self.group_by is None else self.group_by
        # The columns that only a model reads are left out, so that no split can depend on them.
        unused = {*self.levels, *inputs.covariates} - {*named, *inputs.own, *ROLES}
        pairs = self.pairs.with_columns(self.domains).drop(unused)
        return Corpus(
            pairs, dataset, self.label_range, self.sized_by if self.group_by is None else "domain", named
        )

    def only(self, condition: pl.Expr) -> "Loaded":
        return self._replace(pairs=self.pairs.filter(condition))


def load(settings: DataSettings, inputs: Inputs) -> Loaded:
    check_choice("data", settings.name, ["example", *PUBLIC, "file"])
    if (settings.part is not None or not settings.references) and settings.name not in COURSES:
        key = "data.part" if settings.references else "data.references"
        raise InputError(f"{key} needs data={', '.join(COURSES[:-1])} or {COURSES[-1]}. Leave it out.")
    if settings.name == "file" and settings.judge:
        raise InputError(
            "data.judge names recorded verdicts. Name a file's own with +data.columns.verdict=HEADER."
        )
    loaded = _load_files(settings, inputs) if settings.name == "file" else _load_public(settings)
    for name in (*(settings.group_by or ()), *settings.covariates):
        check_choice(
            "column", name, [column for column in loaded.pairs.columns if not column.startswith("(")]
        )
    return loaded._replace(
        group_by=None if settings.group_by is None else list(dict.fromkeys(settings.group_by))
    )


def _load_public(settings: DataSettings) -> Loaded:
    shared = {
        key: getattr(settings, key)
        for key in ("part", "references", "judge", "levels", "group_by", "covariates")
    }
    if settings != DataSettings(settings.name, **shared):
        raise InputError("data.path and the other keys about a file need data=file. Add it.")
    loaded = public(settings.name, settings.judge)
    if settings.levels is not None:  # The splits and the metrics still go by the published domains.
        pairs = as_pairs(loaded.pairs, task=None, levels=settings.levels, need_text=True)
        loaded = loaded._replace(pairs=pairs, levels=settings.levels)
    if not settings.references:
        loaded = loaded._replace(pairs=loaded.pairs.drop("references").with_columns(text_a=pl.lit("")))
    if settings.part is None:
        return loaded
    check_choice("data.part", settings.part, loaded.pairs["part"].unique().sort())
    return loaded.only(pl.col("part") == settings.part)


def public(name: str, judge: str | None = None) -> Loaded:
    """Load all the data of a name in `PUBLIC`. Any other name gives the embedded example."""
    loaders = PUBLIC.get(name, {})
    if judge is not None and name not in JUDGED:
        raise InputError(f"data.judge needs data={' or '.join(JUDGED)}, which have recorded verdicts.")
    tables = [JUDGED[name](judge)] if judge else [read() for read in loaders.values()] or [example()]
    numbered = (each.with_columns(pl.int_range(1, pl.len() + 1).alias(ROW)) for each in tables)
    pairs = as_pairs(pl.concat(numbered, how="diagonal"), task=None, levels=["domain"], need_text=True)
    if name not in COURSES:
        return Loaded(pairs, ["domain"], PUBLIC_SCALE, sources.checksums(loaders))
    pairs, scale = pairs.with_columns(course=pl.lit(name)), PASS_FAIL
    if "max_points" in pairs.columns:
        pairs, scale = pairs.with_columns(label=from_points(pl.col("label"), PUBLIC_SCALE)), PUBLIC_SCALE
    return Loaded(
        pairs,
        ["domain"],
        scale,
        sources.checksums(loaders),
        sized_by="domain" if name == "nq301" else "question",
    )


def _load_files(settings: DataSettings, inputs: Inputs) -> Loaded:
    """Load the labelled rows of the user's files, and convert labels in points to the label range."""
    sheet, pairs = _labelled(settings, inputs)
    scale = sheet.label_range
    if settings.test_path:
        own = replace(settings, path=settings.test_path, levels=sheet.levels, labels=[])
        test_sheet, test = _labelled(own, inputs, sheet.tasks[0] if len(sheet.tasks) == 1 else None)
        test_sheet.check_labels(scale)
        _point_out_repeats(pairs, test, settings)
        parts = (rows.with_columns(pl.lit(rows is test).alias(TEST)) for rows in (pairs, test))
        pairs = pl.concat(parts, how="diagonal_relaxed")
    above_key = sheet.levels[:-1] if sheet.first.layout.names_questions else sheet.levels
    if settings.group_by is None:
        pairs = _with_domains(pairs, above_key)
    elif "domain" not in pairs.columns:
        pairs = pairs.with_columns(domain=pl.lit("all"))
    graded = pairs.filter(~pl.col("task").is_in(tasks.having("ranked")))
    scale = scale or LabelRange.guess(graded["label"].to_numpy())
    pairs = pairs.with_columns(label=from_points(pl.col("label"), scale))
    names = [role for role in ("id", "grader") if role in sheet.whole.roles]
    if sheet.whole.wide:
        names.append("question")
    return Loaded(pairs, sheet.levels, scale, _checksums(settings.files()), names)


def _labelled(
    settings: DataSettings, inputs: Inputs, default_task: str | None = None
) -> tuple[Sheet, pl.DataFrame]:
    """Read one file, and return it with its labelled pairs."""
    sheet = read_sheet(
        settings.path,
        task=settings.task,
        default_task=default_task,
        levels=settings.levels,
        numeric=inputs.own,
        carried=[*(settings.group_by or ()), *settings.covariates],
        need_texts=inputs.reads_text,
        label_range=settings.label_range,
        columns=settings.columns,
        key=settings.key,
        key_sheet=settings.key_sheet,
        labels=settings.labels,
        missing=settings.missing,
        zeros_are_grades=settings.zeros_are_grades,
        sheet=settings.sheet,
        encoding=settings.encoding,
    )
    sheet.check_labels(sheet.label_range)
    if not sheet.summary.labelled:
        raise InputError(
            f"{settings.path} has no labels to learn from and test on. Fill in its column `label`, "
            "or name another with +data.columns.label=HEADER."
        )
    pairs = sheet.pairs.table.with_columns(pl.Series(ROW, sheet.whole.rows) + 1)
    with sheet.whole.locating_errors():
        for name in settings.covariates:
            as_covariate(pairs, name, None, sheet.pairs.is_labelled)
    return sheet, pairs.filter(unread(pairs).is_null()).drop_nulls("label")


def _point_out_repeats(train: pl.DataFrame, test: pl.DataFrame, settings: DataSettings) -> None:
    if repeats := unit_names(test).is_in(unit_names(train).drop_nulls().implode()).sum():
        notify(
            f"{repeats:,} of the {test.height:,} rows of {settings.test_path} repeat a pair or a query of "
            f"{settings.path}, which flatters every model that can remember one."
        )


def _with_domains(pairs: pl.DataFrame, levels: list[str]) -> pl.DataFrame:
    """Ensure a column `domain`, by which splits are stratified. It defaults to the outermost level."""
    if "domain" not in levels:
        return pairs.with_columns(domain=pl.col(levels[0]) if levels else pl.lit("all"))
    path = levels[: levels.index("domain") + 1]
    if pairs.n_unique(path) > pairs.n_unique("domain"):  # One name occurs under two parents.
        return pairs.with_columns(domain=pl.concat_str(path, separator=" / "))
    return pairs


def _checksums(files: list[str]) -> dict[str, str]:
    """Return each file's checksum, keyed by its name, or by its path if two files share a name."""
    names = Counter(Path(file).name for file in files)
    return {
        Path(file).name if names[Path(file).name] == 1 else file: checksum(Path(file).expanduser())
        for file in files
    }
