"""This module reads a BERT-family model's architecture and tensors without importing JAX.

The tensors of every family are renamed to the names that BERT uses.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stsjax.text.encoders.checkpoint import Checkpoint

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
ACTIVATIONS = ("gelu", "gelu_new", "relu")

POSITIONS = "embeddings.position_embeddings.weight"
# These patterns match the tensor names of the transformer and of its classification head. Any other tensor in
# a file is ignored.
BODY = re.compile(r"(embeddings|encoder)\..*\.(weight|bias)")
HEAD = re.compile(r"(pooler|classifier)\..*")
HEAD_WEIGHTS = ("pooler.dense.weight", "pooler.dense.bias", "classifier.weight", "classifier.bias")

# These substitutions turn the tensor names of the other families into BERT's names.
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
    """An architecture holds the settings from config.json that the JAX implementation uses."""

    family: str
    layers: int
    heads: int
    activation: str
    epsilon: float  # the constant that layer normalisation adds to the variance
    first_position: int  # the row of the position embeddings that a text's first token uses


def unsupported_setting(checkpoint: Checkpoint) -> str:
    """Describe the first setting in config.json that the JAX implementation does not support.

    The result is a phrase such as "the architecture 'mpnet'", or "" if every setting is supported.
    """
    config = checkpoint.settings("config.json")
    for what, value, known in [
        ("architecture", config.get("model_type"), FAMILIES),
        ("activation", _activation(config), ACTIVATIONS),
        ("position embedding", config.get("position_embedding_type", "absolute"), ["absolute"]),
    ]:
        if value not in known:
            return f"the {what} {value!r}"
    return ""


def read_architecture(checkpoint: Checkpoint) -> Architecture:
    config = checkpoint.settings("config.json")
    family = config["model_type"]
    try:
        return Architecture(
            family=family,
            layers=config.get("n_layers") or config["num_hidden_layers"],
            heads=config.get("n_heads") or config["num_attention_heads"],
            activation=_activation(config),
            epsilon=float(config.get("layer_norm_eps", 1e-12)),
            # RoBERTa's positions start after the id of its padding token.
            first_position=config.get("pad_token_id", 1) + 1 if family.endswith("roberta") else 0,
        )
    except KeyError as error:
        raise checkpoint.damaged("config.json", f"it has no {error}") from error


class Tensors(Mapping[str, np.ndarray]):
    """This mapping gives the tensors of a safetensors file as float32 arrays, under BERT's names.

    Each tensor is read on access and is not cached, so that loading a model needs little extra memory.
    """

    def __init__(self, checkpoint: Checkpoint, path: Path) -> None:
        self._checkpoint, self._path = checkpoint, path
        with self._opened() as file:
            self._saved_names = {_bert_name(name): name for name in file.keys()}  # noqa: SIM118

    def __getitem__(self, name: str) -> np.ndarray:
        saved = self._saved_names[name]
        with self._opened() as file:
            return file.get_tensor(saved).astype(np.float32, copy=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._saved_names)

    def __len__(self) -> int:
        return len(self._saved_names)

    def matching(self, pattern: re.Pattern[str]) -> Iterator[tuple[str, np.ndarray]]:
        return ((name, self[name]) for name in self if pattern.fullmatch(name))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import ml_dtypes  # noqa: F401  (lets NumPy read bfloat16)
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(self._path, "numpy") as file:
                yield file
        except SafetensorError as error:
            raise self._checkpoint.damaged(str(self._path), error) from error


def read_tensors(checkpoint: Checkpoint) -> Tensors:
    tensors = Tensors(checkpoint, checkpoint.folder / "model.safetensors")
    if POSITIONS not in tensors:
        raise checkpoint.damaged("model.safetensors", f"it has no {POSITIONS}")
    return tensors


def _activation(config: Mapping[str, Any]) -> str:
    return config.get("hidden_act") or config.get("activation", "")


def _bert_name(name: str) -> str:
    for pattern, replacement in _ALIASES.items():
        name = re.sub(pattern, replacement, name)
    return name
