"""What the features ask of a pretrained model, whichever library runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.text.encoders.checkpoint import PINS, Checkpoint


class Encoded(NamedTuple):
    """One text's sentence vector, and its word pieces without the special tokens."""

    vector: Float[np.ndarray, " hidden"]
    states: Float[np.ndarray, "piece depth hidden"]
    spans: Int[np.ndarray, "piece 2"]  # where each piece starts and ends in the text


class Pretrained(ABC):
    checkpoint: Checkpoint

    @property
    @abstractmethod
    def identity(self) -> str:
        """A SHA-256 of the weights, the tokeniser and the settings that change results, however saved."""

    @property
    def file_checksums(self) -> set[str]:
        """Checksums of files known to hold this model. Saved models of format 1 name it by one of them."""
        pinned = {pin.checksum for pin in PINS.values() if pin.identity == self.identity}
        return {self.checkpoint.checksum, *pinned}


class Encoder(Pretrained):
    """Turns a text into a vector."""

    @abstractmethod
    def encode(self, texts: Sequence[str], earlier: Sequence[float] = ()) -> list[Encoded]:
        """Encode each text.

        Args:
            texts: They may be of any length.
            earlier: The depths whose states are wanted before those of the last layer, as shares of all
                layers: 0.5 is the third layer of six.
        """


class CrossEncoder(Pretrained):
    """Reads two texts together, and gives one score."""

    @abstractmethod
    def logits(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pair"]:
        """The score of each of the `pairs` of texts, before any activation."""
