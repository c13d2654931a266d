"""This module loads the data that an experiment names, as a corpus of labelled pairs."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stsjax import tasks
from stsjax.data import corpora, courses, sources
from stsjax.data.example import example
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs, as_pairs
from stsjax.data.points import from_points
from stsjax.errors import InputError, check_choice
from stsjax.experiments.folds import Corpus
from stsjax.experiments.settings import DataSettings
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.load import read_sheet
from stsjax.sheets.uploads import unread
from stsjax.store import checksum

PUBLIC_SCALE, PASS_FAIL = LabelRange(0.0, 5.0), LabelRange(0.0, 1.0)
ROW = "(row in its table)"  # This column counts from 1.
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
}
# These courses have published splits. Their training sizes count for each question.
COURSES = ("beetle", "scientsbank", "saf")


class Loaded(NamedTuple):
    pairs: pl.DataFrame
    levels: list[str]
    label_range: LabelRange
    checksums: dict[str, str]
    names: Sequence[str] = ()  # the columns by which the user knows a row
    sized_by: str = "domain"  # A training size counts the rows of each value of this column.

    @property
    def identity(self) -> list[pl.Expr]:
        """The columns that identify each row without holding any of its text."""
        return [pl.col(ROW).alias("row"), *map(pl.col, self.names)]

    def corpus(self, inputs: Inputs) -> Corpus:
        """Compute the features. The embeddings stay whole for the baselines, and each model projects them."""
        dataset = inputs.read(inputs.with_best_references(Pairs(self.pairs, self.levels)), project=False)
        return Corpus(self.pairs, dataset, self.label_range, self.sized_by)

    def only(self, condition: pl.Expr) -> "Loaded":
        return self._replace(pairs=self.pairs.filter(condition))


def load(settings: DataSettings, inputs: Inputs) -> Loaded:
    check_choice("data", settings.name, ["example", *PUBLIC, "file"])
    if (settings.part is not None or not settings.references) and settings.name not in COURSES:
        key = "data.part" if settings.references else "data.references"
        raise InputError(f"{key} needs data={', '.join(COURSES[:-1])} or {COURSES[-1]}. Leave it out.")
    if settings.name == "file":
        return _load_file(settings, inputs)
    if settings != DataSettings(settings.name, part=settings.part, references=settings.references):
        raise InputError("data.path and the other keys under `data` need data=file. Add it.")
    loaded = public(settings.name)
    if not settings.references:
        loaded = loaded._replace(pairs=loaded.pairs.drop("references").with_columns(text_a=pl.lit("")))
    if settings.part is None:
        return loaded
    check_choice("data.part", settings.part, loaded.pairs["part"].unique().sort())
    return loaded.only(pl.col("part") == settings.part)


def public(name: str) -> Loaded:
    """Load all the data of a name in `PUBLIC`. Any other name gives the embedded example."""
    loaders = PUBLIC.get(name, {})
    tables = [read() for read in loaders.values()] or [example()]
    numbered = (each.with_columns(pl.int_range(1, pl.len() + 1).alias(ROW)) for each in tables)
    pairs = as_pairs(pl.concat(numbered, how="diagonal"), task=None, levels=["domain"], need_text=True)
    if name not in COURSES:
        return Loaded(pairs, ["domain"], PUBLIC_SCALE, sources.checksums(loaders))
    pairs, scale = pairs.with_columns(course=pl.lit(name)), PASS_FAIL
    if "max_points" in pairs.columns:
        pairs, scale = pairs.with_columns(label=from_points(pl.col("label"), PUBLIC_SCALE)), PUBLIC_SCALE
    return Loaded(pairs, ["domain"], scale, sources.checksums(loaders), sized_by="question")


def _load_file(settings: DataSettings, inputs: Inputs) -> Loaded:
    """Load the labelled rows of the user's file, and convert labels in points to the label range."""
    loaded = read_sheet(
        settings.path,
        task=settings.task,
        levels=settings.levels,
        numeric=inputs.own,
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
    loaded.check_labels(loaded.label_range)
    if not loaded.summary.labelled:
        raise InputError(
            f"{settings.path} has no labels to learn from and test on. Fill in its column `label`, "
            "or name another with +data.columns.label=HEADER."
        )
    above_key = loaded.levels[:-1] if loaded.first.layout.names_questions else loaded.levels
    pairs = loaded.pairs.table.with_columns(pl.Series(ROW, loaded.whole.rows) + 1)
    pairs = _with_domains(pairs, above_key).filter(unread(pairs).is_null()).drop_nulls("label")
    graded = pairs.filter(~pl.col("task").is_in(tasks.having("ranked")))
    scale = loaded.label_range or LabelRange.guess(graded["label"].to_numpy())
    pairs = pairs.with_columns(label=from_points(pl.col("label"), scale))
    names = [role for role in ("id", "grader") if role in loaded.whole.roles]
    if loaded.whole.wide:
        names.append("question")
    return Loaded(pairs, loaded.levels, scale, _checksums(settings.files()), names)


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
