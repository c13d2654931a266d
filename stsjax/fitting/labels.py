"""This module warns of labels that carry too little information, or refuses them."""

import numpy as np

from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.model.spec import ModelData, ModelSpec, members

EXACT = 1e-14  # a mean squared residual that is only rounding
MIN_NARROW = 5  # Fewer labels than this never count as narrow, since the prior still dominates.
TRIMMED_SHARE = 0.1  # This share of the labels is trimmed as outliers before the rest are judged.
MAX_SPAN, MIN_HIGH = 0.1, 0.75  # Narrow labels span at most the first, or are all at least the second.


def check_proper(spec: ModelSpec, data: ModelData) -> None:
    """Refuse labels that a line fits exactly: under a uniform prior the noise's posterior is improper."""
    if spec.residual is None:
        return
    graded = np.array([each.unit_scale for each in spec.likelihoods])[data.family]
    squares, spare = np.zeros((2, spec.residual.groups.size))
    for group, rows in zip(
        spec.residual.group, members(data.leaf, graded, len(spec.residual.group)), strict=True
    ):
        if len(rows):
            weights, _, rank, _ = np.linalg.lstsq(data.features[rows], data.label[rows])
            squares[group] += np.sum((data.label[rows] - data.features[rows] @ weights) ** 2)
            spare[group] += len(rows) - rank
    exact = np.flatnonzero((spare > 0) & (squares < EXACT * spare))
    if len(exact) or len(np.unique(data.label[graded])) == 1:
        name = spec.residual.groups.labels[exact[0]] if len(exact) else ""
        raise InputError(
            f"The labels{f' of {name!r}' if name else ''} are constant, or the features give them exactly, "
            "and the paper's prior has no proper posterior for that. "
            "Add varied labels, or use the prior `weak`."
        )


def are_narrow(unit: np.ndarray) -> bool:
    """Return whether labels on the unit scale are all high or all much the same, apart from a few.

    Being low does not itself make labels narrow, since a guessed range can reach far too high.
    """
    if len(unit) < MIN_NARROW or set(unit.tolist()) == {0, 1}:  # passes and fails span the whole range
        return False
    ordered, trimmed = np.sort(unit), int(TRIMMED_SHARE * len(unit))
    spans = ordered[-trimmed - 1 :] - ordered[: trimmed + 1]  # the range after each way of trimming
    return bool(ordered[trimmed] >= MIN_HIGH or spans.min().round(9) <= MAX_SPAN)


def warn_if_narrow(labelled: Dataset, label_range: LabelRange) -> None:
    """Give a notice for each task whose labels are narrow. `warn_if_uninformative` covers equal ones."""
    for task, rows in labelled.by_task():
        labels = labelled.label[rows]
        if not task.ranked and are_narrow(label_range.to_unit(labels)) and np.ptp(labels):
            notify(
                f"All {len(labels)} {task.name} labels, or nearly all, are close to {np.median(labels):g}, "
                "so they say little of rows unlike the labelled ones. Label some that deserve another score."
            )


def warn_if_uninformative(labelled: Dataset) -> None:
    for task, rows in labelled.by_task():
        labels = labelled.label[rows]
        if len(labels) == 1:
            notify(f"There is only one {task.name} label, so the scores rest on the prior. Label more rows.")
        elif labels.min() == labels.max():
            notify(
                f"All {len(labels)} {task.name} labels are {labels[0]:g}, so they cannot show what sets a "
                "good row apart from a poor one. Label some rows that deserve another score."
            )
