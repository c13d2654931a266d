"""Rebuild the shipped priors from the public data.

stsjax data fetch && python scripts/build_prior.py [light] [encoder]
"""

import json
import sys
from pathlib import Path

import jax

from stsjax import progress
from stsjax.experiments import datasets
from stsjax.experiments.public_prior import teach_without
from stsjax.experiments.retrieval import teach_retrieval
from stsjax.experiments.settings import DataSettings
from stsjax.features.sets import FeatureSet
from stsjax.files import atomic
from stsjax.fitting.beliefs import Lessons
from stsjax.fitting.dataset import Inputs
from stsjax.tasks import of_pairs

FOLDER = Path(__file__).resolve().parents[1] / "stsjax" / "model" / "shipped"


def build(name: str) -> None:
    inputs = Inputs((FeatureSet(name),), ())
    public = datasets.load(DataSettings("corpora"), inputs).corpus(inputs)
    lessons: Lessons = {}
    for task in of_pairs():
        lessons |= teach_without(public, task, None, jax.devices("cpu")[0])
    lessons |= teach_retrieval(public.pairs.filter(task="sts"), inputs, jax.devices("cpu")[0])
    rounded = json.loads(json.dumps(lessons), parse_float=lambda number: float(f"{float(number):.6g}"))
    with atomic(FOLDER / f"{name}.json") as draft:
        draft.write_text(json.dumps({"fingerprint": inputs.fingerprints()[0], "tasks": rounded}) + "\n")
    print(f"Wrote {FOLDER / name}.json")


if __name__ == "__main__":
    with progress.shown():
        for set_name in sys.argv[1:] or ["light", "encoder"]:
            build(set_name)
