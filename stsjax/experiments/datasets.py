"""The data that an experiment can name, as a corpus of labelled pairs."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stsjax import tasks
from stsjax.data import corpora, courses, sources
from stsjax.data.example import example
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_pairs
from stsjax.data.points import from_points
from stsjax.errors import InputError, check_choice
from stsjax.experiments.folds import Corpus
from stsjax.experiments.settings import DataSettings
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.load import load_pairs
from stsjax.sheets.uploads import unread
from stsjax.store import checksum

PUBLIC_SCALE, PASS_FAIL = LabelRange(0.0, 5.0), LabelRange(0.0, 1.0)
ROW = "(row in its table)"  # from 1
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
# These have published splits. Their training sizes count for each question.
COURSES = ("beetle", "scientsbank", "saf")


class Loaded(NamedTuple):
    pairs: pl.DataFrame
    levels: list[str]
    label_range: LabelRange
    checksums: dict[str, str]
    names: Sequence[str] = ()  # the columns by which the user knows a row
    sized_by: str = "domain"  # as in `Corpus`

    @property
    def identity(self) -> list[pl.Expr]:
        """What finds each row again, with none of its text."""
        return [pl.col(ROW).alias("row"), *map(pl.col, self.names)]

    def corpus(self, inputs: Inputs) -> Corpus:
        """Compute the features. The embeddings stay whole for the baselines, and each model projects them."""
        dataset, _ = inputs._replace(dimensions=None).read(
            inputs.with_best_references(self.pairs), self.levels
        )
        return Corpus(self.pairs, dataset, self.label_range, self.sized_by)

    def only(self, condition: pl.Expr) -> "Loaded":
        return self._replace(pairs=self.pairs.filter(condition))


def load(settings: DataSettings, inputs: Inputs) -> Loaded:
    check_choice("data", settings.name, ["example", *PUBLIC, "file"])
    if (settings.part is not None or not settings.references) and settings.name not in COURSES:
        key = "data.part" if settings.references else "data.references"
        raise InputError(f"{key} needs data={', '.join(COURSES[:-1])} or {COURSES[-1]}. Leave it out.")
    if settings.name == "file":
        return _own(settings, inputs)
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
    """All of the data of a name in `PUBLIC`, or else the embedded example."""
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


def _own(settings: DataSettings, inputs: Inputs) -> Loaded:
    """The labelled rows of the user's file. A label with `max_points` becomes the same share of the range."""
    loaded = load_pairs(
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
    if not loaded.summary.labelled:
        raise InputError(
            f"{settings.path} has no labels to learn from and test on. Fill in its column `label`, "
            "or name another with +data.columns.label=HEADER."
        )
    above_key = loaded.levels[:-1] if loaded.first.layout.names_questions else loaded.levels
    pairs = loaded.pairs.with_columns(pl.Series(ROW, loaded.sheet.rows) + 1)
    pairs = _with_domains(pairs, above_key).filter(unread(pairs).is_null()).drop_nulls("label")
    graded = pairs.filter(~pl.col("task").is_in(tasks.having("ranked")))
    scale = loaded.label_range or LabelRange.guess(graded["label"].to_numpy())
    pairs = pairs.with_columns(label=from_points(pl.col("label"), scale))
    names = [role for role in ("id", "grader") if role in loaded.sheet.roles]
    if loaded.sheet.wide:
        names.append("question")
    return Loaded(pairs, loaded.levels, scale, _checksums(settings.files()), names)


def _with_domains(pairs: pl.DataFrame, levels: list[str]) -> pl.DataFrame:
    """Splits go by `domain`, or else by the outermost level."""
    if "domain" not in levels:
        return pairs.with_columns(domain=pl.col(levels[0]) if levels else pl.lit("all"))
    path = levels[: levels.index("domain") + 1]
    if pairs.n_unique(path) > pairs.n_unique("domain"):  # one name under two parents
        return pairs.with_columns(domain=pl.concat_str(path, separator=" / "))
    return pairs


def _checksums(files: list[str]) -> dict[str, str]:
    """By file name, or by the path as it was given where two files have one name."""
    names = Counter(Path(file).name for file in files)
    return {
        Path(file).name if names[Path(file).name] == 1 else file: checksum(Path(file).expanduser())
        for file in files
    }
