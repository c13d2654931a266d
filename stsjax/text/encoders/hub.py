"""This module finds a pretrained model in a folder, in the local cache, or on the Hugging Face hub."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stsjax import progress
from stsjax.errors import InputError
from stsjax.store import file_status
from stsjax.text.encoders.checkpoint import OTHER_SETTINGS, PINS, SETTINGS, Checkpoint, Module
from stsjax.text.encoders.engines import check_extra, why_jax_cannot_run

# These files are enough to decide which library runs a model.
CONFIG_FILES = ("config.json", "tokenizer.json", *SETTINGS)
EXPORTS = ("onnx/*", "openvino/*")  # These copies for other runtimes are never downloaded.

# This holds each model that has been found, with the status that its files and their folders had then.
_found: dict[tuple[object, ...], tuple[Checkpoint, dict[Path, tuple[int, ...]]]] = {}


class ModelDownloadError(InputError):
    """A model is not cached and the hub cannot be reached. An unknown name raises a plain InputError."""


def find_checkpoint(
    name: str, publisher: str, check: Callable[[Checkpoint], object], needs: tuple[str, ...] = ()
) -> Checkpoint:
    """Return the checkpoint in the folder `name` if that exists, and otherwise the hub model of that name.

    A process looks for each model once, and again only if one of the model's files changes.

    Args:
        name: A folder, a hub name, or a hub name without its publisher.
        publisher: The publisher that is tried first for a name without one.
        check: A function that raises an error for an unusable model, before its weights are downloaded.
        needs: Extra files that a cached copy must hold, or know to be absent, to be used without the hub.
    """
    from huggingface_hub import constants

    folder = Path(name).expanduser()
    is_folder = folder.is_dir()
    key = (folder.resolve(),) if is_folder else (constants.HF_HUB_CACHE, name, publisher, needs)
    with suppress(KeyError, OSError):
        checkpoint, statuses = _found[key]
        if all(file_status(path) == status for path, status in statuses.items()):
            return checkpoint
    if not is_folder:
        names = [name] if "/" in name else [f"{publisher}/{name}", name]
        folder = _from_hub(names, check, ("config.json", "tokenizer.json", *needs))
    checkpoint = Checkpoint(folder.resolve())
    if module := _module_without_weights(checkpoint):
        raise InputError(
            f"The model {name!r} has no {Path(module.path, 'model.safetensors')}. Choose another, or save it "
            "again with a current release of sentence-transformers."
        )
    statuses = {path: file_status(path) for file in checkpoint.files() for path in (file, file.parent)}
    _found[key] = (checkpoint := checkpoint.with_checksum()), statuses
    return checkpoint


def _from_hub(names: list[str], check: Callable[[Checkpoint], object], needs: tuple[str, ...]) -> Path:
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

    errors = []
    for find in (lambda name: _cached(name, needs), lambda name: _download(name, check, needs)):
        for name in names:
            try:
                if folder := find(name):
                    return folder
            except InputError:
                raise
            except Exception as error:  # The hub's errors share no base class with those of its HTTP client.
                errors.append(error)
    wrong_name = HFValidationError | RepositoryNotFoundError | RevisionNotFoundError
    raise (InputError if all(isinstance(error, wrong_name) for error in errors) else ModelDownloadError)(
        f"The model {names[-1]!r} is not a folder, is not cached, and could not be downloaded from "
        f"huggingface.co ({type(errors[-1]).__name__}). Check the name and the network, name a folder that "
        "holds the model, or use `--features light`, which needs no download."
    ) from errors[-1]


def _cached(name: str, needs: tuple[str, ...]) -> Path | None:
    main = _snapshot(name, "main", needs)
    if name not in PINS:
        return main
    # Revisions that differ only in their model card have the same checksum, so a cached main branch can stand
    # in for the pinned revision.
    if main and Checkpoint(main).with_checksum().checksum == PINS[name].checksum:
        return main
    return _snapshot(name, PINS[name].revision, needs)


def _snapshot(name: str, revision: str, needs: tuple[str, ...]) -> Path | None:
    """Return a revision's folder in the hub's local cache, or None if the cached copy is incomplete.

    A complete copy has its weights, and each file in `needs` is either cached or recorded as absent.
    """
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(name, file, revision=revision) for file in needs]
    held = [Path(path).parent for path in paths if isinstance(path, str)]
    is_whole = held and None not in paths and not _module_without_weights(Checkpoint(held[0]))
    return held[0] if is_whole else None


def _module_without_weights(checkpoint: Checkpoint) -> Module | None:
    lacking = (
        module for module in checkpoint.modules if module.has_weights and not checkpoint.weights(module)
    )
    return next(lacking, None)


def _download(name: str, check: Callable[[Checkpoint], object], needs: tuple[str, ...]) -> Path:
    """Download a model from the hub and return its folder.

    The weights are downloaded last, so that an unusable model is rejected early and an interrupted download
    is never mistaken for a complete one.
    """
    from huggingface_hub.errors import LocalEntryNotFoundError

    checkpoint = _download_settings(name, PINS[name].revision if name in PINS else "main", CONFIG_FILES)
    commit = checkpoint.folder.name
    if reason := why_jax_cannot_run(checkpoint):
        check_extra(checkpoint, reason)
        _download_settings(name, commit, OTHER_SETTINGS)
    check(checkpoint)
    for file in needs:
        if not (checkpoint.folder / file).exists():
            # If the hub does not answer, it is asked again next time.
            with suppress(LocalEntryNotFoundError):
                # The request makes the cache record that the file is absent.
                _download_file(name, commit, file)
    for module in checkpoint.modules:
        prefix = f"{module.path}/" if module.path not in ("", ".") else ""
        if module.has_weights and not _download_file(name, commit, f"{prefix}model.safetensors"):
            check_extra(checkpoint, f"has no {prefix}model.safetensors")
            _download_settings(name, commit, OTHER_SETTINGS)
            shards = checkpoint.settings(f"{prefix}model.safetensors.index.json").get("weight_map", {})
            for file in sorted(set(shards.values())) or ["pytorch_model.bin"]:
                _download_file(name, commit, prefix + file)
    return checkpoint.folder


def _download_settings(name: str, revision: str, patterns: tuple[str, ...]) -> Checkpoint:
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        name,
        revision=revision,
        allow_patterns=list(patterns),
        ignore_patterns=list(EXPORTS),
        tqdm_class=_progress_bar_class(disable=True),
    )
    return Checkpoint(Path(str(folder)))


def _download_file(name: str, commit: str, file: str) -> bool:
    """Download one file, and return False if the hub does not have it.

    The download can be slow, so a terminal gets its progress bar even outside `progress.shown`.
    """
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from huggingface_hub.utils import are_progress_bars_disabled

    is_hidden = are_progress_bars_disabled() or not progress.on_terminal()
    bar = _progress_bar_class(desc=f"Downloading {name}", disable=is_hidden, mininterval=0.5)
    try:
        hf_hub_download(name, file, revision=commit, tqdm_class=bar)
    except RemoteEntryNotFoundError:
        return False
    return True


def _progress_bar_class(**own: Any) -> type[tqdm]:
    """Return a tqdm subclass with these options fixed, because the hub accepts a class but no options."""

    class Bar(tqdm):
        def __init__(self, *args: Any, name: str | None = None, **options: Any) -> None:
            super().__init__(*args, **options | own)

    return Bar
