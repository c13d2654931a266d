"""This module gathers and writes the page about a fitted model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from stsjax import storage
from stsjax.api.explanations import explain
from stsjax.api.scorer import Scorer, load
from stsjax.data.pairs import VERDICT
from stsjax.errors import InputError
from stsjax.evaluation.held_out import entry_names, judge_queries
from stsjax.evaluation.judge import disagreements, in_words
from stsjax.fitting.fit import Fit
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.inference.diagnostics import divergence_advice
from stsjax.inference.groups import to_tree
from stsjax.report.lists import assess_list, write_list_report
from stsjax.report.model import ModelView, write_model_report
from stsjax.scoring.reading import as_sheet
from stsjax.sheets.ranking import Ranking


def write_page(
    source: Scorer | Path, out: Path, title: str, answers: Any, step: float | None, tolerance: float
) -> None:
    """Write the page about a scorer or a model file. `write_report` has the arguments."""
    if isinstance(source, Path):  # With no texts to read, the model needs no encoder.
        has_texts = answers is not None and not (isinstance(answers, Ranking) and answers.queries.is_empty())
        source = load(source) if has_texts else Scorer.of(storage.read(source))
    fit = source.result_
    if fit.model is None:
        raise InputError(f"{title} has learned from no labels, so there is nothing to show. Fit it on some.")
    view = ModelView(
        title=title,
        facts=_facts(source, fit.model),
        posterior=to_tree(fit.model.posterior),
        notes=_notes(fit.model, fit.settings.model_name),
    )
    if fit.queries is None:
        if isinstance(answers, Ranking):
            raise InputError(f"--candidates is for a model of a list, and {title} scores single pairs.")
        explained, note = (
            ([], "") if answers is None else explain(fit, as_sheet(fit, answers), step, tolerance)
        )
        held_out = _held_out(fit)
        if held_out is not None and VERDICT in held_out:
            numbers = held_out.select("label", "prediction", VERDICT).drop_nulls().to_numpy().T
            view = replace(
                view, notes=[*view.notes, in_words(disagreements(*fit.label_range.to_unit(numbers)))]
            )
        write_model_report(
            replace(view, cross_validation=held_out, answers=explained, answers_note=note), out
        )
        return
    if not isinstance(answers, Ranking | None):
        raise InputError("The queries need their list. Read both with `stsjax.read_list`.")
    judged, origin = fit.queries.held_out, "the labelled ones, each ranked as if it had no label"
    if answers and answers.queries.height:
        judged, origin = judge_queries(fit, answers), f"those of {answers.asked.source}"
    write_list_report(view, assess_list(judged, entry_names(answers) if answers else None, origin), out)


def _held_out(fit: Fit) -> pl.DataFrame | None:
    if (held_out := fit.held_out) is None:
        return None
    table = held_out.table().with_columns(
        held_out.rows.groups["task"], quantiles=held_out.predictive.quantiles()
    )
    if held_out.rows.judged is not None:
        table = table.with_columns(verdict=fit.label_range.from_unit(held_out.rows.judged)).fill_nan(None)
    # Whole grades give many intervals one width. Of those, the least certain label comes first.
    width, deviation = (pl.col("upper") - pl.col("lower")).round(9), pl.col("quantiles").arr.std()
    return table.with_columns(priority=pl.struct(width, deviation).rank("dense"))


def _notes(model: TreePosterior, name: str) -> list[str]:
    diagnostics, notes = model.posterior.diagnostics, []
    if not diagnostics.converged:
        notes.append("The fit has not converged, so its scores and intervals may be off.")
    return [*notes, divergence_advice(name)] if diagnostics.divergences else notes


def _facts(scorer: Scorer, model: TreePosterior) -> dict[str, str]:
    """Answer in words what a person would ask about a model."""
    fit, settings = scorer.result_, scorer.result_.settings
    facts = {
        "Task": ", ".join(scorer.tasks_),
        "Labels": f"{len(fit.queries or fit.labelled):,}",
        "Scale": "{:g} to {:g}".format(*fit.label_range) if len(fit.labelled.graded()) else "",
        "Levels": ", ".join(fit.levels),
        "Features": ", ".join(settings.feature_names),
        "Encoder": str(settings.encoder) if any("encoder" in each for each in fit.fingerprints) else "",
        "Judge": settings.judge.model
        if settings.judge
        else ""
        if fit.labelled.judged is None
        else "a column of verdicts",
        "Model": settings.model_name,
        "Likelihood": ", ".join(each.name for each in model.design.spec.likelihoods),
        "Prior": fit.prior.name,
        "Sampling": f"{settings.sampler_value.name}, {model.posterior.diagnostics}",
    }
    return {name: fact for name, fact in facts.items() if fact}
