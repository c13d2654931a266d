"""A fitted model as one safetensors file: arrays, and a JSON header. docs/formats.md describes it."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from stsjax.errors import InputError
from stsjax.features.sets import mismatches
from stsjax.files import atomic
from stsjax.io.model_file import check_replaceable
from stsjax.scoring.result import FitResult
from stsjax.scoring.storage import format1, format2

READERS: dict[int, Callable[[Any, dict[str, np.ndarray]], FitResult]] = {1: format1.read, 2: format2.read}
FORMAT = max(READERS)
MAX_BYTES = 4 * 2**30  # nothing in the file is packed, so this bounds the memory too
MAX_HEADER_BYTES = 2**27


def write(result: FitResult, path: Path) -> None:
    check_replaceable(path)
    about, arrays = format2.write(result)
    text = json.dumps(about, separators=(",", ":"))
    if sum(value.nbytes for value in arrays.values()) > MAX_BYTES - MAX_HEADER_BYTES:
        raise InputError(f"The model is over the limit of {MAX_BYTES >> 30} GiB. Fit fewer rows or domains.")
    with atomic(path, private=True) as draft:
        draft.write_bytes(
            save(arrays, {"stsjax": str(FORMAT), "about": text, "sha256": _checksum(text, arrays)})
        )


def read(path: Path) -> FitResult:
    """A model of any format. It needs no encoder until `check_features`."""
    number, about, arrays = _verified(path)
    try:
        result = READERS[number](about, arrays)
        if not isinstance(result, FitResult):
            raise TypeError(result)
        return result
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or is from a newer stsjax. Copy it again, or upgrade."
        ) from error


def check_features(result: FitResult, path: Path) -> None:
    """Refuse a model whose features cannot be computed here as they were for its fit."""
    for saved, feature_set in zip(result.fingerprints, result.inputs.sets, strict=True):
        if differing := mismatches(saved, feature_set):
            raise InputError(
                f"{path} was fitted on {saved['set']!r} features with another {' and '.join(differing)}, "
                "so its weights do not apply. Name its encoder with --encoder, or fit the model again."
            )


def _verified(path: Path) -> tuple[int, Any, dict[str, np.ndarray]]:
    damaged = InputError(
        f"{path} is damaged, or is not a stsjax model. Copy it again, or repeat `stsjax fit`."
    )
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `stsjax fit` makes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES >> 30} GiB, the limit for a model. Check that it is the right file."
        )
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if not header.get("stsjax", "").isdecimal() or int(header["stsjax"]) < 1:
                raise damaged
            if int(header["stsjax"]) > FORMAT:
                raise InputError(
                    f"{path} has format {header['stsjax']}, from a newer stsjax than this one, which reads "
                    f"up to format {FORMAT}. Upgrade stsjax."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise damaged from error
    if header.get("sha256") != _checksum(header.get("about", ""), arrays):
        raise damaged
    return int(header["stsjax"]), json.loads(header["about"]), arrays


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].data)
    return digest.hexdigest()
