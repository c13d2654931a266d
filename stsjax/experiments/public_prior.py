"""The shipped prior's recipe, with the option to hold data out of it."""

import jax
import polars as pl

from stsjax.errors import InputError
from stsjax.experiments.folds import Corpus
from stsjax.fitting.beliefs import Lessons
from stsjax.fitting.pretraining import teach


def teach_without(public: Corpus, task: str, unseen: pl.DataFrame | None, device: jax.Device) -> Lessons:
    """The lesson of the public data on one task, less the domains of the pairs `unseen` and their siblings.

    TrecQA's test questions never teach, and its development questions only if no ranking pair is unseen.
    """
    keep = pl.col("task") == task
    if task == "asr":
        keep &= pl.col("part").is_in(["train", "dev"] if unseen is None else ["train"])
    elif unseen is not None:
        kin = "family" if task == "sts" else "domain"
        keep &= ~pl.col(kin).is_in(unseen[kin].drop_nulls().unique().to_list())
    rows = public.where(keep)
    if not len(rows):
        raise InputError(
            f"The shipped prior has seen all of this {task} data. Use prior=weak, or other data."
        )
    taught_by = public.pairs[rows].select(pl.col("domain") if task != "asr" else "TrecQA " + pl.col("part"))
    return {
        task: teach(
            public.examples[rows], public.scale, taught_by.to_series().unique().sort().to_list(), device
        )
    }
