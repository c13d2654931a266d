"""What the commands and the report ask of a fitted scorer, beyond its public methods."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stsjax.data.label_range import LabelRange
from stsjax.features import sets
from stsjax.fitting import leave_one_out as validation
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import Fitted
from stsjax.scoring import storage
from stsjax.scoring.scorer import Scorer


def open_without_features(path: Path) -> Scorer:
    """A saved scorer to look at and not to predict with, which therefore needs no encoder."""
    scorer = Scorer()
    scorer._fitted = storage.read(path, {"device": "cpu"}, check_features=False)
    scorer._options = scorer._fitted.options
    return scorer


def fitted(scorer: Scorer) -> Fitted:
    assert scorer._fitted is not None
    return scorer._fitted


def scale(scorer: Scorer) -> LabelRange:
    """The range that the scorer was given, or else the one that its fit assumed."""
    return scorer._options.scale or fitted(scorer).choices.scale


def settings(scorer: Scorer) -> dict[str, Any]:
    """The scorer's keywords, with the levels and the range that the fit settled on."""
    settled = {"levels": fitted(scorer).levels, "label_range": list(scale(scorer)[:2])}
    return asdict(scorer._options) | settled


def tasks(scorer: Scorer) -> list[str]:
    """The task that the scorer was given, or else those of its labels."""
    given = scorer._options.task
    return [given] if given else fitted(scorer).labelled.places["task"].unique().sort().to_list()


def facts(scorer: Scorer) -> dict[str, str]:
    """What a person would ask about a model, in words."""
    model, options = fitted(scorer), scorer._options
    told = {
        "Task": ", ".join(tasks(scorer)),
        "Labels": f"{len(model.labelled):,}",
        "Scale": "" if model.labelled.binary.all() else "{:g} to {:g}".format(*scale(scorer)),
        "Levels": ", ".join(model.levels),
        "Features": ", ".join(options.features),
        "Encoder": options.encoder if "encoder" in options.features else "",
        "Model": options.model,
        "Prior": options.prior,
        "Sampling": f"{options.sampler}, {model.predictor.posterior.diagnostics}" if model.predictor else "",
    }
    return {name: fact for name, fact in told.items() if fact}


def leave_one_out(scorer: Scorer) -> pl.DataFrame | None:
    """Each graded label beside its prediction from the others, if there are others."""
    predictor = fitted(scorer).predictor
    if predictor is None or np.sum(~predictor.design.examples.binary) < 2:
        return None
    return validation.leave_one_out(predictor)


def count_learned(scorer: Scorer, pairs: pl.DataFrame) -> int:
    """How many labelled pairs have the features and the label of a row that the scorer learned from."""

    def rows(examples: Dataset) -> list[bytes]:
        numbers = np.column_stack([examples.columns.to_numpy(), examples.label])
        return [row.tobytes() for row in numbers]

    learned = set(rows(fitted(scorer).labelled))
    return sum(row in learned for row in rows(scorer._labelled(pairs, fitted(scorer).levels)[0]))


def likeness(scorer: Scorer, pairs: pl.DataFrame) -> pl.Series:
    """How well each `text_b` matches its `text_a`, by the scorer's features and none of its weights."""
    columns = scorer._read(pairs, [])[0].columns
    return sets.likeness(columns, scorer._options.inputs.sets)


def parts(scorer: Scorer, pairs: pl.DataFrame) -> list[dict[str, float]]:
    """Each feature's part in each graded pair's score before clipping, and the smooth term's."""
    model, (low, high, _) = fitted(scorer), scale(scorer)
    examples = scorer._read(scorer._pairs(pairs, model.levels), model.levels)[0]
    found: list[dict[str, float]] = [{} for _ in range(len(examples))]
    for predictor, rows in model.by_task(examples):
        names = predictor.design.spec.features.labels
        for _, path, index in predictor.design.outline.groups(examples[rows].places):
            own, lineage = examples[rows[index]], predictor.lineage(path)
            x, _ = predictor.coordinates(lineage, predictor.design.features(own), own.embedding)
            terms = x * predictor.moments(lineage).mean * (high - low)
            terms[:, 0] += low
            for row, values in zip(rows[index], terms.tolist(), strict=True):
                found[row] = dict(zip(names, values, strict=False))
                if smooth := values[len(names) :]:
                    found[row]["similar labelled texts"] = sum(smooth)
    return found
