"""What to say when the labels carry too little information."""

import numpy as np

from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.model.spec import ModelData, ModelSpec, members

EXACT = 1e-14  # a mean squared residual that is only rounding
MIN_NARROW = 5  # labels: fewer leave the prior its say, however alike they are
STRAYS = 0.1  # the share of labels that may lie elsewhere, and leave the rest narrow
SLIVER, TOP = 0.1, 0.75  # on the unit scale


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
    """Whether labels on the unit scale are high, or much the same, but for a few.

    Labels that are all low do not count as such, since a guessed range can be far too long at the top.
    """
    if len(unit) < MIN_NARROW or set(unit.tolist()) == {0, 1}:  # passes and fails span the whole range
        return False
    ordered, strays = np.sort(unit), int(STRAYS * len(unit))
    spans = ordered[-strays - 1 :] - ordered[: strays + 1]  # of each run that leaves out that many
    return bool(ordered[strays] >= TOP or spans.min().round(9) <= SLIVER)


def warn_if_narrow(labelled: Dataset, label_range: LabelRange) -> None:
    """Labels that are all the same have a notice of their own, in `warn_if_uninformative`."""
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
