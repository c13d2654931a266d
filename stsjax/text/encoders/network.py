"""Load a BERT-family checkpoint onto a device, and run token sequences through it in a few fixed shapes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tokenizers import Encoding

from stsjax.text.encoders.architecture import HEAD, POSITIONS, read_architecture, read_tensors
from stsjax.text.encoders.bert import Dense, Layer, Norm, normalise, transform
from stsjax.text.encoders.checkpoint import Checkpoint

NARROWEST_ROW = 64
CPU_BATCH_TOKENS, ACCELERATOR_BATCH_TOKENS = 512, 8192


class Batch(NamedTuple):
    members: list[tuple[int, slice]]  # each sequence's index, and its place among the batch's tokens
    states: list[Float[Array, "token hidden"]]


class Network:
    """A transformer's layers on JAX's default device. Its embedding tables and its head stay on the host."""

    def __init__(self, checkpoint: Checkpoint, batch_tokens: int) -> None:
        self.architecture, tensors = read_architecture(checkpoint), read_tensors(checkpoint)
        self.batch_tokens = batch_tokens
        epsilon = np.float32(self.architecture.epsilon)
        try:
            self.layers = [
                _layer(tensors, f"encoder.layer.{i}", epsilon) for i in range(self.architecture.layers)
            ]
            self.norm = _norm(tensors, "embeddings.LayerNorm", epsilon)
            self.words = tensors["embeddings.word_embeddings.weight"]
        except KeyError as error:
            raise checkpoint.damaged("model.safetensors", f"it has no {error}") from error
        self.positions = tensors[POSITIONS][self.architecture.first_position :]
        self.types = tensors.get("embeddings.token_type_embeddings.weight", np.zeros_like(self.words[:1]))
        self.head = {name: x for name, x in tensors.items() if HEAD.fullmatch(name)}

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
            # A batch is padded to its full height, so a single row, as of one query, gets a shape of its own.
            height = max(1, self.batch_tokens // width) if len(rows) > 1 else 1
            batches += [
                self._start(sequences, rows[i : i + height], (height, width), kept)
                for i in range(0, len(rows), height)
            ]
        found = dict(member for batch in batches for member in _collect(batch))
        in_order = (found[index] for index in range(len(sequences)))
        return [[next(in_order) for _ in group] for group in groups]

    def classify(self, states: Float[np.ndarray, "token depth hidden"]) -> Float[np.ndarray, " label"]:
        """The logits of a classifier, which reads the first token's state."""
        hidden = self.head["pooler.dense.weight"] @ states[0, -1] + self.head["pooler.dense.bias"]
        hidden = np.maximum(hidden, 0) if self.architecture.family == "distilbert" else np.tanh(hidden)
        return self.head["classifier.weight"] @ hidden + self.head["classifier.bias"]

    def _start(
        self, sequences: Sequence[Encoding], rows: list[list[int]], shape: tuple[int, int], kept: list[int]
    ) -> Batch:
        """Set a batch running on the device, without waiting for it. `kept` numbers the layers to return."""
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
        heads, activation = self.architecture.heads, self.architecture.activation
        for layer in self.layers:
            states.append(transform(layer, states[-1], owners, heads, activation))
        return Batch(members, [states[layer] for layer in kept])


def load_network(checkpoint: Checkpoint) -> Network:
    """The network on JAX's current default device. The last few stay in memory."""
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
