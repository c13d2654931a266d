"""Format 1, which held the labelled rows and the draws but not the model.

The model is built again here, from the numbers that every such file was fitted with. They must never change,
and none may be left to a default.
"""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.fitting.dataset import QUESTION_ID, Dataset
from stsjax.fitting.design import ModelConfig, build_design
from stsjax.fitting.fitted import FittedModel
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.posterior import Posterior
from stsjax.model.prior import Prior
from stsjax.scoring.digests import as_numbers
from stsjax.scoring.result import FitResult
from stsjax.tasks import ASR, RETRIEVAL

NUMBERS: dict[str, Any] = {
    "max_scale": None,
    "max_noise": 100.0,
    "bias_scale": 0.7,
    "weight_scale": 0.04,
    "logit_bias_scale": 3.0,
    "logit_weight_scale": 0.6,
    "scale_log_sd": 0.6,
    "bias_spread": 0.05,
    "weight_spread": 0.015,
    "logit_bias_spread": 0.5,
    "logit_weight_spread": 0.15,
    "spread_log_sd": 0.6,
    "pass_fail_spread": 1.0,
    "noise": 0.1,
    "noise_log_sd": 0.4,
    "noise_scatter": 0.25,
    "noise_floor": 0.03,
    "amplitude": 0.1,
    "amplitude_log_sd": 0.4,
    "amplitude_scatter": 0.3,
    "text_sharpness": 2.0,
    "text_rank": 320,
    "text_bands": 7,
    "text_dimensions": None,
    "extrapolation": 0.0,
    "no_reference_deviation": 0.35,
    "length_weight": 0.08,
    "typicality_weight": 0.14,
    "coverage_weight": 1.3,
    "severity": 0.1,
    "grader_noise": 0.1,
    "grader_noise_log_sd": 0.5,
    "outlier_chance": 0.1,
    "outlier_widening": 5.0,
    "pretrained_widening": 10.0,
    "pretrained_log_sd": 0.1,
    "peers": False,
}


def prior_fields(name: str) -> dict[str, Any]:
    """Every field of `Prior` but `pretrained`."""
    parts = dict.fromkeys(("standardize", "question_level", "text_effect"), name != "paper")
    return {"name": name, "uniform": name == "paper", "use_pretrained": name == "shipped", **parts, **NUMBERS}


def read(about: Any, arrays: dict[str, np.ndarray]) -> FitResult:
    options, pretrained = about["options"], about["lessons"]
    groups = pl.DataFrame([pl.Series(name, values, pl.String) for name, values in about["places"]])
    groups = groups[arrays["place"]].with_columns(pl.lit("").alias(QUESTION_ID))
    if "lead" in about["columns"] and "lead" not in options["features"]:  # that marked a model of lists
        groups = groups.with_columns(task=pl.lit(RETRIEVAL.name))
        pretrained = {RETRIEVAL.name: pretrained[ASR.name]} if pretrained else {}
    columns = pl.DataFrame(dict(zip(about["columns"], arrays["columns"].T, strict=True)))
    keys = as_numbers(key.tobytes().hex() for key in arrays["keys"])
    labelled = Dataset(groups, columns, arrays["label"], arrays.get("embedding"), keys)
    labelled = replace(labelled, unit=_units(labelled))

    prior = Prior(**prior_fields(options["prior"]), pretrained=pretrained)
    config = ModelConfig(options["model"], prior, LabelRange(*about["scale"]), by_task=True)
    model = _model(labelled, config, about, arrays) if len(labelled) else None
    return FitResult(Settings(**options), about["fingerprints"], config, labelled, model, exact_names=True)


def _units(labelled: Dataset) -> np.ndarray:
    """With no digests of the texts, repeats are known by their numbers: the embedding, or else the label."""
    rest = labelled.label if labelled.embedding is None else labelled.embedding
    rows = np.column_stack([labelled.columns.to_numpy(), rest])
    return as_numbers(hashlib.sha256(row.tobytes()).hexdigest() for row in rows)


def _model(labelled: Dataset, config: ModelConfig, about: Any, arrays: dict[str, np.ndarray]) -> FittedModel:
    design = build_design(labelled, config)
    draws = {name: arrays[f"draws/{name}"] for name in design.spec.sites}
    draws = {name: value.astype(float if value.dtype.kind == "f" else int) for name, value in draws.items()}
    means = {name: arrays[f"means/{name}"] for name in draws if f"means/{name}" in arrays}
    diagnostics = Diagnostics(*about["diagnostics"])
    return FittedModel(design, Posterior(design.spec, draws, means, diagnostics, arrays.get("diverging")))
