"""This module reads a user's table as a model needs it, and checks its labels against that model."""

from typing import Any

from stsjax.config import AUTO, Settings
from stsjax.data.frames import to_polars
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs
from stsjax.errors import InputError, check_choice, notify
from stsjax.features.sets import SETS
from stsjax.fitting.fit import Fit
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.training import check_likelihood
from stsjax.sheets.load import Source, is_path, read_sheet
from stsjax.sheets.names import slug
from stsjax.sheets.scale import PERCENT
from stsjax.sheets.sheet import Sheet

State = Fit | Settings  # Settings stand for a model that has not been fitted.


def settings_of(state: State) -> Settings:
    return state.settings if isinstance(state, Fit) else state


def read(
    state: State,
    source: Source,
    *,
    task: str | None = None,
    default_task: str | None = None,
    label_range: Any = None,
    **options: Any,
) -> Sheet:
    """Read a table for a model. A fitted model supplies the levels, and the task if the table names none.

    The keywords are those of `read_sheet`.
    """
    settings, fit = settings_of(state), state if isinstance(state, Fit) else None
    inputs, known = (Inputs.of_fit(fit), fit.labelled.tasks) if fit else (Inputs.of(settings), [])
    if fit and fit.of_lists:
        raise InputError(
            "The model was fitted on queries and a list of candidates, and judges a pair only within a list. "
            "Use it with `rank`, or fit a model on labelled pairs."
        )
    # A fitted model's task never overrides a file's own, since the model may have come from someone else.
    is_default = fit is not None and is_path(source)
    sheet = read_sheet(
        source,
        task=task or (None if is_default else settings.task),
        default_task=settings.task or (known[0].name if len(known) == 1 else default_task),
        levels=fit.levels if fit else settings.levels,
        fixed_levels=fit is not None,
        numeric=inputs.own,
        carried=list(inputs.covariates),
        feature_sets=list(SETS),
        need_texts=inputs.reads_text,
        label_range=label_range or settings.label_range,
        **options,
    )
    sheet.states_range = label_range is not None
    stated, maxima = sheet.label_range, sheet.summary.maxima
    if not fit and sheet.is_file and stated and settings.label_range and maxima - {stated.high}:
        raise sheet.misfit(stated, "Leave --range out")
    if len(known) > 1 and not sheet.names_tasks:
        raise InputError(
            f"The model serves {' and '.join(each.name for each in known)}. Give the table a `task` column, "
            "or say which this file is with --task."
        )
    if fit and fit.label_range.low != 0 and maxima - {fit.label_range.high}:
        raise sheet.misfit(fit.label_range, "Fit a model with these maximum points")
    if fit and settings.task and sheet.tasks and sheet.tasks != [settings.task]:
        raise InputError(
            f"The model is for {settings.task} alone, and this file has {', '.join(sheet.tasks)} rows."
        )
    return sheet


def as_sheet(state: State, table: Any, *, read_labels: bool = True, to_learn: bool = False) -> Sheet:
    """Return the sheet that was passed, or read one from a DataFrame, and check that it suits the model.

    Args:
        state: The model.
        table: A sheet, or a Polars or pandas DataFrame with one pair a row.
        read_labels: Whether the labels matter. If so, they are checked against the model's range.
        to_learn: Whether the labels are to be learned. If so, they are checked against its likelihood too.
    """
    sheet = table if isinstance(table, Sheet) else _read_frame(state, table, read_labels, to_learn)
    if isinstance(state, Fit) and sheet.levels != state.levels:
        raise InputError(
            f"The sheet has the levels {sheet.levels}, and the model {state.levels}. "
            "Read it again with this scorer's `read`."
        )
    if read_labels:
        check_labels(state, sheet, scale_of(state, sheet), to_learn)
    return sheet


def scale_of(state: State, sheet: Sheet) -> LabelRange | None:
    """Return the range that a sheet's labels must lie in, or None if it has only been guessed so far."""
    if (
        sheet.label_range
        and isinstance(state, Fit)
        and (state.settings.label_range or len(state.labelled.graded()))
    ):
        return state.label_range
    return sheet.label_range


def check_labels(state: State, sheet: Sheet, label_range: LabelRange | None, to_learn: bool) -> None:
    """Refuse a label outside the range or, if it is to be learned, one that the likelihood cannot give."""
    if label_range is None or not sheet.summary.labelled:
        return
    is_saved = isinstance(state, Fit) and sheet.is_file
    is_in_percent = label_range == PERCENT and sheet.levels[-1:] == ["question"]
    if is_saved and is_in_percent and not (sheet.summary.maxima or sheet.states_range):
        raise InputError(
            "The model works in percent of each question's points. Give the maximum points in a --key, "
            "or --range 0 100 if these labels are percentages."
        )
    sheet.check_labels(label_range, "fit a model on that scale" if is_saved else None)
    if to_learn and settings_of(state).likelihood != AUTO:
        for chunk in sheet.chunks():
            with chunk.locating_errors():
                check_likelihood(Pairs(chunk.pairs), label_range, settings_of(state))


def _read_frame(state: State, table: Any, read_labels: bool, to_learn: bool) -> Sheet:
    table, settings, columns = to_polars(table), settings_of(state), {}
    if "domain" in (settings.levels or ()) and "domain" not in map(slug, table.columns):
        check_choice("level column", "domain", table.columns)
    if isinstance(state, Fit):
        if to_learn and settings.levels is None and not state.levels and "domain" in table.columns:
            notify("The model was first fitted without domains, so it ignores the column `domain`.")
        has_exact_names = state.label_header == "label" and "text_a" in table.columns
        if not to_learn and has_exact_names and "label" not in table.columns:
            columns["label"] = ""  # A column such as `score` is then something else.
    sheet = read(state, table, columns=columns, read_labels=read_labels)
    if sheet.first.wide:
        raise InputError(
            f"The table looks like {sheet.first.layout.title}. Make a row of each answer with "
            "`stsjax.read_pairs`, and pass what that returns."
        )
    if sheet.label_header != "label" and sheet.first.roles.get("text_a") == "text_a":
        notify(
            f"The labels are taken from the column {sheet.label_header!r}. If they are none, add an empty "
            "`label`."
        )
    return sheet
