"""The encoders and cross-encoders that the JAX code cannot run, through sentence-transformers.

That is imported, and torch with it, only to check a model before its download, to learn its identity, or to
run it.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float
from tokenizers import Tokenizer

from stsjax.store import checksum
from stsjax.text.device import torch_device
from stsjax.text.encoders.architecture import Tensors
from stsjax.text.encoders.base import CrossEncoder, Encoded, Encoder, Pretrained
from stsjax.text.encoders.checkpoint import Checkpoint, Module
from stsjax.text.encoders.identity import digest, tokenizer_digest, weights_digest
from stsjax.text.encoders.settings import read_pooling, read_truncation
from stsjax.text.encoders.windows import Window, extent, pair_windows, pieces_of, prompted_windows, regrouped

WINDOWS_PER_BATCH = 32
LONGEST_WINDOW = 2048  # in tokens. Attention's memory grows with the square of it.


class _TorchModel(Pretrained):
    def check(self) -> None:
        """Refuse what the library would refuse, from the settings alone."""
        from transformers import AutoConfig

        for module in self.checkpoint.modules:
            if module.kind == "Transformer":
                with self._refusing():
                    AutoConfig.from_pretrained(self.checkpoint.folder / module.path, trust_remote_code=False)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        own = self._model.tokenizer
        with self._refusing():
            tokenizer = Tokenizer.from_str(getattr(own, "backend_tokenizer", own).to_str())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _model(self) -> Any:
        device = torch_device()
        with self._refusing():
            model = self._kind()(str(self.checkpoint.folder), device=device, trust_remote_code=False)
            missing = self._missing_weights(model)
        if missing:
            has_code = "auto_map" in self.checkpoint.settings("config.json")
            why = " It needs code of its own, which stsjax never runs." if has_code else ""
            raise self.checkpoint.refusal(
                f"lacks {len(missing)} of the weights that its architecture needs, such as {missing[0]}",
                mend=f"They would be random numbers.{why} Choose another model.",
            )
        return model.float().eval()

    def _missing_weights(self, model: Any) -> list[str]:
        """The weights that transformers has made up. It names them only to whoever loads a model itself."""
        missing: list[str] = []
        for module, loaded in zip(self.checkpoint.modules, model, strict=False):
            if module.kind == "Transformer":
                network, folder = loaded.auto_model, self.checkpoint.folder / module.path
                _, info = type(network).from_pretrained(
                    folder, config=network.config, output_loading_info=True
                )
                missing += info["missing_keys"]
        # An encoder never uses BERT's pooler, and many are saved without it.
        return sorted(name for name in missing if not (isinstance(self, Encoder) and "pooler." in name))

    @abstractmethod
    def _kind(self) -> Any:
        """The library's class for this model."""

    @abstractmethod
    def _output(self) -> dict[str, object]:
        """For the identity: what else decides a result."""

    def _compute_identity(self) -> str:
        modules = self.checkpoint.modules
        return digest(
            {
                "architecture": self.checkpoint.settings("config.json").get("model_type"),
                "modules": [[module.kind, self._weights_digests(module)] for module in modules],
                "tokenizer": tokenizer_digest(self.tokenizer),
                "window": self._room(is_pair=False),
                "output": self._output(),
            }
        )

    def _weights_digests(self, module: Module) -> list[str]:
        """Without the tensors' names and the tables of indices, which differ by the library's release."""
        found = []
        for file in self.checkpoint.weights(module) if module.has_weights else []:
            if file.suffix != ".safetensors":
                found.append(checksum(file))
                continue
            tensors = Tensors(self.checkpoint, file)
            found += [weights_digest([("", tensors[name])]) for name in tensors if not name.endswith("_ids")]
        return sorted(found)

    def _room(self, is_pair: bool) -> int:
        """How many word pieces fit in one window, beside the special tokens."""
        window = min(self._model.max_seq_length or LONGEST_WINDOW, LONGEST_WINDOW)
        return window - self.tokenizer.num_special_tokens_to_add(is_pair)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The library raises whatever the model's own class does.
            cause = " ".join(str(error).split())
            if "trust_remote_code" in cause:
                raise self.checkpoint.refusal(
                    "comes with code of its own, which stsjax never runs"
                ) from error
            raise self.checkpoint.refusal(f"cannot be loaded by sentence-transformers ({cause})") from error


class TorchEncoder(_TorchModel, Encoder):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._is_static = checkpoint.modules[0].kind == "StaticEmbedding"
        if not self._is_static and checkpoint.modules[0].kind != "Transformer":
            raise checkpoint.refusal(
                f"starts with a {checkpoint.modules[0].kind} module, which has no word pieces"
            )

    def encode(
        self, texts: Sequence[str], earlier: Sequence[float] = (), prompt: str | None = None
    ) -> list[Encoded]:
        prompt, room = self.prompts.default if prompt is None else prompt, self._room(is_pair=False)
        groups = [prompted_windows(self.tokenizer, text, prompt, room) for text in texts]
        parts = [part for group in groups for part in group]
        order = sorted(range(len(parts)), key=lambda index: len(parts[index][1].tokens))
        found: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for start in range(0, len(order), WINDOWS_PER_BATCH):
            batch = order[start : start + WINDOWS_PER_BATCH]
            results = self._run([parts[index] for index in batch], prompt, [*earlier, 1.0])
            found.update(zip(batch, results, strict=True))
        in_order = regrouped((found[index] for index in range(len(parts))), groups)
        return [
            self._join([window for _, window in group], own)
            for group, own in zip(groups, in_order, strict=True)
        ]

    def _kind(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer

    def _output(self) -> dict[str, object]:
        checkpoint = self.checkpoint
        poolings = [
            read_pooling(checkpoint, each.path) for each in checkpoint.modules if each.kind == "Pooling"
        ]
        activations = [
            checkpoint.settings(f"{each.path}/config.json").get("activation_function")
            for each in checkpoint.modules
            if each.kind == "Dense"
        ]
        return {
            "pooling": poolings,
            "dense": activations,
            "prompts": self.prompts,
            "truncation": read_truncation(checkpoint),
        }

    def _run(
        self, parts: list[tuple[str, Window]], prompt: str, depths: list[float]
    ) -> list[tuple[Float[np.ndarray, " width"], Float[np.ndarray, "token depth hidden"]]]:
        """Each window's vector and states. A static model's states are the rows of its table."""
        import torch
        from sentence_transformers.util import batch_to_device

        first = self._model[0]
        if not self._is_static:
            first.auto_model.config.output_hidden_states = True
        with torch.inference_mode():
            inputs = self._model.preprocess([text for text, _ in parts], prompt=prompt or None)
            outputs = self._model(batch_to_device(inputs, self._model.device))
            if self._is_static:
                states = [
                    torch.stack([first.embedding.weight[window.tokens.ids]] * len(depths), 1)
                    for _, window in parts
                ]
            else:
                layers = outputs["all_layer_embeddings"]
                kept = torch.stack([layers[round(depth * (len(layers) - 1))] for depth in depths], dim=2)
                masks = outputs["attention_mask"].bool()
                states = [
                    row[mask][: len(window.tokens)]
                    for row, mask, (_, window) in zip(kept, masks, parts, strict=True)
                ]
        if any(len(own) != len(window.tokens) for own, (_, window) in zip(states, parts, strict=True)):
            raise self.checkpoint.refusal("changes a text before it splits it, so its words cannot be found")
        vectors = outputs["sentence_embedding"].cpu().numpy()
        return [(vector, own.cpu().numpy()) for vector, own in zip(vectors, states, strict=True)]

    def _join(self, windows: list[Window], results: list[tuple[np.ndarray, np.ndarray]]) -> Encoded:
        vectors, states = zip(*results, strict=True)
        vector = np.mean(vectors, axis=0)
        if self.checkpoint.modules[-1].kind == "Normalize":
            vector /= max(np.linalg.norm(vector), 1e-12)
        return Encoded.of(vector[: self._model.truncate_dim], windows, states)


class TorchCrossEncoder(_TorchModel, CrossEncoder):
    def window_logits(self, pairs: Sequence[tuple[str, str]]) -> list[Float[np.ndarray, "window label"]]:
        from torch.nn import Identity

        groups = [self._windows(a, b) for a, b in pairs]
        logits = self._model.predict(
            [window for group in groups for window in group],
            batch_size=WINDOWS_PER_BATCH,
            activation_fn=Identity(),
            show_progress_bar=False,
        )
        return [np.array(own) for own in regrouped(np.reshape(logits, (-1, len(self.labels))), groups)]

    def _kind(self) -> Any:
        import sentence_transformers

        return sentence_transformers.CrossEncoder

    def _output(self) -> dict[str, object]:
        return {"labels": self.labels, "activation": self.activation}

    def _windows(self, a: str, b: str) -> list[tuple[str, str]]:
        cut = pair_windows(
            pieces_of(self.tokenizer, a), pieces_of(self.tokenizer, b), self._room(is_pair=True)
        )
        return [(a, b)] if len(cut) == 1 else [(a[extent(first)], b[extent(second)]) for first, second in cut]
