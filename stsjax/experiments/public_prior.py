"""The shipped prior's recipe, with the option to hold data out of it."""

import json

import jax
import polars as pl

from stsjax import tasks
from stsjax.errors import InputError
from stsjax.experiments.folds import Corpus
from stsjax.experiments.retrieval import pretrain_retrieval
from stsjax.fitting.pretraining import fit_prior
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.shipped import ShippedFile


def shipped_prior(task: str, public: Corpus, inputs: Inputs, device: jax.Device) -> str:
    """The JSON of one task's file in `stsjax/model/shipped`, with numbers to six digits."""
    if tasks.TASKS[task].of_lists:
        prior = pretrain_retrieval(public.pairs.filter(task="sts"), inputs, device)
    else:
        prior = pretrain_without(public, task, None, device)
    rounded = json.loads(json.dumps(prior), parse_float=lambda number: float(f"{float(number):.6g}"))
    return json.dumps(ShippedFile(fingerprint=inputs.fingerprints()[0], prior=rounded))


def pretrain_without(
    public: Corpus, task: str, unseen: pl.DataFrame | None, device: jax.Device
) -> PretrainedPrior:
    """Fit one task's prior on the public data, leaving out what it will be tested on.

    Args:
        public: All the public pairs.
        task: The task's name.
        unseen: The pairs under test, or None. Their domains are left out, and for STS so are the same sets
            of other years. For ranking, TrecQA's development questions are. Its test questions always are.
        device: Where to sample.
    """
    keep = pl.col("task") == task
    if task == "asr":
        keep &= pl.col("part").is_in(["train", "dev"] if unseen is None else ["train"])
    elif unseen is not None:
        related_by = "family" if task == "sts" else "domain"
        keep &= ~pl.col(related_by).is_in(unseen[related_by].drop_nulls().unique().to_list())
    rows = public.where(keep)
    if not len(rows):
        raise InputError(
            f"The shipped prior has seen all of this {task} data. Use prior=weak, or other data."
        )
    sets = public.pairs[rows].select(pl.col("domain") if task != "asr" else "TrecQA " + pl.col("part"))
    names = sets.to_series().unique().sort().to_list()
    return fit_prior(public.dataset[rows], public.label_range, names, device)
