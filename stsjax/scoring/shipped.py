"""The priors that public data gave: a file for each feature set and task, in `stsjax/model/shipped`."""

import json
from dataclasses import replace
from importlib import resources
from importlib.resources.abc import Traversable
from typing import NotRequired, TypedDict

import numpy as np
import polars as pl

from stsjax.data.example import example
from stsjax.errors import notify
from stsjax.features.meaning import COLUMNS as CROSS_COLUMNS
from stsjax.features.sets import FeatureSet, extract, fingerprint, mismatches, recipe_of
from stsjax.fitting.course_level import Course
from stsjax.model.prior import PretrainedPrior
from stsjax.tasks import DEFAULT, TASKS

SETS = ("meaning", "encoder", "light")
PARTS = {"encoder": "encoder", "vectors": "word vectors"}  # of a fingerprint, as a notice names them
# For each task and column: the mean and the standard deviation on the embedded example.
Gauge = dict[str, dict[str, list[float]]]
MIN_GAUGED = 0.02  # a column with a smaller standard deviation on the example tells nothing of the encoder
OTHER_ENCODER_WIDENING = 2.0  # a factor on the covariance of the weights


class ShippedFile(TypedDict):
    fingerprint: dict[str, str]  # of the features that the prior was fitted on
    prior: PretrainedPrior
    courses: NotRequired[list[Course]]  # that the prior pools, so that an experiment can leave one out


def read(set_name: str) -> dict[str, ShippedFile]:
    """A feature set's files, by task. A set with no shipped prior has none."""
    files = {task: _file(set_name, task) for task in TASKS}
    return {task: json.loads(file.read_bytes()) for task, file in files.items() if file.is_file()}


def priors(feature_set: FeatureSet) -> dict[str, PretrainedPrior]:
    """The set's priors by task, made to fit the user's own encoder, word vectors or cross-encoder."""
    files, plain = read(feature_set.name), replace(feature_set, cross_encoder=None)
    found = {task: file["prior"] for task, file in files.items()}
    likeness = recipe_of(plain).for_likeness(plain)
    if "cross_encoder" in fingerprint(feature_set):
        uncrossed = read(likeness.name)
        found = {
            task: own if _fills(feature_set, task, own) else uncrossed[task]["prior"]
            for task, own in found.items()
        }
    if not (other := {part for file in files.values() for part in mismatches(file["fingerprint"], plain)}):
        return found
    for part in other & set(PARTS):
        notify(
            f"The shipped prior was learned with the default {PARTS[part]}, and is rescaled to fit yours. "
            "Expect a larger error until there are labels."
        )
    usual, own = json.loads(_file(likeness.name, "gauge").read_bytes()), gauge(likeness)
    gauged = {task: task if task in own else DEFAULT.name for task in found}
    return {task: _regauged(prior, usual[gauged[task]], own[gauged[task]]) for task, prior in found.items()}


def gauge(feature_set: FeatureSet) -> Gauge:
    """Encoders order pairs much alike, on scales of their own. The embedded example shows those scales."""
    return {
        task: {
            column.name: [np.mean(column.to_numpy()), np.std(column.to_numpy())]
            for column in extract(pairs, feature_set).columns
        }
        for (task,), pairs in _example().group_by("task", maintain_order=True)
    }


def _regauged(
    prior: PretrainedPrior, usual: dict[str, list[float]], own: dict[str, list[float]]
) -> PretrainedPrior:
    """The prior under which the example's standardised columns have their usual means and deviations."""
    centre, width = list(prior["centre"]), list(prior["width"])
    for at, name in enumerate(prior["columns"]):
        if name in usual and min(usual[name][1], own[name][1]) >= MIN_GAUGED:
            (usual_mean, usual_sd), (own_mean, own_sd) = usual[name], own[name]
            centre[at] = own_mean + (centre[at] - usual_mean) * own_sd / usual_sd
            width[at] *= own_sd / usual_sd
    covariance = OTHER_ENCODER_WIDENING * np.array(prior["covariance"])
    result = prior | {"centre": centre, "width": width, "covariance": covariance.tolist()}
    if "latent" in prior:
        result["latent"] = _regauged(prior["latent"], usual, own)
    if "pass_fail" in prior:
        result["pass_fail"] = _regauged(prior["pass_fail"], usual, own)
    return result


def _fills(feature_set: FeatureSet, task: str, prior: PretrainedPrior) -> bool:
    """Whether the user's cross-encoder is of the default's kind for the task: it fills the same columns."""
    pair = _example().head(1).with_columns(task=pl.lit(task))
    own = extract(pair, feature_set).columns.row(0, named=True)
    used = dict(zip(prior["columns"], prior["centre"], strict=True))
    return all(own[name] for name in CROSS_COLUMNS if used.get(name))


def _example() -> pl.DataFrame:
    return example().with_columns(pl.col("prompt").fill_null(""))


def _file(set_name: str, name: str) -> Traversable:
    return resources.files("stsjax.model") / "shipped" / set_name / f"{name}.json"
