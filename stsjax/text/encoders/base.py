"""This module defines the interfaces of encoders and cross-encoders, which JAX and PyTorch both implement."""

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
    """An encoded text has a sentence vector, and hidden states for the text's own word pieces."""

    vector: Float[np.ndarray, " hidden"]
    states: Float[np.ndarray, "piece depth hidden"]
    spans: Int[np.ndarray, "piece 2"]  # each piece's start and end offsets in the text

    @classmethod
    def of(cls, vector: np.ndarray, windows: Sequence[Window], states: Sequence[np.ndarray]) -> "Encoded":
        """Build the result from a sentence vector and the hidden states of every token in each window."""
        is_text = np.concatenate([window.is_text for window in windows])
        return cls(
            vector, np.concatenate(states)[is_text], np.concatenate([window.spans for window in windows])
        )


class Pretrained(ABC):
    """This is the base class of pretrained models.

    The constructor reads the model's settings and rejects an unsupported model. The weights are loaded on
    first use.
    """

    pinned: tuple[str, ...]  # the names in `PINS` that are models of this class

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @property
    @abstractmethod
    def tokenizer(self) -> Tokenizer:
        """Return the model's tokeniser, with padding and truncation turned off."""

    @abstractmethod
    def check(self) -> None:
        """Validate the model's settings before its weights are downloaded. This check may be slow."""

    def warm_up(self) -> None:  # noqa: B027
        """Compile the model for texts of every length, if it is of a kind that needs compiling."""

    @cached_property
    def identity(self) -> str:
        """Return a SHA-256 digest of the weights, the tokeniser and the settings that affect results.

        The digest does not depend on how the model's files were saved.
        """
        known = {PINS[name].checksum: PINS[name].identity for name in self.pinned}
        state = f"{type(self).__name__} {self.checkpoint.checksum}"
        return known.get(self.checkpoint.checksum) or remembered("identities", state, self._compute_identity)

    @abstractmethod
    def _compute_identity(self) -> str: ...

    @property
    def file_checksums(self) -> set[str]:
        """Return the file checksums known for this model. A format 1 model file refers to it by one."""
        pinned = {pin.checksum for pin in PINS.values() if pin.identity == self.identity}
        return {self.checkpoint.checksum, *pinned}


class Encoder(Pretrained):
    """An encoder turns a text into a vector."""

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
            texts: Texts of any length. A long text's vector is the mean of its windows' vectors.
            earlier: The layers whose hidden states are returned besides the last layer's, as fractions of
                the model's depth: 0.5 is the third layer of six.
            prompt: A prefix for each text, such as `prompts.query`. None uses the model's default prompt.
        """


class CrossEncoder(Pretrained):
    """A cross-encoder reads two texts together, and outputs one logit for each of its labels."""

    pinned = (ENTAILMENT_MODEL, RERANKER)

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.labels, self.activation = read_labels(checkpoint), read_activation(checkpoint)

    @abstractmethod
    def window_logits(self, pairs: Sequence[tuple[str, str]]) -> list[Float[np.ndarray, "window label"]]:
        """Return each pair's logits before any activation, with one row for each window of a long pair."""

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pair"]:
        """Return each pair's highest logit over its windows. The model must have exactly one label."""
        return np.array([windows.max(axis=0).item() for windows in self.window_logits(pairs)])
