"""Rebuild the shipped priors from the public data.

stsjax data fetch && python scripts/build_prior.py [--sets light encoder] [--tasks sts sas]
"""

import argparse
import json
from pathlib import Path

import jax

from stsjax import progress
from stsjax.experiments.pretraining.recipes import shipped_prior
from stsjax.features.sets import FeatureSet, recipe_of
from stsjax.files import atomic
from stsjax.scoring import shipped
from stsjax.scoring.inputs import Inputs
from stsjax.tasks import TASKS

FOLDER = Path(__file__).resolve().parents[1] / "stsjax" / "model" / "shipped"
PRIORS = [*TASKS, shipped.DUPLICATES]


def build(name: str, tasks: list[str]) -> None:
    feature_set = FeatureSet(name)
    if recipe_of(feature_set).for_likeness(feature_set).name == name:
        write(FOLDER / name / "gauge.json", json.dumps(shipped.gauge(feature_set)))
    else:  # a list is ranked with that cheaper set
        tasks = [task for task in tasks if task == shipped.DUPLICATES or not TASKS[task].of_lists]
    for task in tasks:
        content = shipped_prior(task, Inputs((feature_set,), ()), jax.devices("cpu")[0])
        write(FOLDER / name / f"{task}.json", content)


def write(path: Path, content: str) -> None:
    with atomic(path) as draft:
        draft.write_text(content + "\n")
    print(f"Wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=shipped.SETS, choices=shipped.SETS)
    parser.add_argument("--tasks", nargs="*", default=PRIORS, choices=PRIORS)
    arguments = parser.parse_args()
    with progress.shown():
        for set_name in arguments.sets:
            build(set_name, arguments.tasks)
