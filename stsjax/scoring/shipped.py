"""This module reads the shipped priors. `stsjax/model/shipped` has a file for each feature set and task."""

import json
from collections.abc import Sequence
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
from stsjax.model.prior import PretrainedPrior
from stsjax.tasks import DEFAULT, STS, TASKS

SETS = ("meaning", "encoder", "light")
PARTS = {"encoder": "encoder", "vectors": "word vectors"}  # how a notice names a fingerprint's parts
# A gauge holds, for each task and column, the mean and the standard deviation on the embedded example.
Gauge = dict[str, dict[str, list[float]]]
MIN_GAUGED = 0.02  # a column with a smaller standard deviation on the example tells nothing of the encoder
OTHER_ENCODER_WIDENING = 2.0  # a factor on the covariance of the weights


DUPLICATES = "duplicates"  # names the file of the prior for duplicates, as a task names its own
TRUSTED = ("relevance", "cosine")  # For ranking, the first of these that the features have is trusted most.


class Course(TypedDict):
    """This holds the fit of one public course, from which the prior for grading is pooled."""

    name: str
    pass_fail: bool
    fit: PretrainedPrior
    column_covariance: list[list[float]]


class ShippedFile(TypedDict):
    fingerprint: dict[str, str]  # It identifies the features that the prior was fitted on.
    prior: PretrainedPrior
    courses: NotRequired[list[Course]]  # The pooled courses are kept, so that one can be left out.


def read(set_name: str) -> dict[str, ShippedFile]:
    """Return a feature set's files by task. A set with no shipped prior has none."""
    files = {task: _file(set_name, task) for task in TASKS}
    return {task: json.loads(file.read_bytes()) for task, file in files.items() if file.is_file()}


def priors(feature_set: FeatureSet) -> dict[str, PretrainedPrior]:
    """Return the set's priors by task, adapted to the user's encoder, word vectors or cross-encoder."""
    files, plain = read(feature_set.name), replace(feature_set, cross_encoder=None)
    found = {task: file["prior"] for task, file in files.items()}
    likeness = recipe_of(plain).for_likeness(plain)
    if "cross_encoder" in fingerprint(feature_set):
        uncrossed = read(likeness.name)
        found = {
            task: own if _fills_same_columns(feature_set, task, own) else uncrossed[task]["prior"]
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


def for_duplicates(feature_set: FeatureSet) -> PretrainedPrior | None:
    """Return the prior for duplicates, if the set has one, rescaled as its prior for STS is."""
    if not (own := priors(feature_set).get(STS.name)):
        return None
    for name in SETS[SETS.index(feature_set.name) :]:
        usual = read(name)[STS.name]["prior"]
        if usual["columns"] == own["columns"]:  # A cross-encoder of another kind leaves the encoder's.
            break
    return _rescaled(json.loads(_file(name, DUPLICATES).read_bytes())["prior"], _scales(usual), _scales(own))


def trusted_column(columns: Sequence[str]) -> str:
    """Return the column that ranks best on its own, or else the first one."""
    return next(name for name in (*TRUSTED, *columns) if name in columns)


def gauge(feature_set: FeatureSet) -> Gauge:
    """Measure each column's mean and standard deviation on the embedded example.

    Encoders order pairs much alike but on different scales, and this shows those scales.
    """
    return {
        task: {
            column.name: [np.mean(column.to_numpy()), np.std(column.to_numpy())]
            for column in extract(pairs, feature_set).columns
        }
        for (task,), pairs in _example().group_by("task", maintain_order=True)
    }


def _scales(prior: PretrainedPrior) -> dict[str, list[float]]:
    return {
        name: scale for name, *scale in zip(prior["columns"], prior["centre"], prior["width"], strict=True)
    }


def _rescaled(
    prior: PretrainedPrior, usual: dict[str, list[float]], own: dict[str, list[float]]
) -> PretrainedPrior:
    """Adapt the prior's standardisation from the `usual` means and deviations to the `own` ones."""
    centre, width = list(prior["centre"]), list(prior["width"])
    for at, name in enumerate(prior["columns"]):
        if name in usual and min(usual[name][1], own[name][1]) >= MIN_GAUGED:
            (usual_mean, usual_sd), (own_mean, own_sd) = usual[name], own[name]
            centre[at] = own_mean + (centre[at] - usual_mean) * own_sd / usual_sd
            width[at] *= own_sd / usual_sd
    return prior | {"centre": centre, "width": width}


def _regauged(
    prior: PretrainedPrior, usual: dict[str, list[float]], own: dict[str, list[float]]
) -> PretrainedPrior:
    """Rescale and widen a prior, and those that it holds, for another encoder's columns."""
    covariance = OTHER_ENCODER_WIDENING * np.array(prior["covariance"])
    result = _rescaled(prior, usual, own) | {"covariance": covariance.tolist()}
    if "latent" in prior:
        result["latent"] = _regauged(prior["latent"], usual, own)
    if "pass_fail" in prior:
        result["pass_fail"] = _regauged(prior["pass_fail"], usual, own)
    return result


def _fills_same_columns(feature_set: FeatureSet, task: str, prior: PretrainedPrior) -> bool:
    """Return whether the user's cross-encoder fills the columns that the default fills for this task."""
    pair = _example().head(1).with_columns(task=pl.lit(task))
    own = extract(pair, feature_set).columns.row(0, named=True)
    used = dict(zip(prior["columns"], prior["centre"], strict=True))
    return all(own[name] for name in CROSS_COLUMNS if used.get(name))


def _example() -> pl.DataFrame:
    return example().with_columns(pl.col("prompt").fill_null(""))


def _file(set_name: str, name: str) -> Traversable:
    return resources.files("stsjax.model") / "shipped" / set_name / f"{name}.json"
