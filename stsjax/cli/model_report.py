"""What the page about a saved model shows, gathered from the model and, if they are given, from answers."""

import argparse
from pathlib import Path

import polars as pl

from stsjax.cli import flags
from stsjax.cli.explanations import explain
from stsjax.cli.source import read
from stsjax.errors import InputError
from stsjax.fitting.fitted import FittedModel
from stsjax.inference.diagnostics import AFTER_DIVERGENCES
from stsjax.inference.groups import to_tree
from stsjax.report.model import ModelView
from stsjax.scoring import storage
from stsjax.scoring.scorer import Scorer


def view(args: argparse.Namespace) -> ModelView:
    path: Path = args.source
    # With no answers to explain, the model needs no encoder.
    scorer = flags.load_scorer(path, args) if args.input else Scorer.of(storage.read(path))
    if (model := scorer.result_.model) is None:
        raise InputError(f"{path} has learned from no labels, so there is nothing to show. Fit it on some.")
    notes = []
    if not model.posterior.diagnostics.converged:
        notes.append("The fit has not converged, so its scores and intervals may be off.")
    if model.posterior.diagnostics.divergences:
        notes.append(AFTER_DIVERGENCES)
    answers, answers_note = (
        explain(scorer.result_, read(args, scorer).sheet, args) if args.input else ([], "")
    )
    left_out = scorer.result_.held_out
    if (held_out := None if left_out is None else left_out.table()) is not None:
        # Whole grades give many intervals one width. Of those, the least certain label comes first.
        width, deviation = (pl.col("upper") - pl.col("lower")).round(9), pl.col("quantiles").arr.std()
        held_out = held_out.with_columns(priority=pl.struct(width, deviation).rank("dense"))
    return ModelView(
        title=path.name,
        facts=_facts(scorer, model),
        posterior=to_tree(model.posterior),
        notes=notes,
        cross_validation=held_out,
        answers=answers,
        answers_note=answers_note,
    )


def _facts(scorer: Scorer, model: FittedModel) -> dict[str, str]:
    """What a person would ask about a model, in words."""
    result = scorer.result_
    facts = {
        "Task": ", ".join(scorer.tasks_),
        "Labels": f"{len(result.queries or result.labelled):,}",
        "Scale": "{:g} to {:g}".format(*scorer.label_range_) if len(result.labelled.graded()) else "",
        "Levels": ", ".join(scorer.levels_),
        "Features": ", ".join(scorer.feature_names),
        "Encoder": str(scorer.encoder) if any("encoder" in each for each in result.fingerprints) else "",
        "Model": scorer.model,
        "Likelihood": ", ".join(each.name for each in model.design.spec.likelihoods),
        "Prior": scorer.prior_.name,
        "Sampling": f"{scorer.sampler}, {model.posterior.diagnostics}",
    }
    return {name: fact for name, fact in facts.items() if fact}
