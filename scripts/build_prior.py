"""Rebuild the shipped priors from the public data.

stsjax data fetch && python scripts/build_prior.py [light] [encoder]
"""

import sys
from pathlib import Path

import jax

from stsjax import progress
from stsjax.experiments import datasets
from stsjax.experiments.public_prior import shipped_prior
from stsjax.experiments.settings import DataSettings
from stsjax.features.sets import FeatureSet
from stsjax.files import atomic
from stsjax.scoring.inputs import Inputs

FOLDER = Path(__file__).resolve().parents[1] / "stsjax" / "model" / "shipped"


def build(name: str) -> None:
    inputs = Inputs((FeatureSet(name),), ())
    public = datasets.load(DataSettings("corpora"), inputs).corpus(inputs)
    content = shipped_prior(public, inputs, jax.devices("cpu")[0])
    with atomic(FOLDER / f"{name}.json") as draft:
        draft.write_text(content + "\n")
    print(f"Wrote {FOLDER / name}.json")


if __name__ == "__main__":
    with progress.shown():
        for set_name in sys.argv[1:] or ["light", "encoder"]:
            build(set_name)
