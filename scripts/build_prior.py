"""Rebuild the shipped priors from the public data.

stsjax data fetch && python scripts/build_prior.py [--sets light encoder] [--tasks sts sas]
"""

import argparse
from pathlib import Path

import jax

from stsjax import progress
from stsjax.experiments import datasets
from stsjax.experiments.public_prior import shipped_prior
from stsjax.experiments.settings import DataSettings
from stsjax.features.sets import FeatureSet
from stsjax.files import atomic
from stsjax.scoring.inputs import Inputs
from stsjax.tasks import TASKS

FOLDER = Path(__file__).resolve().parents[1] / "stsjax" / "model" / "shipped"


def build(name: str, tasks: list[str]) -> None:
    inputs = Inputs((FeatureSet(name),), ())
    public = datasets.load(DataSettings("corpora"), inputs).corpus(inputs)
    for task in tasks:
        content = shipped_prior(task, public, inputs, jax.devices("cpu")[0])
        path = FOLDER / name / f"{task}.json"
        with atomic(path) as draft:
            draft.write_text(content + "\n")
        print(f"Wrote {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["light", "encoder"])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    arguments = parser.parse_args()
    with progress.shown():
        for set_name in arguments.sets:
            build(set_name, arguments.tasks)
