"""Find a pretrained model's files, in a folder or on the Hugging Face hub, and name them by checksum."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from stsjax.errors import InputError

REQUIRED = ("config.json", "tokenizer.json", "model.safetensors")
SETTINGS = (
    "tokenizer_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    checksum: str  # SHA-256 over the weights, the tokenizer and the settings

    def settings(self, file: str) -> Any:
        """The content of one of the model's JSON files, or {} if it has no such file."""
        path = self.folder / file
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise self.damaged(file, error) from error

    def damaged(self, file: str, cause: object) -> InputError:
        return InputError(f"Cannot read {self.folder / file}: {cause}. Delete it and get the model again.")


def find_checkpoint(name: str, also_needs: tuple[str, ...] = ()) -> Checkpoint:
    """Take `name` as a folder if there is one, and otherwise as a model on the hub.

    The hub is asked only if its local cache lacks a required file, or one of `also_needs`.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name, REQUIRED + also_needs)
    if missing := [file for file in REQUIRED if not (folder / file).is_file()]:
        raise InputError(
            f"The model {name!r} has no {' and no '.join(missing)}. Choose another, or save it again with a "
            "current release of sentence-transformers."
        )
    stats = {file: (folder / file).stat() for file in REQUIRED + SETTINGS if (folder / file).is_file()}
    stamps = tuple((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items())
    return Checkpoint(folder.resolve(), _checksum(folder.resolve(), stamps))


def _from_hub(name: str, needs: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(name, file) for file in needs]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        # The weights come last, so that an interrupted download never passes for a whole one.
        snapshot_download(name, allow_patterns=list(SETTINGS))
        return Path(snapshot_download(name, allow_patterns=list(REQUIRED)))
    except Exception as error:  # The hub's errors share no base class with those of its HTTP client.
        raise InputError(
            f"The model {name!r} is not a folder, is not cached, and could not be downloaded from "
            f"huggingface.co ({type(error).__name__}). Check the name and the network, name a folder that "
            "holds the model, or use `--features light`, which needs no download."
        ) from error


@lru_cache(maxsize=16)
def _checksum(folder: Path, stamps: tuple[tuple[str, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for file, _, _ in stamps:
        with (folder / file).open("rb") as stream:
            digest.update(file.encode() + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
