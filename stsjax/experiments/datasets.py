"""The data that an experiment can name, as a corpus of labelled pairs."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stsjax.data import corpora, sources
from stsjax.data.example import example
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_pairs, check_range
from stsjax.errors import InputError, check_choice
from stsjax.experiments.folds import Corpus
from stsjax.experiments.settings import DataSettings
from stsjax.fitting.dataset import Inputs
from stsjax.sheets.columns import choose_columns, to_pairs
from stsjax.sheets.files import read_table

PUBLIC_SCALE = LabelRange(0.0, 5.0)
WHOLE = {"sts": corpora.sts, "mohler": corpora.mohler, "trecqa": corpora.trecqa}
DOMAINS = {"sts": corpora.sts_domains, "mohler": corpora.mohler_domains, "trecqa": corpora.trecqa_domains}
# The loaders of each name, by the public set that they read.
PUBLIC: dict[str, dict[str, Callable[[], pl.DataFrame]]] = {
    "sts_domains": {"sts": DOMAINS["sts"]},
    "mohler_domains": {"mohler": DOMAINS["mohler"]},
    "trecqa_domains": {"trecqa": DOMAINS["trecqa"]},
    "all_domains": DOMAINS,
    "corpora": WHOLE,
}


class Loaded(NamedTuple):
    pairs: pl.DataFrame
    levels: list[str]
    scale: LabelRange
    checksums: dict[str, str]

    def corpus(self, inputs: Inputs) -> Corpus:
        return Corpus(self.pairs, inputs.read(self.pairs, self.levels)[0], self.scale)


def load(settings: DataSettings, inputs: Inputs) -> Loaded:
    check_choice("data", settings.name, ["example", *PUBLIC, "file"])
    if settings.name == "file":
        return _own(settings, inputs)
    if settings != DataSettings(settings.name):
        raise InputError("data.path, data.task, data.levels and data.label_range need data=file. Add it.")
    loaders = PUBLIC.get(settings.name, {})
    table = pl.concat([read() for read in loaders.values()], how="diagonal") if loaders else example()
    pairs = as_pairs(table, task=None, levels=["domain"], need_text=True)
    return Loaded(pairs, ["domain"], PUBLIC_SCALE, sources.checksums(loaders))


def _own(settings: DataSettings, inputs: Inputs) -> Loaded:
    """The labelled rows of the user's file. Splits go by `domain`, or else by the outermost level."""
    table = read_table(path := Path(settings.path or "").expanduser())
    named = [level for level in settings.levels or [] if level != "task"]
    columns = choose_columns(
        table, task=settings.task, levels=named, numeric=inputs.own, need_texts=bool(inputs.sets)
    )
    levels = named if settings.levels is not None else ["domain"] * ("domain" in columns.roles)
    pairs = as_pairs(to_pairs(table, columns), task=columns.task, levels=levels, need_text=bool(inputs.sets))
    if "domain" not in levels:
        pairs = pairs.with_columns(domain=pl.col(levels[0]) if levels else pl.lit("all"))
    elif (path_to := levels[: levels.index("domain") + 1]) and pairs.n_unique(path_to) > pairs.n_unique(
        "domain"
    ):
        pairs = pairs.with_columns(domain=pl.concat_str(path_to, separator=" / "))  # one name, two parents
    if not pairs["label"].count():
        raise InputError(f"{path} has no labels to learn from and test on. Fill in its column `label`.")
    if settings.label_range is None:
        scale = LabelRange.guess(pairs.filter(pl.col("task") != "asr")["label"].drop_nulls().to_numpy())
    else:
        scale = LabelRange.given(settings.label_range)
        check_range(pairs, scale.low, scale.high)
    return Loaded(pairs.drop_nulls("label"), levels, scale, {path.name: sources.sha256(path)})
