"""What the features ask of a pretrained model, whichever library runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from stsjax.text.encoders.checkpoint import PINS, Checkpoint

UNNAMED_LABELS = {0: "LABEL_0", 1: "LABEL_1"}  # what `transformers` means by a config that names none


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
    """Reads two texts together, and gives a logit for each of its labels."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        config = checkpoint.settings("config.json")
        if not any(name.endswith("SequenceClassification") for name in config.get("architectures", [])):
            raise checkpoint.refusal("is not a cross-encoder, since it has no classifier for a pair of texts")
        names = config.get("id2label") or UNNAMED_LABELS
        self.labels = tuple(str(names[number]) for number in sorted(names, key=int))

    @abstractmethod
    def window_logits(self, pairs: Sequence[tuple[str, str]]) -> list[Float[np.ndarray, "window label"]]:
        """Each pair's logits, before any activation. A pair too long to read at once has several windows."""

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Float[np.ndarray, " pair"]:
        """For a model with one label: the logit of each pair's best window."""
        return np.array([windows.max(axis=0).item() for windows in self.window_logits(pairs)])
