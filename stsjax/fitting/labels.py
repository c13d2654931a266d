"""The labels' scale, and what to say when they carry too little information."""

import numpy as np

from stsjax.errors import InputError, notify
from stsjax.fitting.dataset import Dataset
from stsjax.model.spec import ModelData, ModelSpec, members


def check_proper(spec: ModelSpec, rows: ModelData) -> None:
    """Refuse labels that a line fits exactly: under a uniform prior the noise's posterior is improper."""
    if spec.residual is None:
        return
    noisy = np.array([likelihood.unit_scale for likelihood in spec.likelihoods])[rows.family]
    squares, spare = np.zeros((2, spec.residual.groups.size))
    for group, index in zip(
        spec.residual.group, members(rows.leaf, noisy, len(spec.residual.group)), strict=True
    ):
        if len(index):
            weights, _, rank, _ = np.linalg.lstsq(rows.features[index], rows.label[index])
            squares[group] += np.sum((rows.label[index] - rows.features[index] @ weights) ** 2)
            spare[group] += len(index) - rank
    graded = rows.label[noisy]
    exact = np.flatnonzero((spare > 0) & (squares < 1e-14 * spare))
    if len(exact) or len(np.unique(graded)) == 1:
        name = spec.residual.groups.labels[exact[0]] if len(exact) else ""
        raise InputError(
            f"The labels{f' of {name!r}' if name else ''} are constant, or the features give them exactly, "
            "and the paper's prior has no proper posterior for that. "
            "Add varied labels, or use the prior `weak`."
        )


def warn_if_uninformative(labelled: Dataset) -> None:
    for task in labelled.places["task"].unique(maintain_order=True):
        labels = labelled.label[(labelled.places["task"] == task).to_numpy()]
        if len(labels) == 1:
            notify(f"There is only one {task} label, so the scores rest on the prior. Label more rows.")
        elif labels.min() == labels.max():
            notify(
                f"All {len(labels)} {task} labels are {labels[0]:g}, so they cannot show what sets a good "
                "row apart from a poor one. Label some rows that deserve another score."
            )
