"""This module uses sentence-transformers to run the models that the JAX implementation does not support.

That library and PyTorch are imported only to check a model before its download, to compute its identity, or
to run it.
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
# This limit is in tokens. The memory for attention grows with the square of a window's length.
MAX_WINDOW_TOKENS = 2048


class _TorchModel(Pretrained):
    def check(self) -> None:
        """Reject a model whose configuration `transformers` cannot load. No weights are needed."""
        from transformers import AutoConfig

        for module in self.checkpoint.modules:
            if module.kind == "Transformer":
                with self._reporting_load_errors():
                    AutoConfig.from_pretrained(self.checkpoint.folder / module.path, trust_remote_code=False)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        own = self._model.tokenizer
        with self._reporting_load_errors():
            tokenizer = Tokenizer.from_str(getattr(own, "backend_tokenizer", own).to_str())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _model(self) -> Any:
        device = torch_device()
        with self._reporting_load_errors():
            model = self._model_class()(str(self.checkpoint.folder), device=device, trust_remote_code=False)
            missing = self._missing_weights(model)
        if missing:
            has_code = "auto_map" in self.checkpoint.settings("config.json")
            why = " It needs code of its own, which stsjax never runs." if has_code else ""
            raise self.checkpoint.refusal(
                f"lacks {len(missing)} of the weights that its architecture needs, such as {missing[0]}",
                remedy=f"They would be random numbers.{why} Choose another model.",
            )
        return model.float().eval()

    def _missing_weights(self, model: Any) -> list[str]:
        """Return the names of the weights that the files lack, which `transformers` initialises at random.

        `transformers` reports them only to the direct caller of `from_pretrained`, so the model is loaded
        again.
        """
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
    def _model_class(self) -> Any:
        """Return the sentence-transformers class that loads this model."""

    @abstractmethod
    def _output_settings(self) -> dict[str, object]:
        """Return the output settings that are part of the model's identity."""

    def _compute_identity(self) -> str:
        modules = self.checkpoint.modules
        return digest(
            {
                "architecture": self.checkpoint.settings("config.json").get("model_type"),
                "modules": [[module.kind, self._weights_digests(module)] for module in modules],
                "tokenizer": tokenizer_digest(self.tokenizer),
                "window": self._max_pieces(is_pair=False),
                "output": self._output_settings(),
            }
        )

    def _weights_digests(self, module: Module) -> list[str]:
        """Return the sorted digests of a module's tensors.

        Tensor names and index buffers are ignored, because they vary between versions of the library.
        """
        found = []
        for file in self.checkpoint.weights(module) if module.has_weights else []:
            if file.suffix != ".safetensors":
                found.append(checksum(file))
                continue
            tensors = Tensors(self.checkpoint, file)
            found += [weights_digest([("", tensors[name])]) for name in tensors if not name.endswith("_ids")]
        return sorted(found)

    def _max_pieces(self, is_pair: bool) -> int:
        """Return the number of word pieces that fit in one window besides the special tokens."""
        window = min(self._model.max_seq_length or MAX_WINDOW_TOKENS, MAX_WINDOW_TOKENS)
        return window - self.tokenizer.num_special_tokens_to_add(is_pair)

    @contextmanager
    def _reporting_load_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A model's class can raise any type of exception while it loads.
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
        prompt, room = self.prompts.default if prompt is None else prompt, self._max_pieces(is_pair=False)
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

    def _model_class(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer

    def _output_settings(self) -> dict[str, object]:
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
        """Return each window's vector and hidden states. A static model's states are its word embeddings."""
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

    def _model_class(self) -> Any:
        import sentence_transformers

        return sentence_transformers.CrossEncoder

    def _output_settings(self) -> dict[str, object]:
        return {"labels": self.labels, "activation": self.activation}

    def _windows(self, a: str, b: str) -> list[tuple[str, str]]:
        cut = pair_windows(
            pieces_of(self.tokenizer, a), pieces_of(self.tokenizer, b), self._max_pieces(is_pair=True)
        )
        return [(a, b)] if len(cut) == 1 else [(a[extent(first)], b[extent(second)]) for first, second in cut]
