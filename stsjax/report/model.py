"""The report on a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xarray

from stsjax.report.answers import ExplainedAnswer, names_in_order
from stsjax.report.checks import check_tasks
from stsjax.report.page import write_page
from stsjax.report.review import assess
from stsjax.report.weights import summarise_weights


@dataclass(frozen=True, kw_only=True)
class ModelView:
    """What the page says about a model.

    `cross_validation` has `label, prediction, lower, upper, priority`, where a higher priority is reviewed
    sooner. Its bounds are null where they are not bounds on the label. With `task` and `quantiles`, the
    page checks the predictive distributions too.
    """

    title: str
    facts: Mapping[str, str]
    posterior: xarray.DataTree
    notes: Sequence[str] = ()
    cross_validation: pl.DataFrame | None = None
    answers: Sequence[ExplainedAnswer] = ()
    answers_note: str = ""


def write_model_report(view: ModelView, out: Path) -> Path:
    """Write one self-contained page about a model, and return its path."""
    held_out = view.cross_validation
    checks = check_tasks(held_out) if held_out is not None and "quantiles" in held_out else []
    return write_page(
        "model.html",
        out,
        title=view.title,
        notes=view.notes,
        facts=view.facts,
        review=None if held_out is None or held_out.is_empty() else assess(held_out),
        checks=checks,
        script_file="answers.js" if view.answers else None,
        answers=view.answers,
        answers_note=view.answers_note,
        students=names_in_order(answer.student for answer in view.answers),
        questions=names_in_order(answer.question for answer in view.answers),
        weights=summarise_weights(view.posterior["posterior"].to_dataset()),
    )
