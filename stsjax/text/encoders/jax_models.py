"""Encoders and cross-encoders of the BERT family, run in JAX with the settings that their authors saved."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from tokenizers import Encoding, Tokenizer, normalizers

from stsjax.store import remembered
from stsjax.text.encoders.architecture import BODY, HEAD, POSITIONS, read_architecture, read_tensors
from stsjax.text.encoders.base import CrossEncoder, Encoded, Encoder, Pretrained
from stsjax.text.encoders.checkpoint import Checkpoint
from stsjax.text.encoders.identity import digest, tokenizer_digest, weights_digest

if TYPE_CHECKING:
    from stsjax.text.encoders.network import Network

POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
}
_POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}


class _JaxModel(Pretrained):
    """JAX is imported only when a text is run, so features that are all cached cost no import."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        try:
            self.tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises nothing narrower
            raise checkpoint.damaged("tokenizer.json", error) from error
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        settings = checkpoint.settings("sentence_bert_config.json")
        if settings.get("do_lower_case"):
            own = [self.tokenizer.normalizer] if self.tokenizer.normalizer else []
            self.tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
        longest = checkpoint.settings("tokenizer_config.json").get("model_max_length", math.inf)
        self._max_length = settings.get("max_seq_length") or longest

    @cached_property
    def identity(self) -> str:
        state = f"{type(self).__name__} {self.checkpoint.checksum}"
        return remembered("identities", state, self._compute_identity)

    def _compute_identity(self) -> str:
        architecture, tensors = read_architecture(self.checkpoint), read_tensors(self.checkpoint)
        return digest(
            {
                "architecture": architecture._asdict(),
                "weights": weights_digest({name: x for name, x in tensors.items() if BODY.fullmatch(name)}),
                "tokenizer": tokenizer_digest(self.tokenizer),
                "window": self._window(len(tensors[POSITIONS]) - architecture.first_position),
                "output": self._output(tensors),
            }
        )

    @abstractmethod
    def _output(self, tensors: dict[str, np.ndarray]) -> dict[str, object]:
        """For the identity: what decides how the last layer's states become a result."""

    def _network(self) -> "Network":
        from stsjax.text.encoders.network import load_network

        return load_network(self.checkpoint)

    def _pieces(self, text: str) -> Encoding:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def _window(self, positions: int) -> int:
        """How many tokens are read at once by a network that has embeddings for this many `positions`."""
        return int(min(self._max_length, positions))

    def _room(self, network: "Network", is_pair: bool) -> int:
        """How many word pieces fit in one window, beside the special tokens."""
        return self._window(len(network.positions)) - self.tokenizer.num_special_tokens_to_add(is_pair)


class JaxEncoder(_JaxModel, Encoder):
    """A model that names no pooling gets the mean of its states."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        modules = {module["type"].rpartition(".")[2] for module in checkpoint.settings("modules.json")}
        if unknown := modules - {"Transformer", "Pooling", "Normalize"}:
            raise checkpoint.refusal(f"has a {min(unknown)} module, which stsjax cannot run")
        prompts = checkpoint.settings("config_sentence_transformers.json")
        if prompts.get("prompts", {}).get(prompts.get("default_prompt_name")):
            raise checkpoint.refusal("puts a prompt before every text, which stsjax does not do")
        modes = _pooling_modes(checkpoint.settings("1_Pooling/config.json"))
        if len(modes) > 1 or modes[0] not in POOLINGS:
            raise checkpoint.refusal(
                f"pools by {' and '.join(modes)}, and not by one of {', '.join(POOLINGS)}"
            )
        self._pooling = modes[0]
        self._normalises = "Normalize" in modules

    def encode(self, texts: Sequence[str], earlier: Sequence[float] = ()) -> list[Encoded]:
        """Encode on JAX's default device. A long text's vector is the mean of its windows' vectors."""
        if not texts:
            return []
        network = self._network()
        room = self._room(network, is_pair=False)
        groups = [[self.tokenizer.post_process(w) for w in _windows(self._pieces(t), room)] for t in texts]
        states = network.run(groups, [*earlier, 1.0])
        return [self._join(*parts) for parts in zip(groups, states, strict=True)]

    def _output(self, tensors: dict[str, np.ndarray]) -> dict[str, object]:
        return {"pooling": self._pooling, "normalises": self._normalises}

    def _join(self, windows: list[Encoding], states: list[np.ndarray]) -> Encoded:
        vector = np.mean([POOLINGS[self._pooling](window[:, -1]) for window in states], axis=0)
        if self._normalises:
            vector /= max(np.linalg.norm(vector), 1e-12)
        ordinary = np.concatenate([window.special_tokens_mask for window in windows]) == 0
        spans = np.array([span for window in windows for span in window.offsets], np.int32)
        return Encoded(vector, np.concatenate(states)[ordinary], spans[ordinary])


class JaxCrossEncoder(_JaxModel, CrossEncoder):
    def __init__(self, checkpoint: Checkpoint) -> None:
        _JaxModel.__init__(self, checkpoint)
        CrossEncoder.__init__(self, checkpoint)

    def window_logits(self, pairs: Sequence[tuple[str, str]]) -> list[Float[np.ndarray, "window label"]]:
        network = self._network()
        room = self._room(network, is_pair=True)
        groups = [self._pair_windows(self._pieces(a), self._pieces(b), room) for a, b in pairs]
        return [np.array([network.classify(window) for window in states]) for states in network.run(groups)]

    def _output(self, tensors: dict[str, np.ndarray]) -> dict[str, object]:
        head = weights_digest({name: x for name, x in tensors.items() if HEAD.fullmatch(name)})
        return {"head": head, "labels": self.labels} if len(self.labels) > 1 else {"head": head}

    def _pair_windows(self, a: Encoding, b: Encoding, room: int) -> list[Encoding]:
        """Cut a pair into windows that fit.

        A short text is whole in every window. Two long texts are both cut, and their parts paired in order.
        """
        firsts = _windows(a, max(room // 2, room - len(b)))
        seconds = _windows(b, room - len(firsts[0]))
        n = max(len(firsts), len(seconds))
        return [
            self.tokenizer.post_process(firsts[i * len(firsts) // n], seconds[i * len(seconds) // n])
            for i in range(n)
        ]


def _windows(pieces: Encoding, room: int) -> list[Encoding]:
    """Cut word pieces into the fewest runs that fit, of about equal length."""
    if len(pieces) <= room:
        return [pieces]
    pieces.truncate(math.ceil(len(pieces) / math.ceil(len(pieces) / room)))
    return [pieces, *pieces.overflowing]


def _pooling_modes(settings: dict) -> list[str]:
    """Read both of the forms in which sentence-transformers saves its pooling."""
    if named := settings.get("pooling_mode"):
        return [named] if isinstance(named, str) else list(named)
    flags = [key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_")]
    return [_POOLING_FLAGS.get(flag, flag) for flag in flags if settings[f"pooling_mode_{flag}"]] or ["mean"]
