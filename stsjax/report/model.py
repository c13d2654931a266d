"""The report on a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xarray

from stsjax.report.checks import check_tasks
from stsjax.report.page import write_page
from stsjax.report.review import assess
from stsjax.report.tables import cap_note
from stsjax.report.weights import summarise_weights

MAX_ANSWERS = 50


@dataclass(frozen=True, kw_only=True)
class ExplainedAnswer:
    reference: str
    answer: str
    prediction: float
    lower: float
    upper: float
    matched: Sequence[str]  # words of the reference
    missed: Sequence[str]
    parts: Mapping[str, float]  # each feature's signed part; they sum to the prediction
    prompt: str | None = None
    label: float | None = None
    review: str | None = None

    @property
    def largest_parts_first(self) -> list[tuple[str, float]]:
        return sorted(self.parts.items(), key=lambda part: -abs(part[1]))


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
        answers=view.answers[:MAX_ANSWERS],
        answers_note=cap_note(len(view.answers), MAX_ANSWERS, "answers"),
        weights=summarise_weights(view.posterior["posterior"].to_dataset()),
    )
