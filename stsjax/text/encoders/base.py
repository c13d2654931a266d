"""What the features ask of a pretrained model, whichever library runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from tokenizers import Tokenizer

from stsjax.store import remembered
from stsjax.text.encoders.checkpoint import (
    DEFAULT_ENCODER,
    ENTAILMENT_MODEL,
    MULTILINGUAL_ENCODER,
    PINS,
    RERANKER,
    Checkpoint,
)
from stsjax.text.encoders.settings import read_activation, read_labels, read_prompts
from stsjax.text.encoders.windows import Window


class Encoded(NamedTuple):
    """One text's sentence vector, and its word pieces without the special tokens."""

    vector: Float[np.ndarray, " hidden"]
    states: Float[np.ndarray, "piece depth hidden"]
    spans: Int[np.ndarray, "piece 2"]  # where each piece starts and ends in the text

    @classmethod
    def of(cls, vector: np.ndarray, windows: Sequence[Window], states: Sequence[np.ndarray]) -> "Encoded":
        """From the `states` of all tokens of each of the text's `windows`."""
        is_text = np.concatenate([window.is_text for window in windows])
        return cls(
            vector, np.concatenate(states)[is_text], np.concatenate([window.spans for window in windows])
        )


class Pretrained(ABC):
    """Making one reads its settings, and refuses what cannot be run. Its weights are read on first use."""

    pinned: tuple[str, ...]  # the models of this kind that `PINS` has

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @property
    @abstractmethod
    def tokenizer(self) -> Tokenizer:
        """It neither pads nor truncates."""

    @abstractmethod
    def check(self) -> None:
        """Before the weights are downloaded: any further check of the settings, however slow."""

    @cached_property
    def identity(self) -> str:
        """A SHA-256 of the weights, the tokeniser and the settings that change results, however saved."""
        known = {PINS[name].checksum: PINS[name].identity for name in self.pinned}
        state = f"{type(self).__name__} {self.checkpoint.checksum}"
        return known.get(self.checkpoint.checksum) or remembered("identities", state, self._compute_identity)

    @abstractmethod
    def _compute_identity(self) -> str: ...

    @property
    def file_checksums(self) -> set[str]:
        """Checksums of files known to hold this model. Saved models of format 1 name it by one of them."""
        pinned = {pin.checksum for pin in PINS.values() if pin.identity == self.identity}
        return {self.checkpoint.checksum, *pinned}


class Encoder(Pretrained):
    """Turns a text into a vector."""

    pinned = (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.prompts = read_prompts(checkpoint)

    @abstractmethod
    def encode(
        self, texts: Sequence[str], earlier: Sequence[float] = (), prompt: str | None = None
    ) -> list[Encoded]:
        """Encode each text.

        Args:
            texts: They may be of any length. A long one's vector is the mean of its windows' vectors.
            earlier: The depths whose states are wanted before those of the last layer, as shares of all
                layers: 0.5 is the third layer of six.
            prompt: What the model reads before each text, such as `prompts.query`. By default its own.
        """


class CrossEncoder(Pretrained):
    """Reads two texts together, and gives a logit for each of its labels."""

    pinned = (ENTAILMENT_MODEL, RERANKER)

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.labels, self.activation = read_labels(checkpoint), read_activation(checkpoint)

    @abstractmethod
    def window_logits(self, pairs: Sequence[tuple[str, str]]) -> list[Float[np.ndarray, "window label"]]:
        """Each pair's logits, before any activation. A pair too long to read at once has several windows."""

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pair"]:
        """For a model with one label: the logit of each pair's best window."""
        return np.array([windows.max(axis=0).item() for windows in self.window_logits(pairs)])
