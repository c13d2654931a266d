"""This module runs BERT-family encoders and cross-encoders in JAX, using each model's saved settings."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from tokenizers import Tokenizer, normalizers

from stsjax.text.encoders.architecture import (
    BODY,
    HEAD,
    HEAD_WEIGHTS,
    POSITIONS,
    Tensors,
    read_architecture,
    read_tensors,
)
from stsjax.text.encoders.base import CrossEncoder, Encoded, Encoder, Pretrained
from stsjax.text.encoders.checkpoint import Checkpoint
from stsjax.text.encoders.engines import POOLINGS
from stsjax.text.encoders.identity import digest, tokenizer_digest, weights_digest
from stsjax.text.encoders.settings import IDENTITY, Prompts, read_pooling, read_truncation
from stsjax.text.encoders.windows import (
    Window,
    complete,
    pair_windows,
    pieces_of,
    prompted_windows,
    regrouped,
    windows,
)

if TYPE_CHECKING:
    from stsjax.text.encoders.network import Network


class _JaxModel(Pretrained):
    """This is the base class of the models that run in JAX.

    JAX is imported only when a text is encoded, so a run whose features are all cached avoids that import.
    """

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_file(str(self.checkpoint.folder / "tokenizer.json"))
        except Exception as error:  # The tokenizers library raises a plain Exception.
            raise self.checkpoint.damaged("tokenizer.json", error) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if self.checkpoint.settings("sentence_bert_config.json").get("do_lower_case"):
            own = [tokenizer.normalizer] if tokenizer.normalizer else []
            tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
        return tokenizer

    def check(self) -> None:
        read_architecture(self.checkpoint)

    def warm_up(self) -> None:
        network = self._network()
        network.warm_up(self._max_tokens(network.longest), classifies=isinstance(self, CrossEncoder))

    def _compute_identity(self) -> str:
        architecture, tensors = read_architecture(self.checkpoint), read_tensors(self.checkpoint)
        return digest(
            {
                "architecture": architecture._asdict(),
                "weights": weights_digest(tensors.matching(BODY)),
                "tokenizer": tokenizer_digest(self.tokenizer),
                "window": self._max_tokens(len(tensors[POSITIONS]) - architecture.first_position),
                "output": self._output_settings(tensors),
            }
        )

    @abstractmethod
    def _output_settings(self, tensors: Tensors) -> dict[str, object]:
        """Return the output settings that are part of the model's identity.

        Unset optional ones are omitted.
        """

    def _network(self) -> "Network":
        from stsjax.text.encoders.network import load_network

        return load_network(self.checkpoint)

    def _max_tokens(self, positions: int) -> int:
        """Return the maximum number of tokens in a window, given the number of position embeddings."""
        stated = self.checkpoint.settings("sentence_bert_config.json").get("max_seq_length")
        longest = self.checkpoint.settings("tokenizer_config.json").get("model_max_length", math.inf)
        return int(min(stated or longest, positions))

    def _max_pieces(self, network: "Network", is_pair: bool) -> int:
        """Return the number of word pieces that fit in one window besides the special tokens."""
        return self._max_tokens(network.longest) - self.tokenizer.num_special_tokens_to_add(is_pair)


class JaxEncoder(_JaxModel, Encoder):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        [self._pooling], self._pools_prompt = read_pooling(checkpoint)
        self._normalises = any(module.kind == "Normalize" for module in checkpoint.modules)
        self._truncation = read_truncation(checkpoint)

    def encode(
        self, texts: Sequence[str], earlier: Sequence[float] = (), prompt: str | None = None
    ) -> list[Encoded]:
        if not texts:
            return []
        network, prompt = self._network(), self.prompts.default if prompt is None else prompt
        room = self._max_pieces(network, is_pair=False)
        groups = [self._windows(text, prompt, room) for text in texts]
        states = network.run([window.tokens for group in groups for window in group], [*earlier, 1.0])
        # If the prompt is excluded from pooling, so is the special token before it.
        alone = self.tokenizer.encode(prompt)
        unpooled = 0 if self._pools_prompt or not prompt else len(alone) - alone.special_tokens_mask[-1]
        return [self._join(*parts, unpooled) for parts in zip(groups, regrouped(states, groups), strict=True)]

    def _output_settings(self, tensors: Tensors) -> dict[str, object]:
        output: dict[str, object] = {"pooling": self._pooling, "normalises": self._normalises}
        if any(self.prompts):
            output |= {"prompts": self.prompts, "pools_prompt": self._pools_prompt}
        return output | ({"truncation": self._truncation} if self._truncation else {})

    def _windows(self, text: str, prompt: str, room: int) -> list[Window]:
        if prompt:
            return [window for _, window in prompted_windows(self.tokenizer, text, prompt, room)]
        return [complete(self.tokenizer, run) for run in windows(pieces_of(self.tokenizer, text), room)]

    def _join(self, parts: list[Window], states: list[np.ndarray], unpooled: int) -> Encoded:
        vector = np.mean([POOLINGS[self._pooling](window[unpooled:, -1]) for window in states], axis=0)
        if self._normalises:
            vector /= max(np.linalg.norm(vector), 1e-12)
        return Encoded.of(vector[: self._truncation], parts, states)


class Version1JaxEncoder(JaxEncoder):
    """This encoder computes version 1 of the encoder features, on which some saved models were fitted.

    It uses no prompt, does not truncate its vectors, and trims the offsets of RoBERTa's word pieces twice.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.prompts, self._truncation = Prompts(), None

    def _windows(self, text: str, prompt: str, room: int) -> list[Window]:
        return [
            window._replace(spans=np.array(window.tokens.offsets, np.int32)[window.is_text])
            for window in super()._windows(text, prompt, room)
        ]


class JaxCrossEncoder(_JaxModel, CrossEncoder):
    def window_logits(self, pairs: Sequence[tuple[str, str]]) -> list[Float[np.ndarray, "window label"]]:
        if not pairs:
            return []
        network = self._network()
        if missing := [name for name in HEAD_WEIGHTS if name not in network.head]:
            raise self.checkpoint.damaged("model.safetensors", f"it has no {missing[0]}")
        room = self._max_pieces(network, is_pair=True)
        groups = [
            pair_windows(pieces_of(self.tokenizer, a), pieces_of(self.tokenizer, b), room) for a, b in pairs
        ]
        logits = network.classify([self.tokenizer.post_process(*both) for group in groups for both in group])
        return [np.array(own) for own in regrouped(logits, groups)]

    def _output_settings(self, tensors: Tensors) -> dict[str, object]:
        output: dict[str, object] = {"head": weights_digest(tensors.matching(HEAD))}
        if len(self.labels) > 1:
            return output | {"labels": self.labels}
        return output | ({} if self.activation == IDENTITY else {"activation": self.activation})
