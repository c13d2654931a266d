"""This module migrates format 1, which held the labelled rows and the draws, to format 3.

It works on plain data alone. The numbers and the choices here are those that every such file was fitted
with, so they must never change.
"""

import hashlib
from typing import Any

import numpy as np

from stsjax.storage.document import Arrays, Document
from stsjax.storage.format2 import in_format_3
from stsjax.tasks import ASR, RETRIEVAL, TASKS

ADDED_TO_SETTINGS: Document = {"chains": 4} | dict.fromkeys(
    ["step", "vectors", "parser", "warmup", "draws", "target_accept", "max_tree_depth"]
)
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


def migrate(header: Any, arrays: Arrays) -> Document:
    """Return the document of a file in format 1."""
    options, pretrained, count = header["options"], header["lessons"], len(arrays["label"])
    groups = {name: {"names": names, "codes": arrays["place"]} for name, names in header["places"]}
    if "lead" in header["columns"] and "lead" not in options["features"]:  # That marked a model of a list.
        groups["task"] = _repeated(RETRIEVAL.name, count)
        pretrained = {RETRIEVAL.name: pretrained[ASR.name]} if pretrained else {}
    tasks = np.array(groups["task"]["names"], str)[groups["task"]["codes"]]
    name = options["prior"]
    switches = dict.fromkeys(("standardize", "question_level", "text_effect"), name != "paper")
    prior = {"name": name, "uniform": name == "paper", "use_pretrained": name == "shipped", **switches}
    prior = in_format_3(prior | NUMBERS | {"pretrained": pretrained})
    is_graded = any(not TASKS[task].ranked for task in set(tasks))
    return {
        "settings": ADDED_TO_SETTINGS | options | {"likelihood": "gaussian" if is_graded else "auto"},
        "prior": prior,
        "features": header["fingerprints"],
        "label_range": dict(zip(("low", "high", "bounded"), header["scale"], strict=True)),
        "label_header": "label",
        "labelled": {
            "groups": _table(groups | {"(question id)": _repeated("", count)}),
            "columns": _table(dict(zip(header["columns"], arrays["columns"].T, strict=True))),
            "label": arrays["label"],
            "embedding": arrays.get("embedding"),
            "key": _numbers([key.tobytes() for key in arrays["keys"]]),
            "unit": _units(arrays),
            "text": np.zeros(count, np.uint64),
            "max_points": np.full(count, np.nan),
            "grader": _repeated("", count),
            "coverage": np.full(count, np.nan),
            "evidence": _table(
                {"reason": _repeated("", count), "lowest": np.zeros(count), "highest": np.zeros(count)}
            ),
        },
        "peers": {"sums": {}, "keys": np.empty(0, np.uint64)},
        "queries": None,
        "model": _model(header, arrays, tasks, prior) if count else None,
    }


def _model(header: Any, arrays: Arrays, tasks: np.ndarray, prior: Document) -> Document:
    names, designs = sorted(set(tasks.tolist())), {}
    is_shared = header["options"]["model"] == "global" and len(names) > 1
    for task in names:
        pretrained, is_ranked = None if is_shared else prior["pretrained"].get(task), TASKS[task].ranked
        centre, width = _standardisation(arrays["columns"][is_shared | (tasks == task)], prior["standardize"])
        if pretrained:
            known = [header["columns"].index(name) for name in pretrained["columns"]]
            centre[known], width[known] = pretrained["centre"], pretrained["width"]
        designs[task] = {
            "likelihood": "logistic" if is_ranked else "gaussian",
            "step": 1.0 if is_ranked else None,
            "extrapolation": 0.0,
            "centre": centre,
            "width": width,
            "pretrained": pretrained,
        }
    draws = {
        name: value.astype(float if value.dtype.kind == "f" else int)
        for name, value in _under("draws/", arrays).items()
    }
    return {
        "choice": {"likelihood": "gaussian", "step": None, "reason": ""},
        "tasks": designs,
        "draws": draws,
        "means": _under("means/", arrays),
        "diverging": arrays.get("diverging"),
        "diagnostics": dict(
            zip(("max_rhat", "min_ess_bulk", "divergences"), header["diagnostics"], strict=True)
        ),
    }


def _standardisation(columns: np.ndarray, standardize: bool) -> tuple[np.ndarray, np.ndarray]:
    if not standardize:
        return np.zeros(columns.shape[1]), np.ones(columns.shape[1])
    centre, width = columns.mean(axis=0), columns.std(axis=0)
    return centre, np.where(width <= 1e-9 * np.abs(centre), np.maximum(np.abs(centre), 1.0), width)


def _units(arrays: Arrays) -> np.ndarray:
    """Return a key that repeats share. Format 1 has no digests, so the embedding or the label serves."""
    rows = np.column_stack([arrays["columns"], arrays.get("embedding", arrays["label"])])
    return _numbers([hashlib.sha256(row.tobytes()).digest() for row in rows])


def _numbers(digests: list[bytes]) -> np.ndarray:
    return np.array([int.from_bytes(digest[:8]) for digest in digests], np.uint64)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}


def _repeated(text: str, count: int) -> Document:
    return {"names": [text], "codes": np.zeros(count, np.int32)}


def _table(columns: Document) -> list[Document]:
    return [{"name": name, "values": values} for name, values in columns.items()]
