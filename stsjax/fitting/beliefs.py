"""What the better model believes before it sees the user's labels: `weak`, and what `shipped` adds to it."""

import json
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.errors import notify
from stsjax.fitting.dataset import Inputs
from stsjax.model.priors import Belief
from stsjax.model.spec import LogNormal

# Medians of the weak prior's scales, for the bias and for each standardised feature. Graded labels span
# [0, 1]; binary ones are on the logit scale. docs/model.md says how they were chosen.
SCALE = {"graded": (0.7, 0.04), "binary": (3.0, 0.6)}
SPREAD = {"graded": (0.05, 0.015), "binary": (0.5, 0.15)}
DOUBT = 0.6  # the standard deviation of their logarithms
NOISE = LogNormal(np.log(0.1), 0.4)
AMPLITUDE = LogNormal(np.log(0.1), 0.4)
STRICTNESS = "strictness"


class Lesson(TypedDict):
    """What public data taught about one task. Weights start with the bias, then follow `columns`."""

    columns: list[str]
    centre: list[float]  # of each column, for standardising
    width: list[float]
    mean: list[float]  # of the task's weights
    covariance: list[list[float]]
    spread: list[list[float]]  # the loc and the scale of log-normals, as in `Belief`
    noise: list[float]  # empty for ranking, like the amplitude
    amplitude: list[float]
    taught_by: list[str]
    strictness: NotRequired[list[float]]  # the loc and the scale of the log-normal on that weight's scale


Lessons = dict[str, Lesson]


class Standardizer(NamedTuple):
    centre: Float[np.ndarray, " column"]
    width: Float[np.ndarray, " column"]

    @classmethod
    def fit(cls, columns: pl.DataFrame, lesson: Lesson | None) -> "Standardizer":
        """The lesson's numbers for the columns that it knows, and the labelled rows' for the rest."""
        values = columns.to_numpy() if columns.height else np.zeros((1, columns.width))
        centre, width = values.mean(axis=0), values.std(axis=0)
        flat = width <= 1e-9 * np.abs(centre)
        width[flat] = np.maximum(np.abs(centre[flat]), 1.0)
        if lesson:
            known = [columns.columns.index(name) for name in lesson["columns"]]
            centre[known], width[known] = lesson["centre"], lesson["width"]
        return cls(centre, width)


def lessons_for(inputs: Inputs) -> Lessons:
    """The shipped prior of the leading feature set, with a notice of the features that it does not know."""
    lessons: Lessons = {}
    unknown = [feature_set.name for feature_set in inputs.sets] + list(inputs.own)
    for fingerprint in inputs.fingerprints()[:1]:
        file = resources.files("stsjax.model") / "shipped" / f"{fingerprint['set']}.json"
        shipped = json.loads(file.read_text(encoding="utf-8")) if file.is_file() else None
        if shipped and shipped["fingerprint"].items() <= fingerprint.items():
            lessons = shipped["tasks"]
            unknown[:1] = ["cross_encoder"] if "cross_encoder" in fingerprint else []
        elif shipped:
            unknown[0] += " (with another model than the default)"
    if unknown:
        notify(
            f"The shipped prior does not know these features, which get the weak one: {', '.join(unknown)}."
        )
    return lessons


def strictness(columns: pl.DataFrame, lesson: Lesson) -> Float[np.ndarray, " pair"]:
    """Minus the marks that the lesson's grader would take off, and a quarter of the range more.

    It is one more feature: the larger its weight, the lower and the wider a grader marks.
    """
    standard = (columns.select(lesson["columns"]).to_numpy() - lesson["centre"]) / lesson["width"]
    return np.minimum(lesson["mean"][0] + standard @ lesson["mean"][1:], 1.0) - 1.25


def belief(
    task: str, columns: Sequence[str], lesson: Lesson | None, *, has_children: bool, has_labels: bool
) -> Belief:
    """The weak belief, overwritten by the lesson for the weights that it knows."""
    kind, size = "binary" if task == "asr" else "graded", len(columns) + 1
    scale, spread = (
        LogNormal(np.log([bias] + [other] * len(columns)), np.full(size, DOUBT))
        for bias, other in (SCALE[kind], SPREAD[kind])
    )
    anchor = np.zeros((size, size + 1))
    if lesson is None:
        return Belief(scale, anchor, spread, NOISE, AMPLITUDE)
    known = [0, *(1 + columns.index(name) for name in lesson["columns"])]
    spread.loc[known], spread.scale[known] = lesson["spread"]
    covariance = np.array(lesson["covariance"])
    if not has_children:  # the task's node is then the user's one domain, and as free as a domain
        covariance += np.diag(np.exp(2 * spread.loc + 2 * spread.scale**2)[known])
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    anchor[np.ix_(known, [*known, size])] = np.column_stack([whiten, whiten @ lesson["mean"]])
    # The lesson has already shrunk these weights toward zero, so their scale steps aside.
    scale.loc[known], scale.scale[known] = np.log(10 * SCALE[kind][0]), 0.1
    if "strictness" in lesson:
        loc, doubt = lesson["strictness"]
        # Without labels only the scale's mean square matters, and draws from so long a tail would miss it.
        scale.loc[-1], scale.scale[-1] = (loc, doubt) if has_labels else (loc + doubt**2, 0.01)
    return Belief(
        scale,
        anchor,
        spread,
        LogNormal(*lesson["noise"] or NOISE),
        LogNormal(*lesson["amplitude"] or AMPLITUDE),
    )
