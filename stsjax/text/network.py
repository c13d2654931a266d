"""Load a BERT-family checkpoint onto a device, and run token sequences through it in a few fixed shapes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Encoding

from stsjax.errors import InputError
from stsjax.text.bert import ACTIVATIONS, Dense, Layer, Norm, normalise, transform
from stsjax.text.checkpoint import Checkpoint

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
NARROWEST_ROW = 64
CPU_BATCH_TOKENS, ACCELERATOR_BATCH_TOKENS = 512, 8192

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


class Batch(NamedTuple):
    members: list[tuple[int, slice]]  # each sequence's index, and its place among the batch's tokens
    states: list[Float[Array, "token hidden"]]


class Network:
    """A transformer's layers on JAX's default device. Its embedding tables and its head stay on the host."""

    def __init__(self, checkpoint: Checkpoint, batch_tokens: int) -> None:
        config = checkpoint.settings("config.json")
        self.family = config.get("model_type")
        self.heads = config.get("num_attention_heads") or config.get("n_heads")
        self.activation = config.get("hidden_act") or config.get("activation")
        self.batch_tokens = batch_tokens
        for what, value, known in [
            ("architecture", self.family, FAMILIES),
            ("activation", self.activation, ACTIVATIONS),
            ("position embedding", config.get("position_embedding_type", "absolute"), ["absolute"]),
        ]:
            if value not in known:
                raise InputError(
                    f"The model in {checkpoint.folder} has the {what} {value!r}. "
                    f"Choose a model that has one of these: {', '.join(known)}."
                )
        try:
            tensors = _read_tensors(checkpoint)
            epsilon = np.float32(config.get("layer_norm_eps", 1e-12))
            depth = config.get("num_hidden_layers") or config["n_layers"]
            self.layers = [_layer(tensors, f"encoder.layer.{i}", epsilon) for i in range(depth)]
            self.norm = _norm(tensors, "embeddings.LayerNorm", epsilon)
            self.words = tensors["embeddings.word_embeddings.weight"]
            first = config.get("pad_token_id", 1) + 1 if self.family.endswith("roberta") else 0
            self.positions = tensors["embeddings.position_embeddings.weight"][first:]
        except (SafetensorError, KeyError) as error:
            raise checkpoint.damaged("model.safetensors", repr(error)) from error
        self.types = tensors.get("embeddings.token_type_embeddings.weight", np.zeros_like(self.words[:1]))
        self.head = {name: x for name, x in tensors.items() if name.startswith(("pooler.", "classifier."))}

    def run(
        self, groups: Sequence[Sequence[Encoding]], depths: Sequence[float] = (1.0,)
    ) -> list[list[Float[np.ndarray, "token depth hidden"]]]:
        """The states of every sequence of every group. Depth 0 is the embeddings, and 1 the last layer."""
        kept = [round(depth * len(self.layers)) for depth in depths]
        sequences = [sequence for group in groups for sequence in group]
        widths = np.array([_row_width(len(sequence)) for sequence in sequences])
        batches = []
        for width in np.unique(widths).tolist():
            rows = pack({i: len(sequences[i]) for i in np.flatnonzero(widths == width).tolist()}, width)
            height = max(1, self.batch_tokens // width) if len(rows) > 1 else 1  # a lone query must be quick
            batches += [
                self._start(sequences, rows[i : i + height], (height, width), kept)
                for i in range(0, len(rows), height)
            ]
        found = dict(member for batch in batches for member in _collect(batch))
        in_order = (found[index] for index in range(len(sequences)))
        return [[next(in_order) for _ in group] for group in groups]

    def classify(self, states: Float[np.ndarray, "token depth hidden"]) -> float:
        """The logit of a classifier with one output, which reads the first token's state."""
        hidden = self.head["pooler.dense.weight"] @ states[0, -1] + self.head["pooler.dense.bias"]
        hidden = np.maximum(hidden, 0) if self.family == "distilbert" else np.tanh(hidden)
        return (self.head["classifier.weight"] @ hidden + self.head["classifier.bias"]).item()

    def _start(
        self, sequences: Sequence[Encoding], rows: list[list[int]], shape: tuple[int, int], kept: list[int]
    ) -> Batch:
        height, width = shape
        x = np.zeros((height * width, self.words.shape[1]), np.float32)
        owner = np.full(height * width, -1, np.int32)
        members = []
        for number, row in enumerate(rows):
            start = number * width
            for index in row:
                sequence = sequences[index]
                place = slice(start, start + len(sequence))
                types = self.types.take(sequence.type_ids, axis=0, mode="clip")
                x[place] = self.words[sequence.ids] + types + self.positions[: len(sequence)]
                owner[place] = index
                members.append((index, place))
                start = place.stop
        owners = jnp.asarray(owner.reshape(height, width))
        states = [normalise(self.norm, x)]
        for layer in self.layers:
            states.append(transform(layer, states[-1], owners, self.heads, self.activation))
        return Batch(members, [states[layer] for layer in kept])


def load_network(checkpoint: Checkpoint) -> Network:
    return _load_network(checkpoint, jax.device_put(np.float32(0)).device)


def pack(lengths: dict[int, int], width: int) -> list[list[int]]:
    """Put sequences into rows of `width` slots: the longest first, each into the fullest row it fits."""
    rows: list[list[int]] = []
    with_room: list[list[list[int]]] = [[] for _ in range(width + 1)]
    for index in sorted(lengths, key=lengths.__getitem__, reverse=True):
        room = next((room for room in range(lengths[index], width) if with_room[room]), width)
        if room == width:
            rows.append([])
        row = rows[-1] if room == width else with_room[room].pop()
        row.append(index)
        with_room[room - lengths[index]].append(row)
    return rows


@lru_cache(maxsize=4)
def _load_network(checkpoint: Checkpoint, device: jax.Device) -> Network:
    return Network(checkpoint, CPU_BATCH_TOKENS if device.platform == "cpu" else ACCELERATOR_BATCH_TOKENS)


def _row_width(length: int) -> int:
    return max(NARROWEST_ROW, 1 << (length - 1).bit_length())


def _collect(batch: Batch) -> list[tuple[int, np.ndarray]]:
    states = np.stack([np.asarray(layer) for layer in batch.states], axis=1)
    return [(index, states[place]) for index, place in batch.members]


def _read_tensors(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    tensors = {}
    for name, tensor in load_file(checkpoint.folder / "model.safetensors").items():
        for pattern, replacement in _ALIASES.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = tensor.astype(np.float32, copy=False)
    return tensors


def _norm(tensors: dict[str, np.ndarray], name: str, epsilon: np.float32) -> Norm:
    return Norm(*jax.device_put((tensors[f"{name}.weight"], tensors[f"{name}.bias"], epsilon)))


def _layer(tensors: dict[str, np.ndarray], name: str, epsilon: np.float32) -> Layer:
    def dense(part: str) -> Dense:
        weight = np.ascontiguousarray(tensors[f"{name}.{part}.weight"].T)
        return Dense(*jax.device_put((weight, tensors[f"{name}.{part}.bias"])))

    return Layer(
        query=dense("attention.self.query"),
        key=dense("attention.self.key"),
        value=dense("attention.self.value"),
        merge=dense("attention.output.dense"),
        attention_norm=_norm(tensors, f"{name}.attention.output.LayerNorm", epsilon),
        expand=dense("intermediate.dense"),
        contract=dense("output.dense"),
        output_norm=_norm(tensors, f"{name}.output.LayerNorm", epsilon),
    )
