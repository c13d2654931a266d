"""The priors that public data gave: a file for each feature set and task, in `stsjax/model/shipped`."""

import json
from importlib import resources
from typing import TypedDict

from stsjax.model.prior import PretrainedPrior
from stsjax.tasks import TASKS


class ShippedFile(TypedDict):
    fingerprint: dict[str, str]  # of the features that the prior was fitted on
    prior: PretrainedPrior


def read(set_name: str) -> dict[str, ShippedFile]:
    """A feature set's files, by task. A set with no shipped prior has none."""
    files = {task: resources.files("stsjax.model") / "shipped" / set_name / f"{task}.json" for task in TASKS}
    return {task: json.loads(file.read_bytes()) for task, file in files.items() if file.is_file()}
