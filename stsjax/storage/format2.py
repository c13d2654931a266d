"""This module migrates format 2, which held a fit's records under the names of their classes, to format 3.

It works on plain data alone. The numbers here are those that the files relied on without holding them, so
they must never change.
"""

from typing import Any

import numpy as np

from stsjax.storage.document import Arrays, Document

_UNFITTED = {"number_mismatch": -12.0, "negation_mismatch": -7.0}
ADDED_TO_PRIOR: Document = {
    "text_dimensions": None,
    "refusal_chance": 0.98,
    "contradiction_chance": 0.96,
    "other_value_chance": 0.8,
    "unreadable_chance": 0.06,
    "regrade_chance": 0.2,
    "readers_scale": 0.0,
    "verdict_weight": 0.65,
    "pass_fail_verdict_weight": 1.4,
    "logit_verdict_weight": 4.5,
    "readers_discount": 0.55,
    "verdict_doubt": 0.4,
    "no_verdict_deviation": 0.2,
    "judged_proof_chance": 0.75,
    "disagreement": 0.75,
    "peers_half_trust": 5.0,
    "lists": {"neighbours": 64, "sharpness": 1.5, "noise": 0.07, "answer_weight": 0.5, "shrinkage": 30.0}
    | {"effect_weight": 4.5, "centre_weight": 3.0, "handicap": 1.3, "max_lead": 12.0, "contenders": 4}
    | {"contender_gap": 3.0, "usual_closeness": 0.5, "usual_length": 30, "max_length": 300}
    | {"max_answered": 20, "unrelated": 8, "unrelated_cosine": 0.1, "unrelated_effect": 0.15},
    "key_points": {
        "light": {"bias": -2.7, "recall": 5.5, "missing": -1.8, "behind": -5.5, "other_term": -1.8}
        | _UNFITTED,
        "encoder": {"bias": -4.3, "recall": 3.4, "missing": -2.2, "behind": -6.0, "other_term": -2.4}
        | {"related_words": 3.9, **_UNFITTED},
        "meaning": {"bias": -2.4, "recall": 3.0, "missing": -2.1, "behind": -5.1, "other_term": -2.8}
        | {"related_words": 2.0, "entailment": 2.1, "contradiction": -1.5, **_UNFITTED},
    },
}
# Format 2 held a rule's reason in English. These are the flags of the reasons that still move a grade.
FLAGS = {
    "text_b is empty": "empty_b",
    "same as the reference": "same_text",
    "equal to the reference": "equal_value",
    "gives no answer": "refusal",
    "contradicts the reference": "contradicts",
    "a number differs": "number_differs",
    "a sign differs": "sign_differs",
    "a unit differs": "unit_differs",
    "a date differs": "date_differs",
    "a formula differs": "formula_differs",
    "a symbol differs": "symbol_differs",
    "a symbol's case differs": "case_differs",
    "not in English": "other_language",
    "the texts differ in characters that cannot be read": "unknown_characters",
}


def in_format_3(prior: Document) -> Document:
    """Add the numbers that an older prior lacks. One log standard deviation served all its scales."""
    return ADDED_TO_PRIOR | prior | {"weight_log_sd": prior["scale_log_sd"]}


def migrate(header: Any, arrays: Arrays) -> Document:
    """Return the document of a file in format 2."""
    old = _plain(header, arrays)
    settings, config, rows, model = old["settings"], old["config"], old["labelled"], old["model"]
    if not isinstance(settings["prior"], str):
        settings["prior"] = in_format_3(settings["prior"])
    if not isinstance(names := settings["features"], str | None):
        settings["features"] = [
            each if isinstance(each, str) else {"function": each["name"]} for each in names
        ]
    if config["by_task"] and model and model["design"]["spec"]["residual"]:  # It came from format 1.
        settings["likelihood"] = "gaussian"
    return {
        "settings": settings,
        "prior": in_format_3(config["prior"]),
        "features": old["fingerprints"],
        "label_range": config["label_range"],
        "label_header": old["label_header"],
        "labelled": {"text": np.zeros(len(rows["label"]), np.uint64)} | rows | {"evidence": _evidence(rows)},
        "peers": config["peers"],
        "queries": old["queries"],
        "model": model and _model(model["design"], model["posterior"]),
    }


def _model(design: Document, posterior: Document) -> Document:
    kept = ("likelihood", "step", "extrapolation", "pretrained")
    tasks = {
        task: {key: own[key] for key in kept} | own["standardizer"] for task, own in design["tasks"].items()
    }
    choice = design["choice"]
    return {
        "choice": {"likelihood": choice["name"], "step": choice["step"], "reason": choice["reason"]},
        "tasks": tasks,
        **{key: posterior[key] for key in ("draws", "means", "diverging", "diagnostics")},
    }


def _evidence(rows: Document) -> list[Document]:
    """Turn a known rule's reason into its flag, and its probabilities into verdicts of 0 or 1."""
    reason, lowest, highest = (column["values"] for column in rows["evidence"])
    is_known = np.array([name in FLAGS for name in reason["names"]], bool)[reason["codes"]]
    columns = {
        "reason": reason | {"names": [FLAGS.get(name, name) for name in reason["names"]]},
        "lowest": np.where(is_known, (lowest > 0) & (lowest >= highest), lowest),
        "highest": np.where(is_known, (highest > 0) & (highest >= lowest), highest),
    }
    return [{"name": name, "values": values} for name, values in columns.items()]


def _plain(value: Any, arrays: Arrays) -> Any:
    """Strip the names of the classes from a header, and put its arrays in."""
    match value:
        case {"likelihood": name, "fields": _}:
            return name
        case {"record": _, "fields": parts}:
            return {name: _plain(child, arrays) for name, child in parts.items()}
        case {"array": path, "dtype": dtype}:
            return arrays[path].astype(dtype, copy=False)
        case {"frame": columns}:
            return [{"name": name, "values": _plain(values, arrays)} for name, values in columns]
        case {"names": names, "codes": codes}:
            return {"names": names, "codes": _plain(codes, arrays)}
        case {"map": items}:
            return dict(_plain(items, arrays))
        case {"tuple": children}:
            return tuple(_plain(children, arrays))
        case list():
            return [_plain(child, arrays) for child in value]
    return value
