"""Find a pretrained model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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


class Pin(NamedTuple):
    """The one revision of a hub model that its name stands for."""

    revision: str
    checksum: str  # its `Checkpoint.checksum`
    identity: str  # its `Pretrained.identity`


DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENTAILMENT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PINS = {
    DEFAULT_ENCODER: Pin(
        revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        checksum="948db25f6b27afb49cb39555ff1cc300462aa60967ead1691b4c459fb8a484dc",
        identity="6333db72e0de2fc331704bd089f62cc62f23402c7d1315ac3265ccef69dce62a",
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


class ModelDownloadError(InputError):
    """A model is not cached, and the hub is out of reach. A wrong name is a plain InputError."""


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    checksum: str  # SHA-256 over the files, which changes with any byte of them

    def settings(self, file: str) -> Any:
        """The content of one of the model's JSON files, or {} if it has no such file."""
        path = self.folder / file
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise self.damaged(file, error) from error

    def damaged(self, file: str, cause: object) -> InputError:
        return InputError(f"Cannot read {self.folder / file}: {cause}. Delete it and get the model again.")

    def refusal(self, reason: str) -> InputError:
        return InputError(f"The model in {self.folder} {reason}. Choose another model.")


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
    return Checkpoint(folder.resolve(), _checksum(folder))


def _from_hub(name: str, needs: tuple[str, ...]) -> Path:
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

    try:
        return _cached(name, needs) or _download(name)
    except Exception as error:  # The hub's errors share no base class with those of its HTTP client.
        is_wrong_name = isinstance(error, HFValidationError | RepositoryNotFoundError | RevisionNotFoundError)
        raise (InputError if is_wrong_name else ModelDownloadError)(
            f"The model {name!r} is not a folder, is not cached, and could not be downloaded from "
            f"huggingface.co ({type(error).__name__}). Check the name and the network, name a folder that "
            "holds the model, or use `--features light`, which needs no download."
        ) from error


def _cached(name: str, needs: tuple[str, ...]) -> Path | None:
    main = _snapshot(name, "main", needs)
    if name not in PINS:
        return main
    # Revisions that differ only in their model card have the same files, so the main branch may serve too.
    if main and _checksum(main) == PINS[name].checksum:
        return main
    return _snapshot(name, PINS[name].revision, needs)


def _snapshot(name: str, revision: str, needs: tuple[str, ...]) -> Path | None:
    """A revision's folder in the hub's local cache, if it has all the files that are needed."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(name, file, revision=revision) for file in needs]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    revision = PINS[name].revision if name in PINS else "main"
    # The weights come last, so that an interrupted download never passes for a whole one.
    snapshot_download(name, revision=revision, allow_patterns=list(SETTINGS))
    return Path(snapshot_download(name, revision=revision, allow_patterns=list(REQUIRED)))


def _checksum(folder: Path) -> str:
    files = [file for file in REQUIRED + SETTINGS if (folder / file).is_file()]
    parts = (file.encode() + bytes.fromhex(checksum(folder / file)) for file in files)
    return hashlib.sha256(b"".join(parts)).hexdigest()
