"""This module decides whether a model runs in JAX or needs the sentence-transformers library."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from stsjax.text.encoders.architecture import unsupported_setting
from stsjax.text.encoders.checkpoint import TRANSFORMER, Checkpoint
from stsjax.text.encoders.settings import read_pooling

POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
}


def why_jax_cannot_run(checkpoint: Checkpoint) -> str:
    """Return the reason why the JAX implementation cannot run a model, or "" if it can.

    Weights that have not been downloaded yet do not count as a reason.
    """
    for module in checkpoint.modules:
        if module.kind not in ("Transformer", "Pooling", "Normalize"):
            return f"has a {module.kind} module"
        if module.kind != "Normalize" and module.path not in ("", "1_Pooling"):
            return f"keeps its {module.kind} module in {module.path}"
    if part := unsupported_setting(checkpoint):
        return f"has {part}"
    if len(modes := read_pooling(checkpoint).modes) > 1 or modes[0] not in POOLINGS:
        return f"pools by {' and '.join(modes)}"
    if not (checkpoint.folder / "tokenizer.json").is_file():
        return "has no tokenizer.json"
    weights = [file.name for file in checkpoint.weights(TRANSFORMER)]
    return "has no model.safetensors" if weights and "model.safetensors" not in weights else ""


def check_extra(checkpoint: Checkpoint, reason: str) -> None:
    """Raise an InputError that gives `reason` if the optional sentence-transformers package is missing."""
    if find_spec("sentence_transformers") is None:
        raise checkpoint.refusal(
            f"{reason}, so it needs sentence-transformers",
            remedy="Install that with `pip install 'stsjax[sentence-transformers]'`, "
            "or choose another model.",
        )
