"""This module loads a BERT-family checkpoint onto a device, and runs token sequences through it.

Sequences are packed into batches of a few fixed shapes, so that JAX compiles few functions.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from tokenizers import Encoding

from stsjax.text.device import current_device
from stsjax.text.encoders.architecture import HEAD, POSITIONS, read_architecture, read_tensors
from stsjax.text.encoders.bert import Dense, Embeddings, Layer, Norm, embed, transform, transform_few
from stsjax.text.encoders.checkpoint import Checkpoint

MIN_ROW_WIDTH, MAX_PACKED_ROW_WIDTH = 64, 512
MIN_LONE_ROW_WIDTH = 16  # On a CPU, a row may be this narrow if it holds all the tokens, as for one query.
# `classify` expects pairs of at least this many tokens. Shorter pairs may need one more compilation.
MIN_EXPECTED_PAIR_TOKENS = 8
CPU_BATCH_TOKENS, ACCELERATOR_BATCH_TOKENS = 512, 8192


class Batch(NamedTuple):
    """A batch holds the embeddings of sequences that are packed into rows, as input to the first layer."""

    x: Float[Array, "token hidden"]
    owner: Int[Array, "row slot"]  # the index of the sequence in each slot, or -1 for padding
    rows: list[list[int]]  # the indices of the sequences in each row
    places: dict[int, slice]  # each sequence's slice of the token axis, by its index


class Network:
    """A network holds a transformer's weights on JAX's default device. Its classifier stays on the host."""

    def __init__(self, checkpoint: Checkpoint, on_cpu: bool) -> None:
        self.architecture, tensors = read_architecture(checkpoint), read_tensors(checkpoint)
        self._on_cpu, self._narrowest = on_cpu, MIN_LONE_ROW_WIDTH if on_cpu else MIN_ROW_WIDTH
        epsilon = np.float32(self.architecture.epsilon)
        try:
            self.layers = [
                _layer(tensors, f"encoder.layer.{i}", epsilon) for i in range(self.architecture.layers)
            ]
            words = jax.device_put(tensors["embeddings.word_embeddings.weight"])
            norm = _norm(tensors, "embeddings.LayerNorm", epsilon)
            positions = tensors[POSITIONS][self.architecture.first_position :]
            has_types = self.architecture.family != "distilbert"
            types = (
                tensors["embeddings.token_type_embeddings.weight"]
                if has_types
                else np.zeros_like(positions[:1])
            )
        except KeyError as error:
            raise checkpoint.damaged("model.safetensors", f"it has no {error}") from error
        self.embeddings = Embeddings(words, jax.device_put(types), jax.device_put(positions), norm)
        self.longest, self.hidden = positions.shape
        self.head = dict(tensors.matching(HEAD))

    def run(
        self, sequences: Sequence[Encoding], depths: Sequence[float]
    ) -> list[Float[np.ndarray, "token depth hidden"]]:
        """Return each sequence's hidden states at `depths`, from 0 (the embeddings) to 1 (the last layer)."""
        kept = [round(depth * len(self.layers)) for depth in depths]
        least = min(MIN_ROW_WIDTH, _row_width(sum(map(len, sequences)), self._narrowest))
        widths = np.array([_row_width(len(sequence), least) for sequence in sequences])
        running = []  # JAX dispatches asynchronously, so the next batch is prepared while this one runs.
        for width in np.unique(widths).tolist():
            rows = pack({i: len(sequences[i]) for i in np.flatnonzero(widths == width).tolist()}, width)
            for batch in self._batches(sequences, rows, width):
                states = [batch.x]
                for layer in self.layers:
                    states.append(self._transform(layer, states[-1], batch.owner))
                running.append((batch.places, [states[layer] for layer in kept]))
        found: dict[int, np.ndarray] = {}
        for places, layers in running:
            stacked = np.stack([np.asarray(layer) for layer in layers], axis=1)
            found |= {index: stacked[place] for index, place in places.items()}
        return [found[index] for index in range(len(sequences))]

    def classify(self, sequences: Sequence[Encoding]) -> Float[np.ndarray, "sequence label"]:
        """Return the classifier's logits for each sequence.

        The classifier reads only a sequence's first token, so the last layer is computed for that token
        alone.
        """
        lengths = dict(enumerate(map(len, sequences)))
        width = self._cheapest_width(lengths)
        rows = pack(lengths, width)
        most = max(width // MIN_EXPECTED_PAIR_TOKENS, _next_power_of_two(max(map(len, rows))))
        running = []
        for batch in self._batches(sequences, rows, width):
            x, firsts = batch.x, np.zeros((len(batch.owner), most), np.int32)
            for number, row in enumerate(batch.rows):
                firsts[number, : len(row)] = [batch.places[index].start % width for index in row]
            for layer in self.layers[:-1]:
                x = self._transform(layer, x, batch.owner)
            running.append((batch.rows, self._transform(self.layers[-1], x, batch.owner, firsts)))
        states = np.empty((len(sequences), self.hidden), np.float32)
        for members, result in running:
            for row, found in zip(members, np.asarray(result).reshape(-1, most, self.hidden), strict=False):
                states[row] = found[: len(row)]
        hidden = states @ self.head["pooler.dense.weight"].T + self.head["pooler.dense.bias"]
        hidden = np.maximum(hidden, 0) if self.architecture.family == "distilbert" else np.tanh(hidden)
        return hidden @ self.head["classifier.weight"].T + self.head["classifier.bias"]

    def warm_up(self, longest: int, classifies: bool) -> None:
        """Compile each shape of batch that `run`, or else `classify`, uses for up to `longest` tokens."""
        width, widest = self._narrowest, _row_width(longest)
        if classifies:
            width, widest = MIN_ROW_WIDTH, max(widest, MAX_PACKED_ROW_WIDTH)
        while width <= widest:
            for count in (1, self._height(width)) if width >= MIN_ROW_WIDTH else (1,):
                [batch] = self._batches([], [[]] * count, width)
                self._transform(self.layers[0], batch.x, batch.owner).block_until_ready()
                if classifies:
                    firsts = np.zeros((len(batch.owner), width // MIN_EXPECTED_PAIR_TOKENS), np.int32)
                    self._transform(self.layers[-1], batch.x, batch.owner, firsts).block_until_ready()
            width *= 2

    def _transform(
        self,
        layer: Layer,
        x: Float[Array, "token hidden"],
        owner: Int[Array, "row slot"],
        wanted: Int[np.ndarray, "row query"] | None = None,
    ) -> Float[Array, "result hidden"]:
        apply, own = transform_few if len(x) < MIN_ROW_WIDTH else transform, self.architecture
        return apply(layer, x, owner, wanted, heads=own.heads, activation=own.activation)

    def _cheapest_width(self, lengths: dict[int, int]) -> int:
        """Return the row width at which the packed sequences need the fewest multiplications.

        Wide rows need less padding, but each slot attends to its whole row. In one layer, a slot costs 12 *
        hidden**2 multiplications in the dense layers and 2 * hidden * width in attention.
        """
        widths = [_row_width(max(lengths.values()))]
        while widths[-1] < MAX_PACKED_ROW_WIDTH:
            widths.append(2 * widths[-1])
        return min(
            widths, key=lambda width: len(pack(lengths, width)) * width * (12 * self.hidden + 2 * width)
        )

    def _height(self, width: int) -> int:
        return max(1, (CPU_BATCH_TOKENS if self._on_cpu else ACCELERATOR_BATCH_TOKENS) // width)

    def _batches(self, sequences: Sequence[Encoding], rows: list[list[int]], width: int) -> Iterator[Batch]:
        # A batch is padded to a fixed number of rows. On a CPU, rows that would fill at most half a batch run
        # one at a time. On a GPU, padding costs little and each new shape takes seconds to compile.
        height = self._height(width)
        if self._on_cpu and len(rows) <= height // 2:
            height = 1
        for start in range(0, len(rows), height):
            yield self._embed(sequences, rows[start : start + height], height, width)

    def _embed(self, sequences: Sequence[Encoding], rows: list[list[int]], height: int, width: int) -> Batch:
        tokens = np.zeros((3, height * width), np.int32)
        owner = np.full(height * width, -1, np.int32)
        places = {}
        for number, row in enumerate(rows):
            start = number * width
            for index in row:
                sequence = sequences[index]
                place = places[index] = slice(start, start + len(sequence))
                tokens[:, place] = sequence.ids, sequence.type_ids, np.arange(len(sequence))
                owner[place] = index
                start = place.stop
        return Batch(
            embed(self.embeddings, tokens), jax.device_put(owner.reshape(height, width)), rows, places
        )


def load_network(checkpoint: Checkpoint) -> Network:
    """Return the checkpoint's network on JAX's default device. The four most recently used are cached."""
    return _load_network(checkpoint, current_device())


def pack(lengths: dict[int, int], width: int) -> list[list[int]]:
    """Pack sequences into rows of `width` slots by best-fit decreasing, and return each row's indices."""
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
    return Network(checkpoint, on_cpu=device.platform == "cpu")


def _row_width(length: int, least: int = MIN_ROW_WIDTH) -> int:
    return max(least, _next_power_of_two(length))


def _next_power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _norm(tensors: Mapping[str, np.ndarray], name: str, epsilon: np.float32) -> Norm:
    return Norm(*jax.device_put((tensors[f"{name}.weight"], tensors[f"{name}.bias"], epsilon)))


def _layer(tensors: Mapping[str, np.ndarray], name: str, epsilon: np.float32) -> Layer:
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
