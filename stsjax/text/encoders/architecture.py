"""A BERT-family model's shape and tensors, under the same names for every family. This needs no JAX."""

import re
from typing import NamedTuple

import numpy as np

from stsjax.text.encoders.checkpoint import Checkpoint

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
ACTIVATIONS = ("gelu", "gelu_new", "relu")

POSITIONS = "embeddings.position_embeddings.weight"
# The names of the transformer's own tensors, and of a classifier's. A file may hold others, which are unused.
BODY = re.compile(r"(embeddings|encoder)\..*\.(weight|bias)")
HEAD = re.compile(r"(pooler|classifier)\..*")

# The other families' names for BERT's tensors.
_ALIASES = {
    r"^(bert|roberta|distilbert)\.": "",
    r"^transformer\.": "encoder.",
    r"\.q_lin\.": ".self.query.",
    r"\.k_lin\.": ".self.key.",
    r"\.v_lin\.": ".self.value.",
    r"\.out_lin\.": ".output.dense.",
    r"\.sa_layer_norm\.": ".attention.output.LayerNorm.",
    r"\.ffn\.lin1\.": ".intermediate.dense.",
    r"\.ffn\.lin2\.": ".output.dense.",
    r"\.output_layer_norm\.": ".output.LayerNorm.",
    r"^(pre_classifier|classifier\.dense)\.": "pooler.dense.",
    r"^classifier\.out_proj\.": "classifier.",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
}


class Architecture(NamedTuple):
    """All that is used of config.json."""

    family: str
    layers: int
    heads: int
    activation: str
    epsilon: float  # of the layer norms
    first_position: int  # the row of the position table that a text's first token takes


def read_architecture(checkpoint: Checkpoint) -> Architecture:
    """Read config.json, and refuse a model that the JAX code cannot run."""
    config = checkpoint.settings("config.json")
    family, activation = config.get("model_type"), config.get("hidden_act") or config.get("activation")
    for what, value, known in [
        ("architecture", family, FAMILIES),
        ("activation", activation, ACTIVATIONS),
        ("position embedding", config.get("position_embedding_type", "absolute"), ["absolute"]),
    ]:
        if value not in known:
            raise checkpoint.refusal(f"has the {what} {value!r}, and not one of {', '.join(known)}")
    try:
        return Architecture(
            family=family,
            layers=config.get("n_layers") or config["num_hidden_layers"],
            heads=config.get("n_heads") or config["num_attention_heads"],
            activation=activation,
            epsilon=float(config.get("layer_norm_eps", 1e-12)),
            # RoBERTa keeps the rows up to its padding token's number for padding.
            first_position=config.get("pad_token_id", 1) + 1 if family.endswith("roberta") else 0,
        )
    except KeyError as error:
        raise checkpoint.damaged("config.json", f"it has no {error}") from error


def read_tensors(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """The tensors in float32, under BERT's names."""
    import ml_dtypes  # noqa: F401  (lets NumPy read bfloat16)
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        saved = load_file(checkpoint.folder / "model.safetensors")
    except SafetensorError as error:
        raise checkpoint.damaged("model.safetensors", error) from error
    tensors = {}
    for name, tensor in saved.items():
        for pattern, replacement in _ALIASES.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = tensor.astype(np.float32, copy=False)
    if POSITIONS not in tensors:
        raise checkpoint.damaged("model.safetensors", f"it has no {POSITIONS}")
    return tensors
