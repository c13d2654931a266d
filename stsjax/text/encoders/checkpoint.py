"""This module describes a pretrained model's files, and pins the default models to fixed revisions."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from stsjax.errors import InputError
from stsjax.store import checksum

# The order of these files is part of `Checkpoint.checksum`.
REQUIRED = ("config.json", "tokenizer.json", "model.safetensors")
SETTINGS = (
    "tokenizer_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
# A folder's weights are the files that match the first of these patterns that has any match.
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
# These patterns match the extra files of a model that has further modules, or no tokenizer.json.
OTHER_SETTINGS = ("*.json", "*vocab.txt", "*merges.txt", "*.model")


class Module(NamedTuple):
    """A module is one stage of a sentence-transformers pipeline."""

    kind: str  # such as "Transformer", "Pooling" or "Dense"
    path: str  # the module's folder, relative to the model's folder

    @property
    def has_weights(self) -> bool:
        return self.kind in ("Transformer", "Dense", "LayerNorm", "StaticEmbedding", "WeightedLayerPooling")


TRANSFORMER = Module("Transformer", "")


class Pin(NamedTuple):
    """A pin fixes the revision of a Hugging Face model that is used for a given name."""

    revision: str
    checksum: str  # the revision's `Checkpoint.checksum`
    identity: str  # the revision's `Pretrained.identity`


DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENTAILMENT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PINS = {
    DEFAULT_ENCODER: Pin(
        revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        checksum="948db25f6b27afb49cb39555ff1cc300462aa60967ead1691b4c459fb8a484dc",
        identity="6333db72e0de2fc331704bd089f62cc62f23402c7d1315ac3265ccef69dce62a",
    ),
    MULTILINGUAL_ENCODER: Pin(
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        checksum="5c9a1d4422728035df374a5c52d35ebb70a3522cc3c92fbc9d0bad284bb019c4",
        identity="616d6b7b97ea99c487acd94e79bdf47b157928635aef037b36d734a389a03d8e",
    ),
    ENTAILMENT_MODEL: Pin(
        revision="b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
        checksum="994b60d84d9340b8bc56a7159c9d4709409e00e828db25f622f9f176183129a9",
        identity="3f34a97bef7e5958bf48f943c443af839a16aeabcf2fc37de086d5c34a3f6348",
    ),
    RERANKER: Pin(
        revision="233902d25c440f23af6f7d6e94d2946bac0bee0a",
        checksum="829dec3cbc15729c0d504027615e38389f3bda83b5dad6f62cc057bafd0f6b67",
        identity="c64525751444b280273f6ce6e96b4d7b371ffd5a7403a93c1f2fd61d2f53676c",
    ),
}


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint is the folder that holds a pretrained model's files."""

    folder: Path
    # The checksum is a SHA-256 digest of the files' bytes. It is "" until `with_checksum` computes it.
    checksum: str = ""

    @property
    def modules(self) -> list[Module]:
        """Return the modules in modules.json, or a single transformer if the model has no such file."""
        try:
            saved = self.settings("modules.json")
            modules = [Module(each["type"].rpartition(".")[2], each.get("path", "")) for each in saved]
        except (KeyError, TypeError, AttributeError) as error:
            raise self.damaged("modules.json", "it is not a list of modules") from error
        return modules or [TRANSFORMER]

    def weights(self, module: Module) -> list[Path]:
        """Return the weight files of a module that are present on disk."""
        found = (sorted((self.folder / module.path).glob(pattern)) for pattern in WEIGHTS)
        return next(filter(None, found), [])

    def files(self) -> list[Path]:
        """Return the files that decide the model's results, in the order in which `checksum` covers them."""
        files = [self.folder / file for file in REQUIRED + SETTINGS]
        is_usual = all(file.is_file() for file in files[: len(REQUIRED)])
        for module in self.modules:
            if module.has_weights and not (is_usual and module == TRANSFORMER):
                settings = (
                    file for kind in OTHER_SETTINGS for file in (self.folder / module.path).glob(kind)
                )
                files += [*self.weights(module), *sorted(settings)]
        return [file for file in files if file.is_file()]

    def with_checksum(self) -> Self:
        named = ((file.relative_to(self.folder).as_posix(), file) for file in self.files())
        parts = (name.encode() + bytes.fromhex(checksum(file)) for name, file in named)
        return replace(self, checksum=hashlib.sha256(b"".join(parts)).hexdigest())

    def settings(self, file: str) -> Any:
        """Return the parsed content of one of the model's JSON files, or {} if the file does not exist."""
        path = self.folder / file
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise self.damaged(file, error) from error

    def damaged(self, file: str, cause: object) -> InputError:
        return InputError(f"Cannot read {self.folder / file}: {cause}. Delete it and get the model again.")

    def refusal(self, reason: str, remedy: str = "Choose another model.") -> InputError:
        return InputError(f"The model in {self.folder} {reason}. {remedy}")
