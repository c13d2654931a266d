"""The posterior predictive check and the calibration plot, from held-out predictions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stsjax.evaluation import calibration
from stsjax.evaluation.calibration import LEVEL
from stsjax.report.figures import COLOURS, GREY, Curve, Look, Picture, draw_bars, draw_curves
from stsjax.tasks import TASKS

FEW_ROWS = 50  # With fewer rows, sampling error alone can move a proportion by over 0.1.
_MODEL, _IDEAL = Look(COLOURS[0], "o"), Look(GREY, dashed=True)
_ENDS = np.array([0.0, 1.0])
_LEVELS = np.linspace(0.1, 0.9, 9)
_TICKS = {share: f"{share:.0%}" for share in np.linspace(0, 1, 6)}


class Plot(NamedTuple):
    picture: Picture
    advice: str  # how to read it


class Check(NamedTuple):
    heading: str
    plots: list[Plot]


def check_tasks(held_out: pl.DataFrame, model: str = "", prefix: str = "") -> list[Check]:
    """Return the posterior predictive check and the calibration plot of each task.

    Args:
        held_out: `task`, `label`, `prediction` and `quantiles`, which are null where that is a probability.
        model: The name of the model that made the predictions, for the headings.
        prefix: A prefix for the figures' names, to tell those of several models apart.
    """
    checks = []
    for (task,), rows in held_out.group_by("task", maintain_order=True):
        heading = f"{task.upper()}: {rows.height:,} labels" + (f", predicted by {model}" if model else "")
        if rows.height < FEW_ROWS:
            heading += " (so few say little)"
        checks.append(Check(heading, _plots(rows, task, f"{prefix}{task}")))
    return checks


def _plots(rows: pl.DataFrame, task: str, name: str) -> list[Plot]:
    labels, predictions = rows.select("label", "prediction").to_numpy().T
    if TASKS[task].ranked:
        replicated = calibration.replicate_binary(labels, predictions)
        return [_replication(replicated, task, name), _reliability(labels, predictions, 1, task, name)]
    quantiles = rows["quantiles"].to_numpy()
    replication = _replication(calibration.replicate_grades(labels, quantiles), task, name)
    if len(grades := np.unique(np.append(quantiles, labels).astype(np.float32))) != 2:
        return [replication, _coverage(labels, quantiles, task, name)]
    passed, chances = (
        np.clip((values - grades[0]) / np.ptp(grades), 0, 1) for values in (labels, predictions)
    )
    return [replication, _reliability(passed, chances, grades[1], task, name)]


def _replication(found: calibration.Replication, task: str, name: str) -> Plot:
    replicated = Curve(
        "replicated by the model", _MODEL, found.value, found.expected, (found.lower, found.upper)
    )
    title = f"{task.upper()}: observed and replicated labels"
    return Plot(
        draw_bars(f"check-{name}", title, found.observed, replicated, "Label"),
        "A model that describes the labels has its dots near the tops of the bars. The lines show how far "
        f"chance alone takes them, {LEVEL:.0%} of the time. A bar far from its dot, as where labels pile up "
        "at full marks, speaks for another likelihood or for more labels.",
    )


def _coverage(labels: np.ndarray, quantiles: np.ndarray, task: str, name: str) -> Plot:
    covered = calibration.central_coverage(labels, quantiles, _LEVELS)
    curves = [Curve("this model", _MODEL, _LEVELS, covered), Curve("calibrated", _IDEAL, _ENDS, _ENDS)]
    title = f"{task.upper()}: share of labels inside their intervals"
    return Plot(
        draw_curves(f"calibration-{name}", title, curves, "Probability of the interval", _TICKS, shares=True),
        "Calibrated intervals follow the diagonal. Below it they are too narrow or off centre, and above it "
        "too wide. A label that sits on a bound, such as full marks, counts in part.",
    )


def _reliability(labels: np.ndarray, chances: np.ndarray, top: float, task: str, name: str) -> Plot:
    found = calibration.reliability(labels, chances)
    curves = [
        Curve("this model", _MODEL, found.predicted, found.observed, (found.lower, found.upper)),
        Curve("calibrated", _IDEAL, _ENDS, _ENDS),
    ]
    title = f"{task.upper()}: share of labels that are {top:g}"
    return Plot(
        draw_curves(f"calibration-{name}", title, curves, "Predicted probability", _TICKS, shares=True),
        "Calibrated probabilities follow the diagonal: of the rows that get 80%, four in five come true. "
        f"Each dot is a tenth of the scale, with its {LEVEL:.0%} interval. The expected calibration error, "
        f"the rows' mean distance from the diagonal, is {found.error:.3f}.",
    )
